"""The posterior of each image's true class, from held-out scores, its given label, its bag and its rank.

    P(true class k | image i) ~ evidence[i, k] * prior[bag of i, k] * (rank odds of i, if k is its label)

The evidence is a likelihood ratio from scores that never saw the image's own label. The priors are a confusion
matrix, refined for each bag, and are estimated by EM.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from weakbench import Array, row_slices
from weakbench_plugins.solvers.looks import Looks, off_topic_bags
from weakbench_plugins.solvers.ridge import Fit
from weakbench_plugins.solvers.shortlists import LONGEST_LIST, Chances, Pooling, shortlisted

TEMPERATURES = (2, 12)
RATES = (0.02, 0.8)
MIN_AGREEMENT = 3.5
ROUNDS = 6
TRUSTING_PSEUDO_COUNT = 5
LABEL_PSEUDO_COUNT = 20
BAG_PSEUDO_COUNT = 20
MAX_RANK_SLOPE = 2
OFF_TOPIC_ODDS = 0.01
MIN_JUDGED_CLASS = 3
RESEMBLANCE = 0.75


class Labelling(NamedTuple):
    labels: Array
    """From 0 without gaps, as are the `bags`. A bag lies in one class."""
    bags: Array
    ranks: Array | None
    trusted: Array
    """The images whose label is believed."""

    @property
    def shares(self) -> Array:
        return (np.bincount(self.labels) / len(self.labels)).astype(np.float32)


class Evidence(NamedTuple):
    chances: Chances
    usual: Array
    """Each class's mean chance."""
    scores: Array
    """Held out, for the listed classes."""
    significant: bool
    """Whether the given labels score significantly above random ones."""


class Beliefs(NamedTuple):
    posterior: Chances
    log_odds: Array
    """That the given label is right. Unlike the posterior, these don't tie near 1."""
    lookalikes: Array
    """The class that each image clearly looks like, or else its label."""
    significant: bool
    """Whether the images predict their labels better than chance would."""
    looks: Looks
    """By the fit to the given labels."""


def infer(fit: Fit, given: Labelling, sharpness: float) -> Beliefs:
    """`fit` is to the one-hot labels."""
    looks = Looks(fit, off_topic_bags(fit, given.labels, given.bags))
    temperature, rate = calibrate(looks.sample_logits, given.labels[looks.sample], given.shares)
    blocks, scale = row_slices(fit.ridge.X, width=max(fit.weights.shape)), np.float32(sharpness * temperature)
    evidence = weigh(looks, blocks, lambda logits, rows: logits * scale, given, given.shares)
    noise = random_noise(rate, given.shares, evidence.chances.classes)
    posterior, log_odds = expectation_maximisation(evidence, given, looks.off_topic, noise)
    return Beliefs(posterior, log_odds, lookalikes(evidence.scores, posterior), evidence.significant, looks)


def weigh(
    looks: Looks,
    blocks: Iterable[slice],
    tempered: Callable[[Array, slice], Array],
    given: Labelling,
    priors: Array,
) -> Evidence:
    """Each image's chances softmax(tempered(logits) + log priors), in one pass over the images."""
    labels, shares = given.labels, given.shares
    shape = len(labels), min(len(shares), LONGEST_LIST)
    classes, (values, scores) = np.empty(shape, np.int32), (np.empty(shape, np.float32) for _ in range(2))
    sums, lead, variance = np.zeros(len(shares)), 0.0, 0.0
    for rows in blocks:
        held_out = looks.scores(rows)
        logits = tempered(looks.logits(held_out, rows), rows)
        logits -= (logits @ shares)[:, None]
        lead += logits[np.arange(len(logits)), labels[rows]].sum(dtype=float)
        variance += np.einsum("ij,ij->j", logits, logits) @ shares
        logits += np.log(priors)
        chances = softmax(logits)
        sums += chances.sum(axis=0)
        classes[rows] = listed = shortlisted(chances, labels[rows], shape[1])
        values[rows], scores[rows] = (np.take_along_axis(part, listed, 1) for part in (chances, held_out))
    usual, significant = (sums / len(labels)).astype(np.float32), bool(lead > MIN_AGREEMENT * variance**0.5)
    return Evidence(Chances(classes, values, len(shares)), usual, scores, significant)


def likelihood_ratios(evidence: Evidence, given: Labelling, off_topic: Array) -> tuple[Array, Array]:
    """Of the listed classes, and of the rest."""
    chances, usual = evidence.chances, evidence.usual[evidence.chances.classes]
    ratios, rest = chances.values / usual, chances.rest / np.maximum(1 - usual.sum(axis=1), 1e-6)
    ratios[off_topic, 0] *= OFF_TOPIC_ODDS
    # Held out, an image of a tiny class leaves too little to judge it by.
    unjudged = np.bincount(given.labels)[given.labels] < MIN_JUDGED_CLASS
    ratios[unjudged], rest[unjudged] = 1, 1
    ratios[given.trusted], rest[given.trusted] = 1e-12, 0
    ratios[given.trusted, 0] = 1
    return ratios, rest


