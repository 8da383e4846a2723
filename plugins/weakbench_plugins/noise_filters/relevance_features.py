"""The nine visual features by which the web-MIL paper judges a subcategory (section III-B1)."""

from collections.abc import Sequence

import numpy as np

from weakbench import Array


class Candidates:
    """The distances within and between bags, each given as rows of X. Every bag holds two images or more."""

    def __init__(self, X: Array, members: Sequence[Array], scale_by_category: bool) -> None:
        self.scale_by_category = scale_by_category
        self.sizes = np.array([len(rows) for rows in members])
        self.within = np.empty((len(members), 4))
        self.means, self.errors = np.empty((len(members), X.shape[1])), np.empty(len(members))
        for bag, rows in enumerate(members):
            images = X[rows].astype(np.float64)
            self.means[bag] = images.mean(axis=0)
            images -= self.means[bag]
            squares = squared_distances(images)[np.triu_indices(len(rows), 1)]
            self.within[bag] = summary(np.sqrt(np.maximum(squares, 0)))
            self.errors[bag] = squares.mean() / (2 * len(rows))

    def features(self, siblings: Array) -> Array:
        """A row for each of two or more bags that make up one category.

        The columns: distance to the parent; the summary of distances to siblings; that of distances within.
        """
        means, errors = self.means[siblings], self.errors[siblings]
        # The mean of a small bag lies far from everything by chance, so its sampling error is taken off.
        squares = squared_distances(means - means.mean(axis=0)) - errors[:, None] - errors
        np.fill_diagonal(squares, 0)
        shares = self.sizes[siblings] / self.sizes[siblings].sum()
        to_parent = np.sqrt(np.maximum(squares @ shares - shares @ squares @ shares / 2, 0))
        others = ~np.eye(len(siblings), dtype=bool)
        to_siblings = summary(np.sqrt(np.maximum(squares[others], 0)).reshape(len(siblings), -1))
        groups = (np.column_stack([to_parent, to_siblings]), self.within[siblings])
        return np.hstack([scaled(group) if self.scale_by_category else group for group in groups])


def squared_distances(centred: Array) -> Array:
    products = centred @ centred.T
    squares: Array = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return squares


def summary(distances: Array) -> Array:
    """Minimum, maximum, mean and standard deviation along the last axis."""
    return np.stack(
        [statistic(distances, axis=-1) for statistic in (np.min, np.max, np.mean, np.std)], axis=-1
    )


def scaled(statistics: Array) -> Array:
    """The statistics of the distances once scaled to [0, 1] (equation 1). The last is a deviation."""
    levels, deviation = statistics[:, :-1], statistics[:, -1:]
    return np.hstack([levels - levels.min(), deviation]) / (np.ptp(levels) or 1.0)
