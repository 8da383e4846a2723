"""What a process holds between steps, and how it stores a result with all that the result rests on."""

import os
import platform
import sys
import warnings
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.errors import RunStopped, Stale
from weakbench.base.keys import content_key, key_of
from weakbench.base.usage import PREPARATION, clock, reset_peak_memory, watch_compiler
from weakbench.cache.imports import file_of, installed_version, reached_from
from weakbench.cache.observer import Observer
from weakbench.components.building import build
from weakbench.components.recipe import Code, Recipe
from weakbench.components.registry import CONFINED, Registry
from weakbench.engine.seeding import seed_everything
from weakbench.engine.setup import PLACE, PYTHON, Setup
from weakbench.engine.shipping import harness_digest, local_copies
from weakbench.execution.step import Headway, Step


@dataclass(frozen=True, kw_only=True)
class Stage(Step):
    code: Code = field(default_factory=Code)
    """What it runs. The keys of all that it stores must cover this."""
    outlasts_force: bool = False


class Context:
    """For steps in the user's own process, whose past is unknown: what they store holds for one run."""

    def __init__(self, setup: Setup, report: Callable[[Headway], None] = lambda _: None) -> None:
        self.setup, self.store, self.report = setup, setup.store(), report
        self.stage = Stage(title="")
        self.rests_on: set[str] = set()
        """The lists of facts behind the entries that the current step has used."""
        self.checkpoints: set[str] = set()
        """Of the current step. They go once it has finished."""
        self._shelves: dict[str, dict[Hashable, Any]] = {}
        self._imported: set[str] = set()

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.setup.plugins, fatal=self.setup.fatal)

    @cached_property
    def packages(self) -> set[str]:
        return self.registry.packages()

    def perform(self, setup: Setup, stage: Stage) -> Any:
        self.stage, self.rests_on, self.checkpoints = stage, set(), set()
        seed_everything(0)
        reset_peak_memory()
        value = stage.run(self)
        for key in self.checkpoints:
            self.store.remove(key)
        return value

    def kept[Kept](self, shelf: str, key: Hashable, make: Callable[[], Kept], room: int = 3) -> Kept:
        """What `make` gave for one of the shelf's latest keys. It is shared, so it must not be changed."""
        held = self._shelves.setdefault(shelf, {})
        if key in held:
            held[key] = held.pop(key)
        else:
            # First, so that the old and the new are never in memory together.
            while len(held) >= room:
                del held[next(iter(held))]
            held[key] = make()
        return held[key]

    def forget(self, shelf: str, key: Hashable) -> None:
        del self._shelves[shelf][key]

    def clear(self, *shelves: str) -> None:
        for shelf in shelves:
            self._shelves.pop(shelf, None)

    def prepare(self, recipe: Recipe) -> None:
        """Import what a recipe needs, off the clock."""
        if "name" in recipe.spec and recipe.key not in self._imported:
            with PREPARATION:
                self._import(recipe.kind, recipe.spec)
            self._imported.add(recipe.key)

    def _import(self, kind: str, spec: dict[str, Any]) -> None:
        factory = self.registry.describe(kind, spec["name"])
        for module in factory.requires:
            import_module(module)
        for key in (key for key in factory.parts if spec[key] is not None):
            self._import(factory.parts[key], spec[key])
        if "numba" in sys.modules:
            watch_compiler()

    def build(self, recipe: Recipe, seed: int = 0) -> Any:
        self.prepare(recipe)
        seed_everything(seed)
        return build(self.registry, recipe.kind, recipe.spec, seed)

    def find(self, key: str, only: Collection[str] | None = None) -> Archive | None:
        """A stored result, on which all that this step saves will rest too."""
        if found := self.store.find(key, only):
            self.rests_on.update(found.meta["rests_on"])
        return found

    def need(self, key: str, only: Collection[str] | None = None) -> Archive:
        if (found := self.find(key, only)) is None:
            raise Stale(key)
        return found

    def save(self, key: str, archive: Archive) -> None:
        self.store.put_result(key, archive, self.rests_on | self._own_facts(), self.stage.outlasts_force)

    def remember(self, key: str, compute: Callable[[], Archive]) -> Archive:
        """The stored result, or a new one, with the `seconds` that it took."""
        if (archive := self.find(key)) is None:
            start, archive = clock(), compute()
            archive.meta["seconds"] = clock() - start
            self.save(key, archive)
        return archive

    def _own_facts(self) -> set[str]:
        facts = {"unseen:it ran with --in-process": "happened"}
        return {self.kept("facts", "", lambda: self.store.put_facts(facts))}


