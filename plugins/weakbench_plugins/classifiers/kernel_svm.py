"""One-vs-rest kernel SVMs. For each class, with s = 1 on its images and -1 on the others:

    minimise  |f|^2 / 2 + C sum_i max(0, 1 - s_i (f(x_i) + b))   over the kernel's functions f

The kernel matrix is factorised once. Its rows then train linear SVMs for every class and cost.
"""

from typing import Annotated, Literal, Self

import numpy as np
from sklearn.utils import Tags

from weakbench import Array, Skip
from weakbench_plugins.classifiers.svm_base import Svm, one_vs_rest
from weakbench_plugins.parameters import (
    Positive,
    Seed,
    explained,
)
from weakbench_plugins.solvers.class_hinge import ONE_VS_REST
from weakbench_plugins.solvers.pairwise import chi2_distances, intersections, squared_distances
from weakbench_plugins.solvers.svm_design import GramFactor

MAX_IMAGES = 20_000
BLOCK_ENTRIES = 2**25

type Gamma = Annotated[Positive | Literal["auto"], explained('it must be a number above 0, or "auto"')]


class KernelSvm(Svm):
    """Scores are `kernel(X, basis_) @ dual_coef_.T + intercept_`. `basis_` holds training vectors."""

    grid = {"C": [0.1, 0.3, 1, 3, 10, 100]}
    takes_histograms = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.takes_histograms
        return tags

    def _kernel(self, X: Array, basis: Array) -> Array:
        raise NotImplementedError

    def _training_kernel(self, models: list[Self], X: Array) -> Array:
        return self._kernel(X, X)

    def _learn(self, models: list[Self], X: Array, y: Array, weights: Array) -> None:
        if len(X) > MAX_IMAGES:
            raise Skip(
                f"A kernel SVM takes at most {MAX_IMAGES:,} training images, as its memory grows with their "
                f"square; got {len(X):,}. Use fewer, or linear-svm."
            )
        factor = GramFactor(self._training_kernel(models, X))
        basis, (y, n_outputs) = X[factor.pivots], one_vs_rest(y[factor.order])
        fits = self._solve(models, factor.rows, y, n_outputs, weights[factor.order], ONE_VS_REST, bias=True)
        for model, coef in fits:
            model.basis_, model.dual_coef_ = basis, factor.expansion(coef).astype(float)

    def decision_function(self, X: Array) -> Array:
        X, size = self._checked(X), BLOCK_ENTRIES // (1 + len(self.basis_))
        blocks = (self._kernel(X[start : start + size], self.basis_) for start in range(0, len(X), size))
        return self._conventional(
            np.vstack([block @ self.dual_coef_.T for block in blocks]) + self.intercept_
        )


class NegativeValues(Skip, ValueError):
    """A run skips the cell. scikit-learn expects a `ValueError`, and its own first words."""


def histograms(X: Array) -> Array:
    if X.min() < 0:
        raise NegativeValues(
            "Negative values in data: a histogram kernel needs features of 0 or more. "
            "Leave them uncentred, or use rbf-svm."
        )
    return X


class IntersectionSvm(KernelSvm):
    """Trains one-vs-rest SVMs with the histogram intersection kernel.

    k(x, y) = sum_j min(x_j, y_j).
    """

    citation = "Barla, Odone and Verri, Histogram Intersection Kernel for Image Classification, ICIP 2003"
    takes_histograms = True

    def __init__(self, C: Positive = 10.0, tol: Positive = 1e-3, random_state: Seed = None) -> None:
        self.C = C
        self.tol = tol
        self.random_state = random_state

    def _kernel(self, X: Array, basis: Array) -> Array:
        return intersections(histograms(X), basis)


class ExponentialSvm(KernelSvm):
    """k(x, y) = exp(-gamma * distance(x, y)). "auto" is 1 over the mean distance between training images."""

    def __init__(
        self,
        C: Positive = 10.0,
        gamma: Gamma = "auto",
        tol: Positive = 1e-3,
        random_state: Seed = None,
        balanced: bool = False,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.tol = tol
        self.random_state = random_state
        self.balanced = balanced

    def _distances(self, X: Array, basis: Array) -> Array:
        raise NotImplementedError

    def _exponential(self, distances: Array) -> Array:
        distances *= -self.gamma_
        # Smaller values would slow the factorisation down with subnormal products.
        distances[distances < -30] = -np.inf
        return np.exp(distances, out=distances)

    def _training_kernel(self, models: list[Self], X: Array) -> Array:
        distances = self._distances(X, X)
        np.fill_diagonal(distances, 0)
        mean = float(distances.sum(dtype=float)) / (len(X) * (len(X) - 1))
        for model in models:
            model.gamma_ = 1 / (mean or 1) if self.gamma == "auto" else float(self.gamma)
        return self._exponential(distances)

    def _kernel(self, X: Array, basis: Array) -> Array:
        return self._exponential(self._distances(X, basis))


class Chi2Svm(ExponentialSvm):
    """Trains one-vs-rest SVMs with the exponential chi-squared kernel.

    The distance is sum_j (x_j - y_j)^2 / (x_j + y_j).
    """

    citation = (
        "Zhang, Marszalek, Lazebnik and Schmid, Local Features and Kernels for Classification of Texture and "
        "Object Categories, IJCV 2007"
    )
    takes_histograms = True

    def _distances(self, X: Array, basis: Array) -> Array:
        return chi2_distances(histograms(X), basis)


class RbfSvm(ExponentialSvm):
    """Trains one-vs-rest SVMs with the Gaussian kernel.

    The distance is |x - y|^2.
    """

    citation = "Cortes and Vapnik, Support-Vector Networks, Machine Learning 1995"

    def _distances(self, X: Array, basis: Array) -> Array:
        return squared_distances(X, basis)
