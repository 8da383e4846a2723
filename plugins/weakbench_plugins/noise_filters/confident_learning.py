"""Confident learning, by the cleanlab library."""

from typing import Literal, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator

from weakbench import Array, Skip, check_annotations
from weakbench_plugins.noise_filters.one_vs_rest import checked, select, trust_background
from weakbench_plugins.noise_filters.selection import places_within
from weakbench_plugins.parameters import (
    Positive,
    Seed,
    Several,
)
from weakbench_plugins.solvers.logistic import preconditioned_axes, solve_logistic

type FilterBy = Literal[
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
    "low_normalized_margin",
    "low_self_confidence",
]
type Quality = Literal["self_confidence", "normalized_margin", "confidence_weighted_entropy"]


class Cleanlab(BaseEstimator):
    """Selects images by cleanlab, on a cross-validated logistic regression.

    Images rank by cleanlab's label quality. Without a budget it drops what `find_label_issues` flags.
    """

    citation = (
        "Northcutt, Jiang, Chuang, Confident Learning: Estimating Uncertainty in Dataset Labels, JAIR 2021"
    )
    requires = {"cleanlab": 'pip install ".[cleanlab]"'}
    grid = {"C": [1.0, 10.0]}

    def __init__(
        self,
        C: Positive = 3.0,
        n_folds: Several = 5,
        filter_by: FilterBy = "prune_by_noise_rate",
        quality: Quality = "self_confidence",
        random_state: Seed = None,
    ) -> None:
        self.C = C
        self.n_folds = n_folds
        self.filter_by = filter_by
        self.quality = quality
        self.random_state = random_state

    def fit(
        self,
        X: Array,
        y: Array,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        from cleanlab.filter import find_label_issues
        from cleanlab.rank import get_label_quality_scores

        check_annotations(self)
        X, y, ranks = checked(X, y, ranks)
        _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        # Held out, a class's only image leaves nothing to judge it by, so it stays and gets the median score.
        judged = sizes[classes] > 1
        if np.count_nonzero(sizes > 1) < 2:
            raise Skip("cleanlab needs two classes with at least two images each.")
        labels = np.unique(classes[judged], return_inverse=True)[1]
        rng = np.random.default_rng(self.random_state)
        probabilities = held_out_probabilities(X[judged], labels, self.C, self.n_folds, rng)
        quality = get_label_quality_scores(labels, probabilities, method=self.quality)
        scores, accepted = np.full(len(y), np.median(quality)), np.ones(len(y), dtype=bool)
        scores[judged] = quality
        accepted[judged] = ~find_label_issues(labels, probabilities, filter_by=self.filter_by, n_jobs=1)
        self.scores_ = trust_background(scores, y == background)
        self.keep_ = select(self.scores_, accepted | (y == background), y, budget, ranks)
        return self


def held_out_probabilities(
    X: Array, labels: Array, C: float, n_folds: int, rng: np.random.Generator
) -> Array:
    """Each class is dealt over the folds, so one of two images or more is in every training set."""
    folds = (places_within(labels, rng.permutation(len(labels))) + labels) % n_folds
    probabilities = np.empty((len(labels), labels.max() + 1))
    X = X - X.mean(axis=0)
    axes = preconditioned_axes(X, rng)
    for fold in np.unique(folds):
        W, b = solve_logistic(X[folds != fold], labels[folds != fold], float(C), axes)
        probabilities[folds == fold] = softmax((X[folds == fold] @ W + b).astype(float), axis=1)
    return probabilities
