"""A checked component as a value that can travel to a worker."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from weakbench.base.keys import key_of


@dataclass(frozen=True)
class Code:
    """What importing some components ran."""

    modules: dict[str, str] = field(default_factory=dict)
    """Modules that are no library's -> a digest of their syntax."""
    contents: dict[str, str] = field(default_factory=dict)
    """The same -> a digest of the file, by which a worker knows that it runs the planned code."""
    libraries: dict[str, str] = field(default_factory=dict)
    plugins: frozenset[str] = frozenset()
    """The plugins, other than the built-in ones, that a process must load to run it."""
    vouched: bool = True
    """Whether each of those plugins' components has a `fingerprint()` for what can't be observed."""
    named_files: frozenset[str] = frozenset()
    """Text among the parameters, which compiled code may open as a file without being seen."""

    @property
    def key(self) -> str:
        return key_of(sorted(self.modules.values()), self.libraries)

    @staticmethod
    def join(parts: Iterable[Code]) -> Code:
        codes = list(parts)
        return Code(
            {name: digest for code in codes for name, digest in code.modules.items()},
            {name: digest for code in codes for name, digest in code.contents.items()},
            {name: version for code in codes for name, version in code.libraries.items()},
            frozenset().union(*(code.plugins for code in codes)),
            all(code.vouched for code in codes),
            frozenset().union(*(code.named_files for code in codes)),
        )


@dataclass(frozen=True)
class Recipe:
    """How to build one component, and a key for all that its output is known to depend on."""

    kind: str
    spec: dict[str, Any]
    """With absolute paths. A user's own matrix has a path and no name; ready-made vectors have neither."""
    shown: dict[str, Any]
    """With paths as the user typed them, and with the defaults."""
    key: str
    code: Code = field(default_factory=Code)
    wants: frozenset[str] = frozenset()
    """The side information that it names."""
    data_independent: bool = False
    citation: str = ""
    paths: tuple[str, ...] = ()
    outside: dict[str, str] = field(default_factory=dict)
    """A digest of each file, data set or model that it was told to read, by parameter."""
    datasets: tuple[dict[str, Any], ...] = ()
    """Data sets among its parts."""
    seeded: bool = False
    """Whether it takes a `random_state`."""

    @property
    def name(self) -> str:
        return str(self.spec.get("name", "vectors"))

    @property
    def is_matrix(self) -> bool:
        return set(self.spec) == {"path"}


def code_of(recipes: Iterable[Recipe | None]) -> Code:
    return Code.join(recipe.code for recipe in recipes if recipe)