def random_noise(rate: float, shares: Array, classes: Array) -> Array:
    """The chance of each listed true class, if a share `rate` of the labels is drawn at random."""
    chances: Array = (rate * shares)[classes]
    chances[:, 0] += 1 - rate
    return chances


def softmax(logits: Array) -> Array:
    """Overwrites `logits`. No probability underflows to 0."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -40, out=logits), out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def calibrate(logits: Array, labels: Array, shares: Array) -> tuple[float, float]:
    """The likeliest t and e, if labels follow shares * exp(t logits), but for a share e that is random.

    A faint signal tells only the product t (1 - e). The floor under t puts it down to the labels; otherwise t
    falls to 0 under heavy noise, and no image is judged at all.
    """
    given = np.arange(len(labels)), labels

    def loss(point: Array) -> tuple[float, Array]:
        rate = expit(point[1])
        probabilities = softmax(logits * np.float32(point[0]) + np.log(shares))
        honest = (1 - rate) * probabilities[given]
        likelihood = honest + rate * shares[labels]
        right = honest / likelihood
        slope = right * (logits[given] - np.vecdot(probabilities, logits))
        # A few imagined right labels keep the rate low where there are few images.
        value = np.log(likelihood).sum() + TRUSTING_PSEUDO_COUNT * np.log1p(-rate)
        return -value, -np.array([slope.sum(), np.sum(1 - right - rate) - TRUSTING_PSEUDO_COUNT * rate])

    bounds = [TEMPERATURES, logit(RATES)]
    best = optimize.minimize(loss, [3, 0], jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
    return float(best[0]), float(expit(best[1]))


def expectation_maximisation(
    evidence: Evidence,
    given: Labelling,
    off_topic: Array,
    noise: Array,
    rounds: int = ROUNDS,
    pseudo_count: float = LABEL_PSEUDO_COUNT,
    start: Chances | None = None,
) -> tuple[Chances, Array]:
    """The posterior, and the log odds of the given label.

    A bag's prior shrinks to its label's, and that to `noise`. Each label's begins as the mean of `start`, or else
    as `noise`.
    """
    labels, bags, ranks, _ = given
    classes, shares = evidence.chances.classes, given.shares
    ratios, rest_ratios = likelihood_ratios(evidence, given, off_topic)
    by_label = Pooling(labels, classes, shares)
    by_bag = Pooling(bags, classes, shares) if bags.max() >= len(shares) else None
    priors = noise if start is None else by_label.shrunk(start, noise, pseudo_count)
    depth, slope = _depths(ranks, bags), 0.0
    for rounds_left in reversed(range(rounds)):
        rest, values = Chances(classes, priors, len(shares)).rest, priors * ratios
        tilt = np.exp(slope * depth)
        expected = priors[:, 0] * tilt / (priors[:, 0] * tilt + priors[:, 1:].sum(axis=1) + rest)
        values[:, 0] *= tilt
        right, wrong = values[:, 0].copy(), values[:, 1:].sum(axis=1) + rest * rest_ratios
        values /= (right + wrong)[:, None]
        posterior = Chances(classes, values, len(shares))
        if rounds_left:
            priors = by_label.shrunk(posterior, noise, pseudo_count)
            priors = by_bag.shrunk(posterior, priors, BAG_PSEUDO_COUNT) if by_bag else priors
            slope += (values[:, 0] - expected) @ depth / ((expected * (1 - expected)) @ depth**2 + 1)
            slope = np.clip(slope, -MAX_RANK_SLOPE, 0)
    return posterior, np.log(right, dtype=float) - np.log(wrong, dtype=float)


def lookalikes(scores: Array, posterior: Chances) -> Array:
    """An image of no class at all has a likeliest class too, but scores well below that class's members."""
    chosen = np.arange(len(scores)), posterior.values.argmax(axis=1)
    likeliest = posterior.classes[chosen]
    typical = np.bincount(likeliest, scores[chosen])[likeliest] / np.bincount(likeliest)[likeliest]
    clear = (posterior.values[chosen] > 0.5) & (scores[chosen] > RESEMBLANCE * typical)
    return np.where(clear, likeliest, posterior.classes[:, 0])


def _depths(ranks: Array | None, bags: Array) -> Array:
    """Ranks about their bag's mean, in standard deviations."""
    if ranks is None:
        return np.zeros(len(bags))
    depths = ranks - (np.bincount(bags, ranks) / np.bincount(bags))[bags]
    return np.clip(depths / (depths.std() or 1.0), -3, 3)
