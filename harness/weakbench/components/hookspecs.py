"""Every hook. The contracts of the classes that they return are in `weakbench.contracts`."""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pluggy

from weakbench.base.errors import unknown_name
from weakbench.base.spelling import squeezed

hookspec = pluggy.HookspecMarker("weakbench")
hookimpl = pluggy.HookimplMarker("weakbench")

# A class, a function or an estimator, or "module:Class" so that nothing heavy is imported until it runs.
type Components = Mapping[str, Callable[..., Any] | str]

HOOKS = {
    "task": "weakbench_tasks",
    "dataset": "weakbench_datasets",
    "noise": "weakbench_noise_models",
    "subcategory_source": "weakbench_subcategory_sources",
    "image_source": "weakbench_image_sources",
    "descriptor": "weakbench_descriptors",
    "dictionary": "weakbench_dictionaries",
    "features": "weakbench_features",
    "bag_maker": "weakbench_bag_makers",
    "noise_filter": "weakbench_noise_filters",
    "classifier": "weakbench_classifiers",
    "index": "weakbench_indexes",
    "metric": "weakbench_metrics",
    "method": "weakbench_methods",
    "suite": "weakbench_suites",
    "default": "weakbench_defaults",
}
NOT_COMPONENTS = ("method", "suite", "default")


def kind_named(word: str) -> str:
    """The kind that a user means by `word`, in the singular or the plural."""
    for kind, hook in HOOKS.items():
        if squeezed(word) in (squeezed(kind), squeezed(hook.removeprefix("weakbench_"))):
            return kind
    raise unknown_name("kind", word, HOOKS)


class Hooks:
    @hookspec
    def weakbench_tasks(self) -> Components:
        """Subclasses of `weakbench.Task`: how to split, what to fit, what a prediction is, and how it is scored."""

    @hookspec
    def weakbench_datasets(self) -> Components:
        """Loaders of images with labels."""

    @hookspec
    def weakbench_noise_models(self) -> Components:
        """Ways to make training labels noisy."""

    @hookspec
    def weakbench_subcategory_sources(self) -> Components:
        """Ways to get from a category's name to named subcategories."""

    @hookspec
    def weakbench_image_sources(self) -> Components:
        """Ways to get from a query to ranked images."""

    @hookspec
    def weakbench_descriptors(self) -> Components:
        """Local descriptors of an image."""

    @hookspec
    def weakbench_dictionaries(self) -> Components:
        """Visual dictionaries over local descriptors."""

    @hookspec
    def weakbench_features(self) -> Components:
        """One vector per image; attribute detectors too."""

    @hookspec
    def weakbench_bag_makers(self) -> Components:
        """Ways to group each category's training images into bags."""

    @hookspec
    def weakbench_noise_filters(self) -> Components:
        """Ways to select or relabel training images."""

    @hookspec
    def weakbench_classifiers(self) -> Components:
        """scikit-learn classifiers."""

    @hookspec
    def weakbench_indexes(self) -> Components:
        """Search structures over vectors or local descriptors."""

    @hookspec
    def weakbench_metrics(self) -> Components:
        """Functions from an `Outcome` to a fraction, or to None where they don't apply."""

    @hookspec
    def weakbench_methods(self) -> Mapping[str, Mapping[str, Any]]:
        """Named pipelines, each with the keys of a suite's `[[methods]]` table."""

    @hookspec
    def weakbench_suites(self) -> Mapping[str, Path]:
        """Named suite files."""

    @hookspec
    def weakbench_defaults(self) -> Mapping[str, str]:
        """The components that serve where a suite or a command names none, by role."""
