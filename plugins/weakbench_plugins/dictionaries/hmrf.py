"""Dictionaries guided by image attributes, through a hidden Markov random field.

With attributes A (images x attributes) and word frequencies F (images x words), each round takes three steps:

1. Mapping (eq. 1):  M = A'F, scaled to [0, 1].
2. Coding (eqs. 3 and 7):  word m costs image i  b[i, m] = alpha sum_k exp(-M[k, m] A[i, k])  on top of the
   usual objective.
3. Update (eq. 4):  the words that best reconstruct the descriptors from those codes.

New images are coded with the last M and their own attributes.
"""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr

import weakbench
from weakbench import Array
from weakbench_plugins.checks import as_rows, as_sample
from weakbench_plugins.dictionaries.approximate_kmeans import ApproximateKMeans, compact_sample, grouped
from weakbench_plugins.dictionaries.sparse import KeepsCoder
from weakbench_plugins.dictionaries.word_costs import WordCosts, slices
from weakbench_plugins.features.attribute_logits import logits, squashing_of
from weakbench_plugins.parameters import (
    Amount,
    Count,
    Positive,
    Seed,
)
from weakbench_plugins.solvers.dictionary_learning import learn_words, refit_words
from weakbench_plugins.solvers.kmeans import centroids, kmeans, nearest
from weakbench_plugins.solvers.one_hot import one_hot

type MappingForm = Literal["conditional", "paper"]
# Bounds on what is held at once for a large vocabulary.
IMAGES_AT_ONCE, DESCRIPTORS_AT_ONCE, ATTRIBUTES_AT_ONCE = 2048, 1 << 19, 64


class AttributeGuided(ABC):
    """The rounds that hard and sparse coding share.

    The paper gives no alpha. `strength` sets it in the first round: it is the standard deviation of an
    image's costs over the words, averaged over images, as a share of the mean squared reconstruction error.
    At 0 the attributes are ignored, and the same rounds make the control.

    With `equalize`, each attribute's logit is standardised over the training images and goes through the
    normal distribution function. All attributes then fill [0, 1], where most probabilities are near 0.
    """

    citation = (
        "Gao et al., Weakly Supervised Visual Dictionary Learning by Harnessing Image Attributes, TIP 2014"
    )
    codes_batches = True
    # Objects saved by weakbench 0.1 lack this attribute.
    equalize = False
    mapping_: Array

    def __init__(
        self,
        n_words: Count = 1024,
        strength: Amount = 0.03,
        mapping: MappingForm = "conditional",
        rounds: Count = 4,
        random_state: Seed = None,
        equalize: bool = False,
    ) -> None:
        self.n_words = n_words
        self.strength = strength
        self.mapping = mapping
        self.rounds = rounds
        self.random_state = random_state
        self.equalize = equalize

    def _sample(self, descriptors: Array) -> Array:
        return as_sample(descriptors, self.n_words)

    @abstractmethod
    def _first_words(self, X: Array) -> Array: ...

    @abstractmethod
    def _code(self, X: Array, costs: WordCosts | None, image_ids: Array | None) -> csr_array: ...

    @abstractmethod
    def _updated_words(self, X: Array, codes: csr_array) -> Array: ...

    def fit(
        self, descriptors: Array, image_ids: Array | None = None, attributes: Array | None = None
    ) -> Self:
        weakbench.check_annotations(self)
        X, costs, owners = self._sample(descriptors), None, None
        if self.strength:
            A, owners = _checked(attributes, image_ids, len(X))
            if self.equalize:
                self.squashing_ = squashing_of(A)
                scores = logits(A, self.squashing_).astype(np.float64)
                self.centres_, self.spreads_ = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-3)
                A = self._equalized(A)
        self.components_, self.alpha_ = self._first_words(X), 0.0
        codes = self._code(X, None, None)
        for round_number in range(self.rounds):
            if owners is not None:
                out = self.mapping_ if round_number else None
                self.mapping_ = attribute_mapping(
                    A, word_frequencies(codes, owners, len(A)), self.mapping, out
                )
                if round_number == 0 and (spread := WordCosts(A, self.mapping_).mean_spread()):
                    self.alpha_ = float(self.strength * _mean_error(X, codes, self.components_) / spread)
                costs = WordCosts(A, self.mapping_, self.alpha_)
            codes = self._code(X, costs, owners)
            self.components_ = self._updated_words(X, codes)
        self.words_in_use_ = len(np.unique(codes.indices))
        return self

    def transform(
        self, descriptors: Array, attributes: Array | None = None, image_ids: Array | None = None
    ) -> Array:
        return self.sparse_transform(descriptors, attributes, image_ids).toarray()

    def sparse_transform(
        self, descriptors: Array, attributes: Array | None = None, image_ids: Array | None = None
    ) -> csr_array:
        """`attributes` is one image's row, or a row for each image that `image_ids` refers to."""
        X = as_rows(descriptors, self.components_.shape[1])
        if not self.strength or not len(X):
            return self._code(X, None, None)
        A, owners = _checked(attributes, image_ids, len(X))
        if A.shape[1] != len(self.mapping_):
            raise weakbench.InputError(
                f"Expected {len(self.mapping_)} attributes an image; got {A.shape[1]}."
            )
        costs = WordCosts(self._equalized(A) if self.equalize else A, self.mapping_, self.alpha_)
        return self._code(X, costs, owners)

    def _equalized(self, A: Array) -> Array:
        return ndtr((logits(A, self.squashing_) - self.centres_) / self.spreads_).astype(np.float32)


