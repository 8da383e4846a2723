import pickle

import numpy as np
import pytest

import weakbench
from weakbench.cache.freezing import freeze, thaw

pytest.importorskip("faiss")


def vectors(count, seed, width=30, shift=0):
    """Smooth, with no clusters for the cells to follow."""
    mixing = np.random.default_rng(0).normal(size=(width, width)) / np.arange(1, width + 1)[:, None] ** 0.5
    return np.float32(np.random.default_rng(seed).normal(size=(count, width)) @ mixing + shift)


def fitted(database, learn_from=None, **params):
    return weakbench.create("index", "ivf-pq", **{"random_state": 0} | params).fit(database, learn_from)


@pytest.fixture(scope="module")
def index():
    return fitted(vectors(6000, 1))


@pytest.mark.parametrize(("width", "shift"), [(30, 0), (30, 8), (3, 0)])
def test_new_queries_get_the_recall_asked_for_and_true_cosines(width, shift):
    database, queries = vectors(6000, 1, width, shift), vectors(300, 2, width, shift)
    index, (order, cosines) = (
        fitted(database),
        weakbench.create("index", "exact").fit(database).search(queries),
    )
    for top in (10, 100):
        positions, scores = index.search(queries, top)
        assert np.mean([np.isin(*pair) for pair in zip(positions, order[:, :top], strict=True)]) > 0.95
        true = np.take_along_axis(cosines, np.take_along_axis(order.argsort(), positions, axis=1), axis=1)
        np.testing.assert_allclose(scores, true, atol=1e-6)
        assert (np.diff(scores) <= 0).all()


def test_a_lower_recall_visits_fewer_cells(index):
    assert (
        fitted(vectors(6000, 1), recall=0.8).efforts_[10][0] < index.efforts_[10][0] < len(index.centres_) / 2
    )


def test_a_seed_or_a_stored_copy_gives_the_same_results(index):
    queries, packages = vectors(20, 2), {"weakbench_plugins"}
    expected = index.search(queries)
    assert expected[0].shape == (20, 100)
    for again in (
        fitted(vectors(6000, 1)),
        thaw(freeze(index, packages), packages),
        pickle.loads(pickle.dumps(index)),
    ):
        np.testing.assert_array_equal(again.search(queries), expected)


@pytest.mark.parametrize(
    ("count", "top", "params"), [(5, 10, {}), (2000, 500, {}), (2000, 10, {"recall": 1})]
)
def test_few_images_many_results_and_full_recall_are_exact(count, top, params):
    database, queries = vectors(count, 1), vectors(5, 2)
    expected = weakbench.create("index", "exact").fit(database).search(queries, top)
    np.testing.assert_array_equal(fitted(database, **params).search(queries, top), expected)


def test_copies_and_zeros_give_full_lists():
    database = np.repeat(np.vstack([vectors(3, 1), np.zeros((1, 30))]), 400, axis=0)
    positions, scores = fitted(database).search(database[[0, 400, -1]], 10)
    assert (positions[:2] // 400 == [[0], [1]]).all() and len(set(positions[2])) == 10
    np.testing.assert_allclose(scores, np.repeat([[1], [1], [0]], 10, axis=1), atol=1e-6)


def test_nothing_is_learned_from_the_queries():
    learn_from, rest = np.arange(2000) >= 50, vectors(1950, 1)
    first, second = (fitted(np.vstack([vectors(50, seed), rest]), learn_from) for seed in (2, 3))
    np.testing.assert_array_equal(first.centres_, second.centres_)
    np.testing.assert_array_equal(first.codebooks_, second.codebooks_)


@pytest.mark.parametrize(
    ("queries", "top", "message"),
    [
        (np.ones((1, 3)), 5, "3 dimensions"),
        (np.full((1, 30), np.nan), 5, "NaN"),
        (np.ones((1, 30)), 0, "top"),
    ],
)
def test_bad_queries_are_refused(index, queries, top, message):
    with pytest.raises(weakbench.InputError, match=message):
        index.search(queries, top)
