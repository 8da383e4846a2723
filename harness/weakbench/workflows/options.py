"""The options that several workflows take, and the guard that makes each function explain as its command does."""

import io
import pickle
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, validate_call

from weakbench.base.devices import DEVICE_NAME
from weakbench.base.errors import InputError, Skip
from weakbench.base.folders import cache_folder, data_folder
from weakbench.base.interrupts import interruptible
from weakbench.base.keys import key_of
from weakbench.components.registry import plugin_files, registered_parcels
from weakbench.engine.setup import Setup
from weakbench.suite.request import MAX_SEEDS, Request
from weakbench.workflows.notebook_progress import NotebookProgress, in_a_notebook


def _names(given: Any) -> Any:
    return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given


def _listed(given: Any) -> Any:
    return (
        []
        if given is None
        else given
        if isinstance(given, Iterable) and not isinstance(given, str)
        else [given]
    )


def _bytes(size: Any) -> Any:
    """From "4GB", "500 MiB" or "1.5g". Units are powers of 1,024; a number without one is bytes."""
    if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?", str(size).strip().lower())):
        raise ValueError("give a size such as 500MB or 4GB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _folder(path: Path) -> Path:
    if path.exists() and not path.is_dir():
        raise ValueError("it must be a folder, and is a file")
    return path


# Each is annotated with what a caller may give, and arrives as its validators leave it.
type File = Annotated[str | Path, AfterValidator(lambda given: Path(given).expanduser())]
type Files = Annotated[Any, BeforeValidator(_listed), AfterValidator(lambda given: list(map(_path, given)))]
type Folder = Annotated[File, AfterValidator(_folder)] | None
type Names = Annotated[list[str] | str | None, BeforeValidator(_names)]
type Size = Annotated[int | str, BeforeValidator(_bytes)] | None
type Seed = Annotated[int, Field(ge=0, lt=1 << 31)]
type Seeds = (
    Annotated[int, Field(ge=1, le=MAX_SEEDS)]
    | Annotated[list[Seed], Field(min_length=1, max_length=MAX_SEEDS)]
    | None
)
type Count = Annotated[int, Field(ge=1, le=1024)]
type Jobs = Count | None
type Device = Annotated[str, Field(pattern=f"^({DEVICE_NAME})$")]
type SuiteName = str | Path | dict[str, Any]


def _path(given: Any) -> Path:
    if not isinstance(given, str | Path):
        raise ValueError("give a path, or a list of paths")
    return Path(given).expanduser()


def workflow[Function: Callable[..., Any]](function: Function) -> Function:
    @cache
    def validated() -> Callable[..., Any]:
        return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)

    @wraps(function)
    def guarded(*arguments: Any, **options: Any) -> Any:
        try:
            with interruptible(), ExitStack() as stack:
                if "progress" in function.__annotations__ and not options.get("progress") and in_a_notebook():
                    options["progress"] = stack.enter_context(closing(NotebookProgress()))
                return validated()(*arguments, **options)
        except ValidationError as error:
            if error.title != function.__name__ and not error.title.endswith(f".{function.__name__}"):
                raise
            first = error.errors()[0]
            place = first["loc"][0]
            # What may be given by position is an argument of the command, and no option.
            positional = function.__code__.co_varnames[: function.__code__.co_argcount]
            name = function.__code__.co_varnames[place] if isinstance(place, int) else place
            name = name if name in positional else f"--{name}".replace("_", "-")
            reason = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{name} can't be {first['input']!r:.80}: {reason}.") from None
        except Skip as reason:
            raise InputError(str(reason)) from None

    return cast(Function, guarded)


def setup_of(plugin: Any = (), data: Any = None, cache: Any = None, **limits: Any) -> Setup:
    if data is not None and not data.exists():
        raise InputError(f"--data: the folder {data} doesn't exist.")
    if (memory := limits.get("memory")) is not None and memory < 1 << 20:
        raise InputError(f"--memory {memory} is under a megabyte. Give a unit, as in 4GB.")
    return Setup(
        (data or data_folder()).absolute(),
        (cache or cache_folder()).absolute(),
        plugin_files(plugin) | registered_parcels(),
        **limits,
    )


class _Sendable(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if getattr(value, "__module__", None) == "__main__":
            name = getattr(value, "__name__", type(value).__name__)
            raise ValueError(f"only this interpreter knows {name}. Use weakbench.register, and give its name")
        return NotImplemented


def request_of(suite: SuiteName, methods: Any = None, datasets: Any = None, seeds: Any = None) -> Request:
    try:
        key_of(suite)
        _Sendable(io.BytesIO()).dump(suite)
    except Exception as error:
        raise InputError(f"The suite holds something that can't be sent to a worker: {error}.") from None
    return Request(
        suite if isinstance(suite, dict) else str(Path(suite).expanduser()),
        tuple(methods or ()),
        tuple(datasets or ()),
        tuple(range(seeds) if isinstance(seeds, int) else seeds or ()),
        Path.cwd(),
    )
