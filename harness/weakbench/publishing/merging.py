"""Joining results folders, and refusing cells that must not stand in one table."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from weakbench.base.errors import InputError
from weakbench.base.keys import key_of
from weakbench.publishing.compacting import confusion_of, publishable
from weakbench.publishing.rescoring import check_headline, same_scores
from weakbench.results.anonymous import anonymous_record, anonymous_suite
from weakbench.results.identity import Commitment, commitments, name_of
from weakbench.results.published_archive import Compact, PublishedFolder
from weakbench.results.records import Record, SuiteRecord, grouped, united
from weakbench.results.results_folder import Results
from weakbench.results.stored_outcomes import FullFolder
from weakbench.suite.suite_file import SuiteTable, checked, labelled_datasets

type Source = FullFolder | PublishedFolder
LISTS = ("datasets", "methods", "sweeps", "claims", "quoted")


def open_source(path: str | Path) -> Source:
    """A results folder of either kind, given as itself or as any file in it."""
    results = Results.load(path)
    return PublishedFolder(results) if results.is_published else FullFolder(results)


@dataclass(frozen=True)
class Entry:
    record: Record
    source: Source

    def __str__(self) -> str:
        return f"{self.record['method']!r}, seed {self.record['seed']}, in {self.source.results.folder}"


def _groups(entries: Iterable[Entry], key: Callable[[Record], Hashable]) -> list[list[Entry]]:
    groups: dict[Hashable, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry.record), []).append(entry)
    return list(groups.values())


def _conflict(one: Entry, other: Entry, what: str, detail: str) -> InputError:
    way_out = (
        "`weakbench join` runs a method on a published board's own terms"
        if one.source.results.is_published
        else "Run one of them again, or give it another `label` or suite name"
    )
    return InputError(
        f"Conflict on data set {other.record['dataset']!r} of suite {other.record['suite']!r}: different {what} for "
        f"{one} and {other} ({detail}). {way_out}."
    )


def _check_commitments(entries: Iterable[Entry]) -> None:
    first: dict[Hashable, tuple[Entry, Commitment]] = {}
    for entry in entries:
        for ours in commitments(entry.record):
            other, theirs = first.setdefault(ours.subject, (entry, ours))
            if theirs.text != ours.text:
                one, two = theirs.value, ours.value
                if isinstance(one, dict) and isinstance(two, dict):
                    keys = [key for key in one | two if one.get(key) != two.get(key)]
                    one, two = ({key: table.get(key) for key in keys} for table in (one, two))
                raise _conflict(other, entry, ours.what, f"{one} against {two}")


def _one_of(copies: list[Entry]) -> Entry:
    """A finished cell outranks a failure on another machine. A published record stays, with a full folder's arrays."""
    finished = [entry for entry in copies if entry.record["status"] == "ok"]
    for one, other in combinations(finished, 2):
        ours, theirs = one.record["metrics"], other.record["metrics"]
        for name in ours.keys() & theirs.keys():
            if not same_scores(ours[name], theirs[name]):
                raise _conflict(one, other, "scores", f"{name} {ours[name]} against {theirs[name]}")
    best = min(finished or copies, key=lambda entry: isinstance(entry.source, PublishedFolder))
    for entry in (entry for entry in finished if isinstance(entry.source, PublishedFolder)):
        return Entry(
            entry.record | {"prediction": best.record["prediction"], "truth": best.record["truth"]},
            best.source,
        )
    return best


def _items(table: SuiteTable, key: str) -> dict[str, dict[str, Any]]:
    """One of a suite's lists, by what tells its items apart."""
    if key == "datasets":
        return {
            label: one.model_dump(exclude_unset=True) | {"label": label}
            for label, one in labelled_datasets(table).items()
        }
    items = [item.model_dump(exclude_unset=True) for item in getattr(table, key)]
    return {item.get("label") or item.get("name") or key_of(item): item for item in items}


def _suites(sources: Sequence[Source]) -> dict[str, SuiteRecord]:
    merged: dict[str, SuiteRecord] = {}
    for results in (source.results for source in sources):
        for name in grouped(results.cells, "suite"):
            try:
                suite = anonymous_suite(results.suites[name])
                table = checked(SuiteTable, suite["definition"])
            except (KeyError, InputError) as error:
                raise InputError(
                    f"{results.folder} has no valid definition of the suite {name!r}: {error}"
                ) from None
            first = merged.setdefault(name, suite)
            if (margin := checked(SuiteTable, first["definition"]).margin) != table.margin:
                raise InputError(
                    f"Conflict on suite {name!r}: different `margin` in {results.folder} and in a folder before it "
                    f"({table.margin} against {margin}). Run one of them again with the other's."
                )
            first["plugins"] = list(dict.fromkeys(first["plugins"] + suite["plugins"]))
            if table.question:
                first["definition"].setdefault("question", table.question)
            if table.titles:
                first["definition"]["titles"] = table.titles | first["definition"].get("titles", {})
            if "resolved" in suite:
                first["resolved"] = united(first, suite)
            for key in LISTS:
                ours, theirs = _items(checked(SuiteTable, first["definition"]), key), _items(table, key)
                if added := [item for label, item in theirs.items() if label not in ours]:
                    first["definition"][key] = [*ours.values(), *added]
    return merged


def _add_confusion(compact: Compact, entries: list[Entry]) -> None:
    """The matrix that covers most seeds: published folders hold theirs ready-made, without the labels."""
    owner = name_of(entries[0].record)[:3]
    known = [
        (entry.record["seed"], entry.source.truth(entry.record), arrays["predicted"])
        for entry in sorted(entries, key=lambda entry: entry.record["seed"])
        if isinstance(entry.source, FullFolder)
        and "predicted" in (arrays := compact.arrays[name_of(entry.record)])
    ]
    candidates = [confusion_of(known) if known else None]
    candidates += [e.source.confusions.get(owner) for e in entries if isinstance(e.source, PublishedFolder)]
    if best := max(filter(None, candidates), key=lambda confusion: len(confusion.seeds), default=None):
        compact.confusions[owner] = best


def merge(sources: Sequence[Source]) -> Compact:
    """All cells of the folders, once each and without the paths of any machine."""
    entries = [
        Entry(anonymous_record(record), source) for source in sources for record in source.results.cells
    ]
    suites = _suites(sources)
    _check_commitments(entries)
    entries = [_one_of(copies) for copies in _groups(entries, name_of)]
    compact = Compact([entry.record for entry in entries], suites)
    finished = [entry for entry in entries if entry.record["status"] == "ok"]
    for record, source in ((entry.record, entry.source) for entry in finished):
        # A digest of a short secret can be guessed.
        record.pop("reads", None)
        if isinstance(source, FullFolder):
            check_headline(source, record)
        arrays = (
            publishable(source, record) if isinstance(source, FullFolder) else source.arrays[name_of(record)]
        )
        compact.arrays[name_of(record)] = arrays
    for row in _groups(
        (entry for entry in finished if not entry.record["sweep"]), lambda record: name_of(record)[:3]
    ):
        _add_confusion(compact, row)
    return compact
