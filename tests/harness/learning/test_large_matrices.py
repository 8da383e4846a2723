import numpy as np
import pytest

import weakbench
from blobs import blobs, flipped
from weakbench.base import disk_arrays
from weakbench.learning.inputs import Inputs, centred


def make_everything_large(monkeypatch):
    for module in ("weakbench.base.disk_arrays", "weakbench.engine.stored_vectors"):
        monkeypatch.setattr(f"{module}.IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 2000)


def test_joined_vectors_and_name_scores_are_the_same_on_disk(monkeypatch):
    parts = np.random.default_rng(0).normal(size=(3, 200, 8)).astype(np.float32)
    vectors, names = dict(zip(["features", "features 2", "names"], parts, strict=True)), parts[0, :5]
    held = Inputs.of(vectors, names)
    make_everything_large(monkeypatch)
    mapped = Inputs.of(vectors, names)
    for one, other in [(mapped.X, held.X), (mapped.name_scores, held.name_scores)]:
        assert isinstance(one, np.memmap) and not one.flags.writeable
        np.testing.assert_allclose(one, other, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(centred(mapped.X, held.X.mean(axis=0)), axis=1), 1, rtol=1e-5)
    assert not list(weakbench.cache_folder().iterdir())


def test_rows_are_taken_in_any_order_from_a_mapped_matrix(monkeypatch):
    make_everything_large(monkeypatch)
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(200, 8)), rng.integers(200, size=300)
    mapped = disk_arrays.joined([X])
    assert isinstance(mapped, np.memmap)
    np.testing.assert_array_equal(disk_arrays.taken(mapped, rows), X[rows])


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_reading_in_blocks_loses_no_change_to_a_mapped_matrix(tmp_path, monkeypatch, mode):
    make_everything_large(monkeypatch)
    np.save(tmp_path / "X.npy", np.zeros((3000, 4)))
    X = np.load(tmp_path / "X.npy", mmap_mode=mode)
    X += 1
    X.flags.writeable = False
    assert sum(X[rows].sum() for rows in weakbench.row_slices(X)) == X.size


def test_methods_score_the_same_on_vectors_that_stay_on_disk(tmp_path, monkeypatch):
    X, truth = blobs([60] * 4, spread=2)
    np.savez(tmp_path / "X.npz", X=X, y=flipped(truth, 0.2))
    dataset = {"name": "vectors", "path": str(tmp_path / "X.npz"), "train_per_class": 40}
    methods = ["robust", "loo", "linear-svm", "logistic", "web-mil", "ce", "wann"]
    suite = {"datasets": [dataset], "methods": methods, "seeds": 1, "normalize": True}

    def scores(name):
        results = weakbench.run(suite, out=tmp_path / name, cache=tmp_path / f"{name}-cache", in_process=True)
        return {cell["method"]: cell["metrics"]["accuracy"] for cell in results.cells}

    held = scores("held")
    make_everything_large(monkeypatch)
    assert scores("mapped") == pytest.approx(held) and len(held) == len(methods)
