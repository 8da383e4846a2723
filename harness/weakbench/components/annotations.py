"""Reading annotations, which are evaluated late and may go through `type` statements."""

from annotationlib import Format, get_annotations
from functools import update_wrapper
from types import FunctionType
from typing import Any, TypeAliasType, get_args, get_origin


def without_aliases(annotation: Any, within: tuple[TypeAliasType, ...] = ()) -> Any:
    """With what each `type` statement stands for, and `Any` where one refers to itself."""
    if isinstance(annotation, TypeAliasType):
        return Any if annotation in within else without_aliases(annotation.__value__, (*within, annotation))
    given = get_args(annotation)
    inner = tuple(without_aliases(part, within) for part in given)
    return annotation if inner == given else get_origin(annotation)[inner]


def with_text_annotations(function: FunctionType) -> FunctionType:
    """A copy that can be pickled, though its annotations name what only a type checker imports."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
        kwdefaults=function.__kwdefaults__,
    )
    update_wrapper(copy, function)
    copy.__dict__, copy.__annotations__ = function.__dict__, get_annotations(function, format=Format.STRING)
    return copy
