"""Handing a component the side information that its signature names, and nothing else."""

import inspect
from collections.abc import Callable, Collection
from functools import cache
from typing import Any


@cache
def _parameter_names(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def names_of(method: Callable[..., Any]) -> frozenset[str]:
    return _parameter_names(getattr(method, "__func__", method))


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    return any(item.kind is item.VAR_KEYWORD for item in inspect.signature(function).parameters.values())


def call(method: Callable[..., Any], *args: Any, also: Collection[str] = (), **offered: Any) -> Any:
    """Call `method(*args)` with those of the `offered` keywords that its signature names, and `also` these."""
    named = names_of(method).union(also)
    return method(*args, **{name: value for name, value in offered.items() if name in named})
