"""Dense SIFT, HOG, sparse coding and dictionary learning beside VLFeat and SPAMS."""

from collections import deque
from functools import cache
from timeit import repeat

import cv2
import numpy as np
import pytest

import weakbench
from benchmarks.peers import blas_kernels, spams, spams_codes, spams_words, vl_dsift, vl_hog
from benchmarks.processor_time import pytestmark, seconds  # noqa: F401
from benchmarks.scenes import held_out_descriptors, scene_images, training_descriptors
from weakbench_plugins.features.hog import hog_cells


@cache
def images_of(real_data, kind):
    """Scenes, Holidays photographs, either as thumbnails, or pieces of a 12-megapixel mosaic of scenes."""
    if kind == "scenes":
        return scene_images(real_data, 0, 20)[::15]
    if kind == "photos":
        return [weakbench.read_image(file) for file in weakbench.list_images(real_data / "holidays")[::40]]
    if kind in ("32px", "32px-colour"):
        large = images_of(real_data, "scenes" if kind == "32px" else "photos")
        return [cv2.resize(image, (32, 32), interpolation=cv2.INTER_AREA) for image in large] * 10
    tiles = np.array([scene[:200, :200] for scene in scene_images(real_data, 0, 20)])
    mosaic = tiles.reshape(15, 20, 200, 200).transpose(0, 2, 1, 3).reshape(3000, 4000)
    if kind == "12MP":
        return [mosaic]
    height, width = map(int, kind.split("x"))
    return [mosaic[i : i + height, i : i + width].copy() for i in range(0, 900, 90)]


def cosines(ours, theirs):
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return np.vecdot(ours, theirs) / np.maximum(lengths, 1e-12)


def objective(X, codes, words, sparsity):
    return (np.square(X - codes @ words).sum(dtype=float) + sparsity * abs(codes).sum()) / len(X)


