"""What all the baseline filters promise, and what tells each from its look-alike."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import weakbench
from weakbench_plugins.noise_filters.mmdl import sample_bags
from weakbench_plugins.noise_filters.sub_cate import cluster_costs, refill
from weakbench_plugins.solvers.cluster_svms import solve_cluster_svms
from weakbench_plugins.solvers.logistic import solve_logistic


def create(name, **params):
    if name == "cleanlab":
        pytest.importorskip("cleanlab")
    return weakbench.create("noise_filter", name, random_state=0, **params)


@pytest.fixture(params=["mi-svm", "smil", "sub-cate", "rncmf", "mmdl", "cleanlab", "simifeat"])
def any_filter(request):
    return create(request.param)


def noisy_blobs(n_classes=4, per_class=100, rate=0.25):
    """Unit-length vectors, their noisy classes, and their true ones."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(np.arange(n_classes), per_class))
    truth = np.where(rng.random(len(y)) < rate, (y + rng.integers(1, n_classes, len(y))) % n_classes, y)
    X = np.eye(16)[truth] + 0.2 * rng.normal(size=(len(y), 16))
    X -= X.mean(axis=0)
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y, truth


def test_finds_wrong_labels_without_bags_or_budget(any_filter):
    X, y, truth = noisy_blobs()
    X.flags.writeable = y.flags.writeable = False
    fitted = any_filter.fit(X, y)
    assert roc_auc_score(y == truth, fitted.scores_) > 0.85
    assert np.mean((y == truth)[fitted.keep_]) > 0.8
    assert fitted.keep_.mean() > 0.4
    np.testing.assert_array_equal(clone(any_filter).fit(X, y).scores_, fitted.scores_)


def test_spends_the_budget_exactly_on_classes_with_gaps(any_filter):
    X, y, _ = noisy_blobs()
    budget, bags = np.array([30, 0, 1, 0, 55, 0, 900]), 9 * y + np.arange(len(y)) % 3
    weakbench.call(
        any_filter.fit, X, 2 * y, budget=budget, bags=bags, categories=2 * y, ranks=np.arange(len(y))
    )
    assert list(np.bincount(y[any_filter.keep_])) == [30, 1, 55, 100]


def test_the_background_is_kept_whole(any_filter):
    X, y, _ = noisy_blobs()
    keep = any_filter.fit(X, y, background=3).keep_
    assert keep[y == 3].all() and not keep[y != 3].all()


@pytest.mark.parametrize("spread", [0, 255])
def test_tiny_classes_are_never_emptied(any_filter, spread):
    y = np.repeat(["ant", "bee", "cat", "dog"], [1, 2, 3, 20])
    X = np.random.default_rng(0).integers(spread + 1, size=(len(y), 3), dtype=np.uint8)
    fitted = any_filter.fit(X, y)
    assert set(y[fitted.keep_]) == set(y)
    assert np.isfinite(fitted.scores_).all()


@pytest.mark.parametrize("name", ["mi-svm", "smil", "sub-cate", "mmdl", "cleanlab"])
def test_one_class_is_declined_and_a_bad_cost_is_named(name):
    X, y, _ = noisy_blobs()
    with pytest.raises(weakbench.Skip):
        create(name).fit(X, 0 * y)
    with pytest.raises(weakbench.InputError, match="C = 0"):
        create(name, C=0).fit(X, y)


@pytest.mark.parametrize("name", ["mi-svm", "smil"])
def test_features_wider_than_the_data_give_the_same_scores(name):
    X, y, _ = noisy_blobs(per_class=20)
    wide = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(200, 16)))[0].T + 3
    np.testing.assert_allclose(create(name).fit(wide, y).scores_, create(name).fit(X, y).scores_, atol=0.3)


def test_mi_svm_holds_a_floor_of_positives_where_classes_overlap():
    X, y, _ = noisy_blobs(rate=0.7)
    assert create("mi-svm", C=0.03, min_share=0).fit(X, y).keep_.mean() < 0.1
    assert create("mi-svm", C=0.03).fit(X, y).keep_.mean() >= 0.5


def cluster_problem():
    rng = np.random.default_rng(0)
    clusters = np.r_[np.repeat([0, 1, 2], [4, 10, 16]), np.full(50, -1)]
    return rng.normal(size=(80, 6)) + 2 * np.eye(6)[clusters], clusters, rng.uniform(0.05, 0.3, 80)


def cluster_objective(X, clusters, costs, W):
    own, negative = [cp.pos(1 - X[i] @ W[j]) for i, j in enumerate(clusters[:30])], clusters < 0
    margins = np.bincount(clusters[:30]) / 60 @ cp.sum(cp.square(W), axis=1)
    return (
        margins
        + costs[:30] @ cp.hstack(own)
        + costs[negative] @ cp.pos(1 + cp.max(X[negative] @ W.T, axis=1))
    )


def test_cluster_svms_equal_cvxpy():
    X, clusters, costs = cluster_problem()
    W = cp.Variable((3, 6))
    objective = cluster_objective(X, clusters, costs, W)
    optimum = cp.Problem(cp.Minimize(objective)).solve()
    W.value, _ = solve_cluster_svms(X, clusters, costs, np.zeros((80, 3)), 1e-4, np.random.default_rng(0))
    assert objective.value == pytest.approx(optimum, rel=1e-3)


