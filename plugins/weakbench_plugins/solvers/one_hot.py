"""Labels, cells or words as a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from weakbench import Array


def one_hot(numbers: Array, width: int | None = None) -> csr_array:
    """A row for each of `numbers`, which count from 0. Without `width`, the columns end at the largest."""
    count = len(numbers)
    shape = None if width is None else (count, width)
    return csr_array((np.ones(count, np.float32), numbers, np.arange(count + 1)), shape=shape)
