"""What a task draws a problem from, and the problem: what methods may see, kept apart from the truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from weakbench.base.arrays import Array
from weakbench.components.description import describe
from weakbench.data.datasets import Bag, Dataset, Split
from weakbench.data.images import Images
from weakbench.learning.given import Given
from weakbench.tasks.protocol import Protocol

PER_TRAINING_IMAGE = ("noisy_labels", "true_labels", "verified")


@dataclass(frozen=True)
class NoiseStep:
    model: Any
    borrowed: Split | None = None
    """The training images of the data set that is a part of the model."""


@dataclass(frozen=True)
class Material:
    protocol: Protocol
    dataset: Dataset
    other: Dataset | None
    """The data set that the protocol's `test` names."""
    noise: Sequence[NoiseStep]
    find_duplicates: Callable[[Images, Images], Array]
    collect: Callable[[Sequence[str]], tuple[Split, Mapping[tuple[str, str], Bag]]] | None = None
    """For a method that gathers its own training images: these, and their bags by category and name."""
    hold_out: bool = True
    """False to train a model on everything."""
    least_classes: int = 2
    """One is enough for a review."""
    find_leaks: Callable[[Images, Images], Array] | None = None
    """A dearer `find_duplicates` for the training and test images, which may find edited copies too."""

    @property
    def searches_pool(self) -> bool:
        return any(describe(step.model).searches_pool for step in self.noise)

    @property
    def official_test(self) -> Split | None:
        if self.other is None:
            return self.dataset.test
        return self.other.train if self.other.test is None else self.other.test


@dataclass(frozen=True)
class Problem:
    train: Split
    """In retrieval, the database. Methods get nothing of a split but its pixels."""
    test: Split
    given: Given
    truth: Mapping[str, Array]
    """For metrics alone, which find these arrays in their `Outcome`."""
    validation: tuple[Images, Array] | None = None
    """Images to tune on, with their classes."""
    notes: list[str] = field(default_factory=list)
    duplicates: int = 0
    """How many training images were copies of test images."""
    duplicates_dropped: bool = False

    def training_on(self, rows: Array) -> Problem:
        """The same problem with only the training images at these integer positions."""
        truth = {
            name: array[rows] if name in PER_TRAINING_IMAGE else array for name, array in self.truth.items()
        }
        return replace(self, train=self.train.take(rows), given=self.given.take(rows), truth=truth)
