"""Ridge regression under a linear or a Gaussian kernel, in time linear in the images (Nystroem's method).

Landmarks are the means of random cells, which cover the images far better than as many single images do.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg

from weakbench import Array, row_blocks, row_slices
from weakbench_plugins.solvers.one_hot import one_hot
from weakbench_plugins.solvers.ridge import Ridge

Kernel = Literal["linear", "rbf"]

JITTER = 1e-3
IMAGES_PER_LANDMARK = 10


class Embedding(NamedTuple):
    ridge: Ridge
    centre: Array
    scale: float
    landmarks: Array | None = None


def embed(X: Array, kernel: str, gamma: float, n_landmarks: int, rng: np.random.Generator) -> Embedding:
    """`gamma` is in units of one over the mean squared distance between two images."""
    centre = X.mean(axis=0, dtype=np.float64).astype(np.float32)
    blocks = (block - centre for _, block in row_blocks(X))
    variance = sum(np.vecdot(block, block).sum(dtype=np.float64) for block in blocks) / len(X)
    scale = (gamma / (2 * float(variance) or 1.0)) ** 0.5

    def scaled(images: Array) -> Array:
        moved: Array = images - centre
        moved *= scale
        return moved

    if kernel == "linear" and min(X.shape) <= n_landmarks:
        return Embedding(Ridge(X, scaled), centre, scale)
    if len(X) <= n_landmarks:
        landmarks = scaled(X)
    else:
        sample = rng.permutation(len(X))[: IMAGES_PER_LANDMARK * n_landmarks]
        landmarks = _cell_means(scaled(X[sample]), n_landmarks)
    own = similarities(landmarks, landmarks, kernel).astype(float)
    own += JITTER * (own.diagonal().mean() or 1.0) * np.eye(len(own))
    factor = np.asfortranarray(linalg.cholesky(own, lower=True), np.float32)
    ridge = Ridge(X, lambda images: similarities(scaled(images), landmarks, kernel), factor)
    return Embedding(ridge, centre, scale, landmarks)


def similarities(X: Array, landmarks: Array | None, kernel: str) -> Array:
    """The kernel between centred, scaled images and the landmarks; the images themselves if there are none."""
    if landmarks is None:
        return X
    products = X @ landmarks.T
    if kernel == "rbf":
        products *= 2
        products -= np.vecdot(X, X)[:, None]
        products -= np.vecdot(landmarks, landmarks)
        np.exp(products, out=products)
    return products


def _cell_means(sample: Array, count: int) -> Array:
    """One step of spherical k-means. Each mean gets its members' length, so that it is no closer to
    strangers than they are."""
    lengths = np.sqrt(np.vecdot(sample, sample))
    seeds = sample[:count] / np.maximum(lengths[:count, None], 1e-12)
    blocks = row_slices(sample, width=count)
    cells = np.concatenate([(sample[rows] @ seeds.T).argmax(axis=1) for rows in blocks])
    cells[:count] = np.arange(count)
    members = one_hot(cells).T
    sums = members @ sample
    wanted = members @ lengths / members.sum(axis=1)
    return sums * (wanted / np.maximum(np.sqrt(np.vecdot(sums, sums)), 1e-12))[:, None]
