"""A board's question, and the answer that its results give."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict, get_args

from weakbench.publishing.columns import Column
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.terms import metric_name
from weakbench.statistics.claims import Tested
from weakbench.statistics.differences import Verdict
from weakbench.statistics.standings import percent

MOST_NAMED = 3


class Answer(TypedDict):
    title: str
    question: str
    sentences: list[str]
    verdicts: dict[str, dict[str, dict[str, list[str]]]]
    """By source, by the method that is claimed to be better, and by verdict: the methods that it should beat."""
    basis: str


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _listed(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _firsts(column: Column) -> list[str]:
    return [standing.method for standing in column.board.standings if standing.rank == 1]


def _wins(columns: Sequence[Column], noun: str, most_named: int = 0) -> str:
    """Who is first how often, and where if that is soon said."""
    wins = Counter(method for column in columns for method in _firsts(column))

    def where(method: str) -> str:
        names = [column.name for column in columns if method in _firsts(column)]
        return f" ({'; '.join(names)})" * (
            max(len(names), len(wins)) <= most_named and len(names) < len(columns)
        )

    (leader, most), *others = wins.most_common()
    share = f"{most} of {len(columns)}" if most < len(columns) else "both" if most == 2 else f"all {most}"
    rest = [f"{method} on {count}{where(method)}" for method, count in others]
    shared = " Equal means count for each." * (wins.total() > len(columns))
    first = f"{leader} has the best mean on {share} {noun}{where(leader)}"
    return first + (f", {'and ' * (len(rest) == 1)}{_listed(rest)}." if rest else ".") + shared


def _verdict(claim: Tested) -> Verdict:
    return (claim.pooled or claim.findings[0]).verdict


def _on_one(column: Column) -> Iterable[str]:
    board, firsts = column.board, _firsts(column)
    best, *others = (standing for standing in board.standings if standing.rank)
    score = f"{percent(best.mean)}% {metric_name(board.metric)}"
    if not others:
        yield f"{best.method} gets {score} on {column.name}, and no other method has a score for every seed."
    elif len(firsts) > 1:
        yield f"{_listed(firsts)} share the best mean on {column.name}, with {score}."
    else:
        second = f"{others[0].method} is next, with {percent(others[0].mean)}%"
        yield f"{best.method} has the best mean on {column.name}, with {score}; {second}."
    if tied := [one.method for one in others if one.method in column.comparison.tied and one.rank != 1]:
        yield f"Allowing for the number of methods, it is tied with {_listed(tied)}: the gap may be chance."
    elif len(column.comparison.tied) == 1:
        yield "That lead is more than chance."


def _on_several(columns: Sequence[Column]) -> Iterable[str]:
    yield _wins(columns, "data sets", most_named=2)
    tested = [column for column in columns if column.comparison.tied]
    if (clear := sum(len(column.comparison.tied) == 1 for column in tested)) == len(columns):
        yield "Each lead is more than chance."
    elif clear:
        yield f"The lead is more than chance on {clear} of them, and may be chance on the rest."
    elif tested:
        yield "Allowing for the number of methods, each lead may be chance."


def _sentences(board: Leaderboard) -> Iterable[str]:
    ranked = [column for column in board.columns if _firsts(column)]
    if not ranked:
        yield "No method has a score for every seed."
    else:
        yield from _on_one(ranked[0]) if len(ranked) == 1 else _on_several(ranked)
        if all(len(column.board.seeds) < 2 for column in ranked):
            yield "With one seed, any order may be chance."
    if counts := Counter(map(_verdict, board.claims)):
        each = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict) if counts[verdict])
        yield f"Of {_counted(len(board.claims), 'claim')}: {each}."
    points = [column for sweep in board.sweeps for column in sweep.table.columns]
    if len(points := [one for one in points if _firsts(one) and len(one.board.standings) > 1]) > 1:
        yield "In the sweeps, " + _wins(points, "points")


def answer_of(board: Leaderboard) -> Answer:
    verdicts: dict[str, dict[str, dict[str, list[str]]]] = {}
    for claim in board.claims:
        of_method = verdicts.setdefault(claim.source, {}).setdefault(claim.better, {})
        of_method.setdefault(_verdict(claim), []).append(claim.worse)
    sizes = {"method": board.methods, "data set": board.columns, "seed": {c["seed"] for c in board.cells}}
    return Answer(
        title=board.title,
        question=board.suite.question,
        sentences=list(_sentences(board)),
        verdicts=verdicts,
        basis=", ".join(_counted(len(items), noun) for noun, items in sizes.items()),
    )
