"""Facts that a stored result rests on, such as "file:/data/words.json", and what each of them is now."""

import ast
import os
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from weakbench.base.keys import content_key, key_of

ABSENT = "absent"
# These describe the terminal, the job or weakbench's own set-up of a worker, and differ between equal runs.
INCIDENTAL_VARIABLE = re.compile(
    r"_|PATH|HOME|USER|LOGNAME|HOSTNAME|(OLD)?PWD|SHLVL|TMP(DIR)?|TEMP|COLUMNS|LINES|LANG(UAGE)?|DISPLAY|WINDOWID"
    r"|LD_LIBRARY_PATH|(NO|FORCE|LS)_COLORS?|COLORTERM|(TERM|LC_|SSH_|XDG_|KMP_|SLURM_|TMUX|PYTHON|PYTEST_|JPY_)\w*"
    r"|WEAKBENCH_(CACHE|SHIPPED|WORKER\w*)"
)


@cache
def _syntax_digest(source: bytes) -> str:
    """Comments and layout don't count, nor docstrings, unless the module reads some."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        # A compiled extension.
        return key_of(source)
    for node in () if b"__doc__" in source or b"getdoc" in source else ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Module) and ast.get_docstring(node):
            node.body = node.body[1:]
    return key_of(ast.dump(tree))


def _stamp(path: str) -> str:
    status = Path(path).stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def library_version(name: str) -> str:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name=name)), ABSENT)


def _of_file(path: str) -> str:
    # Reading a pipe would take its content away.
    return content_key(Path(path)) if Path(path).is_file() else ABSENT


READERS: dict[str, Callable[[str], str]] = {
    "source": lambda path: _syntax_digest(Path(path).read_bytes()),
    "file": _of_file,
    "named": _of_file,
    "output": _of_file,
    "stamp": _stamp,
    "installed": _stamp,
    "folder": lambda path: key_of(sorted({entry.name for entry in os.scandir(path)} - {"__pycache__"})),
    "presence": lambda path: "present" if Path(path).exists() else ABSENT,
    "library": library_version,
}
WORDS = {
    "source": "the code in {} changed",
    "folder": "the folder {} changed",
    "presence": "{} appeared or went away",
    "library": "the version of {} changed",
    "variable": "the environment variable {} changed",
    "setting": "the environment variable {} changed",
    "unseen": "{}, so what it depends on can't be seen",
}


class World:
    """Tells the state of facts, for a process with these environment variables and these `surroundings`."""

    def __init__(self, variables: Mapping[str, str], surroundings: Mapping[str, str]) -> None:
        self._variables, self._surroundings = dict(variables), surroundings

    def state(self, fact: str) -> str:
        kind, _, name = fact.partition(":")
        if kind in ("variable", "setting"):
            everything = {k: v for k, v in self._variables.items() if not INCIDENTAL_VARIABLE.fullmatch(k)}
            # Digests, since values may be secrets.
            return key_of(everything if name == "*" else self._variables.get(name))
        if kind in ("surrounding", "unseen"):
            return self._surroundings.get(name, ABSENT)
        try:
            return READERS[kind](name)
        except OSError, ValueError:
            return ABSENT


def in_words(fact: str) -> str:
    kind, _, name = fact.partition(":")
    return WORDS.get(kind, "{} changed").format(name)
