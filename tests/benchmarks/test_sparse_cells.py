"""Whole cold cells on Scene15, from image files to accuracy.

To keep the peer within about two minutes, they use 100 training images but only 10 test images of each class.
"""

from itertools import count

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC

import weakbench
from benchmarks.peers import spams, spams_codes, spams_words, vl_dsift
from benchmarks.processor_time import pytestmark  # noqa: F401
from benchmarks.scenes import held_out_descriptors, scene_files, training_descriptors

TRAIN, TEST = 100, 10
SUBSET = f"{TRAIN} training and {TEST} test images a class"
# VLFeat's contrast where `dense-sift` starts to leave descriptors short, for grey values in [0, 255].
FLAT_CONTRAST = 3.6


@pytest.fixture
def split(real_data, tmp_path):
    folders = {"train": slice(TRAIN), "test": slice(TRAIN, TRAIN + TEST)}
    for label, files in scene_files(real_data).items():
        for name, chosen in folders.items():
            (tmp_path / name / label).mkdir(parents=True)
            for file in files[chosen]:
                (tmp_path / name / label / file.name).write_bytes(file.read_bytes())
    return tmp_path


@pytest.fixture
def cold_cell(split):
    """Runs a method in one worker, on an empty cache."""
    dataset = {"name": "folder", "path": str(split / "train"), "test_path": str(split / "test")}
    numbers = count()

    def run(method):
        suite = {"task": "categorization", "seeds": [0], "datasets": [dataset], "methods": [{"name": method}]}
        folder = split / f"run{next(numbers)}"
        results = weakbench.run(suite, jobs=1, cache=folder / "cache", out=folder / "out")
        assert not results.failed
        row = results.frame.set_index("metric").loc["accuracy"]
        return row.value, row.peak_memory_mb

    return run


def peer_descriptors(file):
    """Flat patches stay short, as ours do. At unit length SPAMS would take longer to code them."""
    image = np.asarray(Image.open(file).convert("L"), dtype=np.float32)
    if max(image.shape) > 300:
        size = [round(side * 300 / max(image.shape)) for side in image.shape[::-1]]
        image = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BOX))
    descriptors, frames = vl_dsift(image)
    descriptors *= np.minimum(frames[:, 3:] / FLAT_CONTRAST, 1)
    return descriptors, (4 * frames[:, :2] / image.shape[::-1]).astype(int)


def peer_vector(file, words):
    descriptors, cells = peer_descriptors(file)
    codes = spams_codes(descriptors, words, 0.3).tocoo()
    finest = np.zeros((4, 4, len(words)), np.float32)
    np.maximum.at(finest, (cells[codes.row, 1], cells[codes.row, 0], codes.col), abs(codes.data))
    levels = finest.max(axis=(0, 1)), finest.reshape(2, 2, 2, 2, -1).max(axis=(1, 3)), finest
    vector = np.concatenate([level.ravel() for level in levels])
    return vector / np.linalg.norm(vector)


def peer_accuracy(split):
    train, test = (sorted((split / name).glob("*/*")) for name in ("train", "test"))
    rng = np.random.default_rng(0)
    sample = [rng.permutation(peer_descriptors(file)[0])[: 120_000 // len(train)].copy() for file in train]
    words = spams_words(np.concatenate(sample), 1024, 0.3)
    vectors = [np.array([peer_vector(file, words) for file in files]) for files in (train, test)]
    labels = [[file.parent.name for file in files] for files in (train, test)]
    return LinearSVC(C=5, random_state=0).fit(vectors[0], labels[0]).score(vectors[1], labels[1])


def test_scspm_cell(compare, report, split, cold_cell):
    spams()
    (ours, memory), theirs = compare(
        lambda: cold_cell("scspm"),
        lambda: peer_accuracy(split),
        peer_name="VLFeat + SPAMS + scikit-learn",
        goal=15,
        rounds=1,
    )
    report(f"{SUBSET}; accuracy {ours:.3f}, peer {theirs:.3f}; peak memory {memory} MB")
    # About two standard errors of the difference, on so few test images.
    assert ours >= theirs - 0.05
    assert memory < 1500


def test_lscspm_cell(compare, report, cold_cell):
    (ours, memory), (plain, _) = compare(
        lambda: cold_cell("lscspm"),
        lambda: cold_cell("scspm"),
        peer_name="scspm",
        goal=round(1 / 6, 3),
        rounds=1,
    )
    report(f"{SUBSET}; accuracy {ours:.3f}, scspm {plain:.3f}; peak memory {memory} MB")
    # The two are different methods, so this only shows that neither is fast for being broken.
    assert min(ours, plain) > 0.6


def test_lscspm_neighbour_recall(report, real_data):
    templates, X = training_descriptors(real_data)[:100_000], held_out_descriptors(real_data)[::30]
    # The search depends on the templates alone, so a small dictionary will do.
    dictionary = weakbench.create("dictionary", "laplacian", n_words=16, rounds=1, random_state=0).fit(
        templates
    )
    exact = (X.sum(axis=1)[:, None] + templates.sum(axis=1) - cdist(X, templates, "cityblock")) / 2
    best = np.partition(exact, -5)[:, -5:]
    rows, columns = dictionary.neighbors(X).nonzero()
    recall = np.sum(exact[rows, columns] >= best[rows, 0] - 1e-5) / best.size
    share = exact[rows, columns].sum() / best.sum()
    report(f"recall of the 5 nearest {recall:.3f}; {share:.4f} of their intersection")
    assert recall >= 0.75
    assert share >= 0.99
