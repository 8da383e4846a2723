"""table.csv, claims.csv and sweeps.csv: a row for each method or claim, on each data set or point."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from weakbench.base.csv_text import csv_lines, to_csv
from weakbench.publishing.columns import ScoreTable
from weakbench.publishing.escaping import written
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.results.records import Record, method_notes
from weakbench.statistics.claims import POOLED
from weakbench.statistics.differences import Difference
from weakbench.statistics.standings import Board, Standing, boards_of

CLAIMS, SWEEPS = "claims.csv", "sweeps.csv"
SCORE_COLUMNS = ("suite", "dataset", "method", "metric", "mean", "margin", "seeds", "rank")
DIFFERENCE_COLUMNS = ("difference", "low", "high")
COSTS = ("method_seconds", "feature_seconds", "seconds", "peak_memory_mb")
SIZES = ("train_images", "train_total", "test_images", "test_total", "wrong_labels")
# Those that programs may already read by position come first.
COLUMNS = (
    *SCORE_COLUMNS,
    *("tied_with_best", "p_against_best", "seconds", "peak_memory_mb", "failures", "deviation", "notes"),
    *(*DIFFERENCE_COLUMNS, "within_margin", "method_seconds", "feature_seconds", *SIZES),
    *("std", "mean_rank", "title"),
)
COMPARED_COLUMNS = (*SCORE_COLUMNS, *DIFFERENCE_COLUMNS, "within_margin", *SIZES)
CLAIM_COLUMNS = ("better", "worse", "dataset", *DIFFERENCE_COLUMNS, "verdict", "suite", "source")
SWEEP_COLUMNS = (
    *("suite", "dataset", "parameter", "value", "axis", "used", "method"),
    *("metric", "mean", "margin", "std", "seeds", "rank", "failures"),
)


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[str]
    rows: list[dict[str, Any]]

    def csv(self, columns: Sequence[str] = ()) -> bytes:
        return to_csv(columns or self.columns, self.rows)

    @property
    def pieces(self) -> dict[str, Any]:
        """For the page, which picks among the lines: each with its data set, if it has one, and its methods."""
        lines = [
            (
                [row["dataset"]] * (row["dataset"] != POOLED),
                [row[key] for key in ("method", "better", "worse") if key in row],
                csv_lines([[row[name] for name in self.columns]]),
            )
            for row in self.rows
        ]
        return {"header": csv_lines([self.columns]), "lines": lines}


def _scores(board: Board, standing: Standing) -> dict[str, Any]:
    names = standing.cells[0]["suite"], board.dataset, standing.method, board.metric
    numbers = standing.mean, standing.margin, len(standing.finished), standing.rank
    return dict(zip(SCORE_COLUMNS, (*names, *numbers), strict=True))


def scores_csv(cells: Sequence[Record]) -> bytes:
    """The columns of table.csv that follow from the records alone."""
    boards = boards_of(record for record in cells if not record["sweep"])
    return to_csv(
        SCORE_COLUMNS, (_scores(board, standing) for board in boards for standing in board.standings)
    )


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _difference(difference: Difference | None) -> dict[str, Any]:
    values = (difference.mean, *(difference.interval or (None, None))) if difference else (None,) * 3
    return dict(zip(DIFFERENCE_COLUMNS, values, strict=True))


def _size(standing: Standing, key: str) -> float | None:
    """The mean over seeds."""
    found: list[Any] = [cell["data"].get(key) for cell in standing.cells if key in cell.get("data", ())]
    return None if not found else found[0] if len(set(found)) == 1 else fmean(found)


def score_sheet(leaderboards: Sequence[Leaderboard], other: ScoreTable | None = None) -> Sheet:
    """`other` stands in for the main table of a single board."""
    rows = []
    for table in [other] if other else [leaderboard.table for leaderboard in leaderboards]:
        for column, standing in ((one, row) for one in table.columns for row in one.board.standings):
            p, score = column.comparison.p_against_best.get(standing.method), column.score(standing.method)
            details = {
                "tied_with_best": None if p is None else standing.method in column.comparison.tied,
                "p_against_best": _short(p),
                "within_margin": score.is_close if score.to_best else None,
                **{key: _short(standing.average(key)) for key in COSTS},
                **{key: _size(standing, key) for key in SIZES},
                "failures": standing.failures,
                "deviation": column.data and column.data["deviation"],
                "notes": "; ".join(column.board.notes + method_notes(standing.cells)),
                "std": score.std,
                "mean_rank": table.ranks.get(standing.method),
                "title": column.name,
            }
            rows.append(_scores(column.board, standing) | _difference(score.to_best) | details)
    return Sheet(COLUMNS, rows)


def claim_sheet(leaderboards: Sequence[Leaderboard]) -> Sheet:
    rows = [
        vars(claim) | vars(finding) | _difference(finding.lead) | {"suite": leaderboard.name}
        for leaderboard in leaderboards
        for claim in leaderboard.claims
        for finding in claim.findings
    ]
    return Sheet(CLAIM_COLUMNS, rows)


def sweep_sheet(leaderboards: Sequence[Leaderboard]) -> Sheet:
    rows = [
        _scores(point.column.board, standing)
        | {"dataset": sweep.dataset, "parameter": sweep.parameter, "axis": sweep.axis}
        | {"value": _plain(value), "used": _plain(point.used), "failures": standing.failures}
        | {"std": point.column.score(standing.method).std}
        for leaderboard in leaderboards
        for sweep in leaderboard.sweeps
        for point in sweep.points
        for value in point.asked
        for standing in point.column.board.standings
    ]
    return Sheet(SWEEP_COLUMNS, rows)


def _plain(value: Any) -> Any:
    return value if type(value) in (int, float) else written(value)
