"""A compact dictionary, made by merging the words that the classes don't tell apart."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

import weakbench
from weakbench import Array
from weakbench_plugins.checks import as_rows, as_sample
from weakbench_plugins.compiling import njit
from weakbench_plugins.dictionaries.kmeans import KMeansDictionary
from weakbench_plugins.dictionaries.supervision import image_classes
from weakbench_plugins.parameters import (
    Seed,
    Whole,
)
from weakbench_plugins.solvers.kmeans import kmeans, nearest
from weakbench_plugins.solvers.one_hot import one_hot

# A Gaussian's mean is N(0, 1 / (MEAN_WEIGHT x precision)), and its precision is Gamma(SHAPE, RATE).
MEAN_WEIGHT, SHAPE, RATE = 0.1, 0.01, 0.01
CLUSTERED_PER_WORD = 100
MOST_WORDS = 16_384
FOLDS = 3
MOST_COMPARED = 3000


class WordMerging(KMeansDictionary):
    """Merges the k-means words that the classes don't tell apart.

    Starts from `n_words` k-means words and merges the best pair again and again.

    In each class, the square root of a word's frequency in an image is Gaussian. With the Gaussians'
    parameters integrated out, a dictionary scores

        sum over words of    log P(frequencies | the labels) - log P(frequencies | one class for all),

    the log odds of the true labels against that alternative. That orders the merges well, but is no guide to
    where they should stop: its prior charges each word more than most words can earn. So merging stops at
    `n_merged` words or, if that is 0, at the size that cross-validation finds best.

    `groups_` maps each of the `centres_` to its merged word, whose row of `components_` is their mean.
    """

    citation = (
        "Winn, Criminisi and Minka, Object Categorization by Learned Universal Visual Dictionary, ICCV 2005"
    )

    def __init__(
        self,
        n_words: Annotated[int, Field(ge=1, le=MOST_WORDS)] = 1024,
        n_merged: Whole = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_words = n_words
        self.n_merged = n_merged
        self.random_state = random_state

    def check_parameters(self) -> None:
        if self.n_merged > self.n_words:
            raise weakbench.InputError(f"n_merged ({self.n_merged}) exceeds n_words ({self.n_words}).")

    def fit(self, descriptors: Array, y: Array | None = None, image_ids: Array | None = None) -> Self:
        weakbench.check_annotations(self)
        self.check_parameters()
        X, rng = as_sample(descriptors, self.n_words), np.random.default_rng(self.random_state)
        classes, images = image_classes(X, y, image_ids)
        clustered = X[rng.permutation(len(X))[: CLUSTERED_PER_WORD * self.n_words]]
        self.centres_ = kmeans(clustered, self.n_words, self.random_state)
        frequencies = np.zeros((self.n_words, len(classes)), np.float32)
        np.add.at(frequencies, (nearest(X, self.centres_), images), 1)
        frequencies /= frequencies.sum(axis=0)
        merges, self.log_odds_ = merge_greedily(frequencies, classes)
        self.groups_ = groups_after(merges, self.n_merged or best_size(frequencies, classes, rng))
        sizes = np.bincount(self.groups_)
        self.components_ = as_rows(one_hot(self.groups_, len(sizes)).T @ self.centres_ / sizes[:, None])
        return self

    def sparse_transform(self, descriptors: Array) -> csr_array:
        words = nearest(as_rows(descriptors, self.centres_.shape[1]), self.centres_)
        return one_hot(self.groups_[words], len(self.components_))


def groups_after(merges: Array, size: int) -> Array:
    """Each word's number among the `size` words that the first merges leave."""
    groups = np.arange(len(merges) + 1)
    for kept, merged in merges[: len(groups) - size]:
        groups[groups == merged] = kept
    return np.unique(groups, return_inverse=True)[1]


