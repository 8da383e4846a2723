import tracemalloc

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import weakbench
from weakbench.base import disk_arrays
from weakbench_plugins.indexes import exact, postings


def test_the_whole_database_is_ranked_by_cosine(monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 320)
    monkeypatch.setattr(exact, "QUERIES_AT_ONCE", 3)
    rng = np.random.default_rng(0)
    database, queries = rng.normal(size=(33, 8)) * rng.uniform(0.1, 50, (33, 1)), rng.normal(size=(7, 8))
    database[4] = 0
    positions, scores = weakbench.create("index", "exact").fit(database).search(queries)
    expected = cosine_similarity(queries, database)
    np.testing.assert_array_equal(positions, np.argsort(-expected))
    np.testing.assert_allclose(scores, -np.sort(-expected), atol=1e-6)


@pytest.mark.parametrize("top", [1, 7, 150, 999])
def test_the_best_few_are_the_start_of_the_whole_ranking_with_ties_by_position(top, monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 320)
    database = np.eye(4)[np.random.default_rng(0).integers(4, size=200)] * [1, -1, 2, -3]
    queries = np.array([[1, 2, 3, 4], [0, 0, 0, 0], [-4, 0, 0, 1], [-1, 2, -3, 4]])
    positions, scores = weakbench.create("index", "exact").fit(database).search(queries, top=top)
    expected = cosine_similarity(queries, database)
    np.testing.assert_array_equal(positions, np.argsort(-expected, kind="stable")[:, :top])
    np.testing.assert_allclose(scores, np.take_along_axis(expected, positions, axis=1), atol=1e-6)


@pytest.mark.parametrize(("mean", "bins"), [(3, 8), (0.03, 900)])
def test_histograms_are_ranked_by_l1_distance(mean, bins, monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 320)
    monkeypatch.setattr(postings, "BLOCK_ENTRIES", 100)
    counts = np.random.default_rng(0).poisson(mean, (20, bins))
    index = weakbench.create("index", "exact", norm="l1").fit(counts)
    assert (index.lists_ is not None) == (mean < 1)
    positions, scores = index.search(counts[:4])
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected = 1 - np.abs(shares[:4, None] - shares).sum(axis=2) / 2
    np.testing.assert_allclose(scores, np.take_along_axis(expected, positions, axis=1), atol=1e-6)
    with pytest.raises(weakbench.InputError, match="negative"):
        index.search(-counts)


def test_a_memory_mapped_database_is_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 1 << 16)
    exact.ExactIndex().fit(np.eye(2)).search(np.eye(2))  # Compiling takes memory too.
    np.save(tmp_path / "database.npy", np.random.default_rng(0).random((2000, 512), np.float32))
    database = np.load(tmp_path / "database.npy", mmap_mode="r")
    tracemalloc.start()
    positions, _ = exact.ExactIndex().fit(database).search(database[[5, 1999]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert positions[:, 0].tolist() == [5, 1999]
    assert peak < database.nbytes / 4


@pytest.mark.parametrize(
    ("queries", "message"), [(np.ones((1, 3)), "3 dimensions"), ([[np.nan, 1]], "NaN"), ([1, 2], "vector")]
)
def test_bad_queries_are_refused(queries, message):
    with pytest.raises(weakbench.InputError, match=message):
        weakbench.create("index", "exact").fit(np.eye(2)).search(queries)
