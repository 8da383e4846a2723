"""Patches at several sizes, described by their gradients and their local binary patterns."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from weakbench import Array
from weakbench_plugins.features.hog import hog_cells
from weakbench_plugins.features.pooling import normalize
from weakbench_plugins.imaging import grey, resized
from weakbench_plugins.parameters import (
    Count,
    explained,
)

RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_CODES = np.arange(256, dtype=np.uint8)
# A pattern is uniform if its ring changes at most twice. Those 58 get a bin each, and the rest share one.
_UNIFORM = np.bitwise_count(_CODES ^ (_CODES << 1 | _CODES >> 7)) <= 2
PATTERN_BINS = 59
BIN_OF_CODE = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, PATTERN_BINS - 1)

type PatchSizes = Annotated[
    Sequence[Annotated[int, Field(ge=4, multiple_of=2)]],
    Field(min_length=1),
    explained("it must list even sizes of 4 or more, as in [16, 24]"),
]


class HogLbp:
    """Describes patches of several sizes by HOG and local binary patterns.

    183 numbers of unit length for each square patch: 2 x 2 HOG cells of 31, then 59 pattern frequencies.

    The two halves weigh the same. Patches of one size overlap by half. Images are shrunk until their longer
    side is at most `max_size`, and a side shorter than the largest patch is stretched to it.
    """

    citation = (
        "Lin et al., Large-Scale Image Classification: Fast Feature Extraction and SVM Training, CVPR 2011"
    )

    def __init__(self, patches: PatchSizes = (16, 24, 32), max_size: Count = 300) -> None:
        self.patches = patches
        self.max_size = max_size

    @property
    def working_size(self) -> int:
        return self.max_size

    def describe(self, image: Array) -> tuple[Array, Array]:
        image = grey(image)
        shrink = min(1, self.max_size / max(image.shape))
        small = resized(image, *(max(*self.patches, round(side * shrink)) for side in image.shape))
        patterns, stretch = pattern_bins(small), np.divide(image.shape, small.shape)
        descriptors, positions = [], []
        for size in self.patches:
            cell = size // 2
            gradients = np.concatenate(_quarters(hog_cells(small, cell)), axis=2)
            rows, columns = np.indices(gradients.shape[:2]).reshape(2, -1)
            gradients = gradients.reshape(len(rows), -1)
            textures = np.sum(_quarters(_cell_counts(patterns, cell)), axis=0).reshape(len(rows), -1)
            normalize(gradients, "l2")
            normalize(textures, "sqrt")
            descriptors.append(np.hstack([gradients, textures]) * np.float32(0.5**0.5))
            x, y = (columns + 1) * cell * stretch[1], (rows + 1) * cell * stretch[0]
            positions.append(np.column_stack([x, y, np.full_like(x, size / shrink), np.zeros_like(x)]))
        return np.concatenate(descriptors), np.concatenate(positions, dtype=np.float32)


def pattern_bins(image: Array) -> Array:
    """Each pixel's bin, from which of its 8 neighbours are at least as bright."""
    height, width = image.shape
    padded, codes = np.pad(image, 1, mode="edge"), np.zeros(image.shape, np.uint8)
    for top, left in RING:
        codes += codes + (padded[top : top + height, left : left + width] >= image)
    return BIN_OF_CODE.take(codes)


def _cell_counts(patterns: Array, cell: int) -> Array:
    rows, columns = (side // cell for side in patterns.shape)
    cells = (np.arange(rows * cell) // cell * columns)[:, None] + np.arange(columns * cell) // cell
    bins = cells * PATTERN_BINS + patterns[: rows * cell, : columns * cell]
    counts = np.bincount(bins.ravel(), minlength=rows * columns * PATTERN_BINS)
    return counts.reshape(rows, columns, PATTERN_BINS).astype(np.float32)


def _quarters(cells: Array) -> list[Array]:
    return [cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]]
