"""Kernel ridge regression as a classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import validate_data

from weakbench import Array, check_annotations, row_slices
from weakbench_plugins.classifiers.svm_base import BestScoreClassifier
from weakbench_plugins.parameters import Amount, Count, Positive, Seed
from weakbench_plugins.solvers.embedding import Embedding, Kernel, embed, similarities
from weakbench_plugins.solvers.one_hot import one_hot
from weakbench_plugins.solvers.ridge import Fit


class KernelRidge(BestScoreClassifier):
    """Kernel ridge regression learns the given labels, with balanced classes and no noise model.

        minimise  sum_i |f(x_i) - onehot(y_i)|^2 + penalty |f|^2,    predict  argmax_k f_k(x) / share_k^balance

    The penalty is `penalty_share` of the one that generalised cross-validation picks.
    """

    grid = {"penalty_share": [0.3, 1.0, 3.0], "gamma": [1.0, 2.0]}
    _shared: list[tuple[Embedding, Fit]] | None = None
    """Within `fit_path`, the first fit of a kernel leaves its work here for the others."""

    def __init__(
        self,
        kernel: Kernel = "rbf",
        gamma: Positive = 1.0,
        n_landmarks: Count = 2000,
        penalty_share: Positive = 1.0,
        balance: Amount = 0.75,
        random_state: Seed = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.penalty_share = penalty_share
        self.balance = balance
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        embedding, fit = self._fit_labels(X, y)
        self._adopt(embedding, embedding.ridge.fit(fit.Y, self.penalty_share * fit.penalty))
        return self

    def fit_path(self, X: Array, y: Array, settings: Sequence[Mapping[str, Any]], **side: Any) -> list[Self]:
        """A fitted copy for each setting. Those with the same kernel share its decomposition."""
        models = [clone(self).set_params(**setting) for setting in settings]
        families: dict[str, list[Self]] = {}
        for model in models:
            kernel = model.kernel, model.gamma, model.n_landmarks, model.random_state
            families.setdefault(repr(kernel), []).append(model)
        for family in families.values():
            shared: list[tuple[Embedding, Fit]] = []
            for model in family:
                model._shared = shared
                model.fit(X, y, **side)
                del model._shared
        return models

    def decision_function(self, X: Array) -> Array:
        return self._conventional(self._scores(X))

    def _fit_labels(self, X: Array, y: Array) -> tuple[Embedding, Fit]:
        check_annotations(self)
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        labels, rng = self._learn_classes(y), np.random.default_rng(self.random_state)
        made = [] if self._shared is None else self._shared
        if not made:
            embedding = embed(X, self.kernel, self.gamma, self.n_landmarks, rng)
            made.append((embedding, embedding.ridge.fit(one_hot(labels))))
        return made[0]

    def _adopt(self, embedding: Embedding, fit: Fit) -> None:
        """Predict by `fit` from now on."""
        weights, intercepts = fit.linear_map()
        boosts = self._boosts(fit)
        self.weights_, self.intercepts_ = weights * boosts, intercepts * boosts
        self.centre_, self.scale_, self.landmarks_ = embedding.centre, embedding.scale, embedding.landmarks

    def _boosts(self, fit: Fit) -> Array:
        boosts: Array = np.maximum(fit.means, 1 / fit.Y.shape[0]) ** -self.balance
        return boosts

    def _scores(self, X: Array) -> Array:
        X = self._checked(X)
        blocks = ((X[rows] - self.centre_) * self.scale_ for rows in row_slices(X, width=len(self.weights_)))
        scores = [similarities(block, self.landmarks_, self.kernel) @ self.weights_ for block in blocks]
        return np.concatenate(scores) + self.intercepts_