def peer_input(image, max_size):
    """What VLFeat leaves to its caller, done by OpenCV."""
    if image.ndim == 2:
        return image
    image, shrink = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), max_size / max(image.shape)
    if shrink < 1:
        size = [round(side * shrink) for side in image.shape[::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return image.astype(np.float32)


@pytest.mark.parametrize("step", [8, 6, 2])
@pytest.mark.parametrize(
    "kind", ["scenes", "photos", "32px", "32px-colour", "61x97", "2001x23", "23x2001", "1201x333", "12MP"]
)
def test_dense_sift(compare, report, real_data, kind, step):
    """Photographs are shrunk to 300 pixels. As in a pipeline, each image's descriptors soon make room."""
    images, max_size = images_of(real_data, kind), 300 if kind == "photos" else 4000
    theirs = [image.astype(np.float32) if image.ndim == 2 else image for image in images]
    sift = weakbench.create("descriptor", "dense-sift", step=step, max_size=max_size)

    def peer(image):
        return vl_dsift(peer_input(image, max_size), step)

    last = compare(
        lambda: deque(map(sift.describe, images), maxlen=1).pop()[0],
        lambda: deque(map(peer, theirs), maxlen=1).pop()[0],
        peer_name="VLFeat vl_dsift",
        goal=15,
        rounds=2 if kind == "12MP" else 3,
    )
    sample = slice(None, None, len(last[0]) // 10_000 + 1)
    cosine = np.median(cosines(last[0][sample], last[1][sample]))
    report(f"median cosine {cosine:.4f}")
    assert cosine >= 0.98


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("size", "cell"), [("scenes", 8), ("32px", 4), ("12MP", 8)])
def test_hog(compare, real_data, size, cell, channels):
    greys = [image[: len(image) // 8 * 8, : image.shape[1] // 8 * 8] for image in images_of(real_data, size)]
    images = [np.dstack([grey, grey[::-1], grey[:, ::-1]][:channels]) for grey in greys]
    floats = [np.ascontiguousarray(image.transpose(2, 0, 1), np.float32) / 255 for image in images]
    ours, theirs = compare(
        lambda: [hog_cells(image, cell) for image in images],
        lambda: vl_hog(floats, cell),
        peer_name="VLFeat vl_hog",
        goal=2,
    )
    ours, theirs = (np.concatenate([cells.reshape(-1, 31) for cells in found]) for found in (ours, theirs))
    # A vertical gradient lies midway between two directions, and rounding decides where VLFeat puts it.
    assert np.median(cosines(ours, theirs)) >= 0.99


@cache
def words_of(real_data, n_words):
    sample = training_descriptors(real_data)
    if n_words > 1024:
        # Learning so many words would take most of the time, so these are descriptors.
        return sample[np.linalg.norm(sample, axis=1) > 0.99][:n_words]
    return weakbench.create("dictionary", "sparse", n_words=n_words, random_state=0).fit(sample).components_


def bare_product(X, words, block):
    """The correlations that any exact coder needs, in blocks that stay in the cache."""
    for start in range(0, len(X), len(block)):
        rows = X[start : start + len(block)]
        np.matmul(rows, words.T, out=block[: len(rows)])


# About 2, 10 and 50 words a code.
SPARSITIES = {256: (1.2, 0.3, 0.014), 1024: (1.3, 0.3, 0.025), 8000: (1.4, 0.5, 0.05)}


@pytest.mark.parametrize(("n_words", "sparsity"), [(n, s) for n in SPARSITIES for s in SPARSITIES[n]])
def test_sparse_coding(compare, report, real_data, n_words, sparsity):
    spams()
    words, X = words_of(real_data, n_words), held_out_descriptors(real_data)
    X = X[::5].copy() if sparsity < 0.1 else X

    def dictionary():
        made = weakbench.create("dictionary", "sparse", sparsity=sparsity)
        made.components_ = words
        return made

    # Each side makes its Gram matrix afresh.
    ours, theirs = compare(
        lambda: dictionary().sparse_transform(X),
        lambda: spams_codes(X, words, sparsity),
        peer_name=f"SPAMS lasso on {blas_kernels('spams')} kernels",
        goal=10,
        rounds=1 if n_words > 1024 else 3,
    )
    ready, block = dictionary(), np.empty((1024, n_words), np.float32)
    coding, product = (
        min(repeat(job, timer=seconds, number=1, repeat=2 if n_words > 1024 else 5))
        for job in (lambda: ready.sparse_transform(X), lambda: bare_product(X, words, block))
    )
    report(f"{ours.nnz / len(X):.1f} words a code; {coding / product:.2f} times the bare product")
    assert objective(X, ours, words, sparsity) <= 1.00001 * objective(X, theirs, words, sparsity)


@pytest.mark.parametrize("n_words", [1024, 256])
def test_dictionary_learning(compare, report, real_data, n_words):
    spams()
    sample, X = training_descriptors(real_data), held_out_descriptors(real_data)
    dictionary = weakbench.create("dictionary", "sparse", n_words=n_words, sparsity=0.3, random_state=0)
    results = compare(
        lambda: dictionary.fit(sample).components_,
        lambda: spams_words(sample, n_words, 0.3),
        peer_name="SPAMS trainDL",
        goal=4,
        rounds=1,
    )
    ours, theirs = (objective(X, spams_codes(X, words, 0.3), words, 0.3) for words in results)
    report(f"held-out objective {ours:.5f}, SPAMS {theirs:.5f}")
    assert ours <= theirs


@pytest.mark.parametrize("name", ["hmrf", "hmrf-sparse"])
def test_hmrf_coding_costs_little_more_than_plain_coding(compare, real_data, name):
    images, rng = scene_images(real_data, 0, 10), np.random.default_rng(0)
    sift = weakbench.create("descriptor", "dense-sift")
    described = [sift.describe(image)[0] for image in images]
    X, image_ids = np.concatenate(described), np.repeat(range(len(images)), [len(d) for d in described])
    attributes = rng.uniform(size=(len(images), 1000))
    guided = weakbench.create("dictionary", name, rounds=1, random_state=0).fit(
        X[::5], image_ids[::5], attributes
    )
    plain = weakbench.create("dictionary", name, strength=0)
    plain.components_ = guided.components_
    ours, theirs = compare(
        lambda: guided.sparse_transform(X, attributes, image_ids),
        lambda: plain.sparse_transform(X),
        peer_name="plain coding",
        goal=round(1 / 1.3, 3),
        rounds=2,
    )
    errors = [np.square(X - codes @ plain.components_).sum() for codes in (ours, theirs)]
    assert errors[1] < errors[0] < 1.5 * errors[1]
