"""What each plot of a board shows. plots.py draws them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from weakbench.publishing.columns import Column
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.sweeps import Sweep
from weakbench.publishing.terms import metric_name
from weakbench.statistics.standings import Standing

Scale = Literal["linear", "log", "epochs"]
Spot = tuple[float, float, float]
"""x, y, and the margin of y."""


@dataclass(frozen=True)
class Series:
    name: str
    style: int
    """The same for a method in all plots of its board."""
    spots: tuple[Spot, ...]


@dataclass(frozen=True)
class Chart:
    across: str
    up: str
    series: tuple[Series, ...]
    scale: Scale = "linear"
    ticks: tuple[tuple[float, str], ...] = ()


@dataclass(frozen=True)
class RankChart:
    ranks: tuple[tuple[str, float], ...]
    cliques: tuple[tuple[float, float], ...]
    critical_difference: float


def _spot(x: float, standing: Standing) -> Spot:
    return x, 100 * (standing.mean or 0), 100 * (standing.margin or 0)


def _scale(places: Sequence[float]) -> Scale:
    return "log" if 0 < 8 * min(places) <= max(places) else "linear"


def _costs(column: Column, styles: Sequence[str]) -> Chart | None:
    if len(ranked := [standing for standing in column.board.standings if standing.rank]) < 2:
        return None
    # Features that all methods share would hide what sets them apart.
    is_shared = len({standing.average("feature_seconds") for standing in ranked}) == 1
    key, features = ("method_seconds", "without") if is_shared else ("seconds", "with")
    times = [max(one.average(key) or 0, 0.001) for one in ranked]
    series = (
        Series(one.method, styles.index(one.method), (_spot(seconds, one),))
        for one, seconds in zip(ranked, times, strict=True)
    )
    return Chart(f"seconds per run, {features} features", column.unit, tuple(series), _scale(times))


def _sweep(sweep: Sweep, styles: Sequence[str]) -> Chart | None:
    """Numbers stand in proportion, or on a log scale where that spaces them better; anything else, evenly."""
    places = [point.used for point in sweep.points]
    if not all(type(value) in (int, float) and math.isfinite(value) for value in places):
        places = list(range(len(places)))
    series = []
    for method in sweep.table.methods:
        standings = (column.comparison.standing(method) for column in sweep.table.columns)
        if spots := tuple(
            _spot(x, one) for x, one in zip(places, standings, strict=True) if one and one.rank
        ):
            series.append(Series(method, styles.index(method), spots))
    ticks = tuple(zip(places, (column.name for column in sweep.table.columns), strict=True))
    return Chart(sweep.axis, sweep.unit, tuple(series), _scale(places), ticks) if series else None


def _curves(column: Column, key: str, up: str, styles: Sequence[str]) -> Chart | None:
    """The mean over seeds, for the epochs that all of them have."""
    series, scale = [], 1 if key == "loss" else 100
    for standing in column.board.standings:
        curves: list[Any] = [cell.get("curve", {}).get(key) for cell in standing.finished]
        if curves and all(curves):
            epochs = enumerate(zip(*curves, strict=False), 1)
            spots = tuple((epoch, scale * fmean(values), 0) for epoch, values in epochs)
            series.append(Series(standing.method, styles.index(standing.method), spots))
    return Chart("epoch", up, tuple(series), "epochs") if series else None


def _charts(board: Leaderboard, number: int) -> Iterator[tuple[str, Chart | RankChart | None]]:
    styles = list(dict.fromkeys([*board.methods, *(cell["method"] for cell in board.cells)]))
    if (means := board.mean_ranks).ranks:
        ranks = tuple(means.ranks.items())
        yield f"ranks-{number}", RankChart(ranks, tuple(means.cliques), means.critical_difference)
    for place, column in enumerate(board.columns, 1):
        metric = "top1" if column.board.metric == "top1" else "accuracy"
        tested = _curves(column, metric, f"test {metric_name(metric)} %", styles)
        memorised = _curves(column, "wrong_labels_fitted", "wrong labels fitted %", styles)
        yield f"cost-{number}-{place}", _costs(column, styles)
        yield f"curves-{number}-{place}", tested or _curves(column, "loss", "training loss", styles)
        yield f"memorised-{number}-{place}", memorised
    for place, sweep in enumerate(board.sweeps, 1):
        yield f"sweep-{number}-{place}", _sweep(sweep, styles)


def charts_of(boards: Sequence[Leaderboard]) -> dict[str, Chart | RankChart]:
    """By the names of their files."""
    named = (item for number, board in enumerate(boards, 1) for item in _charts(board, number))
    return {name: chart for name, chart in named if chart}
