"""The class names as a second annotator in the model of `label_noise`.

    evidence[i, k] ~ share_k * exp(temperature * held-out logit[i, k] + weight * (name score[i, k] - midpoint_k))

Each term is calibrated alone. Fitted together to the given labels, the images' term would be rewarded for having
learnt the first annotator's mistakes, which are what the names are there to undo.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from weakbench import Array, row_slices
from weakbench_plugins.solvers.label_noise import (
    RATES,
    Beliefs,
    Labelling,
    calibrate,
    expectation_maximisation,
    random_noise,
    softmax,
    weigh,
)
from weakbench_plugins.solvers.looks import Looks, sample_of
from weakbench_plugins.solvers.name_scores import NameScores
from weakbench_plugins.solvers.ridge import column_products
from weakbench_plugins.solvers.shortlists import Chances

TURNS = 3
EM_ROUNDS = 2
FIRST_WEIGHT = 3
DISCOUNT = 0.4
FIT_TO_OWN_CLASS = (0.3, 0.65)
MIN_SIGNIFICANCE = 1.5
MIN_INFORMATION = 0.07
MIN_UNEXPLAINED = 0.2
GAP_PSEUDO_COUNT = 10
LABEL_PSEUDO_COUNT = 5


@dataclass(frozen=True)  # A saved model could hold a named tuple only as a pickle.
class Names:
    weight: float
    midpoints: Array
    trust: Array

    def added_to(self, looks: Array, name_scores: Array) -> Array:
        """The logits `looks` with the names' evidence.

        As far as its name is distrusted, a class gets the mean evidence of the trusted ones that the image looks
        like. So it neither gains nor loses by having no name.
        """
        named = (name_scores - self.midpoints) * self.weight
        with np.errstate(divide="ignore"):
            rivals = looks + np.log(self.trust)
        neutral = _log_sum_exp(rivals + named) - _log_sum_exp(rivals)
        named -= neutral
        named *= self.trust
        logits: Array = looks + named + neutral
        return logits


def _log_sum_exp(logits: Array) -> Array:
    """Of each row, as a column. It overwrites `logits`, and is several times as fast as scipy's."""
    return logits.max(axis=1, keepdims=True) - np.log(softmax(logits).max(axis=1, keepdims=True))


def trust_in(name_scores: NameScores, posterior: Chances) -> Array:
    """From 0 to 1 for each name. `posterior` must owe nothing to the names, or a wrong one would confirm itself.

    A name is trusted if it lifts the images of its class significantly, and nearly as much as those of any other.
    Names that together say next to nothing are all ignored.
    """
    count, (means, variances) = len(posterior.values), name_scores.moments
    sizes, deviations = np.maximum(count * posterior.shares, 1e-6), np.maximum(np.sqrt(variances), 1e-4)
    others, squares = np.maximum(1 - sizes / count, 1e-6), posterior.by_class(posterior.values**2)
    standard = ((rows, (block - means) / deviations) for rows, block in name_scores.blocks())
    sums = column_products(posterior.matrix(), standard) / others[:, None]
    significance = sums.diagonal() * np.sqrt(others / np.maximum(squares, 1e-12))
    # Two imagined average images keep a tiny class from lifting a name by luck.
    best_lifts = (sums / (sizes[:, None] + 2)).max(axis=0)
    fit = np.interp(sums.diagonal() / sizes / np.maximum(best_lifts, 1e-6), FIT_TO_OWN_CLASS, (0, 1))
    trust: Array = fit * (1 - (MIN_SIGNIFICANCE / np.maximum(significance, MIN_SIGNIFICANCE)) ** 2)
    if trust.any() and information(calibrated(name_scores, posterior, trust), name_scores) > MIN_INFORMATION:
        return trust
    return 0 * trust


def information(names: Names, name_scores: NameScores) -> float:
    """The share of the uncertainty about an image's class that the names alone remove."""
    sample = name_scores[sample_of(len(name_scores.given))]
    chances = softmax(names.added_to(np.zeros_like(sample), sample))
    return float(1 - entr(chances).sum(axis=1).mean() / np.log(chances.shape[1]))


