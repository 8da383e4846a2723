"""Building a component from its name and parameters."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weakbench.base.errors import InputError, Skip, unknown_name
from weakbench.base.folders import data_folder
from weakbench.base.side_information import call
from weakbench.base.spelling import as_spelt_in
from weakbench.components.description import Description, describe
from weakbench.components.hookspecs import NOT_COMPONENTS, kind_named
from weakbench.components.registry import Registry, registry_with

if TYPE_CHECKING:
    from weakbench.data.datasets import Dataset

# A component's name, a table of its name and parameters, or the component itself.
type Part = Any


def as_table(spec: str | Mapping[str, Any]) -> dict[str, Any]:
    return {"name": spec} if isinstance(spec, str) else dict(spec)


def merged(base: Any, change: Any) -> Any:
    """`change` laid over `base`. A table that names no other component keeps the parameters of `base`."""
    if not isinstance(base, str | Mapping) or not isinstance(change, Mapping):
        return change
    table = as_table(base)
    if change.get("name", table.get("name")) != table.get("name"):
        return change
    return table | {key: merged(table.get(key), value) for key, value in change.items()}


def complete(registry: Registry, kind: str, spec: Any) -> tuple[str, Description, dict[str, Any]]:
    """The registered name behind `spec`, its factory's description, and its parameters, parts included."""
    if not isinstance(spec, str | Mapping) or not isinstance(as_table(spec).get("name"), str):
        raise InputError(f"A {kind} is a name, or a table with `name` and parameters; got {spec!r}.")
    params = as_table(spec)
    name = as_spelt_in(params.pop("name"), registry.names(kind))
    factory = registry.describe(kind, name)
    for key in params.keys() - factory.parameters:
        if not factory.takes_any_parameter:
            raise unknown_name(f"parameter of {name!r}:", key, factory.parameters)
    for key in factory.parameters.keys() - {*params, *factory.defaults, "random_state"}:
        raise InputError(f"The {kind} {name!r} needs the parameter {key!r}.")
    for key in factory.parts:
        default = factory.defaults.get(key)
        params[key] = merged(default, params[key]) if key in params else default
    return name, factory, params


def check_requirements(factory: Description, name: str) -> None:
    for module, command in factory.requires.items():
        if find_spec(module) is None:
            raise Skip(f"{name} needs {module}: {command}")


def build(registry: Registry, kind: str, spec: Any, seed: int | None = None) -> Any:
    """Construct a component and its parts. `seed` goes to each `random_state` that `spec` leaves open."""
    name, factory, params = complete(registry, kind, spec)
    check_requirements(factory, name)
    if isinstance(params.get("random_state"), int):
        seed = params["random_state"]
    for key, part_kind in factory.parts.items():
        if isinstance(params[key], str | Mapping):
            params[key] = build(registry, part_kind, params[key], seed)
    if seed is not None and "random_state" in factory.parameters:
        params.setdefault("random_state", seed)
    return factory.subject(**params)


def build_checked(registry: Registry, kind: str, spec: Any, seed: int | None = None) -> Any:
    """`build`, after the checks that a run makes of a suite. Relative paths start at the working folder."""
    from weakbench.components.parameters import checked_value

    name, factory, params = complete(registry, kind, spec)
    seed = params["random_state"] if isinstance(params.get("random_state"), int) else seed
    for key, value in params.items():
        if key not in factory.parts:
            params[key] = checked_value(factory.subject, name, key, value, Path())
        elif isinstance(value, str | Mapping):
            params[key] = build_checked(registry, factory.parts[key], value, seed)
    component = build(registry, kind, {"name": name, **params}, seed)
    if check := describe(type(component)).check_parameters:
        check(component)
    return component


def create(kind: str, name: str, /, *, plugins: Iterable[str | Path] = (), **params: Any) -> Any:
    """Build one component for use on its own.

    >>> dictionary = create("dictionary", "sparse", n_words=256, sparsity=0.3)
    """
    registry, kind = registry_with(plugins), kind_named(kind)
    if kind in NOT_COMPONENTS:
        raise InputError(f"A {kind} is not a single component. Use weakbench.run, or create its parts.")
    if kind == "metric":
        return registry.load(kind, name)
    return build_checked(registry, kind, {"name": name, **params})


def part(kind: str, given: Part, random_state: int | None = None) -> Any:
    """A fresh, private instance of a component's part, whether it was given by name or ready built."""
    if isinstance(given, str | Mapping):
        return build_checked(registry_with(), kind, given, random_state)
    instance = deepcopy(given)
    if random_state is not None and getattr(instance, "random_state", 0) is None:
        instance.random_state = random_state
    return instance


def load_dataset(given: Part, task: str = "categorization") -> Dataset:
    """Load a data set from its name, its table or its loader."""
    return call(part("dataset", given).load, data=data_folder(), task=task)