def test_refilling_a_cluster_with_a_copied_svm_costs_nothing():
    X, clusters, costs = cluster_problem()
    W = np.random.default_rng(0).normal(size=(3, 6))
    split = clusters.copy()
    refill(split[:30], 4, np.random.default_rng(0))
    assert list(np.bincount(split[:30])) == [4, 10, 8, 8]
    before = cluster_objective(X, clusters, costs, cp.Constant(W)).value
    assert cluster_objective(X, split, costs, cp.Constant(W[[0, 1, 2, 2]])).value == pytest.approx(before)


def test_a_positive_goes_to_its_lowest_cost_and_not_its_best_score():
    W, point = np.array([[5.0, 0], [0, 0.9]]), np.ones((1, 2))
    scores = point @ W.T
    assert scores.argmax() == 0 and cluster_costs(W, scores, C=1).argmin() == 1


def test_sub_cate_clusters_depend_on_the_negatives():
    rng = np.random.default_rng(0)
    corners = rng.choice([-1, 1], size=(200, 2))
    positives = corners + 0.1 * rng.normal(size=(200, 2))
    for axis in (0, 1):
        # The negatives use up one axis, and leave the other to tell the clusters apart.
        negatives = 2 * np.eye(2)[axis] + rng.normal(size=(200, 2)) * np.where(np.eye(2)[axis], 1, 0.1)
        fitted = create("sub-cate", n_clusters=2).fit(np.r_[positives, negatives], np.repeat([0, 1], 200))
        assert adjusted_rand_score(corners[:, 1 - axis], fitted.clusters_[:200]) > 0.9


def test_sub_cate_never_rises_and_keeps_its_clusters_at_a_small_cost():
    X, modes, _ = noisy_blobs(n_classes=8, per_class=50, rate=0)
    y = modes // 4
    fitted = create("sub-cate", n_clusters=4, C=0.001, tol=1e-4).fit(X, y, budget=np.full(2, 40))
    for label, objectives in enumerate(fitted.objectives_):
        assert np.all(np.diff(objectives) <= 1e-3 * objectives[0])
        assert list(np.bincount(fitted.clusters_[fitted.keep_ & (y == label)])) == [10] * 4


def test_sub_cate_names_its_clusters_and_corrects_siblings():
    X, _, truth = noisy_blobs(n_classes=6, rate=0)
    y = np.where(np.arange(len(truth)) % 4 == 0, truth ^ 1, truth)
    fitted = create("sub-cate").fit(X, y, categories=y // 2)
    assert np.mean(fitted.labels_ == truth) > 0.95
    assert roc_auc_score(y == truth, fitted.scores_) > 0.85


def test_mmdl_finds_opposite_modes_where_mi_svm_cannot():
    rng = np.random.default_rng(0)
    modes = np.r_[np.tile([-1, 1, -1, 1, 0], 40), np.zeros(200)]
    X, y = 0.3 * rng.normal(size=(400, 3)) + 3 * np.outer(modes, [1, 0, 0]), np.repeat([0, 1], 200)
    bags = np.arange(400) // 20
    mmdl = create("mmdl", n_codes=2).fit(X, y, bags=bags, background=1)
    (codes,) = mmdl.codes_
    assert codes.shape == (3, 4)
    np.testing.assert_allclose(codes[:, :-1].sum(axis=0), 0, atol=1e-2)
    assert mmdl.probabilities_[modes != 0].min() > 0.7
    assert mmdl.probabilities_[:200][modes[:200] == 0].mean() < 0.3
    kept = create("mi-svm", min_share=0).fit(X, y, bags=bags, background=1).keep_
    assert min(kept[modes == 1].mean(), kept[modes == -1].mean()) < 0.2


def test_mmdl_samples_each_bag_in_proportion_to_p():
    members, rng = np.repeat(np.arange(4000), 2), np.random.default_rng(0)
    sample = sample_bags(np.log(np.tile([0.6, 0.2], 4000)), members, 0.5, rng)
    np.testing.assert_array_equal(members[sample], np.arange(4000))
    assert np.mean(sample % 2 == 0) == pytest.approx(0.75, abs=0.03)


def test_mmdl_learns_codes_per_parent_and_selects_per_subcategory():
    X, y, _ = noisy_blobs(n_classes=6)
    mmdl = create("mmdl").fit(X, y, categories=y // 2, bags=y, budget=np.full(6, 40))
    assert len(mmdl.codes_) == 3
    assert list(np.bincount(y[mmdl.keep_])) == [40] * 6


def test_rncmf_uses_the_hierarchy():
    X, y, _ = noisy_blobs(n_classes=6)
    flat, hierarchical = (create("rncmf", n_trees=6).fit(X, y, categories=c).scores_ for c in (y, y // 2))
    assert not np.allclose(flat, hierarchical)


@pytest.mark.parametrize(("C", "scale"), [(0.1, 1), (10, 1), (1, 100)])
def test_logistic_regression_equals_scikit_learn(C, scale):
    X, y, _ = noisy_blobs()
    X, y = X * np.geomspace(scale, scale / 30, 16, dtype=np.float32), np.minimum(y, 2)
    W, b = solve_logistic(X, y, C, np.linalg.svd(X, full_matrices=False)[2][:8])
    peer = LogisticRegression(alpha=1 / C, solver="newton-cg", tol=1e-8).fit(X.astype(float), y)
    np.testing.assert_allclose(softmax(X @ W + b, axis=1), peer.predict_proba(X), atol=0.02)