def calibrated(name_scores: NameScores, posterior: Chances, trust: Array) -> Names:
    """Log likelihood ratios, as if a name's score were Gaussian inside and outside its class.

    That assumes nothing of the classes' shares. Look-alike classes make the real tails heavier, hence the
    discount.
    """
    shares, classes, (means, total) = posterior.shares, posterior.classes, name_scores.moments
    listed = np.vstack([np.take_along_axis(block, classes[rows], 1) for rows, block in name_scores.blocks()])
    # A regression, since means weighted by an unsure posterior would shrink the gap between inside and outside.
    spreads = (posterior.by_class(posterior.values**2) - len(classes) * shares**2).clip(min=0)
    products = posterior.by_class(posterior.values * (listed - means[classes]))
    usual_gap = max(trust @ products / max(trust @ spreads, 1e-6), 0)
    gaps = (products + GAP_PSEUDO_COUNT * usual_gap) / (spreads + GAP_PSEUDO_COUNT)
    outside = means - gaps * shares
    variance = np.average(
        np.maximum(total - gaps**2 * shares * (1 - shares), MIN_UNEXPLAINED * total), weights=trust
    )
    slope = DISCOUNT * usual_gap / max(variance, 1e-12)
    return Names(float(slope), (outside + gaps / 2).astype(np.float32), trust.astype(np.float32))


def temperature(looks: Looks, posterior: Chances) -> float:
    """Fitted to the likeliest classes. People err towards look-alikes, so their labels make it far too low."""
    return calibrate(looks.sample_logits, posterior.likeliest()[looks.sample], _smoothed_shares(posterior))[0]


def _smoothed_shares(posterior: Chances) -> Array:
    return posterior.shares + np.float32(1 / len(posterior.values))


def consult(
    beliefs: Beliefs, given: Labelling, name_scores: NameScores, trust: Array, sharpness: float
) -> Beliefs:
    """Revise `beliefs` by the names, in turns with the images' held-out logits for the revised classes."""
    looks = beliefs.looks
    for turn in range(TURNS):
        names = calibrated(name_scores, beliefs.posterior, trust)
        if turn == 0:
            # So far the images only echo the given labels.
            names = replace(names, weight=FIRST_WEIGHT * names.weight)
        else:
            looks = Looks(looks.fit.ridge.fit(beliefs.posterior.matrix()))
        beliefs = revised(beliefs, given, looks, names, name_scores, sharpness)
    return beliefs


def revised(
    beliefs: Beliefs, given: Labelling, looks: Looks, names: Names, name_scores: NameScores, sharpness: float
) -> Beliefs:
    """EM from the table of the labels against the evidence, in which even a class's usual mistake shows."""
    scale = temperature(looks, beliefs.posterior)

    def both(logits: Array, rows: slice) -> Array:
        return names.added_to(scale * logits, name_scores[rows]) * np.float32(sharpness)

    blocks = row_slices(looks.fit.ridge.X, name_scores.given, width=max(looks.fit.weights.shape))
    evidence = weigh(looks, blocks, both, given, _smoothed_shares(beliefs.posterior))
    chances = evidence.chances
    noise = random_noise(disagreement(chances.values[:, 0], given), given.shares, chances.classes)
    posterior, log_odds = expectation_maximisation(
        evidence, given, beliefs.looks.off_topic, noise, EM_ROUNDS, LABEL_PSEUDO_COUNT, start=chances
    )
    significant = beliefs.significant or evidence.significant
    return beliefs._replace(posterior=posterior, log_odds=log_odds, significant=significant)


def disagreement(support: Array, given: Labelling) -> float:
    """The rate of random noise: one step of EM from the rate at which the evidence doesn't `support` the labels."""
    shares = given.shares
    rate = np.clip((1 - support.mean()) / (1 - shares @ shares), *RATES)
    chance = rate * shares[given.labels]
    return float(np.clip(np.mean(chance / (chance + (1 - rate) * support)), *RATES))
