"""Annotations that say which values a parameter takes. A run applies them before any work starts."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from numpy.random import Generator, RandomState
from pydantic import BeforeValidator, Field, ValidationError, WrapValidator


def explained(advice: str) -> WrapValidator:
    """Says `advice` for a nested value or a union, where pydantic would name just one part's fault."""

    def validate(value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(validate)


def _generator_or(value: Any, check: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, Generator | RandomState) else check(value)


def _as_path(value: Any) -> Any:
    return Path(value) if isinstance(value, str | PathLike) else value


type Whole = Annotated[int, Field(ge=0)]
type Count = Annotated[int, Field(ge=1)]
type Several = Annotated[int, Field(ge=2)]
type Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type Share = Annotated[float, Field(ge=0, le=1)]
type PositiveShare = Annotated[float, Field(gt=0, le=1)]
type Seed = Annotated[Whole | None, WrapValidator(_generator_or)]
type Location = Annotated[Path, BeforeValidator(_as_path)]
