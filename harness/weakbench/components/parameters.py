"""Checking a component's parameter values against its annotations, before anything runs."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from weakbench.base.errors import InputError, unknown_name
from weakbench.base.folders import data_folder
from weakbench.components.annotations import without_aliases


class NotInDataFolder(InputError):
    """A path under `{data}` is missing, which is no fault of the suite that names it."""


@cache
def _hints(function: Any) -> dict[str, Any]:
    # Annotations may name what only a type checker imports.
    with suppress(Exception):
        hints = get_type_hints(function, include_extras=True, format=Format.FORWARDREF)
        return {name: without_aliases(hint) for name, hint in hints.items()}
    return {}


def _annotations(factory: Any) -> dict[str, Any]:
    function = factory.__init__ if inspect.isclass(factory) else factory
    return _hints(function) if inspect.isroutine(function) else {}


def _is_checked(annotation: Any) -> bool:
    """A bare `tuple[int, int]` isn't: a suite can only give a list, which serves as well."""
    if get_origin(annotation) is Union:
        return all(map(_is_checked, get_args(annotation)))
    return annotation in (int, float, str, bool, NoneType) or get_origin(annotation) in (Literal, Annotated)


@cache
def _validator(factory: Any, key: str) -> TypeAdapter[Any]:
    return TypeAdapter(_annotations(factory)[key])


def check_value(factory: Any, name: str, key: str, value: Any) -> None:
    annotation = _annotations(factory).get(key)
    if not _is_checked(annotation):
        wants_path = annotation is Path or (Path in get_args(annotation) and _only_paths(annotation))
        if wants_path and value not in (None, ()) and not _are_paths(value):
            raise InputError(f"The parameter {key} = {value!r} of {name!r} is wrong: give a path.")
        return
    try:
        _validator(factory, key).validate_python(
            value.tolist() if hasattr(value, "tolist") else value, strict=True
        )
    except ValidationError as error:
        if get_origin(annotation) is Literal:
            raise unknown_name(f"{key} of {name!r}:", str(value), map(str, get_args(annotation))) from None
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"The parameter {key} = {value!r} of {name!r} is wrong: {reason}.") from None


def check_annotations(component: Any) -> None:
    """Raise `InputError` unless the stored parameters fit the annotations of the constructor.

    A run does this before any work. Call it in `fit` to guard direct use of the class as well.
    """
    kind: Any = type(component)
    for key in _annotations(kind).keys() & vars(component).keys():
        check_value(kind, kind.__name__, key, getattr(component, key))


def check_estimator_values(factory: Any, params: Mapping[str, Any]) -> None:
    """scikit-learn states its constraints in a table of its own, which it otherwise checks only in `fit`."""
    if getattr(factory, "__module__", "").startswith("sklearn.") and hasattr(
        factory, "_parameter_constraints"
    ):
        try:
            factory(**params)._validate_params()
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None


def _only_paths(annotation: Any) -> bool:
    return all(option in (str, NoneType) or _mentions(option, Path) for option in get_args(annotation))


def _are_paths(value: Any) -> bool:
    typed = value if isinstance(value, list | tuple) else [value]
    return bool(typed) and all(isinstance(item, str | PathLike) for item in typed)


def _mentions(annotation: Any, kind: type) -> bool:
    return annotation is kind or any(_mentions(inner, kind) for inner in get_args(annotation))


def as_paths(factory: Any, key: str, value: Any, folder: Path) -> list[Path] | None:
    """The absolute paths that a parameter's value names, or None if it is no path."""
    annotation = _annotations(factory).get(key)
    by_name = key == "path" or key.endswith("_path")
    typed = value if isinstance(value, list | tuple) else [value]
    if not (by_name or _mentions(annotation, Path)) or not _are_paths(value):
        return None
    paths = [_absolute(str(item), folder) for item in typed]
    for item, path in zip(typed, paths, strict=True):
        if not _exists(path):
            # Such a parameter may hold a name instead, as that of a model on a hub.
            if not by_name and _mentions(annotation, str) and not str(item).startswith((".", "/", "~")):
                return None
            siblings = path.parent.iterdir() if _exists(path.parent) and path.parent.is_dir() else ()
            nearest = get_close_matches(path.name, [sibling.name for sibling in siblings], n=1)
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            fault = NotInDataFolder if "{data}" in str(item) else InputError
            raise fault(f"{key} = {str(item)!r}: {path} doesn't exist.{hint}")
    return paths


def checked_value(factory: Any, name: str, key: str, value: Any, folder: Path) -> Any:
    """A parameter's value as the component gets it: a path, or a list of them, starts at `folder`."""
    check_value(factory, name, key, value)
    if paths := as_paths(factory, key, value, folder):
        return paths if isinstance(value, list | tuple) else paths[0]
    return value


def _absolute(typed: str, folder: Path) -> Path:
    path = Path(typed.replace("\\", "/").replace("{data}", str(data_folder())))
    with suppress(RuntimeError):
        path = path.expanduser()
    return folder / path


def _exists(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.exists()
    return False
