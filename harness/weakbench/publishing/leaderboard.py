"""One suite's results, arranged as every output format shows them."""

import re
from functools import cached_property
from statistics import fmean

from weakbench.publishing.columns import Column, ScoreTable
from weakbench.publishing.sweeps import Sweep, sweeps_of
from weakbench.publishing.terms import verdict_meanings
from weakbench.results.published_archive import Compact
from weakbench.results.records import Record, costs, grouped, method_notes
from weakbench.results.resolved_suites import column_of
from weakbench.statistics.claims import Tested, tally, tested_claims
from weakbench.statistics.comparison import compare
from weakbench.statistics.mean_ranks import MeanRanks, mean_ranks
from weakbench.statistics.standings import boards_of
from weakbench.suite.suite_file import SuiteTable, checked


def _slug(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]+", "-", name)


class Leaderboard:
    costs_legend = (
        "Time is the method's own for one run, without tuning, and Features the time that its features took."
        " Both are means over all data sets, and Memory is the peak."
    )

    def __init__(self, compact: Compact, name: str) -> None:
        self.name, self.about = name, compact.suites[name]
        self.suite = checked(SuiteTable, self.about["definition"])
        self.title = self.suite.title or name
        namesakes = [other for other in compact.suites if _slug(other) == _slug(name)]
        self.slug = _slug(name) + f"-{namesakes.index(name) + 1}" * (len(namesakes) > 1)
        self.cells = [record for record in compact.cells if record["suite"] == name]
        self._ranked = [record for record in self.cells if not record["sweep"]]
        self.columns = []
        for board in boards_of(self._ranked):
            owners = ((name, board.dataset, standing.method) for standing in board.standings)
            confusions = {
                owner[2]: compact.confusions[owner] for owner in owners if owner in compact.confusions
            }
            comparison = compare(board, compact.deviations)
            self.columns.append(Column(comparison, self.named(board.dataset), self.suite.margin, confusions))

    def named(self, dataset: str) -> str:
        return self.suite.titles.get(dataset) or dataset

    @property
    def datasets(self) -> dict[str, str]:
        """Their names by their keys, those that are only swept included."""
        return {key: self.named(key) for key in map(column_of, self.cells)}

    @cached_property
    def mean_ranks(self) -> MeanRanks:
        return mean_ranks([column.board for column in self.columns])

    @cached_property
    def table(self) -> ScoreTable:
        return ScoreTable(self.columns, ranks=self.mean_ranks.ranks)

    @cached_property
    def tables(self) -> list[ScoreTable]:
        """The main one, then one for each metric that some column doesn't rank by."""
        others = dict.fromkeys(metric for column in self.columns for metric in column.metrics[1:])
        return [self.table] + [
            ScoreTable([column.by(metric) for column in self.columns if metric in column.metrics], metric)
            for metric in others
        ]

    @cached_property
    def methods(self) -> dict[str, list[Record]]:
        """Each method's cells outside sweeps, best method first."""
        methods = grouped(self._ranked, "method")
        return {method: methods[method] for method in self.table.methods}

    @cached_property
    def notes(self) -> list[str]:
        """The footnotes, numbered from 1."""
        of_data = (note for column in self.columns for note in column.board.notes)
        of_methods = (note for cells in self.methods.values() for note in method_notes(cells))
        return list(dict.fromkeys([*of_data, *of_methods]))

    def marks(self, owner: Column | str) -> list[int]:
        notes = owner.board.notes if isinstance(owner, Column) else method_notes(self.methods.get(owner, []))
        return sorted(self.notes.index(note) + 1 for note in notes)

    def cost(self, method: str, key: str) -> float | None:
        values = [costs(record)[key] for record in self.methods[method] if record["status"] == "ok"]
        return (max(values) if key == "peak_memory_mb" else fmean(values)) if values else None

    @property
    def caveats(self) -> list[str]:
        datasets: dict[str, list[str]] = {}
        for column in self.columns:
            datasets.setdefault(column.comparison.caveat, []).append(column.name)
        named = len(datasets) > 1
        own = [f"{'; '.join(names)}: {text}" if named else text for text, names in datasets.items() if text]
        return own + self.mean_ranks.caveats

    @cached_property
    def claims(self) -> list[Tested]:
        return tested_claims(self.suite, [column.comparison for column in self.columns])

    @property
    def claims_by_source(self) -> dict[str, list[Tested]]:
        sources = dict.fromkeys(claim.source for claim in self.claims)
        return {source: [claim for claim in self.claims if claim.source == source] for source in sources}

    def columns_of(self, claims: list[Tested]) -> list[Column]:
        return [one for one in self.columns if any(one.board.dataset in claim.by_dataset for claim in claims)]

    @property
    def tally(self) -> str:
        return tally(self.claims)

    @property
    def claims_legend(self) -> str:
        meanings = (f"{name.title()}: {text}." for name, text in verdict_meanings(self.suite.margin).items())
        return (
            f"With each verdict are the lead in points and its 95% interval. {' '.join(meanings)} Pooled: on the"
            " mean lead over the data sets. A verdict is about this setting, not the one in which the claim was made."
        )

    @cached_property
    def sweeps(self) -> list[Sweep]:
        return sweeps_of(self.cells, self.suite.titles)

    @cached_property
    def failures(self) -> dict[tuple[str, str, str], list[str]]:
        """By method, status and message, the data sets on which it happened."""
        found: dict[tuple[str, str, str], list[str]] = {}
        for record in (record for record in self.cells if record["status"] != "ok"):
            datasets = found.setdefault((record["method"], record["status"], record["message"][:500]), [])
            datasets += [] if (name := self.named(record["dataset"])) in datasets else [name]
        return found