class WorkerContext(Context):
    """For a process that loads the plugins of its first step and no others, and is observed from then on."""

    def __init__(self, setup: Setup, announce: Callable[[str | Headway], None]) -> None:
        super().__init__(setup, announce)
        self.spent, self._announce, self._world = False, announce, setup.world()
        self._observer: Observer | None = None
        self._home: Path | None = None
        self._checked: set[tuple[str, str]] = set()
        import_module("weakbench.engine.planner")

    def _admit(self, plugins: frozenset[str] | None) -> None:
        setup = self.setup
        if setup.harness and setup.harness != harness_digest():
            raise RunStopped("its copy of weakbench has other code than the run's.")
        sys.path += (
            [] if setup.harness else [folder for folder in setup.search_path if folder not in sys.path]
        )
        with suppress(OSError):
            os.chdir(setup.folder)
        files = local_copies(setup.plugins)
        if plugins:
            built_in = Registry({}, only=()).modules.values()
            self._observer = Observer(
                self._world, {module.partition(".")[0] for module in built_in}, setup.cache
            )
            self._observer.start()
        seed_everything(0)
        self.registry = Registry(files, plugins, self._announce, setup.fatal)
        CONFINED.set(None if plugins else self.registry)
        self.spent, self._home = plugins is None and bool(self.registry.plugins), Path.cwd()

    def perform(self, setup: Setup, stage: Stage) -> Any:
        self.setup = setup
        if self._home is None:
            with PREPARATION:
                self._admit(stage.plugins)
        for name, planned in stage.code.libraries.items():
            if (
                here := platform.python_version() if name == "python" else installed_version(name)
            ) != planned:
                raise RunStopped(f"it has {name} {here}, but the run needs {planned}.")
        unseen = self._unseen()
        if self._observer:
            self._observer.catch_up(stage.code.named_files)
        try:
            with np.errstate(**np.geterr()), warnings.catch_warnings():
                return super().perform(setup, stage)
        finally:
            os.chdir(self._home or ".")
            # Or the plugin's other methods would be taken to depend on what can't be seen too.
            self.spent |= self._unseen() != unseen

    def _unseen(self) -> bool:
        return self._observer is not None and self._observer.has_lost_sight

    def _check_loaded_code(self) -> None:
        """A module edited between planning and its import must not leave results under the old key."""
        for module, digest in self.stage.code.contents.items() - self._checked:
            if file := file_of(module):
                if content_key(Path(file)) != digest:
                    raise RunStopped(
                        f"its copy of the module {module} is not the one that the run began with. Run again."
                    )
                self._checked.add((module, digest))

    def _own_facts(self) -> set[str]:
        code, observer = self.stage.code, self._observer if self.stage.code.plugins else None
        self._check_loaded_code()
        modules, libraries = reached_from(code.modules, lazily=True)
        late = [f"library:{name}" for name in libraries.keys() - code.libraries]
        late += [f"source:{file_of(module)}" for module in modules - code.modules.keys()] * (not observer)
        if observer:
            observer.catch_up((), thoroughly=code.key not in self._imported)
            self._imported.add(code.key)

        def stored() -> set[str]:
            facts = {fact: self._world.state(fact) for fact in late} | (
                self._observed(observer) if observer else {}
            )
            return {self.store.put_facts(facts)} if facts else set()

        return self.kept(
            "facts", key_of(code.key, code.vouched, sorted(late), observer and observer.changes), stored, 64
        )

    def _observed(self, observer: Observer) -> dict[str, str]:
        code = self.stage.code
        in_the_key = {f"source:{file_of(module)}" for module in code.modules}
        facts = {
            fact: state
            for fact, state in observer.facts.copy().items()
            if fact not in in_the_key and not (code.vouched and fact.startswith("unseen:"))
        }
        # Paths are absolute, so from another place the same code may read other files.
        is_local = any(not fact.startswith(("installed:", "variable:", "setting:")) for fact in facts)
        around = (f"surrounding:{name}" for name in [PYTHON, *[PLACE] * is_local])
        return facts | {fact: self._world.state(fact) for fact in around}
