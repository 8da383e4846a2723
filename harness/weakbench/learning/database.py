"""What an index is given, made without holding it whole: vectors, or each image's local descriptors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import ArrayWriter, release_pages
from weakbench.components.description import describe
from weakbench.learning.inputs import centred, private

Pair = tuple[Array, Array]
"""One image's descriptors and their positions."""


@dataclass(eq=False)
class Descriptors(Sequence[Pair]):
    """A pair for each image, copied out of arrays that may lie on disk when it is asked for."""

    descriptors: Array
    positions: Array
    spans: Array
    """Each image's first row, and the row after its last."""

    @staticmethod
    def end_to_end(descriptors: Array, positions: Array, counts: Array) -> Descriptors:
        ends = np.cumsum(counts, dtype=np.int64)
        return Descriptors(descriptors, positions, np.column_stack([ends - counts, ends]))

    @staticmethod
    def of(pairs: Iterable[Pair]) -> Descriptors:
        descriptors, positions, counts = ArrayWriter(), ArrayWriter(), []
        for own, places in pairs:
            descriptors.append(own)
            positions.append(places)
            counts.append(len(own))
        return Descriptors.end_to_end(descriptors.finish(), positions.finish(), np.array(counts, np.int64))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, where: Any) -> Any:
        if not isinstance(where, int | np.integer):
            return replace(self, spans=self.spans[where])
        parts = [array[slice(*self.spans[where])] for array in (self.descriptors, self.positions)]
        pair = tuple(np.array(part) for part in parts)
        for part in parts:
            release_pages(part)
        return pair


def pairs_for(index: Any, images: Descriptors) -> Sequence[Pair]:
    """A list, unless the index says that it can do without."""
    return images if describe(type(index)).streams_descriptors else list(images)


def centred_copy(X: Array, mean: Array | None) -> Array:
    """`centred`, and an index's own to overwrite unless it lies on disk."""
    return centred(private(X) if mean is None else X, mean)
