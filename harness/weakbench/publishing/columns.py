"""Methods by data sets: the one table of scores behind the page, Markdown, LaTeX and CSV."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Literal

from weakbench.components.description import Description
from weakbench.publishing.terms import metric_name
from weakbench.results.published_archive import Confusion
from weakbench.results.records import DataRecord, Record
from weakbench.statistics.comparison import Comparison, in_points
from weakbench.statistics.differences import Difference
from weakbench.statistics.standings import Board, board_of

Spread = Literal["interval", "std"]
SPREADS: tuple[Spread, ...] = ("interval", "std")


@dataclass(frozen=True)
class Score:
    """One entry of a table."""

    mean: float | None = None
    margin: float | None = None
    std: float | None = None
    rank: int | None = None
    to_best: Difference | None = None
    is_close: bool = False
    """Whether it is shown to be within the suite's margin of the best."""
    remark: str = ""


@dataclass(frozen=True)
class Column:
    comparison: Comparison
    name: str
    """For readers. `board.dataset` is its key."""
    margin: float = 0
    confusions: dict[str, Confusion] = field(default_factory=dict)

    @property
    def board(self) -> Board:
        return self.comparison.board

    @property
    def cells(self) -> list[Record]:
        return self.board.cells

    @cached_property
    def data(self) -> DataRecord | None:
        found = [record["data"] for record in self.cells if "data" in record]
        return min(found, key=lambda data: data["collected"], default=None)

    @property
    def title(self) -> str:
        """With any deviation from the official copy."""
        return self.name + self.board.title.removeprefix(self.board.dataset)

    @property
    def unit(self) -> str:
        direction = ", lower is better" if self.board.lower_is_better else ""
        return self.board.metric and f"{metric_name(self.board.metric)} %{direction}"

    @cached_property
    def metrics(self) -> list[str]:
        """The headline first."""
        names = (name for record in self.cells for name in record.get("metrics", ()))
        return list(dict.fromkeys([*filter(None, [self.board.metric]), *names]))

    def is_lowest_first(self, metric: str) -> bool:
        if metric == self.board.metric:
            return self.board.lower_is_better
        stated = [metric in record["lowest_first"] for record in self.cells if "lowest_first" in record]
        return any(stated) if stated else Description(None).ranks_lowest_first(metric)

    def by(self, metric: str) -> Column:
        """Ranked by another metric. Only the headline has what paired differences need."""
        if metric == self.board.metric:
            return self
        lower = self.is_lowest_first(metric)
        board = board_of([record | {"metric": metric, "lower_is_better": lower} for record in self.cells])
        return Column(Comparison(board, {}), self.name)

    @cached_property
    def per_class(self) -> dict[str, dict[str, float]]:
        """By class, each ranked method's mean over seeds."""
        values: dict[str, dict[str, list[float]]] = {}
        for record in (cell for standing in self.board.standings if standing.rank for cell in standing.cells):
            for name, value in record["per_class"].items():
                values.setdefault(name, {}).setdefault(record["method"], []).append(value)
        return {name: {method: fmean(found) for method, found in row.items()} for name, row in values.items()}

    def score(self, method: str) -> Score:
        if (standing := self.comparison.standing(method)) is None:
            return Score(remark="not run")
        metric, remark = self.board.metric, standing.failures
        values = [cell["metrics"][metric] for cell in standing.finished if metric in cell["metrics"]]
        if values and not standing.rank:
            remark = ", ".join(filter(None, [f"{len(values)} of {len(self.board.seeds)} seeds", remark]))
        elif not values and not remark:
            remark = "n/a"
        to_best = self.comparison.to_best.get(method)
        is_close = to_best is not None and to_best.is_within(self.margin)
        std = stdev(values) if len(values) > 1 else None
        return Score(standing.mean, standing.margin, std, standing.rank, to_best, is_close, remark)


@dataclass(frozen=True)
class ScoreTable:
    columns: list[Column]
    metric: str = ""
    """Empty where each column has its own headline."""
    ranks: dict[str, float] = field(default_factory=dict)

    @cached_property
    def methods(self) -> list[str]:
        """Best first."""
        places: dict[str, list[int]] = {}
        for standing in (standing for column in self.columns for standing in column.board.standings):
            places.setdefault(standing.method, []).extend(filter(None, [standing.rank]))
        return sorted(places, key=lambda m: (-len(places[m]), self.ranks.get(m, sum(places[m]))))

    def legend(self, spread: Spread = "interval") -> str:
        counts = sorted({len(column.board.seeds) for column in self.columns}) or [0]
        compared = [column for column in self.columns if column.comparison.to_best and spread == "interval"]
        if counts[-1] < 2:
            under = " Under any other: its difference to that." * bool(compared)
            return f"Scores of a single seed. Bold: the best one.{under}"
        seeds = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
        kind = "95% interval" if spread == "interval" else "sample standard deviation"
        legend = f"Mean ± {kind} over {seeds} seeds. Bold: the best mean."
        if compared:
            legend += (
                " Under any other: its paired difference to the best, with that pair's 95% interval over seeds"
                f" and test images. ≈: shown to be within {in_points(compared[0].margin)} of the best."
            )
        return legend
