"""k-means for vocabularies too large to compare each descriptor with every word."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.sparse import csr_array

import weakbench
from weakbench import Array
from weakbench_plugins.checks import as_rows, as_sample
from weakbench_plugins.compiling import njit
from weakbench_plugins.dictionaries.kmeans import KMeansDictionary
from weakbench_plugins.parameters import (
    Count,
    Seed,
)
from weakbench_plugins.solvers.kmeans import centroids, kmeans, nearest, nearest_k
from weakbench_plugins.solvers.one_hot import one_hot

LEAST_DESCRIPTORS_PER_WORD = 20
EXACT_WORDS = 512
CHUNK = 16_384
BLOCK = 256


class ApproximateKMeans(KMeansDictionary):
    """Learns a large vocabulary by k-means with an approximate nearest word.

    The space is cut into 2 sqrt(n_words) cells, and a descriptor is compared only with the words in its
    `n_probes` nearest cells. Up to 512 words there is one cell, so the search is exact.
    """

    citation = (
        "Philbin, Chum, Isard, Sivic and Zisserman, Object Retrieval with Large Vocabularies and Fast "
        "Spatial Matching, CVPR 2007"
    )

    starts_: Array

    def __init__(
        self, n_words: Count = 4096, n_probes: Count = 8, rounds: Count = 8, random_state: Seed = None
    ) -> None:
        self.n_words = n_words
        self.n_probes = n_probes
        self.rounds = rounds
        self.random_state = random_state

    def fit(self, descriptors: Array) -> Self:
        weakbench.check_annotations(self)
        require_enough(len(descriptors), self.n_words)
        X, rng = compact_sample(descriptors, self.n_words), np.random.default_rng(self.random_state)

        def drawn(count: int) -> Array:
            return as_rows(X[rng.choice(len(X), min(count, len(X)), replace=False)])

        n_cells = round(2 * self.n_words**0.5) if self.n_words > EXACT_WORDS else 1
        self.cells_ = kmeans(drawn(100 * n_cells), n_cells, self.random_state)
        probes = [self._probes(chunk) for chunk in _chunks(X)]
        self._file(drawn(self.n_words))
        self.stopped_ = "rounds"
        for _ in range(self.rounds):
            labels = np.concatenate(list(map(self._search, _chunks(X), probes, strict=True)))
            words, counts = centroids(X, labels, self.components_)
            if np.array_equal(words, self.components_) and counts.all():
                self.stopped_ = "converged"
                break
            words[counts == 0] = drawn(int(np.sum(counts == 0)))
            self._file(words)
        # Without empty cells, every probe finds a word.
        self.cells_, self.starts_ = self.cells_[np.diff(self.starts_) > 0], np.unique(self.starts_)
        return self

    def predict(self, descriptors: Array) -> Array:
        """Each descriptor's word."""
        chunks = _chunks(descriptors, self.components_.shape[1])
        return np.concatenate([self._search(chunk, self._probes(chunk)) for chunk in chunks])

    def visits(self, descriptors: Array) -> Iterator[tuple[Array, slice]]:
        """For each cell that some descriptors would search: their rows, ascending, and its words."""
        probed = np.concatenate([self._nearest_cells(chunk) for chunk in _chunks(descriptors)])
        order, starts = grouped(probed.ravel(), len(self.cells_))
        for cell in np.flatnonzero(np.diff(starts)):
            yield (
                order[starts[cell] : starts[cell + 1]] // probed.shape[1],
                slice(*self.starts_[cell : cell + 2]),
            )

    def move_words(self, words: Array) -> None:
        """Each word keeps its number and its cell."""
        self.components_, self.half_norms_ = words, np.vecdot(words, words) / 2

    def sparse_transform(self, descriptors: Array) -> csr_array:
        return one_hot(self.predict(descriptors), len(self.components_))

    def _file(self, words: Array) -> None:
        """Store the words cell by cell."""
        order, self.starts_ = grouped(nearest(words, self.cells_), len(self.cells_))
        self.move_words(words[order])

    def _nearest_cells(self, rows: Array) -> Array:
        return nearest_k(rows, self.cells_, min(self.n_probes, len(self.cells_)))[0]

    def _probes(self, rows: Array) -> tuple[Array, Array]:
        """The rows that visit each cell, cell by cell, and where each cell's visitors start."""
        cells = self._nearest_cells(rows)
        order, starts = grouped(cells.ravel(), len(self.cells_))
        return (order // cells.shape[1]).astype(np.uint16), starts

    def _search(self, rows: Array, probes: tuple[Array, Array]) -> Array:
        return _nearest_probed(rows, *probes, self.components_, self.half_norms_, self.starts_)


def compact_sample(descriptors: Array, n_words: int) -> Array:
    """`as_sample`, except that bytes stay bytes: millions of them are widened only a chunk at a time."""
    X = np.asarray(descriptors)
    return X if X.dtype == np.uint8 and X.ndim == 2 and len(X) >= n_words else as_sample(X, n_words)


def require_enough(n_descriptors: int, n_words: int) -> None:
    if n_descriptors < LEAST_DESCRIPTORS_PER_WORD * n_words:
        raise weakbench.Skip(
            f"{n_words:,} words need {LEAST_DESCRIPTORS_PER_WORD * n_words:,} training descriptors, "
            f"{LEAST_DESCRIPTORS_PER_WORD} a word, and there are {n_descriptors:,}. "
            f"They support n_words = {n_descriptors // LEAST_DESCRIPTORS_PER_WORD}."
        )


@njit(cache=True, nogil=True)
def grouped(keys: Array, n_keys: int) -> tuple[Array, Array]:
    """A stable counting sort: the positions of key k are `order[starts[k]:starts[k + 1]]`."""
    starts = np.zeros(n_keys + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = np.cumsum(starts)
    order, free = np.empty(len(keys), np.int64), starts.copy()
    for position, key in enumerate(keys):
        order[free[key]] = position
        free[key] += 1
    return order, starts


def _chunks(X: Array, width: int | None = None) -> Iterator[Array]:
    return (as_rows(X[start : start + CHUNK], width) for start in range(0, max(1, len(X)), CHUNK))


@njit(cache=True, nogil=True, fastmath=True)
def _nearest_probed(
    X: Array, visitors: Array, visitor_starts: Array, words: Array, half_norms: Array, word_starts: Array
) -> Array:
    """One matrix product for each cell and block of its visitors. The nearest word has the largest
    x.w - |w|^2 / 2."""
    labels, scores = np.zeros(len(X), np.int32), np.full(len(X), -3e38, np.float32)
    block = np.empty((BLOCK, X.shape[1]), np.float32)
    best, chosen = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.int32)
    for cell in range(len(word_starts) - 1):
        first, last, end = word_starts[cell], word_starts[cell + 1], visitor_starts[cell + 1]
        for start in range(visitor_starts[cell], end if last > first else 0, BLOCK):
            rows = visitors[start : min(start + BLOCK, end)]
            for i, row in enumerate(rows):
                best[i], chosen[i] = scores[row], labels[row]
                for j in range(X.shape[1]):
                    block[i, j] = X[row, j]
            products = np.dot(words[first:last], block[: len(rows)].T)
            for place in range(last - first):
                word, half_norm, line = np.int32(first + place), half_norms[first + place], products[place]
                for i in range(len(line)):
                    score = line[i] - half_norm
                    chosen[i] = word if score > best[i] else chosen[i]
                    best[i] = max(score, best[i])
            for i, row in enumerate(rows):
                scores[row], labels[row] = best[i], chosen[i]
    return labels
