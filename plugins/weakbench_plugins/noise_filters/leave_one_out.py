"""A noise filter from the closed-form leave-one-out scores of a ridge classifier."""

from typing import Self, get_args

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, column_or_1d

from weakbench import Array, Skip, check_annotations
from weakbench_plugins.noise_filters.one_vs_rest import checked, select
from weakbench_plugins.noise_filters.selection import best_first, number_bags, places_within
from weakbench_plugins.parameters import Count, Positive, Seed
from weakbench_plugins.solvers.embedding import Kernel, embed
from weakbench_plugins.solvers.label_noise import Beliefs, Labelling, infer
from weakbench_plugins.solvers.one_hot import one_hot


class LeaveOneOut(BaseEstimator):
    """Scores each image by the log odds that its label is right, given all the other images.

    Without a budget it drops the images whose label is more likely wrong than right. If `cautious`, it drops none
    unless the images predict their labels significantly. `suggestions_` holds the class that an image clearly
    looks like, or else its given label.
    """

    makes_no_bags = True
    grid = {"kernel": list(get_args(Kernel))}
    cautious = True

    def __init__(
        self,
        kernel: Kernel = "linear",
        gamma: Positive = 1.0,
        n_landmarks: Count = 2000,
        sharpness: Positive = 1.25,
        random_state: Seed = None,
        cautious: bool = True,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.sharpness = sharpness
        self.random_state = random_state
        self.cautious = cautious

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        check_annotations(self)
        X, y = checked(X, y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise Skip("Labels are judged against each other, which takes two classes or more.")
        given = labelling(y, bags, ranks, background)
        rng = np.random.default_rng(self.random_state)
        fit = embed(X, self.kernel, self.gamma, self.n_landmarks, rng).ridge.fit(one_hot(given.labels))
        beliefs = infer(fit, given, self.sharpness)
        self.scores_ = beliefs.log_odds
        self.keep_ = believed(beliefs, y, budget, given.ranks, self.cautious)
        self.suggestions_ = classes[beliefs.lookalikes]
        return self


def labelling(y: Array, bags: Array | None, ranks: Array | None, background: int | None) -> Labelling:
    y = column_or_1d(y)
    check_consistent_length(y, ranks)
    labels, ranks = np.unique(y, return_inverse=True)[1], None if ranks is None else np.asarray(ranks)
    return Labelling(labels, number_bags(y, bags)[0], ranks, y == background)


def believed(
    beliefs: Beliefs, y: Array, budget: Array | None, ranks: Array | None, cautious: bool = True
) -> Array:
    """The budget's worth; else the likely labels, and of each class at least as many as are expected to be right.

    Under heavy noise hardly any one label is likely, though a fifth of them are right.
    """
    scores, labels = beliefs.log_odds, np.unique(y, return_inverse=True)[1]
    expected = np.bincount(labels, expit(scores))[labels]
    accepted = (scores >= 0) | (places_within(labels, best_first(scores, ranks)) + 1 <= expected)
    return select(scores, accepted | (cautious and not beliefs.significant), y, budget, ranks)
