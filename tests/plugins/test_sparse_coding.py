"""The coder against the conditions for an optimum, and the sparse and Laplacian dictionaries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.decomposition import sparse_encode

import weakbench
from weakbench_plugins.solvers.lasso import Coder


def histograms(n, length=24, seed=0):
    """Non-negative rows of unit length, which are as alike as SIFT descriptors."""
    X = np.random.default_rng(seed).gamma(0.6, size=(n, length))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)


def worst_violation(X, words, codes, weights, upper=np.inf, ridges=0, pulls=0):
    """A convex problem is solved exactly where a proximal gradient step moves nothing."""
    codes = codes.astype(float)
    moved = codes + (X - codes @ words) @ words.T + pulls - ridges * codes
    shrunk = np.sign(moved) * np.maximum(abs(moved) - np.divide(weights, 2), 0)
    return abs(codes - (shrunk if upper == np.inf else shrunk.clip(0, upper))).max()


@given(
    seed=st.integers(0, 1000),
    n_words=st.sampled_from([1, 7, 70, 128, 300, 2100]),
    length=st.sampled_from([2, 24, 130]),
    sparsity=st.sampled_from([0.01, 0.3, 5]),
    upper=st.sampled_from([np.inf, 1, 0.2]),
    scale=st.sampled_from([1, 8]),
)
def test_codes_are_optimal_with_weights_and_bounds(seed, n_words, length, sparsity, upper, scale):
    rng = np.random.default_rng(seed)
    words, X = histograms(n_words, length, seed), scale * histograms(12, length, seed + 1)
    words[-1], X[0], X[1] = words[0], 0, -X[1]
    weights, owners = sparsity * rng.uniform(1, 2, (3, n_words)), rng.integers(3, size=len(X))
    codes = Coder(words).code(X, weights, owners=owners, upper=upper).toarray()
    assert worst_violation(X, words, codes, weights[owners], upper) < 1e-4 * scale


def test_a_row_gets_a_code_as_soon_as_it_is_long_enough():
    words = np.float32([[0.6, 0.8], [0, -2]])
    codes = Coder(words).code(np.float32([[0, -0.049], [0, -0.051], [0, 0]]), 0.2)
    assert codes.toarray() == pytest.approx(np.array([[0, 0], [0, 0.0005], [0, 0]]), abs=1e-7)


@pytest.mark.parametrize("upper", [np.inf, 0.1])
@pytest.mark.parametrize(("n_words", "length"), [(64, 24), (200, 130)])
def test_weakly_and_strongly_tied_rows_reach_their_optimum(upper, n_words, length):
    words, X = histograms(n_words, length), histograms(30, length, seed=1)
    coder = Coder(words)
    anchors = coder.code(histograms(30, length, seed=2), 0.1)
    ridges = np.random.default_rng(0).permutation(np.r_[0, np.geomspace(0.01, 20, 29)])[:, None]
    ties = csr_array(ridges * np.eye(30, dtype=np.float32))
    codes = coder.code(X, 0.2, upper=upper, ties=ties, anchors=anchors).toarray()

    def objective(C):
        return np.sum((X - C @ words) ** 2, axis=1) + np.sum(
            0.2 * abs(C) + ridges * (C - anchors) ** 2, axis=1
        )

    best, step = np.zeros(codes.shape), 1 / (np.linalg.norm(words, 2) ** 2 + ridges)
    ahead = best
    for t in range(1500):
        moved = ahead + step * ((X - ahead @ words) @ words.T - ridges * (ahead - anchors))
        previous, best = best, np.sign(moved) * np.maximum(abs(moved) - 0.1 * step, 0)
        best = best if upper == np.inf else best.clip(0, upper)
        ahead = best + t / (t + 3) * (best - previous)
    assert objective(codes) == pytest.approx(objective(best), rel=1e-3)


def test_sparsity_is_twice_scikit_learns_alpha():
    X = histograms(600)
    dictionary = weakbench.create("dictionary", "sparse", n_words=40, sparsity=0.3, random_state=0).fit(X)
    expected = sparse_encode(X[:20].astype(float), dictionary.components_.astype(float), alpha=0.15)
    assert dictionary.transform(X)[:20] == pytest.approx(expected, abs=2e-3)
    assert dictionary.transform(X[:0]).shape == (0, 40)


def test_learning_recovers_planted_words():
    rng = np.random.default_rng(0)
    planted = np.linalg.qr(rng.normal(size=(32, 12)))[0].T
    X = (rng.normal(size=(4000, 12)) * (rng.random((4000, 12)) < 0.15)) @ planted
    words = weakbench.create("dictionary", "sparse", n_words=24, random_state=0).fit(X).components_
    assert abs(planted @ words.T).max(axis=1).min() > 0.98
    assert np.linalg.norm(words, axis=1).max() <= 1 + 1e-5


def test_codes_follow_a_change_of_words():
    X = histograms(300)
    dictionary = weakbench.create("dictionary", "sparse", n_words=16, random_state=0).fit(X)
    before = dictionary.transform(X)
    dictionary.components_[3] *= -1
    before[:, 3] *= -1
    assert dictionary.transform(X) == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "params", "X", "message"),
    [
        ("sparse", {"sparsity": 0}, histograms(50), "greater than 0"),
        ("sparse", {"sparsity": 3}, histograms(50), "every code is zero"),
        ("sparse", {}, histograms(5), "too few"),
        ("sparse", {}, np.full((50, 4), np.nan), "NaN"),
        ("laplacian", {}, -histograms(50), "negative"),
    ],
)
def test_bad_input_names_its_cause(name, params, X, message):
    with pytest.raises(weakbench.InputError, match=message):
        weakbench.create("dictionary", name, n_words=8, **params).fit(X)


def laplacian(**params):
    return weakbench.create("dictionary", "laplacian", n_words=32, random_state=0, **params).fit(
        histograms(900)
    )


def test_without_smoothness_laplacian_codes_are_plain_sparse_codes():
    dictionary, X = laplacian(smoothness=0, sparsity=0.4), histograms(40, seed=1)
    assert worst_violation(X, dictionary.components_, dictionary.transform(X), 0.4) < 1e-4


def test_new_codes_move_towards_their_neighbours_as_smoothness_grows():
    dictionary, X = laplacian(), histograms(40, seed=1)
    weights, roughness = dictionary.neighbors(X).toarray(), []
    for dictionary.smoothness in (0, 0.05, 1):
        gaps = dictionary.transform(X)[:, None] - dictionary.codes_.toarray()
        roughness.append(np.sum(weights * np.sum(gaps**2, axis=2)))
    assert roughness[0] > roughness[1] > roughness[2]


def test_neighbours_are_ranked_by_intersection():
    templates, X = histograms(900), histograms(40, seed=1)
    exact = np.minimum(X[:, None], templates).sum(axis=2)
    weights = laplacian().neighbors(X).toarray()
    assert (np.count_nonzero(weights, axis=1) == 5).all()
    assert weights[weights > 0] == pytest.approx(exact[weights > 0], abs=0.03)
    assert np.sort(weights)[:, -5:] == pytest.approx(np.sort(exact)[:, -5:], abs=0.03)
