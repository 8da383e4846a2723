"""What each word costs each image in `hmrf`:  b[i, m] = alpha sum_k exp(-A[i, k] M[k, m]),  with A and M in [0, 1].

Only the differences between an image's costs matter, so exp(-a m) - 1 serves. That is within 4e-5 of a sum of three
products f(a) g(m), which turns the sum over attributes into one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.polynomial import polyfit

from weakbench import Array
from weakbench_plugins.compiling import njit

RANK, DEGREE = 3, 5
IMAGES_AT_ONCE, WORDS_AT_ONCE = 2048, 512


@dataclass
class WordCosts:
    """Gives any block of b, which for a large vocabulary is too large to hold."""

    A: Array
    M: Array
    alpha: float = 1.0

    def of_images(self, images: Array | slice) -> WordCosts:
        return replace(self, A=self.A[images])

    @cached_property
    def _image_factors(self) -> Array:
        """(images, attributes x RANK)."""
        f = _expanded(self.A, 0, self.A.shape[1], _polynomials()[0])
        return f.transpose(0, 2, 1).reshape(len(f), -1)

    def block(self, words: slice, images: Array | None = None) -> Array:
        """Less the same constant throughout. `images` ascend."""
        is_all = images is None or len(images) == len(self.A)
        f = self._image_factors if is_all else self._image_factors[images]
        g = _expanded(self.M, *words.indices(self.M.shape[1])[:2], _polynomials()[1])
        return np.float32(self.alpha) * (f @ g.reshape(-1, g.shape[2]))

    def whole(self) -> Array:
        """Less each image's smallest, so that costs never add to the sparsity of every word."""
        costs = np.empty((len(self.A), self.M.shape[1]), np.float32)
        for images, words, block in self._tiles():
            costs[images, words] = block
        costs -= costs.min(axis=1, keepdims=True)
        return costs

    def mean_spread(self) -> float:
        """The standard deviation of an image's costs over the words, averaged over the images."""
        origins, (means, squares) = np.zeros(len(self.A)), np.zeros((2, len(self.A)))
        for images, words, block in self._tiles():
            if not words.start:
                origins[images] = block[:, 0]
            moved = block - origins[images, None]
            means[images] += moved.sum(axis=1) / self.M.shape[1]
            squares[images] += np.vecdot(moved, moved) / self.M.shape[1]
        return float(np.sqrt(np.maximum(squares - means**2, 0)).mean())

    def _tiles(self) -> Iterator[tuple[slice, slice, Array]]:
        for images in slices(len(self.A), IMAGES_AT_ONCE):
            own = self.of_images(images)
            for words in slices(self.M.shape[1], WORDS_AT_ONCE):
                yield images, words, own.block(words)


def slices(count: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, count, step)]


@cache
def _polynomials() -> tuple[Array, Array]:
    """The coefficients of each f and each g, lowest power first, from the singular vectors of exp(-a m) on a grid.

    Each is its variable times a polynomial. So an attribute or a mapping of 0 gives exactly 0, and the small
    probabilities of a softmax keep their precision.
    """
    grid = (1 - np.cos(np.pi * (np.arange(64) + 0.5) / 64)) / 2
    products = np.outer(grid, grid)
    left, sizes, right = np.linalg.svd(np.expm1(-products) / products)
    f, g = (polyfit(grid, values[:, :RANK], DEGREE - 1) for values in (left * sizes, right.T))
    return np.ascontiguousarray(f.T, np.float32), np.ascontiguousarray(g.T, np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _expanded(X: Array, first: int, last: int, polynomials: Array) -> Array:
    """(rows, polynomials, columns): x p(x) for each x in some columns of X."""
    values = np.empty((len(X), RANK, last - first), np.float32)
    for i in range(len(X)):
        line = X[i, first:last]
        for r in range(RANK):
            c0, c1, c2, c3, c4 = polynomials[r]
            own = values[i, r]
            for j in range(len(line)):
                x = line[j]
                own[j] = x * (c0 + x * (c1 + x * (c2 + x * (c3 + x * c4))))
    return values
