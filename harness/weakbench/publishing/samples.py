"""What each method got wrong, kept, dropped and found on its first seed, as counts and a few images of each kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.errors import InputError, Skip
from weakbench.components.building import as_table
from weakbench.components.registry import is_built_in, registry_with
from weakbench.data.outcome import Outcome
from weakbench.metrics.average_precision import query_precisions
from weakbench.metrics.relevance import relevant_to
from weakbench.publishing.merging import Source
from weakbench.publishing.rescoring import published_outcome
from weakbench.results.identity import CellName, name_of
from weakbench.results.published_archive import Compact, Mark, Sample, Shown, Side
from weakbench.results.records import Record
from weakbench.results.stored_outcomes import FullFolder
from weakbench.statistics.standings import percent

ROWS, PER_ROW, MOST_QUERIES = 10, 5, 2500
NO_LABELS = (
    "These need the labels, which this folder doesn't hold. Publishing it again with --data adds them."
)


def _is_public(loader: Any) -> bool:
    """A built-in data set that was pointed at no folder: any other's file names may be private."""
    table, registry = as_table(loader), registry_with()
    with suppress(InputError, Skip):
        if is_built_in(registry.entry("dataset", name := table["name"]).source):
            defaults = registry.describe("dataset", name).defaults | {"name": name}
            return all(
                isinstance(value, int | float) or value == defaults.get(key) for key, value in table.items()
            )
    return False


def _public_ids(record: Record, truth: Archive | None) -> dict[Side, list[str]]:
    protocol, ids = record["data"]["protocol"], dict[Side, list[str]]()
    noise = protocol.get("noise", [])
    lenders = [
        model["dataset"] for model in ([noise] if isinstance(noise, dict) else noise) if model.get("dataset")
    ]
    if truth and not record["data"]["collected"] and all(map(_is_public, [protocol["dataset"], *lenders])):
        ids["train"] = truth.meta["train_ids"]
    if truth and _is_public(protocol.get("test") or protocol["dataset"]):
        ids["test"] = truth.meta["test_ids"]
    return ids


