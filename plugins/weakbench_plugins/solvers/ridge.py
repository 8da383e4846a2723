"""Ridge regression whose held-out predictions cost no refit.

For the fit H Y with H = 11'/n + Z (Z'Z + penalty I)^-1 Z', the residuals of the rows B, had they been left out,
are (I - H_BB)^-1 (Y - H Y)_B. In the eigenbasis of Z'Z, H is cheap for every penalty.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from scipy import linalg, sparse

from weakbench import Array, row_blocks, row_slices

type Rows = slice | Array
EVERY = slice(None)

HELD_BYTES = 448 << 20
PENALTIES = np.geomspace(1e-5, 1e-1, 17)
"""As shares of the rows' total variance, which makes the fit independent of their scale."""
SPARSE_SHARE = 0.02
"""Where more entries than this are set, a dense product is faster than a sparse one."""


def column_products(Y: sparse.csr_array, blocks: Iterable[tuple[slice, Array]]) -> Array:
    """Y' A, for a matrix A that comes as blocks of rows."""
    dense = Y.nnz > SPARSE_SHARE * Y.shape[0] * Y.shape[1]
    return reduce(iadd, ((Y[rows].toarray() if dense else Y[rows]).T @ block for rows, block in blocks))


class Ridge:
    """Regression on `lift(X)`, a new float32 matrix for any rows of X, with the penalty |factor' weights|^2.

    Z is the centred, lifted rows on their principal `axes`. It is held if it is small, and otherwise made again
    for each pass over the images.
    """

    def __init__(self, X: Array, lift: Callable[[Array], Array], factor: Array | None = None) -> None:
        self.X, self.lift = X, lift
        self.mean = lift(X[:: 1 + len(X) // 512]).mean(axis=0)
        shape = len(X), len(self.mean)
        self._held = np.empty(shape, np.float32) if 4 * shape[0] * shape[1] <= HELD_BYTES else None
        if shape[1] > shape[0]:
            self._decompose_wide()
        else:
            self._decompose(factor)

    def _decompose_wide(self) -> None:
        rows = self.lift(self.X)
        self.mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= self.mean
        spectrum, left = linalg.eigh(rows @ rows.T, driver="evd", overwrite_a=True)
        lengths = np.sqrt(spectrum.clip(min=0))
        inverse = np.divide(1, lengths, np.zeros_like(lengths), where=spectrum > 1e-6 * spectrum[-1])
        self._held, self.spectrum, self.axes = left * lengths, lengths**2, rows.T @ (left * inverse)

    def _decompose(self, factor: Array | None) -> None:
        """So far `mean` is a sample's, which is near enough for the squares to lose no digits."""

        def whitened(block: Array) -> Array:
            return block if factor is None else linalg.blas.strsm(1, factor, block.T, lower=True).T

        gram, sums = np.zeros((len(self.mean),) * 2, np.float32), np.zeros(len(self.mean))
        for rows, block in self._lifted():
            if self._held is not None:
                self._held[rows] = block
            sums += block.sum(axis=0)
            block = whitened(block)
            gram += block.T @ block
        shift = (sums / len(self.X)).astype(np.float32)
        self.mean += shift
        gram -= len(self.X) * np.outer(*[whitened(shift[None])] * 2)
        spectrum, axes = linalg.eigh(gram, driver="evd", overwrite_a=True)
        self.spectrum = spectrum.clip(min=0)
        self.axes = axes if factor is None else linalg.solve_triangular(factor, axes, lower=True, trans="T")
        if self._held is not None:
            for _, block in row_blocks(self._held):
                block[:] = (block - shift) @ self.axes

    def _centred(self, rows: Rows) -> Array:
        block = self.lift(self.X[rows])
        block -= self.mean
        return block

    def _lifted(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self._centred(rows)) for rows in row_slices(self.X, width=len(self.mean)))

    def Z(self, rows: Rows) -> Array:
        return self._centred(rows) @ self.axes if self._held is None else self._held[rows]

    def fit(self, Y: sparse.csr_array, penalty: float | None = None) -> Fit:
        """Without `penalty`, the one with the least generalised cross-validation error."""
        if self._held is None:
            products = (column_products(Y, self._lifted()) @ self.axes).T
        else:
            products = column_products(Y, row_blocks(self._held)).T
        means = np.bincount(Y.indices, Y.data, Y.shape[1]) / len(self.X)
        if penalty is None:
            total = np.square(Y.data).sum(dtype=np.float64) - len(self.X) * means @ means
            penalty = self._best_penalty(products, float(total))
        shrinkage = 1 / (self.spectrum + np.float32(penalty))
        return Fit(self, Y, means.astype(np.float32), penalty, shrinkage, products * shrinkage[:, None])

    def _best_penalty(self, products: Array, total: float) -> float:
        penalties = PENALTIES[:, None] * (float(self.spectrum.sum()) or 1.0)
        shrinkage = 1 / (self.spectrum + penalties)
        explained = (shrinkage * (1 + penalties * shrinkage)) @ np.vecdot(products, products)
        freedom = len(self.X) - 1 - shrinkage @ self.spectrum
        # Near interpolation, the estimate is a ratio of two rounding errors.
        errors = np.where(freedom > 0.2 * len(self.X), (total - explained) / freedom**2, np.inf)
        return float(penalties[::-1, 0][errors[::-1].argmin()])


@dataclass(frozen=True)
class Fit:
    ridge: Ridge
    Y: sparse.csr_array
    means: Array
    """Of the columns of Y."""
    penalty: float
    shrinkage: Array
    weights: Array

    def linear_map(self) -> tuple[Array, Array]:
        """Weights and intercepts for lifted rows."""
        weights = self.ridge.axes @ self.weights
        return weights, self.means - self.ridge.mean @ weights

    def held_out(self, rows: Rows, columns: slice = EVERY) -> Array:
        """Each row's prediction by the fit without it."""
        Z, Y, errors = self._errors(rows, columns)
        leverages = 1 / len(self.ridge.X) + np.square(Z) @ self.shrinkage
        errors /= np.maximum(1 - leverages, 1e-4)[:, None]
        errors += Y
        return errors

    def without(self, rows: Array, columns: slice = EVERY) -> Array:
        """The rows' predictions by the fit without all of them. H_BB = A A' is solved on A's smaller side."""
        Z, Y, errors = self._errors(rows, columns)
        A = np.column_stack([Z * np.sqrt(self.shrinkage), np.full(len(rows), len(self.ridge.X) ** -0.5)])
        if len(A) <= A.shape[1]:
            return Y + np.linalg.solve(np.eye(len(A)) - A @ A.T, errors)
        return Y + errors + A @ np.linalg.solve(np.eye(A.shape[1]) - A.T @ A, A.T @ errors)

    def _errors(self, rows: Rows, columns: slice) -> tuple[Array, Array, Array]:
        Z, Y = self.ridge.Z(rows), self.Y[rows].toarray()[:, columns]
        errors = Z @ self.weights[:, columns]
        errors += self.means[columns]
        errors -= Y
        return Z, Y, errors
