"""What the indexes over local descriptors share: a vocabulary, and a list of images for each word."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np

import weakbench
from weakbench import Array
from weakbench_plugins.dictionaries.approximate_kmeans import grouped, require_enough
from weakbench_plugins.indexes.exact import Norm
from weakbench_plugins.indexes.postings import ENTRY, Block, Postings
from weakbench_plugins.indexes.ranking import Ranking

# For each image, its descriptors and their positions.
type Described = Sequence[tuple[Array, Array]]

QUERIES_AT_ONCE = 64
BATCH_DESCRIPTORS = 65_536
SAMPLES_PER_WORD = 40
LEAST_SAMPLES = 100_000


class InvertedFile:
    """Compares images as vectors of count x ln(N / N_w), where N_w of the N database images hold word w.

    With `norm = "l2"` the score is their cosine. With "l1" it is sum min(q, d) = 1 - |q - d| / 2 for vectors
    that sum to 1. Either way a query reads only the lists of its own words. Subclasses bring the vocabulary.

    `square_root` takes that of each count, so that a repeated texture doesn't outvote everything else.

    Dividing by a short vector's length makes one chance match look like a near copy. So an image whose vector
    is shorter than `floor` times the query's has its score scaled down in proportion.

    The lists lie on disk and hold plain counts. Weights and lengths, which change with the database, are
    applied as they are read.
    """

    n_words: int
    norm: Norm
    square_root: bool
    floor: float
    random_state: int | None
    searches_descriptors = streams_descriptors = True

    def fit(self, database: Described, learn_from: Array | None = None) -> Self:
        weakbench.check_annotations(self)
        allowed = np.ones(len(database), bool) if learn_from is None else np.asarray(learn_from)
        if allowed.dtype != bool or allowed.shape != (len(database),):
            raise weakbench.InputError(f"learn_from needs True or False for all {len(database)} images.")
        size = max(LEAST_SAMPLES, SAMPLES_PER_WORD * self.n_words)
        sample = _sample(database, np.flatnonzero(allowed), size, np.random.default_rng(self.random_state))
        require_enough(len(sample), self.n_words)
        self.width_ = sample.shape[1]
        self._learn(sample)
        del sample
        return self.refill(database)

    def refill(self, database: Described) -> Self:
        """Hold these images instead, under the vocabulary that `fit` learned."""
        return self._file(self._blocks(database, range(len(database))), len(database))

    def keep_and_add(self, kept: Array, added: Described) -> Self:
        """Hold the images at the positions `kept`, then those `added`. Only the latter are given words."""
        places = np.full(self.n_images_, -1, np.int32)
        places[kept] = np.arange(len(kept))

        def staying() -> Iterator[Block]:
            for words, entries in self.lists_.blocks():
                entries["image"] = places[entries["image"]]
                stays = entries["image"] >= 0
                yield words[stays], entries.compress(stays)

        blocks = chain(staying(), self._blocks(added, range(len(added)), len(kept)))
        return self._file(blocks, len(kept) + len(added))

    def search(self, queries: Described, top: int | None = None) -> tuple[Array, Array]:
        ranking = Ranking(len(queries), self.n_images_, top)
        for query, (words, entries) in enumerate(self._each(queries)):
            scale = self._scales(self._powers(words, entries)[1].sum(dtype=np.float64))
            weighs = self.idf_[words] > 0
            scores = self._score(words[weighs], entries[weighs], scale)
            if self.floor:
                scores *= np.minimum(1, scale / (self.floor * self.scales_))
            ranking.add(scores[None], query)
        return ranking.result()

    def _learn(self, sample: Array) -> None:
        raise NotImplementedError

    def _encode(self, descriptors: Array, positions: Array, images: Array) -> Block:
        """The entries that some images put on the lists, sorted by word and then by image."""
        raise NotImplementedError

    @property
    def _n_lists(self) -> int:
        return self.n_words

    def _terms(self, counts: Array) -> Array:
        return np.sqrt(counts) if self.square_root else counts

    def _counted(self, words: Array, images: Array) -> Block:
        """An entry for each word of each image."""
        pairs, counts = np.unique(words.astype(np.int64) << 32 | images, return_counts=True)
        entries = np.empty(len(pairs), ENTRY)
        entries["image"], entries["term"] = pairs & 0xFFFFFFFF, self._terms(counts)
        return (pairs >> 32).astype(np.int32), entries

    def _blocks(self, images: Described, rows: Sequence[int], shift: int = 0) -> Iterator[Block]:
        """The first is empty, so that there is always one."""
        nothing = np.zeros((0, self.width_), np.float32), np.zeros((0, 4), np.float32), np.zeros(0, np.int32)
        for descriptors, positions, owners in chain([nothing], _batches(images, rows)):
            yield self._encode(descriptors, positions, owners + shift)

    def _each(self, queries: Described) -> Iterator[Block]:
        for first in range(0, len(queries), QUERIES_AT_ONCE):
            rows = range(first, min(first + QUERIES_AT_ONCE, len(queries)))
            words, entries = map(np.concatenate, zip(*self._blocks(queries, rows, -first), strict=True))
            order, starts = grouped(np.ascontiguousarray(entries["image"]), len(rows))
            yield from ((words[own], entries[own]) for own in np.split(order, starts[1:-1]))

    def _file(self, blocks: Iterable[Block], n_images: int) -> Self:
        self.lists_, self.n_images_ = Postings.of(blocks, self._n_lists), n_images
        self.idf_, totals = np.zeros(self._n_lists, np.float32), np.zeros(n_images)
        for words, entries in self.lists_.blocks():
            holders = np.bincount(words[_firsts(words, entries)])
            self.idf_[np.flatnonzero(holders)] = np.log(n_images / holders[holders > 0])
            totals += np.bincount(*self._powers(words, entries), minlength=n_images)
        self.scales_ = self._scales(totals)
        return self

    def _powers(self, words: Array, entries: Array) -> tuple[Array, Array]:
        """For each word of each image: the image, and what the word adds to its length before any root."""
        firsts = _firsts(words, entries)
        weights = entries["term"][firsts] * self.idf_[words[firsts]]
        return entries["image"][firsts], weights if self.norm == "l1" else weights**2

    def _scales(self, totals: Array | np.float64) -> Array:
        lengths = totals if self.norm == "l1" else np.sqrt(totals)
        return (1 / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    def _score(self, words: Array, entries: Array, scale: Array) -> Array:
        idf = self.idf_[words]
        return self.lists_.scores(words, entries["term"] * idf * scale, idf, self.scales_, self.norm == "l1")


def _firsts(words: Array, entries: Array) -> Array:
    """Which entries are their image's first on their list. An index may have one for each descriptor."""
    return (np.diff(words, prepend=-1) != 0) | (np.diff(entries["image"], prepend=-1) != 0)


