"""Checking a plugin against the contracts."""

import inspect
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from weakbench.base.errors import InputError, Skip, unknown_name
from weakbench.components.building import build
from weakbench.components.description import Description
from weakbench.components.hookspecs import HOOKS
from weakbench.components.parameters import NotInDataFolder
from weakbench.components.registry import REGISTERED, Registry
from weakbench.contracts import CONTRACTS
from weakbench.engine.context import Context, Stage
from weakbench.engine.progress import Progress
from weakbench.engine.session import Session
from weakbench.execution.scheduler import run_steps
from weakbench.suite.method_tables import Methods
from weakbench.suite.recipes import MissingData, Recipes
from weakbench.suite.resolution import checked_suite
from weakbench.suite.suite_file import MethodTable, parse_toml, read_table
from weakbench.workflows.kit import exercises
from weakbench.workflows.kit.exercises import Breach, require
from weakbench.workflows.options import Files, Folder, Names, setup_of, workflow

SMALL_VOCABULARY = 16
SECONDS_EACH = 300


class Verdict(NamedTuple):
    verdict: str
    """One of "passed", "failed" and "not run"."""
    subject: str
    reason: str = ""
    log: str = ""


@dataclass(frozen=True, kw_only=True)
class ListContents(Stage):
    """What these files, distributions or modules register, the faults in loading them, and all plugins."""

    sources: list[str]

    def _belongs(self, source: str) -> bool:
        module, _, distribution = source.removesuffix(")").partition(" (")
        return any(
            name in (source, distribution) or f"{module}.".startswith(f"{name}.") for name in self.sources
        )

    def run(self, context: Context) -> tuple[list[tuple[str, str]], list[str], frozenset[str]]:
        registry = context.registry
        entries = [entry for kind in HOOKS if kind != "default" for entry in registry.entries(kind)]
        faults = [fault.message for fault in registry.faults if any(map(self._belongs, fault.sources))]
        own = [(entry.kind, entry.name) for entry in entries if self._belongs(entry.source)]
        if not own and not faults:
            known = {part for entry in entries for part in entry.source.removesuffix(")").split(" (")}
            raise unknown_name("plugin file or installed plugin", self.sources[0], known)
        return list(dict.fromkeys(own)), faults, registry.plugins


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_same, first, second, strict=True))
    return np.array_equal(first, second)


@dataclass(frozen=True, kw_only=True)
class Check(Stage):
    kind: str
    name: str
    given: dict[str, Any]
    online: bool

    def run(self, context: Context) -> None:
        registry, kind = context.registry, self.kind
        if kind in ("method", "suite"):
            return self._check_methods(registry)
        factory = registry.describe(kind, self.name)
        if kind == "metric":
            return exercises.metric(factory.subject, factory.ranks_lowest_first(self.name))
        if kind == "task":
            checked_suite(registry, {"task": self.name, "datasets": "any"})
        for method in vars(CONTRACTS[kind]) if inspect.isclass(factory.subject) else ():
            require(
                method[0] == "_" or hasattr(factory.subject, method),
                f"Add the method `{method}`: every {kind} has it.",
            )
        if factory.uses_network and not self.online:
            raise Skip("it uses the network; pass --online")
        try:
            recipe = Recipes(registry, Path.cwd()).make(kind, self._small(factory))
            first, second = (
                exercises.EXERCISES[kind](build(registry, kind, recipe.spec, 0)) for _ in range(2)
            )
        except InputError as error:
            if kind == "dataset" or isinstance(error, MissingData):
                raise Skip(str(error)) from None
            raise
        fix = "Two runs with one seed differ. Take `random_state` in the constructor, and draw only from it."
        require(_same(first, second), fix)

    def _small(self, factory: Description) -> dict[str, Any]:
        """The component's table, with a vocabulary that the samples can fill."""
        few = {"n_words": SMALL_VOCABULARY}
        table: dict[str, Any] = {key: few for key, part in factory.parts.items() if part == "dictionary"}
        table |= (few if "n_words" in factory.parameters else {}) | dict(factory.check_with)
        table |= {key: value for key, value in self.given.items() if key in factory.parameters}
        for key in factory.parameters.keys() - {*factory.defaults, *table, "random_state"}:
            raise Skip(f"it needs --set {key}=...")
        return {"name": self.name, **table}

    def _check_methods(self, registry: Registry) -> None:
        target, folder = registry.entry(self.kind, self.name).target, Path.cwd()
        if self.kind == "suite":
            definition, folder = read_table(Path(target)), Path(target).parent
        else:
            require(isinstance(target, dict), "A method must be a dict with the keys of a [[methods]] table.")
            searches = {"index", "descriptor"} & set(target) and "classifier" not in target
            definition = {"tune": True, "datasets": "any"} | ({"task": "retrieval"} if searches else {})
        _, suite = checked_suite(registry, definition)
        methods = Methods(Recipes(registry, folder, keyed=False), suite)
        for dataset in suite.datasets:
            if self.kind == "suite":
                registry.load("dataset", dataset.name)
            for table in suite.methods if self.kind == "suite" else [MethodTable(name=self.name)]:
                try:
                    failure = methods.resolve(table, dataset.features, {})[0].failure
                except NotInDataFolder as error:
                    raise Skip(str(error)) from None
                if failure and (failure.status != "skipped" or self.kind == "method"):
                    raise (Skip if failure.status == "skipped" else Breach)(failure.message)


def _parameters(settings: list[str]) -> dict[str, Any]:
    given = {}
    for key, _, text in (setting.partition("=") for setting in settings):
        try:
            given[key.strip()] = parse_toml(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            given[key.strip()] = text
    return given


def _files(path: Path) -> list[Path]:
    if path.is_dir() and not (path / "__init__.py").exists():
        found = sorted([*path.glob("*.py"), *path.glob("*/__init__.py")])
        return [file for file in found if b"hookimpl" in file.read_bytes()]
    return [path] if path.suffix == ".py" else []


@workflow
def check(
    target: str | Path,
    *,
    only: Names = None,
    settings: dict[str, Any] | list[str] | None = None,
    online: bool = False,
    plugin: Files = (),
    data: Folder = None,
) -> list[Verdict]:
    """Run a plugin's components on small samples.

    `target` is a file, a folder, a module, a distribution, or a name that `register` was given.
    """
    registered = [source for source, one in REGISTERED.items() if one.name == target]
    files = [] if registered else _files(Path(target))
    given = settings if isinstance(settings, dict) else _parameters(settings or [])
    with Session(setup_of([*files, *plugin], data, timeout=SECONDS_EACH), Progress()) as session:
        sources = registered or [str(file.resolve()) for file in files] or [str(target)]
        names, faults, plugins = session.ask_all_plugins(
            ListContents(title="loading plugins", sources=sources)
        )
        verdicts = [Verdict("failed", fault) for fault in faults]
        steps = [
            Check(
                key=f"{kind} {name}",
                title=f"{kind} {name}",
                plugins=plugins,
                kind=kind,
                name=name,
                given=given,
                online=online,
            )
            for kind, name in names
            if not only or name in only
        ]
        if only and not steps:
            raise InputError(f"{target} registers none of {', '.join(only)}.")
        replies = {step.key: reply for step, reply in run_steps(session.workers, session.setup, steps)}
    for step in steps:
        if (failure := replies[step.key].failure) is None:
            verdicts.append(Verdict("passed", step.title))
        else:
            verdict = "not run" if failure.status == "skipped" else "failed"
            verdicts.append(
                Verdict(verdict, step.title, failure.message.removeprefix("Breach: "), failure.log)
            )
    return verdicts
