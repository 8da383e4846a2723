"""Each vector's nearest others, in memory and time that grow gently with their number."""

from collections.abc import Iterator

import numpy as np

from weakbench.base.arrays import Array

EXACT_UP_TO = 8000
CELL_SIZE = 400
CELLS_JOINED = 4
BLOCK = 2**22


def nearest(vectors: Array, count: int) -> tuple[Array, Array]:
    """Positions and cosines, (vectors, count), the nearest first. A missing one is the row itself, at cosine -1.

    A large set is searched within overlapping cells, which misses far neighbours sooner than near ones.
    """
    vectors = np.asarray(vectors, np.float32)
    positions = np.repeat(np.arange(len(vectors))[:, None], count, 1)
    cosines = np.full(positions.shape, -1, np.float32)
    for rows, members in neighbourhoods(vectors, EXACT_UP_TO):
        unit, own = _unit(vectors[members]), members.searchsorted(rows)
        places, found = _best(unit[own], unit, count, own)
        positions[rows, : found.shape[1]], cosines[rows, : found.shape[1]] = members[places], found
    return positions, cosines


def _best(queries: Array, others: Array, count: int, own: Array | None = None) -> tuple[Array, Array]:
    """For each query, the places of its best `others` and their cosines, leaving out its `own` place."""
    count, step = min(count, len(others) - (own is not None)), 1 + BLOCK // len(others)
    places, found = np.zeros((len(queries), count), np.int64), np.zeros((len(queries), count), np.float32)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        cosines = queries[block] @ others.T
        rows = np.arange(len(cosines))
        if own is not None:
            cosines[rows, own[block]] = -2
        for rank in range(count):
            places[block, rank] = best = cosines.argmax(axis=1)
            found[block, rank], cosines[rows, best] = cosines[rows, best], -2
    return places, found


def neighbourhoods(vectors: Array, exact_up_to: int) -> Iterator[tuple[Array, Array]]:
    """Each row once, with the ascending rows among which to look: all, or those near its k-means cell."""
    if len(vectors) <= exact_up_to:
        yield np.arange(len(vectors)), np.arange(len(vectors))
        return
    joined = _best(vectors, centres := _centres(vectors), CELLS_JOINED)[0]
    cells = zip(_by_cell(joined[:, :1], len(centres)), _by_cell(joined, len(centres)), strict=True)
    yield from ((rows, members) for rows, members in cells if len(rows))


def _centres(vectors: Array) -> Array:
    """They ignore the mean's direction, along which a few cells would be near everything."""
    sample = _unit(vectors[np.random.default_rng(0).permutation(len(vectors))[: len(vectors) // 8]])
    common = _unit(sample.mean(axis=0, keepdims=True))
    sample = _unit(sample - (sample @ common.T) @ common)
    centres = sample[: len(vectors) // CELL_SIZE].copy()
    for _ in range(3):
        np.add.at(centres, _best(sample, centres, 1)[0][:, 0], sample)
        centres = _unit(centres)
    return centres


def _by_cell(cells: Array, count: int) -> list[Array]:
    """For each cell, the rows that list it."""
    rows = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(rows, np.cumsum(np.bincount(cells.ravel(), minlength=count))[:-1])


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[:, None]
    return scaled