def _batches(images: Any, rows: Sequence[int]) -> Iterator[tuple[Array, Array, Array]]:
    """Descriptors and positions of several images at a time, with the row that each came from."""
    waiting, held = [], 0
    for done, row in enumerate(rows, start=1):
        pair = images[row]
        if (
            len(pair) != 2
            or len(np.atleast_1d(pair[0])) != len(np.atleast_1d(pair[1]))
            or not np.ndim(pair[0])
        ):
            raise weakbench.InputError(
                "This index takes a (descriptors, positions) pair for each image. "
                'Name a `descriptor`, such as "sift", in place of `features`.'
            )
        if count := len(pair[0]):
            waiting.append((*pair, np.full(count, row, np.int32)))
            held += count
        if waiting and (held >= BATCH_DESCRIPTORS or done == len(rows)):
            descriptors, positions, owners = map(np.concatenate, zip(*waiting, strict=True))
            if not np.isfinite(descriptors).all():
                raise weakbench.InputError("The descriptors hold NaN or infinity.")
            yield descriptors, positions, owners
            waiting, held = [], 0


def _sample(images: Described, rows: Array, size: int, rng: np.random.Generator) -> Array:
    """At most `size` descriptors, drawn uniformly in one pass: those with the smallest random keys."""
    candidates, limit = weakbench.ArrayWriter(), 1.0
    keys, places, held = [np.zeros(0)], [np.zeros(0, np.int64)], 0
    for descriptors, _, _ in _batches(images, rows.tolist()):
        drawn = rng.random(len(descriptors))
        keys.append(drawn[drawn < limit])
        places.append(candidates.rows + np.arange(len(keys[-1])))
        candidates.append(descriptors[drawn < limit])
        if (held := held + len(keys[-1])) > 1.5 * size:
            limit, held = _drop_largest(keys, places, size), size
    if held > size:
        _drop_largest(keys, places, size)
    written, wanted = candidates.finish(), np.concatenate(places)
    sample = np.empty((len(wanted), *written.shape[1:]), written.dtype)
    for own, block in weakbench.row_blocks(written):
        part = slice(*wanted.searchsorted([own.start, own.stop]))
        sample[part] = block[wanted[part] - own.start]
    return sample


def _drop_largest(keys: list[Array], places: list[Array], size: int) -> float:
    joined = np.concatenate(keys)
    limit = np.partition(joined, size)[size]
    keys[:], places[:] = [joined[joined < limit]], [np.concatenate(places)[joined < limit]]
    return float(limit)
