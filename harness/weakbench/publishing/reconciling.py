"""Fitting new cells to a published board, none of whose numbers may change."""

from collections.abc import Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from itertools import count
from typing import Any

from weakbench.base.errors import InputError
from weakbench.publishing.merging import Source
from weakbench.publishing.rescoring import same_scores
from weakbench.results.anonymous import anonymous, anonymous_record
from weakbench.results.differences import changes, library_changes, method_changes
from weakbench.results.identity import COMPONENT_TERMS, OWN_FEATURES, name_of
from weakbench.results.published_archive import PublishedFolder
from weakbench.results.records import Record, SuiteRecord, grouped, resolved_in, united
from weakbench.results.resolved_suites import column_of, resolved_suite


def _shared_components(suite: SuiteRecord, cells: Sequence[Record]) -> dict[tuple[str, str], Any]:
    """By term and data set."""
    whole = anonymous(resolved_suite(suite, cells))
    return {
        (term, dataset["label"]): found
        for dataset in whole["datasets"]
        for term in (*COMPONENT_TERMS, OWN_FEATURES)
        if (found := dataset.get("features") if term == OWN_FEATURES else whole.get(term))
    }


def _take_wording(board: list[Record], about: SuiteRecord, cells: list[Record], own: SuiteRecord) -> None:
    """Terms that mean the same, and data with the same digests, are put in the board's words."""
    theirs, ours = _shared_components(about, board), _shared_components(own, cells)
    for term, label in sorted(theirs.keys() & ours.keys()):
        if found := "; ".join(changes(theirs[term, label], ours[term, label])):
            if resolved_in(about)["terms"] and resolved_in(own)["terms"]:
                raise InputError(
                    f"Conflict on suite {board[0]['suite']!r}: different `{term}` than on the published board "
                    f"({found}). `weakbench join` runs a method on the board's own terms."
                )
            continue
        worded = next(cell for cell in board if column_of(cell) == label).get("terms", {}).get(term)
        for cell in (cell for cell in cells if term != OWN_FEATURES or column_of(cell) == label):
            cell["terms"] = {k: v for k, v in (cell.get("terms", {}) | {term: worded}).items() if v}
    drawn = {
        (c["dataset"], c["seed"]): c["data"] for c in board if "data" in c and not c["data"]["collected"]
    }
    for label, column in grouped((cell for cell in cells if "data" in cell), "dataset").items():
        pairs = [(drawn[label, c["seed"]], c["data"]) for c in column if (label, c["seed"]) in drawn]
        if pairs and all(
            old["fingerprint"] == new["fingerprint"] and (old["split"] == new["split"] or new["collected"])
            for old, new in pairs
        ):
            for data in (cell["data"] for cell in column):
                data["protocol"], data["deviation"] = pairs[0][0]["protocol"], pairs[0][0]["deviation"]
                data["notes"] = data["notes"] if data["collected"] else pairs[0][0]["notes"]


def _has_same_scores(one: Record, other: Record) -> bool:
    ours, theirs = one["metrics"], other["metrics"]
    return all(same_scores(ours[name], theirs[name]) for name in ours.keys() & theirs.keys())


class _Rerun:
    """A method's new cells beside a published row."""

    def __init__(self, row: Iterable[Record], cells: Iterable[Record]) -> None:
        old = {(cell["dataset"], cell["seed"]): cell for cell in row if cell["status"] == "ok"}
        first = {dataset: cell for (dataset, _), cell in old.items()}
        new = [anonymous_record(cell) for cell in cells if cell["status"] == "ok"]
        pairs = [(first[cell["dataset"]], cell) for cell in new if cell["dataset"] in first]
        self.method = list(dict.fromkeys(change for pair in pairs for change in method_changes(*pair)))
        self.libraries = list(dict.fromkeys(change for pair in pairs for change in library_changes(*pair)))
        self.twins = [(old[key], cell) for cell in new if (key := (cell["dataset"], cell["seed"])) in old]
        self.agrees = all(_has_same_scores(*pair) for pair in self.twins)
        self.repeats = self.agrees and 0 < len(self.twins) == len(new)

    @property
    def fits(self) -> bool:
        return self.agrees and not self.method

    def __str__(self) -> str:
        return "; ".join([*self.method[:3], *self.libraries]) or "the same code, parameters and libraries"


def _settle(board: list[Record], cells: list[Record], own: SuiteRecord) -> dict[str, str | None]:
    """The new label of each method that can't share its published row; None if it only repeats that."""
    rows, moves, taken = grouped(board, "method"), dict[str, str | None](), grouped(cells, "method")
    tables = {table.get("label") or table["name"]: table for table in resolved_suite(own, cells)["methods"]}
    for method, new in taken.items():
        rerun = _Rerun(rows.get(method, ()), new)
        is_news = not rerun.fits or rerun.libraries or any(cell.get("joined") for cell in new)
        if rerun.repeats and is_news and not all(old == cell for old, cell in rerun.twins):
            moves[method] = None
            note = f"run again with {rerun}: the same scores"
            note += f" in the {len(rerun.twins)} cells that were" * (len(rerun.twins) < len(rows[method]))
            for cell, _ in rerun.twins:
                cell["notes"] = list(dict.fromkeys([*cell["notes"], note]))
        if rerun.fits or method in moves:
            continue
        labels = (f"{method} (rerun{f' {number}' * (number > 1)})" for number in count(1))
        moves[method] = label = next(
            label for label in labels if label not in taken and _Rerun(rows.get(label, ()), new).fits
        )
        own["resolved"] = united(own, own)
        own["resolved"]["methods"][label] = tables[method] | {"label": label}
        for cell in new:
            cell["notes"], cell["joined"] = (
                [*cell["notes"], f"the published {method}, run again with {rerun}"],
                True,
            )
    return moves


def _copied(source: Source) -> Source:
    twin, results = copy(source), source.results
    twin.results = replace(results, cells=deepcopy(results.cells), suites=deepcopy(results.suites))
    return twin


def _move(source: Source, suite: str, moves: dict[str, str | None]) -> None:
    def moved(name: Any) -> Any:
        """Of a cell or of a row."""
        return (*name[:2], moves.get(name[2], name[2]), *name[3:]) if name[0] == suite else name

    names = [moved(name_of(cell)) for cell in source.results.cells]
    source.results.cells = [
        cell | {"method": name[2]} for cell, name in zip(source.results.cells, names, strict=True) if name[2]
    ]
    if isinstance(source, PublishedFolder):
        source.arrays = {moved(name): arrays for name, arrays in source.arrays.items()}
        source.samples = {moved(name): samples for name, samples in source.samples.items()}
        source.confusions = {moved(name): matrix for name, matrix in source.confusions.items()}


def reconciled(sources: Sequence[Source]) -> list[Source]:
    """Copies that `merge` can take, the published ones first. Of two published rows, the first keeps its name."""
    if len(sources) < 2 or not any(source.results.is_published for source in sources):
        return list(sources)
    done: list[Source] = []
    for source in map(_copied, sorted(sources, key=lambda source: not source.results.is_published)):
        for name, cells in grouped(source.results.cells, "suite").items():
            boards = [one.results for one in done if one.results.is_published and name in one.results.suites]
            board = [cell for results in boards for cell in results.cells if cell["suite"] == name]
            if board and (own := source.results.suites.get(name)):
                _take_wording(board, boards[0].suites[name], cells, own)
                _move(source, name, _settle(board, cells, own))
        done.append(source)
    return done
