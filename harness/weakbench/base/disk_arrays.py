"""Arrays larger than memory: written in blocks, and read through a map that gives its pages back."""

import math
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import IO

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import writing
from weakbench.base.folders import cache_folder

BLOCK_BYTES = 16 << 20
# A method gets a larger matrix as a read-only map.
IN_MEMORY_BYTES = 320 << 20
# The system maps pages around one that is read, up to this far away.
NEIGHBOURHOOD = 2 << 20


def release_pages(part: Array) -> None:
    """If `part` lies in a read-only memory map, stop counting it as this process's memory. It stays readable."""
    whole = part
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if isinstance(whole, np.memmap) and whole.mode == "r" and isinstance(pages := whole.base, mmap.mmap):
        origin = np.frombuffer(pages, np.uint8).ctypes.data
        low, high = (address - origin for address in np.lib.array_utils.byte_bounds(part))
        start = max(0, low // NEIGHBOURHOOD - 1) * NEIGHBOURHOOD
        pages.madvise(mmap.MADV_DONTNEED, start, high + NEIGHBOURHOOD - start)


def row_slices(*arrays: Array, width: int = 0) -> Iterator[slice]:
    """Consecutive rows, some megabytes at a time. The arrays' pages are released after each.

    `width` is how many numbers the caller makes of each row, if those are more than it reads.
    """
    count = len(arrays[0])
    step = max(1, BLOCK_BYTES // max(1, 4 * width, *(array[:1].nbytes for array in arrays)))
    for start in range(0, count, step):
        yield slice(start, min(start + step, count))
        for array in arrays:
            release_pages(array)


def row_blocks(array: Array) -> Iterator[tuple[slice, Array]]:
    return ((rows, np.asarray(array[rows])) for rows in row_slices(array))


def taken(array: Array, rows: Array) -> Array:
    """`array[rows]`, without holding the pages of a mapped array beside it."""
    found = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for span, block in row_blocks(array):
        places = np.flatnonzero((rows >= span.start) & (rows < span.stop))
        found[places] = block[rows[places] - span.start]
    return found


class ArrayWriter:
    """Joins blocks of rows as `np.concatenate` would. Past 16 MB they go to a nameless file in the cache's folder."""

    def __init__(self) -> None:
        self._file: IO[bytes] = BytesIO()
        self._like, self.rows = np.zeros(0), 0

    def append(self, block: Array) -> None:
        if not self.rows:
            self._like = block[:0].copy()
        if not len(block):
            return
        if (like := np.concatenate([self._like, block[:0]])).dtype != self._like.dtype:
            for _, earlier in row_blocks(self.finish()):
                self.append(earlier.astype(like.dtype))
        # Written, not mapped: a full disk is then an error and not a bus fault.
        with writing(folder := cache_folder()):
            if isinstance(held := self._file, BytesIO) and held.tell() + block.nbytes > BLOCK_BYTES:
                folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed in `finish`)
                self._file.write(held.getvalue())
            self._file.write(np.ascontiguousarray(block, like.dtype).view(np.uint8).data)
        self.rows += len(block)

    def finish(self) -> Array:
        """The rows so far, in memory or as a read-only map. The writer is then empty."""
        file, shape = self._file, (self.rows, *self._like.shape[1:])
        self._file, self.rows = BytesIO(), 0
        with writing(cache_folder()), file:
            if isinstance(file, BytesIO):
                return np.frombuffer(file.getvalue(), self._like.dtype).reshape(shape).copy()
            return np.memmap(file, self._like.dtype, "r", shape=shape)  # type: ignore[call-overload]


def joined(blocks: Iterable[Array]) -> Array:
    writer = ArrayWriter()
    for block in blocks:
        writer.append(block)
    return writer.finish()


def stacked(blocks: Iterable[Array], count: int) -> Array:
    """A method's matrix of `count` rows, from one block or more. It is in memory up to `IN_MEMORY_BYTES`."""
    first = next(blocks := iter(blocks))
    shape, blocks = (count, *first.shape[1:]), chain([first], blocks)
    if math.prod(shape) * first.itemsize > IN_MEMORY_BYTES:
        return joined(blocks)
    if len(first) == count:
        return first
    matrix, end = np.empty(shape, first.dtype), 0
    for block in blocks:
        matrix[end : (end := end + len(block))] = block
    return matrix


def by_rows(compute: Callable[[slice], Array], *arrays: Array, width: int = 0) -> Array:
    """The matrix that `compute` gives for each of the arrays' `row_slices`."""
    count = len(arrays[0])
    return stacked(map(compute, row_slices(*arrays, width=width) if count else [slice(0)]), count)