def best_size(frequencies: Array, classes: Array, rng: np.random.Generator) -> int:
    """Of n, n/2, n/4, ... words, down to one a class: the fewest at which the nearest neighbour names the
    most images that the merges didn't see."""
    n = len(frequencies)
    sizes = sorted(
        {n} | {n >> halvings for halvings in range(n.bit_length()) if n >> halvings > classes.max()}
    )
    images, right = rng.permutation(len(classes))[:MOST_COMPARED], np.zeros(len(sizes))
    for held_out in np.array_split(images, min(FOLDS, len(images))):
        seen = np.setdiff1d(images, held_out)
        merges, _ = merge_greedily(frequencies[:, seen], classes[seen])
        for place, size in enumerate(sizes):
            merging = one_hot(groups_after(merges, size), size).T
            asked, known = (np.sqrt(merging @ frequencies[:, rows]).T for rows in (held_out, seen))
            right[place] += np.sum(classes[seen[nearest(asked, known)]] == classes[held_out])
    return sizes[right.argmax()]


def merge_greedily(frequencies: Array, classes: Array) -> tuple[Array, Array]:
    """From words x images: the pairs (kept, merged) in order, and the score after 0, 1, 2, ... merges."""
    n = len(frequencies)
    rows = as_rows(frequencies[:, np.argsort(classes, kind="stable")])
    starts = np.append(0, np.cumsum(np.bincount(classes)))
    alive = np.ones(n, bool)
    own = _joined_log_odds(np.zeros_like(rows[0]), rows, np.arange(n), starts)
    gains = np.full((n, n), -np.inf, np.float32)

    def rate(word: int, others: Array) -> None:
        joined = _joined_log_odds(rows[word], rows, others, starts)
        gains[word, others] = gains[others, word] = joined - own[word] - own[others]

    for word in range(n):
        rate(word, np.arange(word))
    partners, merges, scores = gains.argmax(axis=1), [], [own.sum()]
    for _ in range(n - 1):
        kept = int(gains[np.arange(n), partners].argmax())
        merged = partners[kept]
        own[kept] = _joined_log_odds(rows[kept], rows, np.array([merged]), starts)[0]
        rows[kept] += rows[merged]
        alive[merged] = False
        gains[merged] = gains[:, merged] = -np.inf
        rate(kept, np.flatnonzero(alive & (np.arange(n) != kept)))
        # A pair with the new word is found from that word's row, so only rows that lost a partner are stale.
        stale = alive & ((partners == kept) | (partners == merged))
        partners[stale] = gains[stale].argmax(axis=1)
        merges.append((kept, merged))
        scores.append(own[alive].sum())
    return np.array(merges), np.array(scores)


@njit(cache=True, nogil=True, fastmath=True)
def _joined_log_odds(word: Array, rows: Array, others: Array, starts: Array) -> Array:
    """The score of `word` merged with each of the `others`. Images are sorted by class."""
    odds, constant = np.zeros(len(others)), -_log_constant(starts[-1])
    for c in range(len(starts) - 1):
        constant += _log_constant(starts[c + 1] - starts[c])
    for i, other in enumerate(others):
        all_roots = all_squares = 0.0
        for c in range(len(starts) - 1):
            first, second = word[starts[c] : starts[c + 1]], rows[other, starts[c] : starts[c + 1]]
            roots = squares = np.float32(0)
            for image in range(len(first)):
                roots += np.sqrt(first[image] + second[image])
                squares += first[image] + second[image]
            odds[i] += _log_fit(len(first), roots, squares)
            all_roots, all_squares = all_roots + float(roots), all_squares + float(squares)
        odds[i] += constant - _log_fit(starts[-1], all_roots, all_squares)
    return odds


@njit(cache=True, nogil=True)
def _log_fit(n: int, total: float, squares: float) -> float:
    """With `_log_constant`, the log evidence of n numbers, but for a term that cancels in the odds."""
    return -(SHAPE + n / 2) * math.log(RATE + (squares - total * (total / (MEAN_WEIGHT + n))) / 2)


@njit(cache=True, nogil=True)
def _log_constant(n: int) -> float:
    gamma = math.lgamma(SHAPE + n / 2) - math.lgamma(SHAPE) + SHAPE * math.log(RATE)
    return gamma + math.log(MEAN_WEIGHT / (MEAN_WEIGHT + n)) / 2
