"""The vectors of some images as the learning stages get them, and their scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import by_rows, row_blocks
from weakbench.base.errors import InputError

# Beyond these, sums of squares overflow or vanish in float32, and a learner would score chance without a word.
SMALLEST, LARGEST = 1e-12, 1e12


def private(array: Any) -> Any:
    """A copy that a method may overwrite. A matrix too large for memory is mapped read-only instead."""
    return array if array is None or isinstance(array, np.memmap) else array.copy()


@dataclass(frozen=True)
class Inputs:
    """A row for each image."""

    X: Array
    attributes: Array | None = None
    name_scores: Array | None = None

    @staticmethod
    def of(vectors: Mapping[str, Array], name_vectors: Array | None) -> Inputs:
        """From each describer's vectors, by role. Joined features have equal length, so that none drowns another."""
        blocks = [block for role, block in vectors.items() if role.startswith("features")]
        if len(blocks) > 1 and any(block.ndim > 2 for block in blocks):
            raise InputError("Images can't be joined with other features.")
        X, attributes = blocks[0], vectors.get("attributes")
        if len(blocks) > 1:
            X = by_rows(lambda rows: np.hstack([unit_rows(block[rows]) for block in blocks]), *blocks)
        if name_vectors is None:
            return Inputs(X, attributes)
        seen, names = vectors["names"], name_vectors.T
        return Inputs(
            X, attributes, by_rows(lambda rows: unit_rows(seen[rows]) @ names, seen, width=len(name_vectors))
        )

    def take(self, rows: slice | Array) -> Inputs:
        return Inputs(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]

    def side(self) -> dict[str, Array | None]:
        return {"attributes": private(self.attributes), "name_scores": private(self.name_scores)}


def centred(X: Array, mean: Array | None) -> Array:
    """Rows moved by the training mean and scaled to unit length; unchanged without a mean."""
    if mean is None:
        _check_scale(X, least=0)
        return X
    return by_rows(lambda rows: unit_rows(X[rows], mean), X)


def unit_rows(X: Array, mean: Array | None = None) -> Array:
    mean = np.zeros(1, np.float32) if mean is None else mean
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        moved = np.asarray(X) - mean
        lengths = np.sqrt(np.einsum("ij,ij->i", moved, moved))
        moved /= np.maximum(lengths, np.float32(SMALLEST))[:, None]
    for row in np.flatnonzero(~((lengths > SMALLEST) & (lengths < LARGEST))):
        exact = np.asarray(X[row], np.float64) - mean
        moved[row] = exact / (np.linalg.norm(exact) or 1)
    return moved


def training_mean(X: Array, normalize: bool, learn_from: Array | None = None) -> Array | None:
    """Of the rows marked in `learn_from`, or of all. None for images: a network standardises its own input."""
    if X.ndim > 2:
        return None
    count = len(X) if learn_from is None else np.count_nonzero(learn_from)
    if normalize and count:
        blocks = (block if learn_from is None else block[learn_from[rows]] for rows, block in row_blocks(X))
        return np.asarray(sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / count, np.float32)
    _check_scale(X, least=SMALLEST)
    return None


def _check_scale(X: Array, least: float) -> None:
    peaks = (max(float(block.max(initial=0)), -float(block.min(initial=0))) for _, block in row_blocks(X))
    peak = max(peaks, default=0)
    if peak and not least <= peak <= LARGEST:
        raise InputError(
            f"The features reach {peak:.2g}, and float32 arithmetic needs a largest value from {SMALLEST:g} to "
            f"{LARGEST:g}. Rescale them, or set normalize = true."
        )