class Hmrf(AttributeGuided):
    """Gives each descriptor one word, guided by its image's attributes.

    Hard coding: descriptor f of image i goes to the word v_m with the least  |v_m - f|^2 + b[i, m].
    """

    def _first_words(self, X: Array) -> Array:
        return kmeans(X, self.n_words, self.random_state)

    def _code(self, X: Array, costs: WordCosts | None, image_ids: Array | None) -> csr_array:
        words = nearest(X, self.components_, costs.whole() if costs else None, image_ids)
        return one_hot(words, len(self.components_))

    def _updated_words(self, X: Array, codes: csr_array) -> Array:
        return centroids(X, codes.indices.astype(np.int64), self.components_)[0]


class ApproximateHmrf(Hmrf):
    """Guides a large vocabulary by attributes, with an approximate nearest word.

    It starts from `approximate-kmeans`, and a descriptor chooses among the words that it would meet there.
    The search goes cell by cell for many images at once, and works out the costs of one cell's words at a time.
    """

    def _sample(self, descriptors: Array) -> Array:
        return compact_sample(descriptors, self.n_words)

    def _first_words(self, X: Array) -> Array:
        self.search_ = ApproximateKMeans(self.n_words, random_state=self.random_state).fit(X)
        return self.search_.components_

    def _code(self, X: Array, costs: WordCosts | None, image_ids: Array | None) -> csr_array:
        if costs is None or image_ids is None:
            return self.search_.sparse_transform(X)
        order, starts = grouped(image_ids, len(costs.A))
        words = np.empty(len(X), np.int64)
        cuts = [*starts[::IMAGES_AT_ONCE], *range(0, len(X), DESCRIPTORS_AT_ONCE), len(X)]
        for start, end in pairwise(np.unique(cuts)):
            images, owners = np.unique(image_ids[rows := order[start:end]], return_inverse=True)
            words[rows] = self._cheapest(X[rows], costs.of_images(images), owners)
        return one_hot(words, len(self.components_))

    def _cheapest(self, X: Array, costs: WordCosts, owners: Array) -> Array:
        words, least = np.zeros(len(X), np.int64), np.full(len(X), np.inf, np.float32)
        for rows, cell in self.search_.visits(X):
            images, own = np.unique(owners[rows], return_inverse=True)
            visitors, b = X[rows].astype(np.float32, copy=False), costs.block(cell, images)
            best = nearest(visitors, self.components_[cell], b, own)
            visitors -= self.components_[cell][best]
            totals = np.vecdot(visitors, visitors) + b[own, best]
            better = totals < least[rows]
            words[rows[better]], least[rows[better]] = cell.start + best[better], totals[better]
        return words

    def _updated_words(self, X: Array, codes: csr_array) -> Array:
        self.search_.move_words(super()._updated_words(X, codes))
        return self.search_.components_


