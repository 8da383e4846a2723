"""Pooling local codes over a spatial pyramid."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.sparse import issparse

import weakbench
from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.parameters import (
    Count,
    explained,
)

type Pooling = Literal["average", "max", "signed-max"]
type LevelWeights = Literal["equal", "lazebnik"]
type Normalization = Literal["l2", "l1", "sqrt", "none"]
# The strict check of `int` would refuse numpy's integers inside a list.
type Side = Annotated[Count, BeforeValidator(lambda n: int(n) if isinstance(n, np.integer) else n)]
type Levels = Annotated[
    Sequence[Side | Annotated[Sequence[Side], Field(min_length=2, max_length=2)]],
    Field(min_length=1),
    explained("it must list grids, as in [1, 2, 4] or [1, [3, 1]]"),
]


def pyramid_grids(levels: Levels) -> Array:
    """The rows and columns of each level."""
    return np.array([np.broadcast_to(level, 2) for level in levels], dtype=np.int64)


def cell_weights(grids: Array, level_weights: LevelWeights) -> Array:
    """Lazebnik's weights halve with each coarser level, and the coarsest two are alike: 1/4, 1/4, 1/2."""
    weights = np.ones(len(grids))
    if level_weights == "lazebnik":
        weights = 2.0 ** (np.maximum(np.arange(len(grids)), 1) - len(grids))
    return np.repeat(weights, grids.prod(axis=1)).astype(np.float32)


@njit(cache=True, nogil=True)
def pyramid_cells(positions: Array, sizes: Array, image_ids: Array, grids: Array) -> Array:
    """For each descriptor and level, its cell, numbered through all the images' pyramids."""
    n_cells = 0
    for level in range(len(grids)):
        n_cells += grids[level, 0] * grids[level, 1]
    cells = np.empty((len(positions), len(grids)), np.int64)
    for i, image in enumerate(image_ids):
        first = image * n_cells
        for level in range(len(grids)):
            rows, columns = grids[level, 0], grids[level, 1]
            row = min(max(int(positions[i, 1] * rows / sizes[image, 0]), 0), rows - 1)
            column = min(max(int(positions[i, 0] * columns / sizes[image, 1]), 0), columns - 1)
            cells[i, level] = first + row * columns + column
            first += rows * columns
    return cells


def pool(codes: Any, cells: Array, pooling: Pooling, pooled: Array) -> None:
    """Add dense or CSR `codes` to the rows of `pooled`: the sum or the maximum of their sizes, or the
    largest positive code."""
    if codes.shape != (len(cells), pooled.shape[1]):
        expected = (len(cells), pooled.shape[1])
        raise weakbench.InputError(f"The dictionary gave codes of shape {codes.shape}, not {expected}.")
    how = pooling == "average", pooling == "signed-max"
    if issparse(codes):
        codes = codes.tocsr()
        values = codes.data.astype(np.float32, copy=False)
        _pool_sparse(
            codes.indptr.astype(np.int64), codes.indices.astype(np.uint32), values, cells, pooled, *how
        )
    else:
        _pool_dense(np.ascontiguousarray(codes, dtype=np.float32), cells, pooled, *how)


def aggregate_cells(
    aggregate: Callable[[Array], Array], descriptors: Array, cells: Array, pooled: Array
) -> None:
    for level in cells.T:
        for cell in np.unique(level):
            pooled[cell] = aggregate(descriptors[level == cell])


def normalize(vectors: Array, normalization: Normalization) -> None:
    """Scale the rows in place. "sqrt" takes signed square roots before scaling to unit length."""
    if normalization == "none":
        return
    if normalization == "sqrt":
        np.copysign(np.sqrt(np.abs(vectors)), vectors, out=vectors)
    lengths = np.abs(vectors).sum(axis=1) if normalization == "l1" else np.sqrt(np.vecdot(vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]


@njit(cache=True, nogil=True)
def _pooled(total: float, code: float, summed: bool, signed: bool) -> float:
    size = code if signed else abs(code)
    return total + size if summed else np.maximum(total, size)


@njit(cache=True, nogil=True)
def _pool_sparse(
    starts: Array, words: Array, values: Array, cells: Array, pooled: Array, summed: bool, signed: bool
) -> None:
    for i in range(len(cells)):
        for entry in range(starts[i], starts[i + 1]):
            for level in range(cells.shape[1]):
                cell, word = cells[i, level], words[entry]
                pooled[cell, word] = _pooled(pooled[cell, word], values[entry], summed, signed)


@njit(cache=True, nogil=True)
def _pool_dense(codes: Array, cells: Array, pooled: Array, summed: bool, signed: bool) -> None:
    for i in range(len(cells)):
        for level in range(cells.shape[1]):
            totals, code = pooled[cells[i, level]], codes[i]
            for word in range(len(code)):
                totals[word] = _pooled(totals[word], code[word], summed, signed)
