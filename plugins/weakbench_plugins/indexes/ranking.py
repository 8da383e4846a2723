"""The best images for each query, from scores that come a block at a time."""

import numpy as np

from weakbench import Array, InputError
from weakbench_plugins.compiling import njit


class Ranking:
    """Holds twice `top` candidates for each query, or all images without a `top`. Ties go to the earlier image.

    A candidate is one integer that sorts best first: its negated score above its position.
    """

    def __init__(self, n_queries: int, n_images: int, top: int | None) -> None:
        if top is not None and top < 1:
            raise InputError(f"top must be 1 or more; got {top}.")
        self.top = min(top or n_images, n_images)
        self._keys = np.empty((n_queries, min(2 * self.top, n_images)), np.int64)
        self._sizes, self._bars = np.zeros(n_queries, np.int64), np.full(n_queries, -np.inf, np.float32)

    def add(self, scores: Array, first_query: int = 0, first_image: int = 0) -> None:
        """Scores of consecutive queries and images. A query must meet all images, in order."""
        rows, scores = slice(first_query, first_query + len(scores)), np.asarray(scores, np.float32)
        _admit(scores, first_image, self.top, self._keys[rows], self._sizes[rows], self._bars[rows])

    def result(self) -> tuple[Array, Array]:
        positions = np.empty((len(self._keys), self.top), np.int32)
        bits = np.empty_like(positions)
        for row, (keys, size) in enumerate(zip(self._keys, self._sizes, strict=True)):
            best = np.sort(keys[:size])[: self.top]
            positions[row], bits[row] = best & 0xFFFFFFFF, _ordered((~best >> 32).astype(np.int32))
        return positions, bits.view(np.float32)


@njit(cache=True, nogil=True)
def _ordered(bits: Array) -> Array:
    """Between a float's bits and an integer that sorts as the float does, in either direction."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


@njit(cache=True, nogil=True)
def _admit(scores: Array, first: int, top: int, keys: Array, sizes: Array, bars: Array) -> None:
    for query in range(len(scores)):
        row, own, size, bar = scores[query], keys[query], sizes[query], bars[query]
        for column in range(len(row)):
            if row[column] > bar:
                if size == len(own):
                    own.sort()
                    size, bar = top, np.int32(_ordered(~own[top - 1] >> 32)).view(np.float32)
                # Adding 0 turns -0 into 0.
                bits = np.float32(row[column] + np.float32(0)).view(np.int32)
                own[size] = ~np.int64(_ordered(bits)) << 32 | first + column
                size += 1
        sizes[query], bars[query] = size, bar
