"""Upright SIFT descriptors on a regular grid."""

import math
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.imaging import grey, resized
from weakbench_plugins.lanes import (
    Lanes,
    converted,
    inlined,
    joined,
    load,
    maximum,
    minimum,
    repeated,
    sqrt,
    store,
    total,
    where,
    zipped,
)
from weakbench_plugins.parameters import (
    Amount,
    Count,
)

CLIP = 0.2
ORIENTATIONS = 8
# So many pixels of a row are handled at once.
RUN = 16
VOTES = RUN * ORIENTATIONS
# Wide images are swept in strips of about so many pixels, whose rows stay in the cache.
STRIP = 512


class DenseSift:
    """Describes a regular grid of patches by upright SIFT.

    4 x 4 cells of 8 orientations for each `patch` x `patch` square, every `step` pixels.

    Images are shrunk until their longer side is at most `max_size`, and a side shorter than a patch is
    stretched to one. Descriptors have unit length, except those of patches whose gradients fall below
    `contrast`: these stay short, so that noise in a flat sky doesn't pass for texture.
    """

    citation = "Lowe, Distinctive Image Features from Scale-Invariant Keypoints, IJCV 2004"

    def __init__(
        self,
        step: Count = 8,
        patch: Annotated[int, Field(ge=4, multiple_of=4)] = 16,
        max_size: Count = 300,
        contrast: Amount = 1.0,
    ) -> None:
        self.step = step
        self.patch = patch
        self.max_size = max_size
        self.contrast = contrast

    @property
    def working_size(self) -> int:
        return self.max_size

    def describe(self, image: Array) -> tuple[Array, Array]:
        image = grey(image)
        size, top, left, positions = _grid(image.shape, self.step, self.patch, self.max_size)
        image = image if size == image.shape else resized(image, *size)
        # Unlike numba, numpy asks for huge pages, which spare a large result most of its page faults.
        descriptors = np.empty((len(positions), 128), np.float32)
        _describe(image, top, left, self.step, self.patch // 4, float(self.contrast), descriptors)
        return descriptors, positions.copy()


@lru_cache(maxsize=32)
def _grid(
    shape: tuple[int, int], step: int, patch: int, max_size: int
) -> tuple[tuple[int, int], int, int, Array]:
    """The working size, the first corner of a centred grid of patches, and their positions in the original."""
    shrink = min(1, max_size / max(shape))
    height, width = (max(patch, round(side * shrink)) for side in shape)
    tops, lefts = (np.arange((side - patch) % step // 2, side - patch + 1, step) for side in (height, width))
    positions = np.zeros((len(tops), len(lefts), 4), np.float32)
    positions[..., 0] = (lefts + patch / 2) * shape[1] / width
    positions[..., 1] = (tops[:, None] + patch / 2) * shape[0] / height
    positions[..., 2] = patch * max(shape) / max(height, width)
    return (height, width), int(tops[0]), int(lefts[0]), positions.reshape(-1, 4)


class Rings(NamedTuple):
    """The latest rows of each stage. Only these are kept, so the work stays in the cache."""

    pixels: Array
    votes: Array
    sums: Array
    cells: Array


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(image: Array, top: int, left: int, step: int, cell: int, contrast: float, out: Array) -> None:
    """Fill `out` with the patches of the grid that starts at `top` and `left`, a strip of columns at a time."""
    height, width = image.shape
    rows, columns = (height - 4 * cell) // step + 1, (width - 4 * cell) // step + 1
    patches = out.reshape(rows, columns, 128)
    # At a contrast of 1, a 16 px patch needs a raw length of 1 for grey values in [0, 1].
    least_length = np.float32(max(contrast * 255 * cell**2 / 16, 1e-6))
    centres, window = np.zeros(height, np.bool_), np.empty(cell, np.float32)
    for y in range(top + cell // 2, top + cell // 2 + rows * step, step):
        centres[y] = centres[y + cell] = centres[y + 2 * cell] = centres[y + 3 * cell] = True
    for shift in range(cell):
        window[shift] = 1 - shift / cell
    across = math.ceil(columns / math.ceil(width / STRIP))
    span = (across - 1) * step + 5 * cell + 1
    rings = _rings(span, cell)
    for first in range(0, columns, across):
        x = left + first * step + cell // 2
        start = max(x - cell, 0)
        strip, corner = image[:, start : x - cell + span], (top + cell // 2 + 3 * cell, x - start)
        _sweep(strip, centres, corner, step, window, least_length, rings, patches[:, first : first + across])


@njit(cache=True, nogil=True, forceinline=True)
def _rings(width: int, cell: int) -> Rings:
    """In one allocation. Every row starts on a cache line, and each ring has a power of two of them."""
    narrow, rows = width + -width % RUN + 2 * RUN, 4
    wide = ORIENTATIONS * (narrow + 2 * cell)
    while rows < 2 * cell:
        rows *= 2
    room = np.empty(RUN + 4 * narrow + (3 * rows + 1) * wide, np.float32)
    room = room[-np.int64(room.ctypes.data) // room.itemsize % RUN :]
    histograms = room[4 * narrow :][: (3 * rows + 1) * wide].reshape(3 * rows + 1, wide)
    # Spare lanes read past the end of the sums, where denormal leftovers would be slow.
    histograms[rows] = 0
    pixels = room[: 4 * narrow].reshape(4, narrow)
    return Rings(pixels, histograms[:rows], histograms[rows : rows + 1], histograms[rows + 1 :])


@inlined
def _start(ring: Array, y: int) -> int:
    """Where a ring holds the image's row `y`."""
    return (y & len(ring) - 1) * ring.shape[1]


@inlined
def _sweep(
    image: Array,
    centres: Array,
    corner: tuple[int, int],
    step: int,
    window: Array,
    least_length: np.float32,
    rings: Rings,
    patches: Array,
) -> None:
    """Go down the image once. Patches that overlap share each row of cells.

    `centres` marks the rows on which cells are centred, and `corner` is the first patch's bottom left cell.
    """
    (height, width), (bottom, left), cell = image.shape, corner, len(window)
    read = voted = done = 0
    for y in range(height):
        if not centres[y]:
            continue
        for row in range(max(voted, y - cell + 1), min(y + cell, height)):
            # A row that is loaded just after it was stored makes the processor wait.
            for ahead in range(max(read, row - 1), min(row + 3, height)):
                _read(image[ahead], rings.pixels, _start(rings.pixels, ahead) + RUN)
            _vote(row, height, width, rings.pixels, rings.votes)
            read, voted = row + 3, row + 1
        _blur(y, height, width, window, rings.votes, rings.sums, rings.cells)
        if y == bottom + done * step:
            for i in range(patches.shape[1]):
                patch = _patch(rings.cells, y, left + i * step, cell)
                store(patches[done, i], 0, _normalized(patch, least_length))
            done += 1


@inlined
def _read(row: Array, pixels: Array, start: int) -> None:
    """Copy a row as floats, and continue its slope past both ends."""
    width = len(row)
    store(pixels, start - RUN, repeated(np.float32(2 * np.int32(row[0]) - row[1]), RUN))
    for x in range(0, width, RUN if width >= RUN else 1):
        if width >= RUN:
            first = min(x, width - RUN)
            store(pixels, start + first, converted(load(row, first, RUN), np.float32))
        else:
            store(pixels, start + x, repeated(np.float32(row[x]), RUN))
    store(pixels, start + width, repeated(np.float32(2 * np.int32(row[-1]) - row[-2]), RUN))


@inlined
def _vote(y: int, height: int, width: int, pixels: Array, votes: Array) -> None:
    """Share each gradient's length between its two nearest orientations.

    Gradients are differences across two pixels; at the border, twice the difference across one.
    """
    above, below = _start(pixels, max(y - 1, 0)) + RUN, _start(pixels, min(y + 1, height - 1)) + RUN
    row, target, gain = _start(pixels, y) + RUN, _start(votes, y), 1 if 0 < y < height - 1 else 2
    for x in range(0, width, RUN):
        dx = load(pixels, row + x + 1, RUN) - load(pixels, row + x - 1, RUN)
        dy = gain * (load(pixels, below + x, RUN) - load(pixels, above + x, RUN))
        length, angle = sqrt(dx * dx + dy * dy), _angle(dx, dy)
        for orientation in range(ORIENTATIONS):
            gap = abs(angle - orientation) if orientation else minimum(angle, 8 - angle)
            store(votes, target + ORIENTATIONS * x + RUN * orientation, maximum(length - length * gap, 0))


@inlined
def _angle(dx: Lanes, dy: Lanes) -> Lanes:
    """In eighths of a turn, to within a tenth of a degree."""
    run, rise = abs(dx), abs(dy)
    slope = minimum(run, rise) / maximum(maximum(run, rise), 1)
    angle = slope + slope * (1 - slope) * (0.3116 + 0.0844 * slope)
    angle = where(rise > run, 2 - angle, angle)
    angle = where(dx < 0, 4 - angle, angle)
    return where(dy < 0, 8 - angle, angle)


@inlined
def _blur(y: int, height: int, width: int, window: Array, votes: Array, sums: Array, cells: Array) -> None:
    """The histogram of a cell centred on each pixel of row `y`: a triangular window down, then across."""
    margin, length = ORIENTATIONS * len(window), ORIENTATIONS * width
    for x in range(0, length, VOTES):
        run = load(votes, _start(votes, y) + x, VOTES)
        for shift in range(1, len(window)):
            above, below = _start(votes, max(y - shift, 0)), _start(votes, min(y + shift, height - 1))
            run += window[shift] * (load(votes, above + x, VOTES) + load(votes, below + x, VOTES))
        # From a run of pixels for each orientation to the orientations of each pixel.
        store(sums, margin + x, zipped(zipped(zipped(run))))
    first, last = load(sums, margin, ORIENTATIONS), load(sums, margin + length - ORIENTATIONS, ORIENTATIONS)
    for x in range(0, margin, ORIENTATIONS):
        store(sums, x, first)
        store(sums, margin + length + x, last)
    for x in range(0, length, VOTES):
        run = load(sums, margin + x, VOTES)
        for shift in range(1, len(window)):
            before, after = margin + x - ORIENTATIONS * shift, margin + x + ORIENTATIONS * shift
            run += window[shift] * (load(sums, before, VOTES) + load(sums, after, VOTES))
        store(cells, _start(cells, y) + x, run)


@inlined
def _patch(cells: Array, bottom: int, left: int, cell: int) -> Lanes:
    """4 x 4 histograms, given the centre of the bottom left one."""
    upper = joined(_four(cells, bottom - 3 * cell, left, cell), _four(cells, bottom - 2 * cell, left, cell))
    return joined(upper, joined(_four(cells, bottom - cell, left, cell), _four(cells, bottom, left, cell)))


@inlined
def _four(cells: Array, y: int, left: int, cell: int) -> Lanes:
    x, gap = _start(cells, y) + ORIENTATIONS * left, ORIENTATIONS * cell
    first = joined(load(cells, x, ORIENTATIONS), load(cells, x + gap, ORIENTATIONS))
    return joined(
        first, joined(load(cells, x + 2 * gap, ORIENTATIONS), load(cells, x + 3 * gap, ORIENTATIONS))
    )


@inlined
def _normalized(patch: Lanes, least_length: np.float32) -> Lanes:
    length, one = np.sqrt(total(patch * patch)), np.float32(1)
    clipped = minimum(patch * (one / max(length, least_length)), CLIP)
    return clipped * (one / np.sqrt(total(clipped * clipped)) if length >= least_length else one)
