"""Bringing any image to the size and channels that a descriptor works on."""

import cv2
import numpy as np

import weakbench
from weakbench import Array


def checked(image: Array) -> Array:
    image = np.asarray(image, order="C")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise weakbench.InputError(
            "An image must be a uint8 array of shape (height, width) or (height, width, 3); "
            f"got {image.dtype} of shape {image.shape}."
        )
    return image


def grey(image: Array) -> Array:
    image = checked(image)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def resized(image: Array, height: int, width: int) -> Array:
    """Shrinking averages over areas, so nothing aliases. Enlarging is bilinear."""
    if image.shape[:2] == (height, width):
        return image
    # OpenCV halves many times faster than it shrinks by any other factor. Halving an odd side
    # shifts it by a pixel, which only a large image can spare.
    while image.shape[0] >= max(4 * height, 256) and image.shape[1] >= max(4 * width, 256):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    rows, columns = image.shape[:2]
    if image.ndim == 2 and rows >= height and columns >= width and (rows % height or columns % width):
        # Only these images need numba, which is slow to import.
        from weakbench_plugins.shrinking import shrunk

        return shrunk(image, height, width)
    shrinks = rows > height or columns > width
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
