"""Hamming embedding: a binary signature tells where in its word's cell a descriptor lies."""

from typing import Annotated

import numpy as np
from pydantic import Field

import weakbench
from weakbench import Array
from weakbench_plugins.checks import as_rows
from weakbench_plugins.compiling import njit
from weakbench_plugins.dictionaries.approximate_kmeans import grouped
from weakbench_plugins.indexes import weak_geometry
from weakbench_plugins.indexes.inverted_file import BATCH_DESCRIPTORS
from weakbench_plugins.indexes.postings import ENTRY, Block
from weakbench_plugins.indexes.tf_idf import TfIdfIndex
from weakbench_plugins.parameters import (
    Amount,
    Count,
    Seed,
    Whole,
)

# One for each descriptor. Those of one image and word repeat its `term`.
SIGNED = np.dtype([*ENTRY, ("signature", "<u8"), ("angle", "i1"), ("scale", "i1")])


class HammingEmbedding(TfIdfIndex):
    """Searches an inverted file in which only close binary signatures match.

    Two descriptors match if they share a word and their signatures differ in at most `threshold` bits.

    A match votes idf^2, and an image's votes are divided by the lengths of the two tf-idf vectors, so
    `threshold = bits` gives the tf-idf cosine. With `wgc`, only votes that agree on one change of angle and
    scale count. The vocabulary is that of `inverted-file` for the same seed.
    """

    citation = (
        "Jegou, Douze and Schmid, Hamming Embedding and Weak Geometric Consistency for Large Scale Image "
        "Search, ECCV 2008"
    )
    norm = "l2"

    def __init__(
        self,
        n_words: Count = 20_000,
        bits: Annotated[int, Field(ge=1, le=64)] = 64,
        threshold: Whole = 24,
        wgc: bool = False,
        prior: weak_geometry.Prior = "none",
        n_probes: Count = 8,
        random_state: Seed = None,
        square_root: bool = False,
        floor: Amount = 0.5,
    ) -> None:
        self.n_words = n_words
        self.bits = bits
        self.threshold = threshold
        self.wgc = wgc
        self.prior = prior
        self.n_probes = n_probes
        self.random_state = random_state
        self.square_root = square_root
        self.floor = floor

    def _learn(self, sample: Array) -> None:
        if self.bits > (most := min(64, sample.shape[1])):
            raise weakbench.InputError(f"bits can be at most {most} for these descriptors; got {self.bits}.")
        super()._learn(sample)
        gaussian = np.random.default_rng(self.random_state).normal(size=(sample.shape[1],) * 2)
        self.projection_ = np.linalg.qr(gaussian).Q[: self.bits]
        self.medians_ = self._medians(sample)

    def _project(self, descriptors: Array) -> Array:
        # Summed in float64, or rounding would decide the bit of a descriptor that is itself a median.
        return as_rows(descriptors.astype(np.float64) @ self.projection_.T)

    def _medians(self, sample: Array) -> Array:
        """For each word and bit, the median projection of its descriptors; without any, that of the word."""
        medians = self._project(self.vocabulary_.components_)
        order, starts = grouped(self.vocabulary_.predict(sample), self.n_words)
        sizes = np.diff(starts)
        for size in np.unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size)
            for words in np.array_split(alike, 1 + len(alike) * size // BATCH_DESCRIPTORS):
                members = sample[order[(starts[words, None] + np.arange(size)).ravel()]]
                projected = np.sort(self._project(members).reshape(len(words), size, self.bits), axis=1)
                medians[words] = (projected[:, (size - 1) // 2] + projected[:, size // 2]) / 2
        return medians

    def _encode(self, descriptors: Array, positions: Array, images: Array) -> Block:
        words = self.vocabulary_.predict(descriptors)
        bits = np.zeros((len(words), 64), bool)
        bits[:, : self.bits] = self._project(descriptors) > self.medians_[words]
        pairs = words.astype(np.int64) << 32 | images
        _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        entries = np.empty(len(words), SIGNED)
        entries["image"], entries["term"] = images, self._terms(counts)[pair]
        entries["signature"] = np.packbits(bits).view(np.uint64)
        entries["angle"], entries["scale"] = weak_geometry.poses(positions).T
        order = np.argsort(pairs, kind="stable")
        return words[order], entries.take(order)

    def _score(self, words: Array, entries: Array, scale: Array) -> Array:
        votes, lists, matches = np.zeros(self.n_images_, np.float32), self.lists_, []
        terms = lists.starts, lists.entries, self.idf_, self.threshold, self.square_root
        for own in lists.visits(words):
            room = np.sum(lists.starts[words[own] + 1] - lists.starts[words[own]]) if self.wgc else 0
            found = np.empty(room, weak_geometry.MATCH)
            matches.append(found[: _vote(words[own], entries[own], *terms, votes, found)].copy())
        if self.wgc and matches:
            votes = weak_geometry.consistent_votes(np.concatenate(matches), self.n_images_, self.prior)
        return votes * (scale * self.scales_)


@njit(cache=True, nogil=True)
def _ones(bits: np.uint64) -> int:
    count = 0
    while bits:  # The compiler turns this loop into one instruction.
        bits &= bits - np.uint64(1)
        count += 1
    return count


@njit(cache=True, nogil=True)
def _vote(
    words: Array,
    query: Array,
    starts: Array,
    entries: Array,
    idf: Array,
    threshold: int,
    square_root: bool,
    votes: Array,
    matches: Array,
) -> int:
    """Add a query's matches to `votes` or, if those have room, list them in `matches`. Returns how many are listed.

    With `square_root`, each of an image's n descriptors of a word counts 1 / sqrt(n), which makes sqrt(n) in all.
    """
    count = 0
    for i, word in enumerate(words):
        own, weight = query[i], idf[word] * idf[word]
        signature, weight = own["signature"], weight / own["term"] if square_root else weight
        for entry in entries[starts[word] : starts[word + 1]]:
            if _ones(signature ^ entry["signature"]) <= threshold:
                vote = weight / entry["term"] if square_root else weight
                if not len(matches):
                    votes[entry["image"]] += vote
                    continue
                match, count = matches[count], count + 1
                match["image"], match["vote"] = entry["image"], vote
                match["turn"], match["zoom"] = entry["angle"] - own["angle"], entry["scale"] - own["scale"]
    return count
