"""CLIPCleaner's selection: two classifiers, each read by two rules."""

from typing import Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from weakbench import Array, Skip, check_annotations
from weakbench_plugins.noise_filters.one_vs_rest import checked, select, trust_background
from weakbench_plugins.parameters import Positive, PositiveShare, Seed
from weakbench_plugins.solvers.loss_mixture import chance_of_small
from weakbench_plugins.solvers.name_scores import NameScores


class ClipCleaner(BaseEstimator):
    """Keeps the images whose label both a zero-shot classifier and a logistic probe support.

    Each classifier selects twice, by `small_loss` and by `consistency`, and an image must be in all four
    selections. `scores_` is the number that it is in, plus the geometric mean of its label's two probabilities.
    """

    citation = "Feng, Tzimiropoulos and Patras, CLIPCleaner: Cleaning Noisy Labels with CLIP, ACM MM 2024"
    grid = {"temperature": [7.0, 20.0]}

    def __init__(
        self,
        theta_loss: PositiveShare = 0.5,
        theta_consistency: PositiveShare = 0.8,
        temperature: Positive = 7.0,
        C: Positive = 1.0,
        random_state: Seed = None,
    ) -> None:
        self.theta_loss = theta_loss
        self.theta_consistency = theta_consistency
        self.temperature = temperature
        self.C = C
        self.random_state = random_state

    def fit(
        self,
        X: Array,
        y: Array,
        name_scores: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        check_annotations(self)
        X, y, ranks = checked(X, y, ranks)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise Skip("CLIPCleaner weighs a label against the other classes, so it needs two or more.")
        zero_shot = log_softmax(NameScores(name_scores, classes, len(X))[:] / self.temperature, axis=1)
        probe = LogisticRegression(alpha=1 / self.C, class_weight="balanced", max_iter=10_000).fit(X, labels)
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        given, votes, support = (np.arange(len(y)), labels), np.zeros(len(y)), np.zeros(len(y))
        for log_p in (zero_shot, np.log(np.maximum(probe.predict_proba(X), 1e-30))):
            votes += small_loss(-log_p[given], labels, seed) >= self.theta_loss
            votes += consistency(log_p, labels) >= self.theta_consistency
            support += log_p[given] / 2
        self.scores_ = trust_background(votes + np.exp(support), y == background)
        self.keep_ = select(self.scores_, (votes == 4) | (y == background), y, budget, ranks)
        return self


def small_loss(losses: Array, labels: Array, seed: int) -> Array:
    """The chance of being among the small losses of one's class."""
    chances = np.ones(len(labels))
    for label in range(labels.max() + 1):
        chances[labels == label] = chance_of_small(losses[labels == label], seed)
    return chances


def consistency(log_p: Array, labels: Array) -> Array:
    """The label's probability over that of the likeliest class."""
    ratios: Array = np.exp(log_p[np.arange(len(labels)), labels] - log_p.max(axis=1))
    return ratios
