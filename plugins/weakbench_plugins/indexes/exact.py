"""Exhaustive search, by cosine similarity or L1 distance."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np

from weakbench import Array, InputError, check_annotations, row_blocks
from weakbench_plugins.indexes.postings import ENTRY, Block, Postings
from weakbench_plugins.indexes.ranking import Ranking
from weakbench_plugins.solvers.pairwise import intersections

type Norm = Literal["l1", "l2"]
QUERIES_AT_ONCE = 512
# The share of filled bins below which histograms are faster to search by their lists.
SPARSE = 1 / 16


def as_vectors(vectors: Array, width: int | None = None) -> Array:
    try:
        matrix = np.asarray(vectors)
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2:
        raise InputError("This index takes one vector per image. Name `features`, not a `descriptor`.")
    if width not in (None, matrix.shape[1]):
        raise InputError(f"The queries have {matrix.shape[1]} dimensions and the database has {width}.")
    return matrix


def unit_scales(vectors: Array, norm: Norm) -> Array:
    """The factor that brings each row to unit length; 1 for a row of zeros."""
    scales = np.ones(len(vectors), np.result_type(vectors, np.float32))
    limits = np.finfo(scales.dtype)
    for rows, block in row_blocks(vectors):
        if norm == "l2":
            lengths = np.sqrt(np.einsum("ij,ij->i", block, block, dtype=np.float64))
        elif block.min(initial=0) < 0:
            raise InputError('norm = "l1" compares histograms, but these vectors have negative values.')
        else:
            lengths = block.sum(axis=1, dtype=np.float64)
        if not (finite := lengths <= limits.max).all():
            raise InputError(f"The length of vector {rows.start + np.argmin(finite)} is NaN or infinite.")
        scales[rows] = 1 / np.where(lengths > limits.tiny, lengths, 1)
    return scales


def scaled(vectors: Array, scales: Array) -> Array:
    return np.multiply(vectors, scales[:, None], out=np.empty(vectors.shape, np.float32))


class ExactIndex:
    """Compares a query with the whole database: by cosine similarity, or histograms by their overlap.

    With `norm = "l1"` the score is sum min(q, d) = 1 - |q - d| / 2, for vectors scaled to sum to 1.

    The database is read in blocks and never copied, so it may be a memory map. Histograms that are mostly
    empty go into an inverted file instead, of which a query reads only its own words' lists.
    """

    def __init__(self, norm: Norm = "l2") -> None:
        self.norm = norm

    def fit(self, database: Array) -> Self:
        check_annotations(self)
        self.database_ = X = as_vectors(database)
        self.scales_, self.lists_ = unit_scales(X, self.norm), None
        if self.norm == "l1" and sum(np.count_nonzero(block) for _, block in row_blocks(X)) < SPARSE * X.size:
            self.lists_ = Postings.of(self._filled_bins(), X.shape[1])
        return self

    def search(self, queries: Array, top: int | None = None) -> tuple[Array, Array]:
        queries = as_vectors(queries, self.database_.shape[1])
        scales, ranking = unit_scales(queries, self.norm), Ranking(len(queries), len(self.database_), top)
        if self.lists_:
            ones = np.ones(max(self.database_.shape), np.float32)
            for rows, block in row_blocks(queries):
                for number, query in enumerate(scaled(block, scales[rows]), rows.start):
                    words = np.flatnonzero(query)
                    scores = self.lists_.scores(words, query[words], ones, ones[: len(self.scales_)], True)
                    ranking.add(scores[None], number)
            return ranking.result()
        for first in range(0, len(queries), QUERIES_AT_ONCE):
            units = scaled(queries[first : first + QUERIES_AT_ONCE], scales[first : first + QUERIES_AT_ONCE])
            for rows, block in row_blocks(self.database_):
                ranking.add(self._scores(units, block, self.scales_[rows]), first, rows.start)
        return ranking.result()

    def _scores(self, units: Array, block: Array, scales: Array) -> Array:
        if self.norm == "l1":
            return intersections(units, scaled(block, scales))
        products = units @ block.T
        products *= scales
        return products

    def _filled_bins(self) -> Iterator[Block]:
        for rows, block in row_blocks(self.database_):
            images, words = np.divmod(np.flatnonzero(block != 0), block.shape[1])
            entries = np.empty(len(words), ENTRY)
            entries["image"] = rows.start + images
            entries["term"] = block[images, words] * self.scales_[rows][images]
            yield words, entries
