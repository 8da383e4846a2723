"""The coordinates in which linear SVMs are solved. No change of coordinates here alters the optimum."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh, get_lapack_funcs, solve_triangular

from weakbench import Array, row_slices
from weakbench_plugins.solvers.aligned import aligned

STIFF = 3e3  # above this C |x|^2, float32 cannot tell the regulariser from rounding
FINE = 1e-4  # nor can it certify a smaller relative gap
LARGEST_ROTATION = 8192


class GramFactor:
    """Vectors whose inner products are `gram`, by pivoted Cholesky in its memory.

    `rows[k]` stands for example `order[k]`. The first of these, the `pivots`, span the rest.
    """

    def __init__(self, gram: Array) -> None:
        negligible = 10 * np.finfo(gram.dtype).eps * gram.diagonal().max()
        pstrf = get_lapack_funcs("pstrf", (gram,))
        upper, order, rank, _ = pstrf(gram.T, tol=negligible, overwrite_a=True)
        self.order, self.pivots, self.rows = order - 1, order[:rank] - 1, upper[:rank].T
        for k in range(rank):
            self.rows[k, k + 1 :] = 0

    def expansion(self, W: Array) -> Array:
        """Each row of `W` as a combination of the `pivots`."""
        return solve_triangular(self.rows[: len(self.pivots)].T, W.T, check_finite=False).T

    def coordinates(self, products: Array) -> Array:
        """The vectors whose inner products with the `pivots` are the rows of `products`."""
        return solve_triangular(self.rows[: len(self.pivots)], products.T, lower=True, check_finite=False).T


class Design:
    """Training vectors prepared for fits of `n_outputs` weight vectors at each of `costs`.

    With a bias they are centred, and column `width` is constant and has no penalty. Where it saves more
    than it costs, wide vectors are expressed in their own span and columns are rotated to be uncorrelated.
    """

    def __init__(
        self, X: Array, bias: bool, n_outputs: int, costs: Sequence[float], tol: float, usual_share: float = 1
    ) -> None:
        """The mean row's cost is `usual_share` of the highest, which `costs` give."""
        n, d = X.shape
        self.bias = bias
        self._mean = X.mean(axis=0, dtype=float) if bias else np.zeros(d)
        stiffness = np.asarray(costs) * np.square(X[:: 1 + n // 64] - self._mean).sum(axis=1).mean()
        dtype = np.dtype(np.float64 if stiffness.max() > STIFF or tol < FINE else np.float32)
        # The work of the fits, roughly, in multiply-adds of a matrix product per entry of X.
        solving = (8 + n_outputs / 3) * np.sum(10 + 20 * np.sqrt(stiffness))
        self._hold(X, self._mean, dtype)
        self._span: tuple[GramFactor, Array] | None = None
        self._rotation: Array | None = None
        if d > 2 * n and n < 6 * solving:
            factor = GramFactor(self.X[:, :d] @ self.X[:, :d].T)
            self._span = factor, self.X[:, :d]
            self._hold(factor.rows[np.argsort(factor.order)], np.zeros(1), dtype)
        rotating = self.width * (1.5 + 8 * self.width / n)
        if 1 < self.width <= LARGEST_ROTATION and rotating < solving * usual_share**0.5:
            self._decorrelate()
        self.variances = np.einsum("ij,ij->j", self.X, self.X).astype(float) / n
        self.penalties = np.ones(self.X.shape[1])
        self.penalties[self.width] = not bias

    def _hold(self, X: Array, mean: Array, dtype: np.dtype) -> None:
        self.width = X.shape[1]
        self.X = aligned(len(X), (self.width // 16 + 1) * 16, dtype=dtype)
        for rows in row_slices(X):
            np.subtract(X[rows], mean.astype(np.result_type(X, dtype)), out=self.X[rows, : self.width])
        self.X[:, self.width], self.X[:, self.width + 1 :] = self.bias, 0

    def _decorrelate(self) -> None:
        columns = self.X[:, : self.width]
        sample = columns[:: 1 + len(columns) // (20 * self.width + 1000)]
        self._rotation = eigh(sample.T @ sample, driver="evd", check_finite=False)[1]
        for rows in row_slices(columns):
            columns[rows] = columns[rows] @ self._rotation

    def from_original(self, weights: Array, biases: Array) -> Array:
        W = np.zeros((len(weights), self.X.shape[1]))
        W[:, self.width] = self.bias * (biases + weights @ self._mean)
        weights = weights.astype(self.X.dtype)
        if self._span is not None:
            factor, centred = self._span
            weights = factor.coordinates((weights @ centred.T)[:, factor.pivots])
        W[:, : self.width] = weights if self._rotation is None else weights @ self._rotation
        return W

    def to_original(self, W: Array) -> tuple[Array, Array]:
        """The weights and biases on the caller's vectors."""
        weights = W[:, : self.width].astype(self.X.dtype)
        if self._rotation is not None:
            weights = weights @ self._rotation.T
        if self._span is not None:
            factor, centred = self._span
            combination = np.zeros((len(W), len(centred)), centred.dtype)
            combination[:, factor.pivots] = factor.expansion(weights)
            weights = combination @ centred
        return weights, W[:, self.width] - weights @ self._mean
