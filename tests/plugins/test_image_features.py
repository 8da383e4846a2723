"""Pixels, HOG, dense SIFT and k-means."""

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

import weakbench
from weakbench_plugins.imaging import resized
from weakbench_plugins.solvers.kmeans import kmeans, nearest, nearest_k

SHAPES = [(1, 1), (1, 1, 3), (2, 900), (32, 32, 3), (97, 61), (1500, 2000, 3)]


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(("name", "length"), [("pixels", 768), ("hog", 1984)])
def test_any_image_gives_a_vector_of_one_length(name, length):
    features = weakbench.create("features", name).fit([])
    vectors = features.transform([noise(*shape) for shape in SHAPES])
    assert vectors.shape == (len(SHAPES), length)
    assert np.isfinite(vectors).all()
    grey, as_rgb = features.transform([noise(40, 50), np.dstack([noise(40, 50)] * 3)])
    assert grey == pytest.approx(as_rgb)
    with pytest.raises(weakbench.InputError, match="uint8"):
        features.transform([np.zeros((8, 8))])


def test_pixels_average_over_areas():
    image = np.kron([[0, 255], [51, 102]], np.ones((50, 50))).astype(np.uint8)
    vector = weakbench.create("features", "pixels", size=2).transform([image])[0]
    assert vector[::3] == pytest.approx([0, 1, 0.2, 0.4])


@pytest.mark.parametrize("direction", range(18))
def test_hog_finds_the_direction_of_a_ramp_in_the_strongest_channel(direction):
    y, x = np.mgrid[-8:8, -8:8]
    ramp = 128 + 10 * (x * np.cos(direction * np.pi / 9) + y * np.sin(direction * np.pi / 9))
    image = np.dstack([128 + 3 * y, ramp.round(), 128 - 3 * x]).astype(np.uint8)
    cells = weakbench.create("features", "hog", size=16, cell=4).transform([image]).reshape(16, 31)
    expected = np.zeros(31)
    # All four blocks are clipped at 0.2.
    expected[[direction, 18 + direction % 9]], expected[27:] = 0.4, 0.2 / np.sqrt(18)
    assert cells == pytest.approx(np.tile(expected, (16, 1)), abs=1e-5)


def slow_sift(image, centres, patch):
    cell = patch // 4
    dy, dx = np.gradient(2 * image.astype(float) / 255)
    turns = (np.arctan2(dy, dx)[..., None] / (np.pi / 4) - np.arange(8) + 4) % 8 - 4
    cells = np.hypot(dx, dy)[..., None] * np.maximum(1 - abs(turns), 0)
    for axis in (0, 1):
        cells = ndimage.convolve1d(cells, 1 - abs(np.arange(1 - cell, cell)) / cell, axis, mode="nearest")
    offsets = np.arange(4) * cell + cell // 2 - patch // 2
    raw = np.array([cells[np.ix_(y + offsets, x + offsets)].ravel() for x, y in centres.astype(int)])
    lengths = np.linalg.norm(raw, axis=1, keepdims=True) * 16 / cell**2
    clipped = np.minimum(raw * 16 / cell**2 / np.maximum(lengths, 1), 0.2)
    return np.where(lengths >= 1, clipped / np.linalg.norm(clipped, axis=1, keepdims=True), clipped)


@pytest.mark.parametrize(("step", "patch"), [(8, 16), (6, 16), (2, 8), (4, 12), (3, 4), (25, 16)])
def test_dense_sift_follows_its_definition(step, patch):
    image = noise(59, 70)
    image[:, 35:] //= 64
    descriptors, positions = weakbench.create("descriptor", "dense-sift", step=step, patch=patch).describe(
        image
    )
    assert len(descriptors) == ((59 - patch) // step + 1) * ((70 - patch) // step + 1)
    assert abs(descriptors - slow_sift(image, positions[:, :2], patch)).max() < 4e-3
    lengths = np.linalg.norm(descriptors, axis=1)
    assert lengths.min() < 0.9 < lengths.max()


@given(
    extra=st.tuples(st.integers(0, 40), st.integers(0, 40)),
    step=st.integers(1, 20),
    patch=st.sampled_from([4, 8, 12, 16, 20, 36]),
)
@example(extra=(3, 1100), step=6, patch=16)
@example(extra=(0, 1030), step=700, patch=4)
@example(extra=(600, 1), step=8, patch=8)
def test_dense_sift_follows_its_definition_at_any_shape(extra, step, patch):
    image = noise(patch + extra[0], patch + extra[1])
    sift = weakbench.create("descriptor", "dense-sift", step=step, patch=patch, max_size=2000)
    descriptors, positions = sift.describe(image)
    assert abs(descriptors - slow_sift(image, positions[:, :2], patch)).max() < 4e-3


@given(shape=st.tuples(st.integers(1, 250), st.integers(1, 250)), data=st.data())
def test_grey_images_shrink_as_opencv_shrinks_them(shape, data):
    image, (height, width) = noise(*shape), (data.draw(st.integers(1, side)) for side in shape)
    expected = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    gaps = cv2.absdiff(resized(image, height, width), expected)
    # Where a processor fuses multiplying and adding, a mean midway between two levels may go either way.
    assert gaps.max() <= 1
    assert gaps.sum() <= 1 + 0.1 * gaps.size


@pytest.mark.parametrize("shape", SHAPES)
def test_dense_sift_has_a_centred_grid_in_the_pixels_of_any_image(shape):
    descriptors, positions = weakbench.create("descriptor", "dense-sift").describe(
        np.full(shape, 9, np.uint8)
    )
    assert len(descriptors)
    assert not descriptors.any()
    assert positions[:, :2].mean(axis=0) == pytest.approx(np.divide(shape[1::-1], 2), rel=0.02)


@pytest.mark.parametrize("offset", [0, 1000])
def test_nearest_centres_are_exact_even_far_from_the_origin(offset):
    rng = np.random.default_rng(0)
    X, centres = (np.float32(rng.normal(offset, size=(n, 9))) for n in (700, 2100))
    distances = cdist(X, centres, "sqeuclidean")
    indices, found = nearest_k(X, centres, 3)
    assert found == pytest.approx(np.sort(distances)[:, :3], abs=0.02)
    assert np.take_along_axis(distances, indices, 1) == pytest.approx(found, abs=0.02)
    assert np.array_equal(nearest(X, centres), indices[:, 0])


def test_kmeans_converges_to_centroids_and_leaves_none_empty():
    points = np.random.default_rng(0).normal(size=(100, 3))
    X = np.vstack([points, np.zeros((400, 3))])
    centres = kmeans(X, 10, seed=0, rounds=100)
    labels = nearest(X, centres)
    assert centres == pytest.approx(np.array([X[labels == k].mean(axis=0) for k in range(10)]), abs=1e-5)
