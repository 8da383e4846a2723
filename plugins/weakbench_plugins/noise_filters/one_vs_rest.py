"""What the filters share that set each category against the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length, check_X_y

from weakbench import Array, Skip
from weakbench_plugins.noise_filters.selection import best_first, keep_best, places_within
from weakbench_plugins.solvers.svm_design import GramFactor

MIN_NEGATIVES = 500


class Contest(NamedTuple):
    rows: Array
    """The positions of the category's images."""
    X: Array
    """Those images, followed by the negatives."""
    positive: Array

    def compact(self) -> Contest:
        """The same distances between the rows, in no more columns than there are rows."""
        if self.X.shape[1] <= len(self.X):
            return self
        centred = self.X - self.X.mean(axis=0)
        if not centred.any():
            return self
        factor = GramFactor(centred @ centred.T)
        return self._replace(X=factor.rows[np.argsort(factor.order)])

    def balanced_costs(self, C: float) -> Array:
        """`C` for each positive, and as much in all for the negatives."""
        return np.where(self.positive, C, C * len(self.rows) / (len(self.X) - len(self.rows)))

    def bag_numbers(self, bags: Array | None) -> Array:
        """A number for each row of `X`. Without `bags` the category is one bag."""
        numbers = np.full(len(self.X), -1)
        numbers[self.positive] = 0 if bags is None else np.unique(bags[self.rows], return_inverse=True)[1]
        return numbers

    def standing(self, scores: Array) -> Array:
        """Scores that compare across categories: the positives', in standard deviations above the rest."""
        negatives = scores[~self.positive]
        spread = negatives.std(axis=0)
        standing: Array = (scores[self.positive] - negatives.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return standing


def checked(X: Array, y: Array, *columns: Array | None) -> tuple:
    """`X` in float32, `y` and any further columns as arrays of the same length."""
    X, y = check_X_y(X, y, dtype=np.float32, order="C")
    check_consistent_length(X, *columns)
    return X, y, *(None if column is None else np.asarray(column) for column in columns)


def contests(
    X: Array, categories: Array, in_background: Array, negative_ratio: float, rng: np.random.Generator
) -> Iterator[Contest]:
    """Each category against a sample of `negative_ratio` times as many other images, and at least 500."""
    for category in np.unique(categories[~in_background]):
        inside = (categories == category) & ~in_background
        rows, others = np.flatnonzero(inside), np.flatnonzero(~inside)
        if not len(others):
            raise Skip("This filter needs negatives: a second category, or a background class.")
        n_negatives = int(min(len(others), max(negative_ratio * len(rows), MIN_NEGATIVES)))
        chosen = np.r_[rows, np.sort(rng.choice(others, n_negatives, replace=False))]
        yield Contest(rows, X[chosen], np.arange(len(chosen)) < len(rows))


def select(
    scores: Array,
    accepted: Array,
    y: Array,
    budget: Array | None,
    ranks: Array | None,
    bags: Array | None = None,
) -> Array:
    """The budget's worth of each class. Without one, the `accepted` images and the best of each class."""
    if budget is not None:
        return keep_best(scores, y, budget, bags, ranks)
    keep: Array = accepted | (places_within(y, best_first(scores, ranks)) == 0)
    return keep


def trust_background(scores: Array, in_background: Array) -> Array:
    """Nothing judges the background's images, so they get the best score of the others."""
    return np.where(in_background, scores.max(), scores)
