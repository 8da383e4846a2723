"""Weak geometric consistency: true matches between two images share one rotation and one zoom.

An image has two histograms, end to end: its votes by change of angle, then by change of log scale.
"""

from typing import Literal

import numpy as np

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.dictionaries.approximate_kmeans import grouped

ANGLE_BINS = 64
SCALE_BINS = 32
BINS_PER_OCTAVE = 4
BINS = ANGLE_BINS + 2 * SCALE_BINS - 1
# `turn` and `zoom` are the differences of the two keypoints' bins.
MATCH = np.dtype([("image", "<i4"), ("vote", "<f4"), ("turn", "i1"), ("zoom", "i1")])
type Prior = Literal["none", "upright", "quarter-turns"]
EXPECTED_ROTATIONS = {"upright": 1, "quarter-turns": 4}


def poses(positions: Array) -> Array:
    """Each keypoint's angle bin and scale bin. The scale bins span 2 to 512 pixels."""
    angles = np.floor(positions[:, 3] * (ANGLE_BINS / (2 * np.pi))) % ANGLE_BINS
    scales = np.minimum(BINS_PER_OCTAVE * np.log2(np.maximum(positions[:, 2] / 2, 1)), SCALE_BINS - 1)
    return np.column_stack([angles, scales]).astype(np.int8)


def prior_weights(prior: Prior) -> Array:
    """1 at an expected rotation and at equal scale, falling smoothly to 1/2 away from them."""
    if prior == "none":
        return np.ones(BINS, np.float32)
    turns = np.arange(ANGLE_BINS) / ANGLE_BINS
    octaves = np.arange(1 - SCALE_BINS, SCALE_BINS) / BINS_PER_OCTAVE
    closeness = np.cos(np.pi * EXPECTED_ROTATIONS[prior] * turns) ** 2, np.exp(-(octaves**2) / 2)
    return (1 + np.concatenate(closeness, dtype=np.float32)) / 2


def consistent_votes(matches: Array, n_images: int, prior: Prior) -> Array:
    """For each image, the lower of the peaks of its two histograms."""
    return _lower_peaks(
        matches, *grouped(np.ascontiguousarray(matches["image"]), n_images), prior_weights(prior)
    )


@njit(cache=True, nogil=True, fastmath=True)
def _lower_peaks(matches: Array, order: Array, starts: Array, prior: Array) -> Array:
    """A peak is the sum of three neighbouring bins, which forgives rounding at their borders."""
    votes, row = np.zeros(len(starts) - 1, np.float32), np.zeros(BINS, np.float32)
    for image in range(len(votes)):
        if starts[image] < starts[image + 1]:
            for place in order[starts[image] : starts[image + 1]]:
                match = matches[place]
                row[match["turn"] % ANGLE_BINS] += match["vote"]
                row[ANGLE_BINS + SCALE_BINS - 1 + match["zoom"]] += match["vote"]
            turn, zoom = np.float32(0), np.float32(0)
            for i in range(ANGLE_BINS):
                turn = max(turn, prior[i] * (row[(i - 1) % ANGLE_BINS] + row[i] + row[(i + 1) % ANGLE_BINS]))
            for i in range(ANGLE_BINS + 1, BINS - 1):
                zoom = max(zoom, prior[i] * (row[i - 1] + row[i] + row[i + 1]))
            votes[image] = min(turn, zoom)
            row[:] = 0
    return votes
