"""A method's components as nested tables, with parameters reached by paths such as `filters.mi-svm.C`."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from weakbench.base.errors import unknown_name
from weakbench.components.description import Description
from weakbench.components.registry import Registry

ROLES = {
    "subcategory_source": "subcategory_source",
    "image_source": "image_source",
    "features": "features",
    "descriptor": "descriptor",
    "attributes": "features",
    "bags": "bag_maker",
    "classifier": "classifier",
    "index": "index",
}


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted paths, which is how TOML reads an unquoted `classifier.C`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
        )
    return flat


class Component(NamedTuple):
    path: str
    kind: str
    factory: Description
    table: dict[str, Any]


class Blueprint:
    """`tables` holds a spelt-out table for each role in use, and lists of them under "filters" and "joined"."""

    def __init__(self, registry: Registry, tables: dict[str, Any]) -> None:
        self.registry, self.tables = registry, tables

    def components(self) -> Iterator[Component]:
        """Parts included."""

        def walk(path: str, kind: str, table: dict[str, Any]) -> Iterator[Component]:
            if "name" in table:
                factory = self.registry.describe(kind, table["name"])
                yield Component(path, kind, factory, table)
                for key, part_kind in factory.parts.items():
                    if isinstance(table.get(key), dict):
                        yield from walk(f"{path}.{key}", part_kind, table[key])

        for role, kind in ROLES.items():
            if isinstance(self.tables.get(role), dict):
                yield from walk(role, kind, self.tables[role])
        for role, kind in (("joined", "features"), ("filters", "noise_filter")):
            for table in self.tables.get(role, []):
                yield from walk(f"{role}.{table.get('name')}", kind, table)

    def paths(self) -> list[str]:
        return [f"{one.path}.{key}" for one in self.components() for key in one.factory.parameters]

    def matching(self, parameter: str) -> list[str]:
        """The paths that a full path, or the end of one such as `C`, stands for."""
        paths = [path for path in self.paths() if f".{path}".endswith(f".{parameter}")]
        # The attribute detectors are a given of the experiment: only a full path reaches into them.
        return [path for path in paths if not path.startswith("attributes.") or path == parameter]

    def with_values(self, values: Mapping[str, Any]) -> Blueprint:
        changed = Blueprint(self.registry, deepcopy(self.tables))
        for parameter, value in values.items():
            paths = self.matching(parameter)
            if not paths:
                raise unknown_name("parameter", parameter, self.paths())
            for owner, _, key in (path.rpartition(".") for path in paths):
                for table in [one.table for one in changed.components() if one.path == owner]:
                    table[key] = value
        return changed

    def declared_grid(self) -> dict[str, Any]:
        return {
            f"{one.path}.{key}": values
            for one in self.components()
            for key, values in one.factory.grid.items()
        }
