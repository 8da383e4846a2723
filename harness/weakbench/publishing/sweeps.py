"""A sweep's points as the columns of a table, each at the value that was really used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from weakbench.publishing.columns import Column, ScoreTable
from weakbench.publishing.escaping import written
from weakbench.results.records import Record, data_notes, data_sizes
from weakbench.statistics.comparison import Comparison
from weakbench.statistics.standings import Board, boards_of

# These are only caps: a class may have fewer images.
CAPS = {"train_per_class": "train_images", "test_per_class": "test_images"}


@dataclass(frozen=True)
class Point:
    asked: list[Any]
    """Several where they gave the same images."""
    used: Any
    column: Column


@dataclass(frozen=True)
class Sweep:
    dataset: str
    name: str
    """The data set's, for readers."""
    parameter: str
    axis: str
    """What the points' `used` values are."""
    points: list[Point]

    @property
    def title(self) -> str:
        return f"{self.name}, by {self.axis}"

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable([point.column for point in self.points])

    @property
    def unit(self) -> str:
        return next((column.unit for column in self.table.columns if column.unit), "")

    def asked(self, point: Point) -> str:
        """Empty where the point stands at the value that was asked for."""
        values = " or ".join(map(written, point.asked))
        return "" if self.axis == self.parameter else f"asked for {values} a class"

    @property
    def notes(self) -> list[str]:
        cells = [cell for column in self.table.columns for cell in column.cells]
        deviations = [
            cell["data"]["deviation"] for cell in cells if "data" in cell and cell["data"]["deviation"]
        ]
        return [*dict.fromkeys(deviations), *filter(None, [data_sizes(cells)]), *data_notes(cells)]


def _fixed_negatives(cells: Sequence[Record]) -> int:
    """How many of the training images are the same negatives at every point, if that is certain."""
    data = [cell["data"] for cell in cells]
    has_fewer = any(
        (one.get("duplicates") and one.get("duplicates_dropped")) or " negatives" in " ".join(one["notes"])
        for one in data
    )
    return 0 if has_fewer else data[0]["protocol"].get("negatives", 0)


def _sizes(parameter: str, boards: Sequence[Board]) -> tuple[str, list[int]] | None:
    """For a sweep over a cap: what is counted, and its mean over each point's cells."""
    key: Any = CAPS.get(parameter.removeprefix("dataset."))
    loaded: list[list[Any]] = [[cell for cell in board.cells if "data" in cell] for board in boards]
    if not key or not all(loaded):
        return None
    loaded = [[cell for cell in cells if not cell["data"]["collected"]] or cells for cells in loaded]
    every = [cell for cells in loaded for cell in cells]
    searches, negatives = any("index" in cell["parameters"] for cell in every), 0
    if key == "test_images":
        axis = "queries" if searches else "test images"
    else:
        negatives = _fixed_negatives(every)
        axis = (
            "database images" if searches else "positive training images" if negatives else "training images"
        )
    return axis, [round(fmean(cell["data"][key] for cell in cells)) - negatives for cells in loaded]


def _scores(board: Board) -> dict[tuple[str, int], Any]:
    return {(cell["method"], cell["seed"]): cell.get("metrics") for cell in board.cells}


def _sweep(dataset: str, name: str, parameter: str, asked: list[tuple[Any, Board]]) -> Sweep:
    if all(type(value) in (int, float) for value, _ in asked):
        asked.sort(key=lambda point: point[0])
    sizes = _sizes(parameter, [board for _, board in asked])
    axis, values = sizes or (parameter, [value for value, _ in asked])
    points: list[Point] = []
    for used, (value, board) in zip(values, asked, strict=True):
        if points and points[-1].used == used and _scores(points[-1].column.board) == _scores(board):
            points[-1].asked.append(value)
        else:
            heading = f"{used:,}" if sizes else written(used)
            points.append(Point([value], used, Column(Comparison(board, {}), heading)))
    return Sweep(dataset, name, parameter, axis, points)


def sweeps_of(cells: Iterable[Record], titles: Mapping[str, str]) -> list[Sweep]:
    found: dict[tuple[str, str], list[tuple[Any, Board]]] = {}
    for board in boards_of(record for record in cells if record["sweep"]):
        point = board.cells[0]["sweep"]
        assert point
        found.setdefault((point["dataset"], point["parameter"]), []).append((point["value"], board))
    return [
        _sweep(dataset, titles.get(dataset) or dataset, parameter, asked)
        for (dataset, parameter), asked in found.items()
    ]