class SparseHmrf(KeepsCoder, AttributeGuided):
    """Gives each descriptor a sparse code, guided by its image's attributes.

    Sparse coding: minimises  |f - Dc|^2 + sum_m (sparsity + b[i, m]) c_m  over codes in [0, 1].
    """

    def __init__(
        self,
        n_words: Count = 1024,
        sparsity: Positive = 0.3,
        strength: Amount = 0.03,
        mapping: MappingForm = "conditional",
        rounds: Count = 4,
        random_state: Seed = None,
        equalize: bool = False,
    ) -> None:
        super().__init__(n_words, strength, mapping, rounds, random_state, equalize)
        self.sparsity = sparsity

    def _first_words(self, X: Array) -> Array:
        rng = np.random.default_rng(self.random_state)
        return learn_words(X, self.n_words, self.sparsity, rng, passes=1, upper=1)

    def _code(self, X: Array, costs: WordCosts | None, image_ids: Array | None) -> csr_array:
        weights = self.sparsity if costs is None else self.sparsity + costs.whole()
        return self.coder.code(X, weights, owners=image_ids, upper=1)

    def _updated_words(self, X: Array, codes: csr_array) -> Array:
        return refit_words(self.components_, X, codes)


def word_frequencies(codes: csr_array, image_ids: Array, n_images: int) -> csr_array:
    """F: each word's share of the codes of each image."""
    totals = (one_hot(image_ids, n_images).T @ codes).tocsr().astype(np.float64)
    return csr_array(totals / np.maximum(totals.sum(axis=1), 1e-30)[:, None])


def attribute_mapping(A: Array, frequencies: csr_array, mapping: str, out: Array | None = None) -> Array:
    """M (attributes, words), in [0, 1], written to `out` if that is given.

    As printed, M mostly says how common a word is. The conditional form is an attribute's mean where the
    word occurs, scaled for each attribute. A word that is out of use takes the overall mean.
    """
    M = np.empty((A.shape[1], frequencies.shape[1]), np.float32) if out is None else out
    by_word, totals = frequencies.T.tocsr(), frequencies.sum(axis=0)[:, None]
    groups = slices(len(M), ATTRIBUTES_AT_ONCE)

    def sums(attributes: slice) -> Array:
        return by_word @ A[:, attributes].astype(np.float64)

    if mapping == "paper":
        ends = np.array([(own.min(), own.max()) for own in map(sums, groups)])
    for attributes in groups:
        own = sums(attributes)
        if mapping == "paper":
            M[attributes] = _stretched(own, ends.min(), ends.max()).T
        else:
            own = np.where(totals > 0, own / np.maximum(totals, 1e-300), own.sum(axis=0) / totals.sum())
            M[attributes] = _stretched(own, own.min(axis=0), own.max(axis=0)).T
    return M


def _stretched(M: Array, low: Array, high: Array) -> Array:
    """Onto [0, 1]. Differences that are only rounding error must not be magnified, and give zeros."""
    return (M - low) / np.where(high - low > 1e-6 * high, high - low, np.inf)


def _mean_error(X: Array, codes: csr_array, words: Array) -> float:
    residuals = (codes[rows] @ words - block for rows, block in weakbench.row_blocks(X))
    return sum(float(np.vecdot(own, own).sum(dtype=np.float64)) for own in residuals) / len(X)


def _checked(attributes: Array | None, image_ids: Array | None, n_descriptors: int) -> tuple[Array, Array]:
    """The attributes of the images that have descriptors, and each descriptor's row among those."""
    if attributes is None:
        raise weakbench.InputError(
            'This dictionary needs image attributes. Give the method some, as in attributes = "classemes", '
            "or set strength = 0."
        )
    A = np.atleast_2d(np.asarray(attributes, dtype=np.float32))
    if A.ndim != 2 or not A.size or not (A.min() >= 0 and A.max() <= 1):
        raise weakbench.InputError(
            "Attributes must be a matrix of images x attributes, with values in [0, 1]."
        )
    if image_ids is None and len(A) == 1:
        return np.array(A), np.zeros(n_descriptors, np.int64)
    ids = np.asarray(image_ids)
    if ids.shape != (n_descriptors,) or ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= len(A):
        raise weakbench.InputError(
            f"image_ids must give each descriptor one of the {len(A)} rows of attributes."
        )
    present = np.bincount(ids, minlength=len(A)) > 0
    return A[present], (np.cumsum(present) - 1)[ids]
