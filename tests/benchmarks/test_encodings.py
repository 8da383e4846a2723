"""Fisher and VLAD vectors of Scene15 images, assignment included."""

import numpy as np
import pytest

import weakbench
from benchmarks.peers import INT, POINTER, SIZE, vlfeat
from benchmarks.processor_time import pytestmark  # noqa: F401

FLOAT, L2_DISTANCE = INT(1), INT(1)
FISHER_IMPROVED = INT(0b11)
VLAD_SQUARE_ROOT_AND_PER_WORD = INT(0b11)


@pytest.fixture(scope="module")
def images(real_data):
    sift = weakbench.create("descriptor", "dense-sift")
    paths = weakbench.list_images(real_data / "scene15")[::110]
    return [sift.describe(weakbench.read_image(path))[0] for path in paths]


def address(array):
    return array.ctypes.data_as(POINTER)


def cosines(ours, theirs):
    return np.vecdot(ours, theirs) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)


@pytest.mark.parametrize("n_words", [64, 256])
def test_fisher(compare, images, n_words):
    """Our time includes the PCA. VLFeat gets descriptors that are already projected."""
    library = vlfeat()
    fisher = weakbench.create("dictionary", "fisher", n_words=n_words, random_state=0).fit(np.vstack(images))
    means, variances, weights = (
        np.ascontiguousarray(part, np.float32)
        for part in (fisher.components_, fisher.variances_, fisher.weights_)
    )
    projected = [fisher.project(descriptors) for descriptors in images]

    def peer():
        vectors = np.empty((len(images), 2 * means.size), np.float32)
        mixture = address(means), SIZE(means.shape[1]), SIZE(n_words), address(variances), address(weights)
        for vector, X in zip(vectors, projected, strict=True):
            library.vl_fisher_encode(
                address(vector), FLOAT, *mixture, address(X), SIZE(len(X)), FISHER_IMPROVED
            )
        return vectors

    ours, theirs = compare(lambda: [fisher.aggregate(X) for X in images], peer, peer_name="VLFeat", goal=2)
    assert cosines(ours, theirs).min() > 0.999


@pytest.mark.parametrize("n_words", [64, 256])
def test_vlad(compare, images, n_words):
    library = vlfeat()
    vlad = weakbench.create("dictionary", "vlad", n_words=n_words, random_state=0).fit(np.vstack(images))
    words = address(vlad.components_), SIZE(128), SIZE(n_words)
    library.vl_kmeans_new.restype = POINTER
    quantizer = POINTER(library.vl_kmeans_new(FLOAT, L2_DISTANCE))
    library.vl_kmeans_set_centers(quantizer, *words)

    def peer():
        vectors = np.empty((len(images), vlad.components_.size), np.float32)
        for vector, X in zip(vectors, images, strict=True):
            labels, distances = np.empty(len(X), np.uint32), np.empty(len(X), np.float32)
            library.vl_kmeans_quantize(
                quantizer, address(labels), address(distances), address(X), SIZE(len(X))
            )
            assignments = np.zeros((len(X), n_words), np.float32)
            assignments[np.arange(len(X)), labels] = 1
            data = address(X), SIZE(len(X)), address(assignments)
            library.vl_vlad_encode(address(vector), FLOAT, *words, *data, VLAD_SQUARE_ROOT_AND_PER_WORD)
        return vectors

    ours, theirs = compare(lambda: [vlad.aggregate(X) for X in images], peer, peer_name="VLFeat", goal=2)
    library.vl_kmeans_delete(quantizer)
    # A descriptor midway between two words may go either way.
    assert np.median(cosines(ours, theirs)) > 0.9999
    assert cosines(ours, theirs).min() > 0.98
