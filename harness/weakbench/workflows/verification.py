"""Checking a results folder against its own predictions."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from weakbench.base.archive import Archive
from weakbench.base.errors import InputError
from weakbench.base.keys import key_of
from weakbench.base.ownership import OwnFiles
from weakbench.components.registry import is_built_in
from weakbench.data.outcome import Outcome
from weakbench.engine.progress import Progress
from weakbench.engine.rebuilding import Rebuilder
from weakbench.metrics.per_class import per_class_scores
from weakbench.publishing.board_index import ANSWERS
from weakbench.publishing.compacting import OWN
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.merging import Source, merge, open_source
from weakbench.publishing.rescoring import MISFIT, contradictions, published_outcome, same_scores
from weakbench.publishing.spreadsheet import (
    CLAIMS,
    COMPARED_COLUMNS,
    SWEEPS,
    claim_sheet,
    score_sheet,
    scores_csv,
    sweep_sheet,
)
from weakbench.results.csv_rows import published_table, run_tables
from weakbench.results.identity import name_of, title_of
from weakbench.results.published_archive import PublishedFolder
from weakbench.results.records import Record
from weakbench.results.stored_outcomes import FullFolder
from weakbench.workflows.board_terms import results_folder_for
from weakbench.workflows.options import Count, Device, File, Files, Folder, Jobs, Names, setup_of, workflow
from weakbench.workflows.publication import MANIFEST, folders_in
from weakbench.workflows.reproduction import Rerun, run_again

ROW_NAME = ("suite", "dataset", "method", "seed", "metric", "class", "better", "worse", "source")
SWEEP_ROW_NAME = (*ROW_NAME, "parameter", "value")


@dataclass
class Findings:
    verified: int = 0
    """Scores that were recomputed and agree. Per-class scores are checked too, but not counted."""
    mismatches: list[str] = field(default_factory=list)
    unchecked: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By reason, how many scores of each metric were not recomputed."""
    lacks_labels: set[str] = field(default_factory=set)
    """Why labels that were needed, or asked for, could not be rebuilt."""
    rerun: Rerun | None = None
    """What running it again showed, if that was asked for."""


def _parsed(content: bytes) -> list[dict[str, str]]:
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), restval="")
    return [row for row in rows if any(row.values())]


def _same_text(column: str, one: str, other: str) -> bool:
    try:
        if column in ("low", "high") and one != other:
            # From a run's folder they are recomputed in single precision, which rounds by the machine.
            return abs(float(one) - float(other)) < 1e-5
        return one == other or same_scores(float(one), float(other))
    except ValueError:
        return False


def _table_mismatches(file: Path, content: bytes) -> Iterable[str]:
    columns = content.partition(b"\r")[0].decode().split(",")
    try:
        found = _parsed(file.read_bytes())
    except (OSError, ValueError, csv.Error) as error:
        yield f"{file.name} can't be read as UTF-8 CSV: {error}"
        return
    if found and (missing := [name for name in columns if name not in found[0]]):
        yield f"{file.name} doesn't start with its comma-separated header: it lacks the column {missing[0]!r}"
        return

    def named(row: dict[str, str]) -> tuple[str, ...]:
        names = SWEEP_ROW_NAME if file.name == SWEEPS else ROW_NAME
        return tuple(f"{name} {row[name]}" for name in names if name in columns)

    expected = {named(row): row for row in _parsed(content)}
    for row in found:
        if (right := expected.pop(named(row), None)) is None:
            yield f"{file.name} has a row too many: {', '.join(named(row))}"
            continue
        for name in (name for name in columns if not _same_text(name, row[name], right[name])):
            yield f"{file.name}, {', '.join(named(row))}: {name} is {row[name]!r:.80}, not {right[name]!r:.80}"
    yield from (f"{file.name} lacks a row: {', '.join(name)}" for name in expected)


def _file_mismatches(source: Source) -> Iterable[str]:
    folder, cells, is_published = source.results.folder, source.results.cells, source.results.is_published
    version = source.results.format
    tables = {"results.csv": published_table(cells, version)} if is_published else run_tables(cells, version)
    if has_site := is_published or (folder / MANIFEST).exists():
        tables["table.csv"] = scores_csv(cells)
    own = OwnFiles(folder, "folder", MANIFEST)
    # Folders of format 1 were published without claims.csv and without differences.
    if CLAIMS in own.names or (is_published and version > 1):
        try:
            compact = merge([source])
            boards = [Leaderboard(compact, name) for name in compact.suites]
            sweeps = {SWEEPS: sweep_sheet(boards).csv()} if SWEEPS in own.names else {}
            compared = (*COMPARED_COLUMNS, *["std", "mean_rank"] * (ANSWERS in own.names))
            tables |= {
                "table.csv": score_sheet(boards).csv(compared),
                CLAIMS: claim_sheet(boards).csv(),
            } | sweeps
        except (InputError, *MISFIT) as error:
            yield f"{CLAIMS} can't be recomputed: {error}"
    for name, content in tables.items():
        yield from _table_mismatches(folder / name, content)
    used = {record.get("prediction") for record in cells}
    for file in sorted(folder.glob("predictions/*.npz")):
        if f"predictions/{file.stem}" not in used:
            yield f"predictions/{file.name} belongs to no cell, so a cell was deleted"
    changed = (
        [name for name in own.names if not own.is_ours(name)] if own.has_receipt else [MANIFEST] * has_site
    )
    yield from (f"{name} is not as it was published" for name in changed)


