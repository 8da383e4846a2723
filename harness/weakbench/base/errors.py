"""The ways in which work stops without it being weakbench's bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

type Status = Literal["ok", "error", "crashed", "timeout", "out-of-memory", "skipped"]


class InputError(ValueError):
    """A wrong suite, name, parameter, path or file. The command line prints the message and exits with 2."""


class Skip(Exception):
    """A component declines a job. Its cell is `skipped`, with this message as the reason."""


class RunStopped(InputError):
    """A fault of the surroundings, such as a full disk, that would fail every remaining cell."""


class Stale(Exception):
    """A cache entry that a step was promised is gone or damaged. Planning again recomputes it."""


@dataclass(frozen=True)
class Failure:
    status: Status
    message: str
    log: str = ""


class MethodFailed(Exception):
    """The one method of `train` or `clean` failed. `failure.log` has its output and traceback."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(f"{failure.status}: {failure.message}")
        self.failure = failure


def unknown_name(what: str, name: str, choices: Iterable[str]) -> InputError:
    """An error for a name that isn't among `choices`, pointing to the nearest one."""
    known = sorted(choices)
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(known[:40]) + (", ..." if len(known) > 40 else "")
    return InputError(f"Unknown {what} {name!r}.{hint} Choices: {listed or 'none'}.")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into one clear error."""
    try:
        yield
    except OSError as error:
        raise RunStopped(
            f"Can't write to {folder}: {error.strerror or error}. Finished cells and earlier results are whole; "
            "free some space or choose another folder, then run the same command again."
        ) from error
