"""Every bag's mean under each selection, and the scores that the classifier B' (means) gives them.

Few bags are held as kernels, whatever their width. Many are held as they are, since bags x bags would not fit.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from weakbench import Array, row_slices
from weakbench_plugins.compiling import njit

MOST_BAGS_IN_KERNELS = 4000
STRETCH = 128


class Scores(NamedTuple):
    """Class k's score of bag m is `table[k] @ (scale * steps[m])`, or `table[k, m]` if `scale` is empty.

    Either way, adding 1 to B[m, k] adds `steps[m]` to `table[k]`.
    """

    table: Array
    steps: Array
    scale: Array

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Bags x classes, precise enough to rank the classes."""
        if not len(self.scale):
            yield slice(None), np.ascontiguousarray(self.table.T)
            return
        table = self.table.astype(np.float32)
        for rows in product_blocks(self.steps, len(table)):
            yield rows, (self.scale * self.steps[rows]).astype(np.float32) @ table.T


class Kernels:
    def __init__(self) -> None:
        self.kernels: list[Array] = []

    def __len__(self) -> int:
        return len(self.kernels)

    def add(self, means: Array) -> None:
        precise = means.astype(np.float64)
        self.kernels.append(precise @ precise.T)

    def scores(self, B: csr_array, weights: Array) -> Scores:
        kernel = reduce(np.add, map(np.multiply, weights, self.kernels, strict=True))
        return Scores(np.ascontiguousarray(B.T @ kernel), kernel, np.empty(0))

    def norms(self, B: csr_array, scores: Scores) -> Array:
        pairs = (B @ B.T).tocoo()
        norms: Array = np.maximum([kernel[pairs.row, pairs.col] @ pairs.data for kernel in self.kernels], 0.0)
        return norms


class Points:
    def __init__(self, n_bags: int) -> None:
        self.points, self.width = np.empty((n_bags, 0)), 1

    def __len__(self) -> int:
        return self.points.shape[1] // self.width

    def add(self, means: Array) -> None:
        self.points, self.width = np.hstack([self.points, means]), means.shape[1]

    def scores(self, B: csr_array, weights: Array) -> Scores:
        return Scores(np.ascontiguousarray(B.T @ self.points), self.points, np.repeat(weights, self.width))

    def norms(self, B: csr_array, scores: Scores) -> Array:
        norms: Array = np.einsum("ij,ij->j", scores.table, scores.table).reshape(len(self), -1).sum(axis=1)
        return norms


def bag_space(means: Sequence[Array]) -> Kernels | Points:
    space = Kernels() if len(means[0]) <= MOST_BAGS_IN_KERNELS else Points(len(means[0]))
    for selected in means:
        space.add(selected)
    return space


def product_blocks(X: Array, n_bags: int) -> Iterator[slice]:
    """For rows x bags. They are larger than the usual blocks, as a product with a few rows is slow."""
    return row_slices(X, width=n_bags // 4)


@njit(cache=True, nogil=True)
def strongest_rivals(scores: Array, own_teams: Array, teams: Array, count: int) -> Array:
    """For each row, the `count` best-scoring columns of other teams, best first; -1 where those run out."""
    found, best = np.full((len(scores), count), -1), np.empty(count, scores.dtype)
    for row in range(len(scores)):
        best[:] = -np.inf
        for first in range(0, len(teams), STRETCH):
            stretch, least, above = scores[row, first : first + STRETCH], best[-1], 0
            # Counting vectorises, and nearly always finds nothing.
            for offset in range(len(stretch)):
                above += stretch[offset] > least
            for offset in range(len(stretch) if above else 0):
                score, place = stretch[offset], count - 1
                if score > best[place] and teams[first + offset] != own_teams[row]:
                    while place and score > best[place - 1]:
                        best[place], found[row, place] = best[place - 1], found[row, place - 1]
                        place -= 1
                    best[place], found[row, place] = score, first + offset
    return found
