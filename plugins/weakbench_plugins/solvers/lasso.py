"""The sparse coder of every sparse dictionary."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

import weakbench
from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.solvers.aligned import aligned, aligned_zeros, padded
from weakbench_plugins.solvers.lasso_active_set import GROUP, MAX_WORDS, NOMINEES, SPAN, Work, solve_rows
from weakbench_plugins.solvers.lasso_coordinates import CHUNK, Descent, descend_rows

BLOCK_ROWS = 1024
# From this ridge on, coordinate descent beats the active set.
STRONG_RIDGE = 1.0


class Coder:
    """Sparse codes over fixed words D, one per row. For each x it minimises

        |x - cD|^2 + sum_m weight_m |c_m| + sum_k tie_k |c - anchor_k|^2

    The last sum is a ridge, sum_k tie_k, and a linear pull, sum_k tie_k anchor_k. One matrix product gives
    all the correlations, and an active set on the Gram matrix of the words then finds the exact codes. Rows
    with a strong ridge take coordinate descent instead.
    """

    def __init__(self, words: Array) -> None:
        n, length = words.shape
        if n > MAX_WORDS:
            raise weakbench.InputError(f"Sparse coding takes at most {MAX_WORDS:,} words; got {n:,}.")
        # Zero words, which are never used, fill the rows to whole vector registers.
        width = n + -n % SPAN
        self._padded = np.zeros((width, length), np.float32)
        self.words = self._padded[:n]
        # Rows that are a power of two apart would compete for the same few cache sets.
        self._gram = aligned(width, width + 16)
        self.set_words(words)

    def set_words(self, words: Array) -> None:
        """Change to as many other words."""
        self.words[:] = words
        self._energy = np.vecdot(self._padded, self._padded).max()
        # Given one array twice, numpy takes a symmetric routine that is slower for the mirroring.
        np.matmul(self._padded, self._padded.copy().T, out=self._gram[:, : len(self._padded)])

    def code(
        self,
        X: Array,
        weights: float | Array,
        *,
        owners: Array | None = None,
        upper: float = np.inf,
        ties: csr_array | None = None,
        anchors: csr_array | None = None,
    ) -> csr_array:
        """Codes (n, words) of the float32 rows of X.

        `weights` is positive: one number, one for each word, or several rows of those, of which row i of X
        takes `owners[i]`. With a finite `upper`, codes lie in [0, upper]; otherwise they are signed.
        `ties` (n, anchors) binds each row to some of the `anchors` (anchors, words).
        """
        n_words = len(self.words)
        thresholds = aligned(len(np.atleast_2d(weights)), len(self._padded))
        thresholds[:, :n_words], thresholds[:, n_words:] = np.divide(weights, 2), 1
        owners = np.zeros(len(X), np.int64) if owners is None else np.ascontiguousarray(owners, np.int64)
        if ties is None:
            return self._code_alike(X, thresholds, owners, float(upper), None, None, descend=False)
        strong = ties.sum(axis=1) >= STRONG_RIDGE
        groups = np.flatnonzero(~strong), np.flatnonzero(strong)
        codes = [
            self._code_alike(X[rows], thresholds, owners[rows], float(upper), ties[rows], anchors, descend)
            for rows, descend in zip(groups, (False, True), strict=True)
        ]
        return vstack(codes, format="csr")[np.argsort(np.concatenate(groups))]

    def _code_alike(
        self,
        X: Array,
        thresholds: Array,
        owners: Array,
        upper: float,
        ties: csr_array | None,
        anchors: Any,
        descend: bool,
    ) -> csr_array:
        """Code rows that take the same solver, in blocks whose correlations stay in the cache."""
        ridges = np.zeros(len(X)) if ties is None else ties.sum(axis=1).astype(np.float64)
        work: Any = self._descent() if descend else self._active_set(ties is not None)
        # The allocator keeps a single piece for the next call, where it would hand several back to the system.
        block, words, codes = aligned(3, min(BLOCK_ROWS, len(X)), len(self._padded))
        words, codes = words.ravel().view(np.int32), codes.ravel()
        counts, all_words, all_codes = np.zeros(len(X) + 1, np.int32), [words[:0]], [codes[:0]]
        # A row too short to reach a threshold with any word has a code of zero, unless it is pulled.
        least = thresholds[:, : len(self.words)].min(initial=np.inf)
        coded = np.flatnonzero((np.vecdot(X, X) * self._energy > least**2) | (ridges > 0))
        for start in range(0, len(coded), BLOCK_ROWS):
            rows = coded[start : start + BLOCK_ROWS]
            linear, sizes = block[: len(rows)], np.empty(len(rows), np.int32)
            if descend:
                linear[:] = 0
            else:
                np.matmul(X.take(rows, axis=0), self._padded.T, out=linear)
            if ties is not None:
                _add_pulls(linear, _arrays(ties[rows]), _arrays(anchors))
            problem = linear, thresholds, owners[rows], ridges[rows], upper, work, (sizes, words, codes)
            total = descend_rows(X[rows], *problem) if descend else solve_rows(self._gram, *problem)
            counts[rows + 1] = sizes
            all_words.append(words[:total].copy())
            all_codes.append(codes[:total].copy())
        starts = np.cumsum(counts, dtype=np.int32 if counts.sum() < 2**31 else np.int64)
        entries = np.concatenate(all_codes), np.concatenate(all_words), starts
        return csr_array(entries, shape=(len(X), len(self.words)))

    def _active_set(self, with_ridge: bool) -> Work:
        width, length = self._padded.shape
        # Without a ridge, the free words are linearly independent but for rounding.
        most = width if with_ridge else min(width, 2 * length + 8)
        room = most + -most % GROUP + GROUP
        low, high, slopes = aligned(width), aligned(width), aligned(NOMINEES)
        nominees, words = aligned(NOMINEES, dtype=np.int32), np.zeros(most, np.uint32)
        products = aligned_zeros(room, NOMINEES, np.float32)
        codes, signs, column, shift = aligned_zeros(4, room, np.float64)
        inverse = aligned_zeros(room, room + 8, np.float64)
        return Work(low, high, nominees, slopes, words, products, codes, signs, column, shift, inverse)

    def _descent(self) -> Descent:
        words = padded(self._padded, CHUNK)
        width, length = words.shape
        slopes, codes, residual, scanned = map(aligned, (width, width, length, length))
        return Descent(words, self._energy, slopes, codes, np.zeros(width, np.uint32), residual, scanned)


def _arrays(matrix: csr_array) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data


@njit(cache=True, nogil=True)
def _add_pulls(linear: Array, ties: tuple[Array, Array, Array], anchors: tuple[Array, Array, Array]) -> None:
    """linear += ties @ anchors"""
    (tie_starts, tied, strengths), (starts, words, codes) = ties, anchors
    for i in range(len(linear)):
        for tie in range(tie_starts[i], tie_starts[i + 1]):
            anchor, strength = tied[tie], strengths[tie]
            for entry in range(np.uint64(starts[anchor]), np.uint64(starts[anchor + 1])):
                linear[i, np.uint64(words[entry])] += strength * codes[entry]
