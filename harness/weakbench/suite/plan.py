"""A suite in which every name, parameter and path has been checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weakbench.base.errors import Failure, unknown_name
from weakbench.components.recipe import Code, Recipe
from weakbench.learning.pipeline import Pipeline
from weakbench.tasks.protocol import Protocol

if TYPE_CHECKING:
    from weakbench.suite.suite_file import SuiteTable


@dataclass(frozen=True)
class Collection:
    """How a method gathers its own training images."""

    subcategory_source: Recipe | None
    image_source: Recipe
    images_per_query: int

    @property
    def recipes(self) -> list[Recipe]:
        return [recipe for recipe in (self.subcategory_source, self.image_source) if recipe]


@dataclass(frozen=True)
class Method:
    label: str
    settings: tuple[Pipeline, ...] = ()
    collection: Collection | None = None
    description: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    own_features: bool = False
    """Whether it names its features, and doesn't take the suite's."""
    failure: Failure | None = None
    """Why it can't run at all."""
    written_out: dict[str, Any] | None = None
    """A table that gives the same method without any preset or default."""

    @property
    def recipes(self) -> list[Recipe]:
        stages = [recipe for pipeline in self.settings for recipe in pipeline.recipes.values()]
        return stages + (self.collection.recipes if self.collection else [])


@dataclass(frozen=True)
class SweepPoint:
    dataset: str
    parameter: str
    value: Any


@dataclass(frozen=True)
class Column:
    """One column of the table: a data set, perhaps at one point of a sweep."""

    label: str
    protocol: Protocol | Failure
    methods: tuple[Method, ...]
    features: Any = None
    """As typed, if they replace the suite's."""
    sweep: SweepPoint | None = None

    @property
    def recipes(self) -> list[Recipe]:
        data = [] if isinstance(self.protocol, Failure) else self.protocol.recipes
        return data + [recipe for method in self.methods for recipe in method.recipes]


@dataclass(frozen=True)
class Metric:
    recipe: Recipe
    lower_is_better: bool
    wanted: bool
    """Any other is computed only where it is the headline."""


@dataclass(frozen=True)
class Suite:
    name: str
    file: Path | None
    definition: dict[str, Any]
    """As typed."""
    resolved: dict[str, Any]
    """With presets and defaults written out."""
    table: SuiteTable
    task: Recipe
    classifies: bool
    predicts_with_truth: bool
    seeds: tuple[int, ...]
    columns: tuple[Column, ...]
    metrics: dict[str, Metric]
    shared_code: Code
    """Of the classifier or index that the suite names for all its methods."""
    features_code: Code
    """The harness's own part in every features' output."""
    watched: tuple[str, ...] | None
    """The files that the plan depends on, or None if it may depend on anything."""
    warnings: tuple[str, ...] = ()

    def metric_named(self, name: str) -> Metric:
        if name not in self.metrics:
            raise unknown_name("metric", name, self.metrics)
        return self.metrics[name]