@dataclass(frozen=True)
class _Sampler:
    """Both sides are stored in a random order, so the first images of a kind are a fair sample."""

    record: Record
    outcome: Outcome
    ids: Mapping[Side, Sequence[str]]

    def _shown(self, side: Side, position: int, mark: Mark = "") -> Shown:
        return side, int(position), self.ids[side][position] if side in self.ids else "", mark

    def _commonest(self, kinds: Array, wrong: Array, name: Callable[[int], str]) -> Any:
        found, counts = np.unique(kinds[wrong], return_counts=True)
        return [
            (
                f"{name(found[place])}: {counts[place]:,}",
                [
                    self._shown("test", row)
                    for row in np.flatnonzero(wrong & (kinds == found[place]))[:PER_ROW]
                ],
            )
            for place in np.argsort(-counts, kind="stable")[:ROWS]
        ]

    def errors(self) -> Iterator[Sample]:
        labels, matrix, classes = self.outcome.labels, self.outcome.label_matrix, self.outcome.classes
        if self.outcome.predicted is None or not self.record["per_class"]:
            return
        predicted, size = self.outcome.predicted.astype(np.int64), len(classes)
        if labels is not None:
            wrong = labels != predicted
            rows = self._commonest(
                labels * size + predicted,
                wrong,
                lambda pair: f"{classes[pair // size]} as {classes[pair % size]}",
            )
        elif matrix is not None:
            wrong = matrix[np.arange(len(predicted)), predicted] < 0
            rows = self._commonest(predicted, wrong, lambda label: f"wrongly {classes[label]}")
        else:
            yield Sample(title="Errors", caption=NO_LABELS, rows=[])
            return
        caption = f"{wrong.sum():,} of {len(wrong):,} test images are named wrongly."
        yield Sample(title="Errors", caption=caption + " The commonest mistakes:" * bool(rows), rows=rows)

    def selection(self) -> Iterator[Sample]:
        outcome, labels = self.outcome, self.outcome.noisy_labels
        if (keep := outcome.arrays.get("keep", outcome.arrays.get("keep_relabelled"))) is None:
            return
        wrong = np.zeros(len(keep), bool)
        if outcome.true_labels is not None:
            wrong = (outcome.true_labels != labels) & (True if outcome.verified is None else outcome.verified)
        for title, chosen in (("Kept", keep), ("Dropped", ~keep)):
            caption, rows = f"{chosen.sum():,} of {len(keep):,} training images.", []
            if outcome.true_labels is not None:
                known = " known to be" * (outcome.verified is not None)
                caption += f" {(chosen & wrong).sum():,} of them came with a label that is{known} wrong."
            for label in np.unique(labels[chosen])[:ROWS] if labels is not None else ():
                found = np.flatnonzero(chosen & (labels == label))
                shown = [self._shown("train", row, "wrong" if wrong[row] else "") for row in found[:PER_ROW]]
                rows.append((f"{outcome.classes[label]}: {len(found):,}", shown))
            yield Sample(
                title=title, caption=caption + " Some of each of the first classes:" * bool(rows), rows=rows
            )

    def searches(self) -> Iterator[Sample]:
        arrays, hits = self.outcome.arrays, self.outcome.hits
        if (top := arrays.get("top", arrays.get("first_results"))) is None:
            return
        precisions = np.zeros(0) if hits is None else query_precisions(hits)
        queries, rows = self.record["data"]["test_images"], []
        for query in range(min(max(len(top), len(precisions)), MOST_QUERIES)):
            shown = [self._shown("test", query, "query")]
            relevant = relevant_to(arrays, query) if "query_groups" in arrays else None
            for row in (row for found in top[query : query + 1] for row in found[:PER_ROW] if row >= 0):
                mark: Mark = "" if relevant is None else "right" if relevant[row] else "wrong"
                shown.append(self._shown("train", row, mark))
            score = f": AP {percent(precisions[query])}" if len(precisions) else ""
            rows.append((f"query {query + 1}{score}", shown))
        which = "Each query" if len(rows) == queries else f"The first {len(rows):,} of {queries:,} queries"
        caption = f"{which} with its average precision (AP) in percent, then its first results."
        caption += f" This folder keeps the results of {len(top)} only." * (len(top) < len(rows))
        yield Sample(title="Search results", caption=caption, rows=rows)


def _samples(record: Record, outcome: Outcome, truth: Archive | None) -> list[Sample]:
    sampler = _Sampler(record, outcome, _public_ids(record, truth))
    return [*sampler.errors(), *sampler.selection(), *sampler.searches()]


def first_cells(compact: Compact) -> list[Record]:
    firsts: dict[tuple[str, str, str], Record] = {}
    for record in (record for record in compact.cells if record["status"] == "ok" and not record["sweep"]):
        if record["seed"] < firsts.setdefault(name_of(record)[:3], record)["seed"]:
            firsts[name_of(record)[:3]] = record
    return list(firsts.values())


def sampled(
    compact: Compact, sources: Sequence[Source], truth_of: Callable[[Record], Archive | None]
) -> dict[CellName, list[Sample]]:
    """Those that rest on labels are also added to `compact`, to be kept. Without labels there are only counts.

    `truth_of` is asked about a cell that was published without samples.
    """
    holders = {
        name_of(record): (source, record)
        for source in sorted(sources, key=lambda source: isinstance(source, FullFolder))
        for record in source.results.cells
        if record["status"] == "ok"
    }
    found = {}
    for name in map(name_of, first_cells(compact)):
        source, record = holders[name]
        if isinstance(source, FullFolder):
            found[name] = compact.samples[name] = _samples(
                record, source.outcome(record), source.truth(record)
            )
        elif name in source.samples:
            found[name] = compact.samples[name] = source.samples[name]
        else:
            truth = None if record["data"]["collected"] else truth_of(record)
            found[name] = _samples(record, published_outcome(compact.arrays[name], record, truth), truth)
            compact.samples |= {name: found[name]} if truth else {}
    return found
