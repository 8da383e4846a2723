"""Watching all that a plugin's process reads, as a compiler lists the headers behind an object file.

Facts add up over the life of the process, since code may keep what it read for one cell and use it in the next.
"""

import _posixsubprocess
import ast
import os
import re
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from weakbench.cache.facts import ABSENT, INCIDENTAL_VARIABLE, World
from weakbench.cache.imports import file_of, libraries_behind

LARGEST_HASHED_FILE = 1 << 30
SECONDS_BETWEEN_SCANS = 0.05
SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/share/")
# What these look up is about the machine, or their own caches.
HOUSEKEEPERS = (
    "importlib.metadata",
    "linecache",
    "tempfile",
    "platform",
    "ctypes.util",
    "numba.",
    "threadpoolctl",
)
SPAWNING = ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "fork_exec")
NETWORKING = ("socket.connect", "socket.sendto", "socket.getaddrinfo")
_unobserved: set[Any] = set()


def unobserved[Function: Callable[..., Any]](function: Function) -> Function:
    """For the harness's own reading on a plugin's behalf, of something that keys cover already."""
    _unobserved.add(function.__code__)
    return function


class Observer:
    """`own` are weakbench's packages. `cache` holds only what can be made again."""

    def __init__(self, world: World, own: Collection[str], cache: Path) -> None:
        self.facts: dict[str, str] = {}
        self.changes, self.has_lost_sight = 0, False
        self._world, self._own = world, {*own, "__main__"}
        homes = {name: Path(str(file_of(name))).parent for name in own}
        installed = [*site.getsitepackages(), site.getusersitepackages(), *homes.values()]
        self._installed = tuple(
            f"{path}/"
            for folder in [
                *installed,
                sysconfig.get_path("stdlib"),
                f"{sys.base_prefix}/lib",
                f"{sys.base_prefix}/bin",
            ]
            # The system names a mapped library by its real path, and Python may be reached through a link.
            for path in (folder, os.path.realpath(str(folder)))
        )
        self._ignored = (*SYSTEM_FOLDERS, f"{cache}/", f"{homes['weakbench']}/")
        self._created: set[str] = set()
        self._outputs: set[str] = set()
        self._busy, self._scanned_at = threading.local(), 0.0
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._opened,
            "exec": lambda code: self._ran(getattr(code, "co_filename", "")),
            "import": lambda _, extension, *__: self._ran(extension or ""),
            "os.mkdir": lambda path, *_: self._made(path),
            "os.rename": lambda _, path, *__: self._made(path),
            **dict.fromkeys(("os.listdir", "os.scandir"), lambda path: self._looked("folder", path or ".")),
            **dict.fromkeys(("ctypes.dlopen", "sqlite3.connect"), lambda path: self._looked("file", path)),
            **dict.fromkeys(SPAWNING, lambda *_: self._lost_sight("it starts another process")),
            **dict.fromkeys(NETWORKING, lambda *_: self._lost_sight("it uses the network")),
            "stat": lambda path, *_: self._looked("presence", path),
            "getenv": self._read_variable,
            "no module": self._missed,
            "names": self._named,
            "scan": self._scan,
        }

    def start(self) -> None:
        for module in list(sys.modules):
            self._ran(file_of(module) or "")
        sys.addaudithook(self._hear)
        sys.meta_path.append(self)  # type: ignore[arg-type]
        # Python has no audit event for these.
        self._wrap(os, "stat", "stat")
        self._wrap(_posixsubprocess, "fork_exec", "fork_exec")
        self._wrap(type(os.environ), "__getitem__", "getenv")
        self._wrap(type(os.environ), "__iter__", "getenv")

    def catch_up(self, named: Iterable[str], thoroughly: bool = False) -> None:
        """Note what compiled code may have read unseen: the files with these names, and those that it mapped."""
        self._hear("names", (named, Path.cwd()))
        if thoroughly or time.monotonic() > self._scanned_at + SECONDS_BETWEEN_SCANS:
            self._hear("scan", ())

    def find_spec(self, name: str, folders: Any, target: Any = None) -> None:
        """As the last finder, it hears of the imports that fail."""
        self._hear("no module", (name.rpartition(".")[2], folders or sys.path))

    def _wrap(self, owner: Any, name: str, event: str) -> None:
        original = getattr(owner, name)

        def wrapped(*args: Any, **keywords: Any) -> Any:
            self._hear(event, (*args, *keywords.values()))
            return original(*args, **keywords)

        setattr(owner, name, wrapped)
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supported.update([wrapped] * (original in supported))

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event in self._handlers and not getattr(self._busy, "now", False):
            self._busy.now = True
            try:
                self._handlers[event](*args)
            finally:
                self._busy.now = False

    def _route(self) -> set[str]:
        """What lies between the event and the nearest plugin's code: an "import", a "library", or "weakbench".

        It holds "plugin" if such code was found, and is empty for an event that doesn't count.
        """
        route: set[str] = set()
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            module = frame.f_globals.get("__name__") or ""
            top = module.partition(".")[0]
            if frame.f_code in _unobserved or ("plugin" not in route and module.startswith(HOUSEKEEPERS)):
                return set()
            if "plugin" in route or module == __name__:
                continue
            if frame.f_code.co_name == "_find_and_load":
                route.add("import")
            elif top in self._own:
                route.add("weakbench")
            elif top not in sys.stdlib_module_names:
                route.add("library" if libraries_behind(top) else "plugin")
        # With neither, it is a thread that one of them started.
        return route if route & {"plugin", "weakbench"} else route | {"plugin", "library"}

    def _note(self, fact: str, state: str | None = None) -> None:
        if fact not in self.facts:
            self.facts[fact], self.changes = state or self._world.state(fact), self.changes + 1

    def _forget(self, fact: str) -> bool:
        self.changes += (known := self.facts.pop(fact, None) is not None)
        return known

    def _absolute(self, path: Any) -> str | None:
        if not path or not isinstance(path, str | bytes | os.PathLike):
            return None
        name = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 (a Path costs more than the call)
        return None if f"{name}/".startswith(self._ignored) or "__pycache__" in name else name

    def _note_file(self, name: str, kind: str) -> None:
        with suppress(OSError, ValueError):
            if name.startswith(self._installed):
                kind = "installed"
            elif Path(name).stat().st_size > LARGEST_HASHED_FILE:
                kind = "stamp"
        self._note(f"{kind}:{name}")

    def _ran(self, file: str) -> None:
        if file.startswith("<") or not (name := self._absolute(file)) or f"source:{name}" in self.facts:
            return
        self._note_file(name, "source")
        with suppress(OSError, SyntaxError, ValueError):
            tree = ast.parse(Path(name).read_bytes() if f"source:{name}" in self.facts else "")
            texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
            self._named([text for text in texts if isinstance(text, str)], Path(name).parent, Path.cwd())

    def _named(self, texts: Iterable[str], *folders: Path) -> None:
        for path in (folder / text for text in texts for folder in folders):
            if os.path.isfile(path) and (name := self._absolute(path)) and name not in self._created:  # noqa: PTH113
                self._note_file(name, "named")

    def _scan(self) -> None:
        with suppress(OSError):
            for path in set(
                re.findall(r" (/.*)$", Path("/proc/self/maps").read_text("latin-1"), re.MULTILINE)
            ):
                if re.search(r"\.so\S* \(deleted\)", path):
                    self._note("unseen:a shared library was replaced while it ran", "happened")
                elif (name := self._absolute(path.encode("latin-1"))) and not path.endswith("(deleted)"):
                    self._ran(name) if name.startswith(self._installed) else self._mapped(name)
        for name in self._outputs:
            if self.facts.get(f"output:{name}") != self._world.state(f"output:{name}"):
                self._forget(f"output:{name}")
                self._note(f"output:{name}")
        self._scanned_at = 0.0 if self._outputs else time.monotonic()

    def _mapped(self, name: str) -> None:
        if name not in self._created and f"source:{name}" not in self.facts:
            self._note_file(name, "file")

    def _opened(self, path: Any, _: str | None, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._made(path)
        elif flags & os.O_ACCMODE == os.O_WRONLY:
            self._forget(f"named:{self._absolute(path)}")
        else:
            self._looked("file", path)

    def _made(self, path: Any) -> None:
        """A file that the plugin writes is no input, unless it was read first, or is written only where absent."""
        if (name := self._absolute(path)) and self.facts.get(f"file:{name}", ABSENT) == ABSENT:
            self._created.add(name)
            self._forget(f"named:{name}")
            if self._forget(f"file:{name}") | self._forget(f"presence:{name}"):
                self._outputs.add(name)
                self._scanned_at = 0.0

    def _looked(self, kind: str, path: Any) -> None:
        if not (name := self._absolute(path)) or name in self._created or f"{kind}:{name}" in self.facts:
            return
        route = self._route()
        if "plugin" in route and ("import" not in route or (kind == "file" and not name.endswith(".py"))):
            self._note_file(name, kind) if kind == "file" else self._note(f"{kind}:{name}")

    def _read_variable(self, _: Any, name: str | bytes = "*") -> None:
        # Going through all of them reads each in turn, which "*" stands for.
        if sys._getframe(3).f_code.co_name in ("__iter__", "copy") and name != "*":
            return
        route, name = self._route(), os.fsdecode(name) if isinstance(name, bytes) else str(name)
        if route == {"plugin"} and name != "*":
            self._note(f"variable:{name}")
        elif "plugin" in route and not (
            "import" in route if name == "*" else INCIDENTAL_VARIABLE.fullmatch(name)
        ):
            self._note(f"setting:{name}")

    def _missed(self, name: str, folders: Iterable[str]) -> None:
        for folder in folders if self._route() - {"import"} == {"plugin"} else ():
            for ending in ("", ".py"):
                self._note(f"presence:{Path(folder, name + ending).absolute()}")

    def _lost_sight(self, reason: str) -> None:
        if (route := self._route()) and "import" not in route:
            self._note(f"unseen:{reason}", "happened")
            self.has_lost_sight = True
