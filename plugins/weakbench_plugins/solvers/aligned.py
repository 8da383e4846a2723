"""Arrays that start on a cache line. A vector load that straddles two lines costs double."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from weakbench import Array

CACHE_LINE = 64


def aligned(*shape: int, dtype: Any = np.float32, make: Callable[..., Array] = np.empty) -> Array:
    """An empty array, or one of what `make` gives."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(matrix: Array, multiple: int, dtype: Any = np.float32) -> Array:
    """A copy whose rows are filled with zeros to a multiple of `multiple` entries."""
    n, length = matrix.shape
    copy = aligned(n, length + -length % multiple, dtype=dtype)
    copy[:, :length], copy[:, length:] = matrix, 0
    return copy


def aligned_zeros(rows: int, columns: int, dtype: Any) -> Array:
    return aligned(rows, columns, dtype=dtype, make=np.zeros)
