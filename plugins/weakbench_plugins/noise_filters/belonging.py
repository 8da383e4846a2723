"""Whether each image belongs to its category, to another, or to none.

    fit[i, k] = typicality[i, k] + weight * trust_k * (name score[i, k] - its median in category k + slack)

Typicality is the mean cosine to the nearest 30% of a category, as a share of its members' median. An image is
junk if it fits no category, and wrong if it fits another while its own is unlikely or doesn't fit.
"""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize

from weakbench import Array, check_annotations
from weakbench_plugins.noise_filters.leave_one_out import labelling
from weakbench_plugins.noise_filters.one_vs_rest import checked, select
from weakbench_plugins.parameters import Positive, Seed
from weakbench_plugins.solvers.embedding import embed
from weakbench_plugins.solvers.label_noise import Beliefs, Labelling, infer
from weakbench_plugins.solvers.name_scores import NameScores
from weakbench_plugins.solvers.one_hot import one_hot
from weakbench_plugins.solvers.second_annotator import consult, trust_in

REFERENCES = 400
NEAREST_SHARE = 0.3
MIN_NEAREST = 3
MIN_CATEGORY = 8
MIN_DEVIATIONS = 1.25
OTHER_FIT = 0.6
MIN_LEAD = 0.15
LOG_ODDS_PER_FIT = 10
NAME_WEIGHT = 0.07
NAME_SLACK = 6.0
LONE_NAME_CORRELATION = (0.45, 0.6)
SHARPNESS = 1.25
N_LANDMARKS = 2000


class Belonging(BaseEstimator):
    """Tells images of another category, and images of none, from those that belong where they are.

    It wants vectors that were not centred, and works on a single category too. `junk_` marks the images that fit
    their category by less than `min_fit`, and no other either. A label is also dropped where another category
    fits better and the odds against it pass `odds`. `scores_` is below 0 for all of these.
    """

    makes_no_bags = True

    def __init__(self, min_fit: Positive = 0.43, odds: Positive = 4.0, random_state: Seed = None) -> None:
        self.min_fit = min_fit
        self.odds = odds
        self.random_state = random_state

    def fit(self, X: Array, y: Array, bags: Array | None = None, ranks: Array | None = None) -> Self:
        return self._judge(X, y, bags, ranks, None)

    def _judge(
        self, X: Array, y: Array, bags: Array | None, ranks: Array | None, names: Array | None
    ) -> Self:
        check_annotations(self)
        X, y = checked(X, y)
        X, classes, given = normalize(X), np.unique(y), labelling(y, bags, ranks, None)
        labels, rng = given.labels, np.random.default_rng(self.random_state)
        log_odds, rivals, self.trust_ = np.full(len(y), np.inf), labels, np.zeros(len(classes))
        relative = None if names is None else NameScores(names, classes, len(y))
        if len(classes) > 1:
            beliefs, self.trust_ = _beliefs(X, given, relative, rng)
            if beliefs.significant:
                log_odds, rivals = beliefs.log_odds, beliefs.posterior.likeliest(first_column=1)
        believed = log_odds > 0
        fits, limits = _typicality(X, labels, rivals, believed, self.min_fit, rng)
        if names is not None:
            scores = np.asarray(names)[:, classes]
            if len(classes) == 1:
                self.trust_[0] = np.interp(_correlation(scores[:, 0], fits[0]), LONE_NAME_CORRELATION, (0, 1))
            fits += _name_evidence(scores, labels, rivals, believed, self.trust_)
        own, other = fits
        inside, ahead = LOG_ODDS_PER_FIT * (own - limits[labels]), LOG_ODDS_PER_FIT * (own + MIN_LEAD - other)
        self.scores_ = np.minimum(inside, np.maximum(ahead, log_odds + np.log(self.odds)))
        self.keep_ = select(self.scores_, self.scores_ >= 0, y, None, given.ranks)
        elsewhere = ~self.keep_ & (other > OTHER_FIT)
        self.junk_ = ~self.keep_ & (inside < 0) & ~elsewhere
        self.suggestions_ = classes[np.where(elsewhere, rivals, labels)]
        return self


class GuidedBelonging(Belonging):
    """Tells images of another category or of none from those that belong, with the categories' names.

    `trust_` holds how far each name was believed, from 0 to 1. With no trusted name, this is `belonging`.
    """

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        ranks: Array | None = None,
        name_scores: Array | None = None,
    ) -> Self:
        return self._judge(X, y, bags, ranks, name_scores)


def _beliefs(
    X: Array, given: Labelling, names: NameScores | None, rng: np.random.Generator
) -> tuple[Beliefs, Array]:
    """As `loo` infers them and `guided` revises them, and the trust in each name."""
    ridge = embed(X, "linear", 1.0, N_LANDMARKS, rng).ridge
    beliefs = infer(ridge.fit(one_hot(given.labels)), given, SHARPNESS)
    trust = np.zeros(len(given.shares)) if names is None else trust_in(names, beliefs.posterior)
    if names is not None and trust.any():
        beliefs = consult(beliefs, given, names, trust, SHARPNESS)
    return beliefs, trust


def _typicality(
    X: Array, labels: Array, rivals: Array, believed: Array, min_fit: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Two rows, for each image's label and for its rival; and the least fit that each category asks for.

    Only `believed` images stand for a category. One that is too small to judge by takes any image, and a varied
    one asks for less.
    """
    fits, limits = np.ones((2, len(X))), np.full(labels.max() + 1, -1.0)
    for label in range(len(limits)):
        members = np.flatnonzero((labels == label) & believed)
        if len(members) < MIN_NEAREST:
            continue
        references = rng.permutation(members)[:REFERENCES]
        sides, rows = np.nonzero(np.stack([labels, rivals]) == label)
        blocks = np.array_split(rows, 1 + len(rows) // 4096)
        closeness = np.concatenate([_closeness(X, block, references) for block in blocks])
        of_members = closeness[(sides == 0) & believed[rows]]
        usual, high = np.maximum(np.percentile(of_members, [50, 84]), 1e-6)
        fits[sides, rows] = closeness / usual
        if len(members) >= MIN_CATEGORY:
            limits[label] = min(min_fit, 1 - MIN_DEVIATIONS * (high / usual - 1))
    return fits, limits


def _closeness(X: Array, rows: Array, references: Array) -> Array:
    cosines = X[rows] @ X[references].T
    cosines[rows[:, None] == references] = -1
    count = min(max(int(NEAREST_SHARE * len(references)), MIN_NEAREST), len(references) - 1)
    return np.sort(cosines, axis=1)[:, -count:].mean(axis=1)


def _name_evidence(scores: Array, labels: Array, rivals: Array, believed: Array, trust: Array) -> Array:
    """Two rows, as of `_typicality`."""
    members = (scores[(labels == label) & believed, label] for label in range(len(trust)))
    usual = np.array([np.median(own) if len(own) else np.nan for own in members])
    both = np.stack([labels, rivals])
    leads = scores[np.arange(len(labels)), both] - usual[both] + NAME_SLACK
    return np.nan_to_num(NAME_WEIGHT * trust[both] * leads)


def _correlation(one: Array, other: Array) -> float:
    return float(np.mean((one - one.mean()) * (other - other.mean())) / (one.std() * other.std() + 1e-12))
