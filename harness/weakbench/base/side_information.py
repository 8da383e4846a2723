"""Handing a component the side information that its signature names, and nothing else."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    # Annotations may name what only a type checker imports.
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@cache
def _parameter_names(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(parameters_of(function))


def names_of(method: Callable[..., Any]) -> frozenset[str]:
    return _parameter_names(getattr(method, "__func__", method))


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    return any(item.kind is item.VAR_KEYWORD for item in parameters_of(function).values())


def named_by(method: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    named = names_of(method)
    return {name: value for name, value in offered.items() if name in named}


def call(method: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Call `method(*args)` with those of the `offered` keywords that its signature names."""
    return method(*args, **named_by(method, offered))