class Verifier:
    def __init__(self, source: Source, data: Rebuilder, use_data: bool) -> None:
        self.source, self.data, self.use_data = source, data, use_data
        self.findings = Findings(mismatches=list(_file_mismatches(source)))

    def _mismatch(self, record: Record, what: str) -> None:
        self.findings.mismatches.append(f"{title_of(record)}: {what}")

    def _rebuilt_truth(self, record: Record) -> tuple[Archive | None, str]:
        try:
            return self.data.truth(record), ""
        except InputError as error:
            return None, f"the labels of {(record['sweep'] or record)['dataset']} are not at hand. {error}"

    def _full(self, folder: FullFolder, record: Record) -> None:
        truth = folder.truth(record)
        if self.use_data and not record["data"]["collected"]:
            real, reason = self._rebuilt_truth(record)
            if real is None:
                self.findings.unchecked[reason].update(list(record["metrics"]))
                self.findings.lacks_labels.add(reason)
                return
            if key_of(real.meta["classes"], real.arrays) != key_of(truth.meta["classes"], truth.arrays):
                self._mismatch(record, f"{record['truth']}.npz differs from the data set")
                return
        self._score(record, folder.outcome(record), truth, "")

    def _published(self, folder: PublishedFolder, record: Record) -> None:
        truth, reason = self._rebuilt_truth(record)
        arrays = folder.arrays[name_of(record)]
        is_whole = any(name.startswith(OWN) for name in arrays)
        if truth is None and (self.use_data or is_whole or "predicted" in arrays):
            self.findings.lacks_labels.add(reason)
        reason = reason or "a published folder doesn't keep what they are computed from" * (not is_whole)
        self._score(record, published_outcome(arrays, record, truth), truth, reason)

    def _score(self, record: Record, outcome: Outcome, truth: Archive | None, why_incomplete: str) -> None:
        registry, findings = self.data.context.registry, self.findings
        for contradiction in contradictions(outcome, truth) if truth else ():
            self._mismatch(record, contradiction)
            return
        for name, stored in record["metrics"].items():
            if not registry.has("metric", name):
                findings.unchecked["no plugin here offers the metric; give --plugin"][name] += 1
                continue
            # A plugin's metric can't tell that it is given less than it had.
            value = (
                None
                if why_incomplete and not is_built_in(registry.entry("metric", name).source)
                else registry.load("metric", name)(outcome)
            )
            if value is None and why_incomplete:
                findings.unchecked[why_incomplete][name] += 1
            elif value is not None and same_scores(value, stored):
                findings.verified += 1
            else:
                self._mismatch(record, f"{name} is recorded as {stored}, but the predictions give {value}")
        per_class, recorded = per_class_scores(outcome), record["per_class"]
        for name in per_class | recorded if per_class or not why_incomplete else ():
            if (
                name not in per_class
                or name not in recorded
                or not same_scores(per_class[name], recorded[name])
            ):
                found = f"is recorded as {recorded.get(name)}, but the predictions give {per_class.get(name)}"
                self._mismatch(record, f"class {name} {found}")
                return

    def check(self, record: Record) -> None:
        try:
            if isinstance(self.source, FullFolder):
                self._full(self.source, record)
            else:
                self._published(self.source, record)
        except InputError as error:
            self._mismatch(record, str(error))
        except MISFIT as error:
            self._mismatch(record, f"its predictions don't fit its labels ({error})")


@workflow
def verify(
    results: Any,
    *,
    data: Folder = None,
    suite: File | None = None,
    plugin: Files = (),
    cache: Folder = None,
    rerun: bool = False,
    only: Names = None,
    methods: Names = None,
    datasets: Names = None,
    seeds: Annotated[int, Field(ge=1)] | None = None,
    force: bool = False,
    jobs: Jobs = None,
    device: Device = "auto",
    threads: Count = 1,
    out: Folder = None,
    scheduler: Any = None,
    progress: Progress | None = None,
) -> Findings:
    """Recompute every score of some results, or of their folder, from the stored predictions.

    With `data` or `suite`, the stored labels are also compared with the data set's. `rerun` also runs the
    results' own suites again, or those in `only`, with the later options as `run` takes them.
    """
    if not rerun and any([only, methods, datasets, seeds, force, jobs, out, scheduler]):
        raise InputError("Options that pick cells or steer a run need --rerun.")
    source, file = open_source(folders_in([results])[0]), Path(suite) if suite else None
    folder = Path(out or results_folder_for(source.results, "rerun"))
    if rerun and folder.resolve() == source.results.folder.resolve():
        raise InputError("The rerun would replace what it is compared with. Choose another --out.")
    setup = setup_of(plugin, data, cache, device=device, threads=threads, force=force)
    findings = _recomputed(
        source, Rebuilder(setup, source.results.suites, file), bool(plugin), bool(data or suite)
    )
    if rerun:
        picks = {"suites": only, "methods": methods, "datasets": datasets, "seeds": seeds}
        findings.rerun = run_again(
            source.results, setup, file, folder, progress or Progress(), picks, jobs=jobs, scheduler=scheduler
        )
    return findings


def _recomputed(source: Source, rebuilder: Rebuilder, has_plugins: bool, use_data: bool) -> Findings:
    for fault in rebuilder.context.registry.faults if has_plugins else ():
        raise InputError(fault.message)
    verifier = Verifier(source, rebuilder, use_data)
    for record in source.results.cells:
        if record["status"] == "ok":
            verifier.check(record)
        elif "metrics" in record:
            verifier.findings.mismatches.append(f"{title_of(record)}: it has scores, but did not finish")
    return verifier.findings
