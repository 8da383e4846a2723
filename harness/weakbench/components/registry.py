"""Loading plugins, and looking up what they registered."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import pluggy

from weakbench.base.errors import InputError, unknown_name
from weakbench.components.description import Description, Prototype, describe
from weakbench.components.hookspecs import HOOKS, NOT_COMPONENTS, Hooks
from weakbench.components.parcels import Registered, Unsent

# By source: a plugin's file, or something from `weakbench.register`.
type Plugins = Mapping[str, Path | Registered]
REGISTERED: dict[str, Registered] = {}

RENAMED = "weakbench_file_"


class BrokenPlugin(InputError):
    """A name can't be used because of a plugin's fault. It costs only the methods that need the name."""


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    target: Any
    source: str
    """The plugin's file, or "module (distribution)"."""
    module: str
    """The module that registered it."""


@dataclass(frozen=True)
class Fault:
    message: str
    sources: tuple[str, ...]
    trace: str = ""
    hides_names: bool = True


def is_built_in(source: str) -> bool:
    return source.endswith(" (weakbench)")


def _importable(path: Path) -> Path:
    """The plugin file, or its package if it is an `__init__.py`."""
    return path.parent if path.name == "__init__.py" else path


def file_stem(module: str) -> str:
    """What is the same in any process of a plugin file's module name, which gives way to other modules."""
    return module.removeprefix(RENAMED).rstrip("_")


def _import_file(path: Path) -> ModuleType:
    name = _importable(path).stem
    found = find_spec(name) if name.isidentifier() else None
    if found and found.origin and Path(found.origin).resolve() == path:
        return import_module(name)
    # Another module has the file's name.
    name = RENAMED + "".join(letter if letter.isalnum() else "_" for letter in name)
    while name in sys.modules and sys.modules[name].__file__ != str(path):
        name += "_"
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("a plugin file's name must end in .py")
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _loaders(files: Plugins) -> dict[str, Callable[[], Any]]:
    loaders: dict[str, Callable[[], Any]] = {
        f"{point.value} ({point.dist.name if point.dist else point.name})": point.load
        for point in entry_points(group="weakbench")
    }
    for source, path in files.items():
        if isinstance(path, Registered):
            loaders[source] = path.load
            continue
        if not path.is_file():
            raise unknown_name("plugin file", str(path), map(str, path.parent.glob("*.py")))
        # A file stands in for its installed copy, whose names it would otherwise take twice.
        loaders = {s: load for s, load in loaders.items() if not s.startswith(f"{_importable(path).stem} (")}
        loaders[source] = partial(_import_file, path)
        # Bytecode is validated by size and whole seconds, so a quick edit could run as the old code.
        sys.dont_write_bytecode = True
        if (folder := str(_importable(path).parent)) not in sys.path:
            sys.path.append(folder)
    return loaders


