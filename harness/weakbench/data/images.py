"""Sequences of images that know their content without being decoded."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import xxhash

from weakbench.base.arrays import Array

DIGEST = np.dtype("S32")


class Images(ABC):
    """Images by position: uint8 arrays of shape (height, width) or (height, width, 3)."""

    @property
    @abstractmethod
    def digests(self) -> Array:
        """For each image, 32 hex digits that depend on its content alone."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, position: int, working_size: int | None = None) -> Array:
        """A fresh copy of one image. With `working_size` it may come reduced, but not below that many pixels
        on its shorter side."""

    def thumbnails(self, rows: Array) -> Array:
        """Small copies of the images at `rows`, for finding near-duplicates."""
        from weakbench.data.thumbnails import thumbnail

        return np.array([thumbnail(self.read(row)) for row in rows])

    def files(self) -> list[str]:
        """Each image's file; empty for one that has none, such as a vector."""
        return [""] * len(self)

    def __getitem__(self, position: int) -> Array:
        return self.read(position)

    def __iter__(self) -> Iterator[Array]:
        return map(self.read, range(len(self)))

    def take(self, rows: Array) -> Images:
        return _Picked([self], np.asarray(rows, dtype=np.int64))

    @staticmethod
    def join(*parts: Images) -> Images:
        return _Picked(parts, np.arange(sum(map(len, parts))))


class ArrayImages(Images):
    """Images, or ready-made feature vectors, held in memory or in a memory map."""

    def __init__(self, arrays: Any) -> None:
        self._arrays = arrays

    @cached_property
    def digests(self) -> Array:
        def digest(array: Array) -> str:
            hasher = xxhash.xxh3_128(f"{array.dtype.str}{array.shape}".encode())
            hasher.update(array.data)
            return hasher.hexdigest()

        return np.array([digest(np.ascontiguousarray(array)) for array in self._arrays], dtype=DIGEST)

    def __len__(self) -> int:
        return len(self._arrays)

    def read(self, position: int, working_size: int | None = None) -> Array:
        return np.array(self._arrays[position], order="C")

    def thumbnails(self, rows: Array) -> Array:
        from weakbench.data.thumbnails import stacked_thumbnails

        if not isinstance(self._arrays, np.ndarray) or self._arrays.dtype == object:
            return super().thumbnails(rows)
        batches = np.array_split(rows, 1 + len(rows) * self._arrays[:1].nbytes // 2**22)
        return np.concatenate([stacked_thumbnails(self._arrays[batch]) for batch in batches])


class _Picked(Images):
    """Chosen rows of several sequences laid end to end."""

    def __init__(self, parts: Sequence[Images], rows: Array) -> None:
        self._parts, self._rows = parts, rows
        self._starts = list(accumulate(map(len, parts), initial=0))

    @cached_property
    def digests(self) -> Array:
        return np.concatenate([part.digests for part in self._parts])[self._rows]

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, position: int, working_size: int | None = None) -> Array:
        row = self._rows.item(position)
        owner = bisect_right(self._starts, row) - 1
        return self._parts[owner].read(row - self._starts[owner], working_size)

    def files(self) -> list[str]:
        files = [file for part in self._parts for file in part.files()]
        return [files[row] for row in self._rows.tolist()]

    def thumbnails(self, rows: Array) -> Array:
        wanted = self._rows[rows]
        owners = np.searchsorted(self._starts, wanted, side="right") - 1
        found = [self._parts[o].thumbnails(wanted[owners == o] - self._starts[o]) for o in np.unique(owners)]
        return np.concatenate(found)[np.argsort(np.argsort(owners, kind="stable"))]
