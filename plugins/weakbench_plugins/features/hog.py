"""Histograms of oriented gradients, in Felzenszwalb's form of 31 numbers a cell."""

from collections.abc import Sequence
from typing import Self

import numpy as np

import weakbench
from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.imaging import checked, resized
from weakbench_plugins.lanes import Lanes, inlined, load, minimum, repeated, store, total
from weakbench_plugins.parameters import (
    Count,
)

AXES = 9
DIRECTIONS = 2 * AXES
# A column of pixels votes for each direction in the cell above and in the one below.
VOTES = 2 * DIRECTIONS
CELL_LENGTH = 3 * AXES + 4
CLIP = np.float32(0.2)
# Slopes of the borders between the directions of the first quadrant.
BORDERS = tuple(np.tan((np.arange(AXES // 2) + 0.5) * np.pi / AXES).astype(np.float32))


class Hog:
    """Describes the whole image by histograms of oriented gradients.

    HOG of the image squeezed to `size` x `size` pixels, in square cells of `cell` pixels.

    A cell holds 18 directed and 9 undirected orientations and 4 gradient energies, so the defaults give
    8 x 8 x 31 = 1,984 numbers.
    """

    data_independent = True
    citation = (
        "Felzenszwalb, Girshick, McAllester and Ramanan, Object Detection with Discriminatively Trained "
        "Part-Based Models, TPAMI 2010"
    )

    def __init__(self, size: Count = 64, cell: Count = 8) -> None:
        self.size = size
        self.cell = cell

    def check_parameters(self) -> None:
        if self.size % self.cell:
            raise weakbench.InputError(f"size ({self.size}) must be a multiple of cell ({self.cell}).")

    @property
    def working_size(self) -> int:
        return self.size

    def fit(self, images: Sequence[Array] = ()) -> Self:
        weakbench.check_annotations(self)
        return self

    def transform(self, images: Sequence[Array]) -> Array:
        self.check_parameters()
        vectors = np.empty((len(images), (self.size // self.cell) ** 2 * CELL_LENGTH), np.float32)
        for vector, image in zip(vectors, images, strict=True):
            vector[:] = hog_cells(resized(checked(image), self.size, self.size), self.cell).ravel()
        return vectors


def hog_cells(image: Array, cell: int) -> Array:
    """Cells (rows, columns, 31) of a uint8 grey or RGB image. Pixels past the last whole cell are left out."""
    height, width = image.shape[0] // cell * cell, image.shape[1] // cell * cell
    planes = (image.transpose(2, 0, 1) if image.ndim == 3 else image[None])[:, :height, :width]
    return _normalized(_histograms(planes.copy(), cell))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _histograms(planes: Array, cell: int) -> Array:
    """Each pixel votes for its nearest direction, bilinearly in four cells. The result has a spare border."""
    channels, height, width = planes.shape
    inner = max(width - 2, 0)
    histograms = np.zeros((height // cell + 2, width // cell + 2, DIRECTIONS), np.float32)
    # Votes go to pixel columns first, where neighbours never wait for each other's sums.
    columns = np.zeros((inner, DIRECTIONS, 2), np.float32)
    band = np.zeros((histograms.shape[1], DIRECTIONS, 2), np.float32)
    dx, dy, energy = np.empty(inner, np.float32), np.empty(inner, np.float32), np.empty(inner, np.float32)
    directions = np.empty(inner, np.uint32)
    for y in range(1, height - 1):
        energy[:] = -1
        for channel in range(channels):
            _keep_strongest(
                planes[channel, y - 1], planes[channel, y], planes[channel, y + 1], dx, dy, energy
            )
        for x in range(inner):
            run, rise = abs(dx[x]), abs(dy[x])
            direction = 0
            for border in BORDERS:
                direction += rise > border * run
            direction = AXES - direction if dx[x] < 0 else direction
            directions[x] = DIRECTIONS - direction if (dy[x] < 0) & (direction > 0) else direction
            energy[x] = np.sqrt(energy[x]) * np.float32(1 / 255)
        row, lower = _between_cells(y, cell)
        for x in range(inner):
            columns[x, directions[x], 0] += energy[x] * (np.float32(1) - lower)
            columns[x, directions[x], 1] += energy[x] * lower
        if y == height - 2 or _between_cells(y + 1, cell)[0] != row:
            _spread(columns, band, histograms[row], histograms[row + 1], cell)
    return histograms


@njit(cache=True, nogil=True, fastmath=True)
def _keep_strongest(above: Array, row: Array, below: Array, dx: Array, dy: Array, energy: Array) -> None:
    for x in range(len(energy)):
        across = np.float32(row[x + 2]) - np.float32(row[x])
        down = np.float32(below[x + 1]) - np.float32(above[x + 1])
        squared = across * across + down * down
        if squared > energy[x]:
            dx[x], dy[x], energy[x] = across, down, squared


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _between_cells(pixel: int, cell: int) -> tuple[int, np.float32]:
    """The cell whose centre precedes the pixel, counting the spare border, and the next cell's share."""
    place = (pixel + 0.5) / cell + 0.5
    return int(place), np.float32(place - int(place))


@inlined
def _spread(columns: Array, band: Array, upper: Array, lower: Array, cell: int) -> None:
    """Move the votes from the columns of pixels to a `band` of cells, and on to two rows of histograms."""
    for x in range(len(columns)):
        (left, share), votes = _between_cells(x + 1, cell), load(columns[x], 0, VOTES)
        store(band[left], 0, load(band[left], 0, VOTES) + (votes - share * votes))
        store(band[left + 1], 0, load(band[left + 1], 0, VOTES) + share * votes)
        store(columns[x], 0, repeated(np.float32(0), VOTES))
    for x in range(len(band)):
        for direction in range(DIRECTIONS):
            upper[x, direction] += band[x, direction, 0]
            lower[x, direction] = band[x, direction, 1]
        store(band[x], 0, repeated(np.float32(0), VOTES))


@inlined
def _undirected(histogram: Array) -> Lanes:
    return load(histogram, 0, AXES) + load(histogram, AXES, AXES)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _normalized(histograms: Array) -> Array:
    """Scale each cell by each of its four 2 x 2 blocks, clip, and sum over blocks and over orientations."""
    rows, columns = histograms.shape[0] - 2, histograms.shape[1] - 2
    energy, cells = np.empty((rows, columns), np.float32), np.empty((rows, columns, CELL_LENGTH), np.float32)
    for y in range(rows):
        for x in range(columns):
            undirected = _undirected(histograms[y + 1, x + 1])
            energy[y, x] = total(undirected * undirected)
    for y in range(rows):
        for x in range(columns):
            _normalize_cell(histograms, energy, y, x, cells)
    return cells


@inlined
def _normalize_cell(histograms: Array, energy: Array, y: int, x: int, cells: Array) -> None:
    histogram, cell = histograms[y + 1, x + 1], cells[y, x]
    directed, undirected = load(histogram, 0, DIRECTIONS), _undirected(histogram)
    directions, axes = repeated(np.float32(0), DIRECTIONS), repeated(np.float32(0), AXES)
    for block in range(4):
        v = min(max(y + (1 if block >= 2 else -1), 0), len(energy) - 1)
        u = min(max(x + (1 if block % 2 else -1), 0), energy.shape[1] - 1)
        around = energy[y, x] + energy[y, u] + energy[v, x] + energy[v, u]
        scale = np.float32(1) / np.sqrt(around + np.float32(1e-4))
        clipped = minimum(scale * undirected, CLIP)
        directions, axes = directions + minimum(scale * directed, CLIP), axes + clipped
        cell[3 * AXES + block] = total(clipped) * np.float32(DIRECTIONS**-0.5)
    store(cell, 0, 0.5 * directions)
    store(cell, DIRECTIONS, 0.5 * axes)
