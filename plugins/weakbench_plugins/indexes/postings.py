"""For each word, a list of the images that hold it: sorted on disk, and read by word."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from weakbench import Array, ArrayWriter, release_pages
from weakbench_plugins.compiling import njit

# Words, and the entry that each puts on its list.
type Block = tuple[Array, Array]
# `term` says how much of the word the image holds. An index may add fields.
ENTRY = [("image", "<i4"), ("term", "<f4")]
BLOCK_ENTRIES = 1 << 20
# Reading one entry can map 2 MB, so a query releases its pages after so many lists.
LISTS_AT_ONCE = 32


@dataclass(eq=False)
class Postings:
    """Word w has `entries[starts[w]:starts[w + 1]]`, in the order in which they came."""

    starts: Array
    entries: Array

    @staticmethod
    def of(blocks: Iterable[Block], n_lists: int) -> Postings:
        """An external sort: runs are sorted and written, then merged for one range of words after another."""
        all_words, all_entries, run_starts = ArrayWriter(), ArrayWriter(), [0]
        starts = np.zeros(n_lists + 1, np.int64)
        for words, entries in map(_by_word, _runs(blocks)):
            all_words.append(words)
            all_entries.append(entries)
            run_starts.append(all_words.rows)
            starts[1:] += np.bincount(words, minlength=n_lists).cumsum()
        words, entries = all_words.finish(), all_entries.finish()
        if len(run_starts) <= 2:
            return Postings(starts, entries)
        edges, merged = _edges(starts).astype(words.dtype), ArrayWriter()
        cuts = np.array([a + _read(words, a, b).searchsorted(edges) for a, b in pairwise(run_starts)])
        for lows, highs in pairwise(cuts.T):
            parts = [
                (_read(words, a, b), _read(entries, a, b)) for a, b in zip(lows, highs, strict=True) if b > a
            ]
            if parts:
                merged.append(_by_word(parts)[1])
        return Postings(starts, merged.finish())

    def blocks(self) -> Iterator[Block]:
        """All the lists, several whole ones at a time."""
        for first, last in pairwise(_edges(self.starts)):
            starts = self.starts[first : last + 1]
            words = np.repeat(np.arange(first, last, dtype=np.int32), np.diff(starts))
            yield words, _read(self.entries, starts[0], starts[-1])

    def visits(self, words: Array) -> Iterator[slice]:
        """Cuts ascending `words` into pieces, and releases the pages of a piece's lists once they have been read."""
        ends = np.append(0, np.cumsum(self.starts[words + 1] - self.starts[words]))
        for first, last in pairwise(np.union1d(_edges(ends), np.arange(0, len(words), LISTS_AT_ONCE))):
            yield slice(first, last)
            release_pages(self.entries[self.starts[words[first]] : self.starts[words[last - 1] + 1]])

    def scores(self, words: Array, weights: Array, idf: Array, scales: Array, overlap: bool) -> Array:
        """For each image, the sum over `words` of weight x value or, with `overlap`, of the lesser of the two.

        A value is an entry's term, times the `idf` given with its word, times its image's scale.
        """
        scores = np.zeros(len(scales), np.float32)
        for own in self.visits(words):
            _add_lists(words[own], weights[own], idf[own], self.starts, self.entries, scales, overlap, scores)
        return scores


def _runs(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    waiting, held = [], 0
    for block in blocks:
        waiting.append(block)
        if (held := held + len(block[0])) >= BLOCK_ENTRIES:
            yield waiting
            waiting, held = [], 0
    if waiting:
        yield waiting


def _by_word(blocks: list[Block]) -> Block:
    words, entries = map(np.concatenate, zip(*blocks, strict=True))
    order = np.argsort(words, kind="stable")
    return words[order].astype(np.int32), entries.take(order)


def _edges(starts: Array) -> Array:
    """Where to cut consecutive lists into ranges of about `BLOCK_ENTRIES` entries."""
    return np.union1d(starts.searchsorted(np.arange(0, starts[-1], BLOCK_ENTRIES)), [0, len(starts) - 1])


def _read(array: Array, start: int, end: int) -> Array:
    copy = np.array(part := array[start:end])
    release_pages(part)
    return copy


@njit(cache=True, nogil=True)
def _add_lists(
    words: Array,
    weights: Array,
    idf: Array,
    starts: Array,
    entries: Array,
    scales: Array,
    overlap: bool,
    scores: Array,
) -> None:
    for i, word in enumerate(words):
        for entry in entries[starts[word] : starts[word + 1]]:
            value = entry["term"] * idf[i] * scales[entry["image"]]
            scores[entry["image"]] += min(weights[i], value) if overlap else weights[i] * value
