"""Matrices that may be too large for memory: those stay on disk, mapped read-only, and are read in blocks."""

import math
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import writing
from weakbench.base.folders import cache_folder

IN_MEMORY_BYTES = 320 << 20
BLOCK_BYTES = 16 << 20


def row_blocks(*matrices: Array, width: int = 0) -> Iterator[slice]:
    """Slices of the matrices' rows, a few megabytes at a time. Of a mapped matrix, only the last is in memory.

    `width` is how many numbers the caller makes of each row, if those are more than it reads.
    """
    count = len(matrices[0])
    step = max(1, BLOCK_BYTES // max(1, 4 * width, *(matrix[:1].nbytes for matrix in matrices)))
    for start in range(0, max(count, 1), step):
        yield slice(start, min(start + step, count))
        for matrix in matrices:
            _release(matrix)


def _release(matrix: Any) -> None:
    while isinstance(matrix, np.ndarray):
        matrix = matrix.base
    # A mapping that can be written would lose its changes.
    if isinstance(matrix, mmap.mmap) and memoryview(matrix).readonly:
        matrix.madvise(mmap.MADV_DONTNEED)


def stacked(blocks: Iterable[Array], count: int) -> Array:
    """The matrix of `count` rows that come in `blocks`, mapped from a file in the cache folder if it is large."""
    first = next(blocks := iter(blocks))
    shape, blocks = (count, *first.shape[1:]), chain([first], blocks)
    if math.prod(shape) * first.itemsize <= IN_MEMORY_BYTES:
        if len(first) == count:
            return first
        matrix, end = np.empty(shape, first.dtype), 0
        for block in blocks:
            matrix[end : (end := end + len(block))] = block
        return matrix
    with writing(folder := cache_folder()):
        folder.mkdir(parents=True, exist_ok=True)
        # Written, not mapped: a full disk is then an error and not a bus fault.
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            for block in blocks:
                block.tofile(file)
            return np.memmap(file, first.dtype, "r", shape=shape)


def by_rows(compute: Callable[[slice], Array], *matrices: Array, width: int = 0) -> Array:
    """The matrix that `compute` gives for each block of the `matrices`."""
    return stacked(map(compute, row_blocks(*matrices, width=width)), len(matrices[0]))
