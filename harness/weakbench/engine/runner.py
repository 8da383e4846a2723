"""A run from start to end: recall or plan the cells, compute the missing ones, write the results."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from weakbench.base.errors import Failure
from weakbench.engine.outline import Cell, Outline
from weakbench.engine.progress import Progress
from weakbench.engine.recall import recall_plan, remember_plan
from weakbench.engine.setup import Setup
from weakbench.results.records import Record, SuiteRecord
from weakbench.results.results_folder import Results
from weakbench.results.writer import ResultsWriter
from weakbench.suite.request import Request

if TYPE_CHECKING:
    from weakbench.engine.session import Session

SAVE_EVERY_SECONDS = 5


class Run:
    def __init__(
        self,
        request: Request,
        setup: Setup,
        out: Path,
        progress: Progress,
        vet: Callable[[list[Cell]], None] = lambda cells: None,
    ) -> None:
        """`vet` sees the cells before any is computed."""
        self._vet = vet
        self.request, self.setup, self.progress, self.store = request, setup, progress, setup.store()
        self.writer = ResultsWriter(out, self.store.path)
        self.records: dict[int, Record] = {}

    def recalled(self) -> Results | None:
        """The results, if the plan and all its cells are stored."""
        outline = recall_plan(self.store, self.request, self.setup)
        if outline is None or self._settle_stored(outline):
            return None
        self._start(outline)
        return self._save(outline)

    def execute(self, session: Session) -> Results:
        from weakbench.engine.history import History

        began = time.time_ns()
        session.resolve(self.request)
        outline = self._outline(session, session.cells(), began)
        self._vet(outline.cells)
        pending = self._settle_stored(outline)
        self.writer.add_skipped(outline.unreadable)
        self.writer.check()
        History(session).record(outline.cells, pending)
        self._start(outline)
        try:
            self._compute(session, outline, pending)
        except BaseException:
            # Ctrl-C, or a fault of the machine: what finished still reaches the table.
            if self.records:
                self._save(outline)
            raise
        return self._save(outline)

    def _start(self, outline: Outline) -> None:
        self.writer.add_skipped(outline.unreadable)
        for dataset, line in outline.found.items():
            self.progress.found(dataset, line)
        self.progress.start(len(outline.cells), len(self.records))

    def _outline(self, session: Session, cells: list[Cell], began: int) -> Outline:
        suite, overviews = session.suite, session.overviews()
        unreadable = [
            {"dataset": label, "image": name, "reason": reason}
            for label, overview in overviews.items()
            for reason, names in overview.skipped.items()
            for name in names
        ]
        # Results get shared, so they name files as seen from the working folder.
        source = self.request.suite if isinstance(self.request.suite, str) else ""
        source = os.path.relpath(source) if Path(source).is_absolute() else source
        about = SuiteRecord(
            definition=suite.definition,
            source=source,
            plugins=list(map(os.path.relpath, self.setup.plugin_files)),
        )
        about["resolved"] = json.loads(json.dumps(suite.resolved, default=str))
        if suite.file:
            about["file"] = str(suite.file.resolve())
        outline = Outline(
            suite.name, about, cells, {label: str(one) for label, one in overviews.items()}, unreadable
        )
        sources = [
            None if isinstance(drawn, Failure) else drawn.sources for drawn in session.problems.values()
        ]
        if suite.watched is not None and None not in sources and not suite.warnings:
            paths = [*suite.watched, *(path for paths in sources for path in paths or ())]
            remember_plan(self.store, self.request, self.setup, outline, paths, began)
        return outline

    def _settle(self, place: int, cell: Cell, failure: Failure | None = None) -> Record | None:
        """Make the cell's record, if it has failed or its scores and predictions are stored."""
        if failure := failure or cell.failure:
            self.records[place] = cell.failed(failure)
            if failure.status != "skipped":
                self.writer.add_log(self.records[place], failure.log)
        elif scores := self.store.find(cell.key):
            files = (scores.meta["made"]["prediction"], cell.record["truth"])
            self.records |= {place: cell.finished(scores)} if all(map(self.store.is_intact, files)) else {}
        return self.records.get(place)

    def _settle_stored(self, outline: Outline) -> dict[str, list[int]]:
        """The cells that are left to compute, by key."""
        self.records = {}
        pending = defaultdict(list)
        for place, cell in enumerate(outline.cells):
            if self._settle(place, cell) is None:
                pending[cell.key].append(place)
        return pending

    def _compute(self, session: Session, outline: Outline, pending: dict[str, list[int]]) -> None:
        next_save = time.monotonic() + SAVE_EVERY_SECONDS

        def accept(key: str, failure: Failure | None) -> bool:
            """An entry may be pruned the moment it is written; the cell then runs again."""
            nonlocal next_save
            records = [self._settle(place, outline.cells[place], failure) for place in pending[key]]
            for record in filter(None, records):
                self.progress.cell_done(record)
            if (start := time.monotonic()) > next_save and len(self.records) < len(outline.cells):
                self._save(outline)
                next_save = time.monotonic() + max(SAVE_EVERY_SECONDS, 50 * (time.monotonic() - start))
            return None not in records

        session.compute(pending, lambda key, reply: accept(key, reply.failure))

    def _save(self, outline: Outline) -> Results:
        suite = outline.suite.copy()
        if "file" in suite:
            suite["file"] = os.path.relpath(suite["file"], self.writer.folder.resolve())
        return self.writer.save([self.records[place] for place in sorted(self.records)], outline.name, suite)
