"""OpenCV's shrinking over areas, for grey images and several times as fast where the factor is not whole."""

import math

import cv2
import numpy as np

from weakbench import Array
from weakbench_plugins.compiling import njit

# OpenCV leaves out a pixel of which an area covers less.
SLIVER = 1e-3


def shrunk(image: Array, height: int, width: int) -> Array:
    """Whole rows are quick to average, so the image is turned to average its columns."""
    # The allocator keeps a single piece for the next image, where it would hand two back to the system.
    columns, rows = np.empty((2, width, len(image)), np.float32)
    _average_rows(cv2.transpose(image), columns)
    means = columns.ravel()[: height * width].reshape(height, width)
    _average_rows(cv2.transpose(columns, rows.reshape(-1, width)), means)
    return cv2.convertScaleAbs(means)


@njit(cache=True, nogil=True, error_model="numpy")
def _average_rows(image: Array, means: Array) -> None:
    scale = len(image) / len(means)
    for y in range(len(means)):
        mean, top, bottom = means[y], y * scale, min(y * scale + scale, len(image))
        mean[:] = 0
        for source in range(math.floor(top + SLIVER), math.ceil(bottom - SLIVER)):
            row, weight = image[source], np.float32((min(source + 1, bottom) - max(source, top)) / scale)
            for x in range(len(mean)):
                mean[x] += weight * np.float32(row[x])
