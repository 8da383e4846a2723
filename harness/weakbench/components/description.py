"""All that a component says of itself, read in one place. docs/hooks.md explains each attribute."""

import inspect
import keyword
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from weakbench.base.side_information import names_of, parameters_of, takes_any_keyword

ENTRY_METHODS = ("fit", "transform", "predict")


@dataclass(frozen=True)
class Description:
    """Of a class, a factory, or a built component. Methods are unbound in the description of a class."""

    subject: Any
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    parts: Mapping[str, str] = field(default_factory=dict)
    requires: Mapping[str, str] = field(default_factory=dict)
    check_with: Mapping[str, Any] = field(default_factory=dict)
    citation: str = ""
    working_size: int | None = None
    data_independent: bool = False
    gives_images: bool = False
    ignores_names: bool = False
    makes_no_bags: bool = False
    predicts_best_score: bool = False
    searches_pool: bool = False
    searches_descriptors: bool = False
    streams_descriptors: bool = False
    uses_network: bool = False
    lower_is_better: bool | None = None
    check_parameters: Callable[..., None] | None = None
    fingerprint: Callable[..., str] | None = None
    arithmetic: Callable[..., str] | None = None
    name_vectors: Callable[..., Any] | None = None
    fit_path: Callable[..., Any] | None = None
    predict_subcategory: Callable[..., Any] | None = None

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Those that a factory names."""
        found = parameters_of(self.subject).values()
        return {item.name: item for item in found if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}

    @property
    def takes_any_parameter(self) -> bool:
        return takes_any_keyword(self.subject)

    @property
    def defaults(self) -> dict[str, Any]:
        return {
            name: item.default for name, item in self.parameters.items() if item.default is not item.empty
        }

    @property
    def wants(self) -> frozenset[str]:
        """The side information that a class or a built component names."""
        methods = filter(callable, (getattr(self.subject, name, None) for name in ENTRY_METHODS))
        return frozenset().union(*map(names_of, methods)) - ({"bags"} if self.makes_no_bags else set())

    @property
    def fits_paths(self) -> bool:
        """Not if a subclass has a `fit` of its own, which the inherited `fit_path` might never call."""
        owners = (vars(kind) for kind in type(self.subject).__mro__)
        nearest = next((own for own in owners if "fit" in own or "fit_path" in own), {"fit_path": None})
        return self.fit_path is not None and ("fit_path" in nearest or takes_any_keyword(self.fit_path))

    def ranks_lowest_first(self, metric: str) -> bool:
        return metric.endswith(("error", "loss")) if self.lower_is_better is None else self.lower_is_better


def describe(subject: Any) -> Description:
    found = {}
    for holder in (getattr(subject, "func", None), subject):
        for attribute in fields(Description)[1:]:
            value = getattr(holder, attribute.name, None)
            if value is not None and not inspect.isdatadescriptor(value):
                found[attribute.name] = value
    return Description(subject, **found)


def built_parts(component: Any) -> list[Any]:
    """A built component, with its parts and theirs, as fitted where they have been."""
    names = describe(type(component)).parts
    parts = (getattr(component, f"{name}_", None) or getattr(component, name, None) for name in names)
    return [component, *(inner for part in parts if part is not None for inner in built_parts(part))]


def notes_of(*components: Any) -> list[str]:
    """What fitted components want every table to say."""
    found: list[str] = []
    for part in (part for component in components for part in built_parts(component)):
        own = getattr(part, "notes", None) or ()
        found += [own] if isinstance(own, str) else map(str, own)
    return list(dict.fromkeys(found))


class Prototype:
    """The factory behind an estimator object that was registered in place of a class: it makes copies."""

    def __init__(self, estimator: Any) -> None:
        self.func = estimator
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value)
                for name, value in settings.items()
                if name.isidentifier() and not keyword.iskeyword(name) and name != "name"
                # A seed that the object's author chose is part of the method.
                if name != "random_state" or value is None
            ]
        )

    def __call__(self, **params: Any) -> Any:
        copy = deepcopy(self.func)
        if params:
            copy.set_params(**params)
        return copy
