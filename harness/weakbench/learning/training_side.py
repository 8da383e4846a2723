"""The training side as a method sees it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import row_slices, stacked
from weakbench.data.datasets import Bag
from weakbench.data.sampling import codes
from weakbench.learning.given import Given
from weakbench.learning.inputs import Inputs, private
from weakbench.learning.pipeline import Budget

PER_IMAGE = ("X", "y", "categories", "bags", "ranks", "attributes", "name_scores")
SIDE_INFORMATION = (*PER_IMAGE[2:], "budget", "bag_names", "class_names", "background")


@dataclass(frozen=True)
class Training:
    X: Array
    y: Array
    categories: Array
    bags: Array | None = None
    bag_names: list[Bag] | None = None
    ranks: Array | None = None
    attributes: Array | None = None
    background: int | None = None
    budget: Array | None = None
    name_scores: Array | None = None
    class_names: list[str] | None = None

    @staticmethod
    def of(given: Given, inputs: Inputs) -> Training:
        columns: dict[str, Any] = vars(inputs) | given.columns
        names = [phrases[0] for phrases in given.phrases]
        return Training(bag_names=given.bag_names, background=given.background, class_names=names, **columns)

    def side(self) -> dict[str, Any]:
        copies = {name: private(getattr(self, name)) for name in SIDE_INFORMATION if name != "background"}
        return copies | {"background": self.background}

    def take(self, keep: Array) -> Training:
        if keep.all():
            return self
        columns = ((name, getattr(self, name)) for name in PER_IMAGE)
        kept: dict[str, Any] = {
            name: stacked(
                (np.asarray(column[rows][keep[rows]]) for rows in row_slices(column)), int(keep.sum())
            )
            for name, column in columns
            if column is not None
        }
        return replace(self, **kept)

    def with_budget(self, selection: Budget | None, share: float = 1.0) -> Training:
        """min(per_class, eta x pool) for each class. `share` scales the cap for a part of the training images."""
        if selection is None:
            return self
        sizes = np.bincount(self.y)
        budget = np.minimum(round(share * selection.per_class), np.round(selection.eta * sizes))
        budget = np.minimum(np.maximum(budget, 1), sizes).astype(np.int64)
        if self.background is not None:
            budget[self.background] = sizes[self.background]
        return replace(self, budget=budget)

    def with_bags(self, bags: Array) -> Training:
        return replace(self, bags=codes(self.y, bags), bag_names=None)

    def relabelled(self, labels: Array) -> Training:
        """With corrected labels. An image that changes class leaves its bag for one in the new class."""
        parents = np.zeros(self.y.max() + 1, dtype=np.int64)
        parents[self.y] = self.categories
        moved = replace(self, y=labels, categories=parents[labels])
        if self.bags is None or (labels == self.y).all():
            return moved
        classes, first = np.unique(self.y, return_index=True)
        first_bag = np.zeros_like(parents)
        first_bag[classes] = self.bags[first]
        return replace(moved, bags=np.where(labels == self.y, self.bags, first_bag[labels]))
