"""A number for each image and class, in memory that doesn't grow with the classes.

Each image keeps only its likeliest classes, and the rest count as one.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from weakbench import Array

LONGEST_LIST = 32


def shortlisted(chances: Array, labels: Array, length: int) -> Array:
    """For each row its label, and then its likeliest other classes, in no order."""
    others = -chances
    others[np.arange(len(labels)), labels] = np.inf
    return np.column_stack([labels, np.argpartition(others, length - 2, axis=1)[:, : length - 1]])


class Chances:
    """`values[i, j]` is image i's chance of being of `classes[i, j]`. Column 0 is its given label."""

    def __init__(self, classes: Array, values: Array, n_classes: int) -> None:
        self.classes, self.values, self.n_classes = classes, values, n_classes

    @cached_property
    def rest(self) -> Array:
        """The chance of all the classes that are not listed."""
        rest: Array = (1 - self.values.sum(axis=1)).clip(min=0) * (self.classes.shape[1] < self.n_classes)
        return rest

    @cached_property
    def shares(self) -> Array:
        return self.by_class(self.values) / np.float32(len(self.values))

    def by_class(self, values: Array) -> Array:
        """For each class, the sum of its entries in `values`."""
        return np.bincount(self.classes.ravel(), values.ravel(), self.n_classes).astype(np.float32)

    def likeliest(self, first_column: int = 0) -> Array:
        columns = first_column + self.values[:, first_column:].argmax(axis=1)
        return self.classes[np.arange(len(columns)), columns]

    def matrix(self) -> sparse.csr_array:
        """Images x classes."""
        starts = np.arange(0, self.values.size + 1, self.values.shape[1], dtype=self.classes.dtype)
        shape = len(self.values), self.n_classes
        return sparse.csr_array((self.values.ravel(), self.classes.ravel(), starts), shape)


class Pooling:
    """Averages over groups of images, for the classes on each image's shortlist."""

    def __init__(self, groups: Array, classes: Array, shares: Array) -> None:
        self.groups, self.sizes = groups, np.bincount(groups).astype(np.float32)[groups, None]
        self.shares, self.pairs = shares[classes], groups[:, None] * len(shares) + classes
        if self.pairs.max() > 4 * self.pairs.size:
            self.pairs = np.unique(self.pairs, return_inverse=True)[1].reshape(classes.shape)

    def shrunk(self, chances: Chances, prior: Array, pseudo_count: float) -> Array:
        """The mean chances in each image's group, with so many imagined images that follow `prior`."""
        counts = np.bincount(self.pairs.ravel(), chances.values.ravel()).astype(np.float32)[self.pairs]
        counts += np.bincount(self.groups, chances.rest).astype(np.float32)[self.groups, None] * self.shares
        counts += pseudo_count * prior
        counts /= self.sizes + pseudo_count
        return counts