class Registry:
    """The components of the installed plugins and of the plugin `files`, which are given by source.

    With `only`, no plugin but these and the built-in ones is loaded. `announce` hears each source before it is
    loaded. Sources in `fatal` are known to kill the process.
    """

    def __init__(
        self,
        files: Plugins,
        only: Collection[str] | None = None,
        announce: Callable[[str], None] = lambda source: None,
        fatal: Iterable[str] = (),
    ) -> None:
        self.faults: list[Fault] = []
        self.modules: dict[str, str] = {}
        """The module of each source."""
        self._announce, self._fatal = announce, set(fatal)
        self._entries: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in HOOKS}
        self._described: dict[tuple[str, str], Description] = {}
        self._manager = pluggy.PluginManager("weakbench")
        self._manager.add_hookspecs(Hooks)
        loaders = {
            s: load for s, load in _loaders(files).items() if only is None or s in only or is_built_in(s)
        }
        self.plugins = frozenset(source for source in loaders if not is_built_in(source))
        for source, load in loaders.items():
            if source in self._fatal:
                self.faults.append(Fault(f"Plugin {source} killed the process that loaded it.", (source,)))
                continue
            announce(source)
            self._guard(source, partial(self._register, source, load))
        for kind, names in self._entries.items():
            clashes = (entries for entries in names.values() if len(entries) > 1)
            self.faults += [
                Fault(_clash(kind, entries), tuple(entry.source for entry in entries), hides_names=False)
                for entries in clashes
            ]

    def _guard(self, source: str, step: Callable[[], None]) -> None:
        try:
            step()
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.faults.append(
                Fault(f"Plugin {source} is broken: {reason}", (source,), traceback.format_exc())
            )

    def _register(self, source: str, load: Callable[[], Any]) -> None:
        plugin = load()
        if self._manager.is_registered(plugin):
            return
        self.modules[source] = plugin.__name__ if inspect.ismodule(plugin) else plugin.__module__
        self._manager.register(plugin, source)
        callers = self._manager.get_hookcallers(plugin) or []
        if not callers:
            raise InputError("it has no hook. Put @weakbench.hookimpl above a weakbench_... function.")
        for hook in {caller.name: caller for caller in callers}.values():
            for implementation in hook.get_hookimpls():
                if implementation.plugin is plugin:
                    self._guard(source, partial(self._collect, source, hook.name, implementation.function))

    def _collect(self, source: str, hook: str, function: Callable[[], Any]) -> None:
        kinds = {name: kind for kind, name in HOOKS.items()}
        if hook not in kinds:
            raise unknown_name("hook", hook, kinds)
        offered = function()
        if not isinstance(offered, Mapping) or not all(isinstance(name, str) for name in offered):
            raise InputError(f"{hook} must return a dict of names, not {offered!r}.")
        for name, target in offered.items():
            entry = Entry(kinds[hook], name, target, source, self.modules[source])
            self._entries[entry.kind].setdefault(name, []).append(entry)

    def packages(self) -> set[str]:
        """The top-level packages whose classes a stored model may name."""
        targets = [
            entry.target for kind in HOOKS for entry in self.entries(kind) if kind not in NOT_COMPONENTS
        ]
        modules = [
            target if isinstance(target, str) else getattr(target, "__module__", "") for target in targets
        ]
        tops = {re.split("[.:]", module)[0] for module in [*self.modules.values(), *modules, "sklearn"]}
        return tops - sys.stdlib_module_names

    def names(self, kind: str) -> list[str]:
        return sorted(self._entries[kind])

    def entries(self, kind: str) -> list[Entry]:
        return [entry for name in self.names(kind) for entry in self._entries[kind][name]]

    def has(self, kind: str, name: str) -> bool:
        return name in self._entries[kind]

    def entry(self, kind: str, name: str) -> Entry:
        entries = self._entries[kind].get(name)
        if not entries:
            raise self.unknown(kind.replace("_", " "), name, self.names(kind))
        if len(entries) > 1:
            raise BrokenPlugin(_clash(kind, entries))
        if isinstance(entries[0].target, Unsent):
            raise BrokenPlugin(entries[0].target.reason)
        return entries[0]

    def default(self, role: str) -> Any:
        return self.entry("default", role).target

    def unknown(self, what: str, name: str, choices: Iterable[str]) -> InputError:
        error = unknown_name(what, name, choices)
        suspects = [fault.message for fault in self.faults if fault.hides_names]
        return BrokenPlugin(" ".join([str(error), *suspects])) if suspects else error

    def describe(self, kind: str, name: str) -> Description:
        if (kind, name) not in self._described:
            self._described[kind, name] = describe(self.load(kind, name))
        return self._described[kind, name]

    def load(self, kind: str, name: str) -> Any:
        """The class or function behind a name."""
        entry = self.entry(kind, name)
        if isinstance(entry.target, str) and entry.target.partition(":")[0] not in sys.modules:
            if entry.target in self._fatal:
                raise BrokenPlugin(
                    f"The {kind} {name!r} of {entry.source} killed the process that imported it."
                )
            self._announce(entry.target)
        try:
            target = resolve_name(entry.target) if isinstance(entry.target, str) else entry.target
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            raise BrokenPlugin(f"The {kind} {name!r} of {entry.source} fails to import: {reason}") from error
        if hasattr(target, "fit") and not inspect.isclass(target):
            return Prototype(target)
        if not callable(target):
            raise BrokenPlugin(
                f"The {kind} {name!r} of {entry.source} must be a class or an estimator, not {target!r}."
            )
        return target


def _clash(kind: str, entries: list[Entry]) -> str:
    sources = " and ".join(entry.source for entry in entries)
    return f"The {kind} name {entries[0].name!r} is taken twice, by {sources}. Rename one."


# Set in a worker that must stay free of other plugins, even where a component asks for a part by name.
CONFINED: ContextVar[Registry | None] = ContextVar("confined", default=None)


@cache
def _installed() -> Registry:
    return Registry({})


def plugin_files(given: str | Path | Iterable[str | Path]) -> dict[str, Path]:
    """One file or several, by source."""
    files = [given] if isinstance(given, str | Path) else given
    return {str(path): path for path in (Path(file).expanduser().resolve() for file in files)}


def registry_with(files: str | Path | Iterable[str | Path] = ()) -> Registry:
    """The installed plugins, these files, and what this interpreter has registered."""
    found: Plugins = plugin_files(files) | REGISTERED
    return Registry(found) if found else CONFINED.get() or _installed()


def registered_parcels() -> dict[str, Registered]:
    """What this interpreter has registered, as it is now, for other processes."""
    if not REGISTERED:
        return {}
    from weakbench.components.interpreter import packed

    return {source: packed(one) for source, one in REGISTERED.items()}
