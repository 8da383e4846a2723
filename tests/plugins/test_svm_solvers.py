"""Each SVM objective against cvxpy's optimum."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from weakbench import create
from weakbench_plugins.solvers import svm_path
from weakbench_plugins.solvers.hinge import HingeSolution, solve_hinge

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

LOSSES = {
    "squared_hinge": "linear-svm",
    "hinge": "linear-svm",
    "crammer_singer": "multi-svm",
    "weston_watkins": "multi-svm",
}


def noisy_blobs(n, d, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y] + 0.5) / np.sqrt(2 * d)
    return X.astype(np.float32), np.where(np.arange(n) > 0.7 * n, rng.integers(n_classes, size=n), y)


def objective(loss, W, b, X, y, costs):
    own = np.eye(W.shape[0])[y]
    scores = X.astype(float) @ W.T + np.ones((len(X), 1)) @ cp.reshape(b, (1, -1), order="C")
    against_rest = cp.pos(1 - cp.multiply(2 * own - 1, scores))
    against_own = cp.pos(1 - own + scores - cp.sum(cp.multiply(own, scores), axis=1, keepdims=True))
    per_row = {
        "squared_hinge": cp.sum(cp.square(against_rest), axis=1),
        "hinge": cp.sum(against_rest, axis=1),
        "crammer_singer": cp.max(against_own, axis=1),
        "weston_watkins": cp.sum(against_own, axis=1),
    }[loss]
    return cp.sum_squares(W) / 2 + np.broadcast_to(costs, len(X)) @ per_row


def excess(svm, X, y, weights=1.0):
    """How far the fitted objective is above the optimum, as a fraction."""
    W, b = cp.Variable(svm.coef_.shape), cp.Variable(len(svm.coef_))
    value = objective(svm.loss, W, b, X, y, svm.C * weights)
    best = cp.Problem(cp.Minimize(value), [] if svm.fit_intercept else [b == 0]).solve(solver="CLARABEL")
    W.value, b.value = svm.coef_, svm.intercept_
    return value.value / best - 1


def fitted(loss, X, y, sample_weight=None, **params):
    return create("classifier", LOSSES[loss], loss=loss, random_state=0, **params).fit(X, y, sample_weight)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("n", "d", "C", "bias"),
    [(60, 6, 1, True), (60, 6, 30, False), (60, 6, 0.01, True), (10, 5, 1, True), (12, 40, 3, True)],
)
def test_reaches_the_optimum(loss, n, d, C, bias):
    X, y = noisy_blobs(n, d, 3)
    svm = fitted(loss, X, y, C=C, fit_intercept=bias)
    assert svm.stop_reason_ == "converged"
    assert svm.duality_gap_ <= svm.tol
    assert -1e-6 < excess(svm, X, y) < 2 * svm.tol


@pytest.mark.parametrize("loss", LOSSES)
def test_weighted_rows_on_raw_features(loss):
    X, y = (part[::3] for part in load_wine(return_X_y=True))
    weights = np.random.default_rng(0).choice([0, 0.2, 3], len(y))
    svm = fitted(loss, X, y, weights)
    assert abs(excess(svm, X, y, weights)) < 2 * svm.tol


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_classes_that_are_solved_in_groups_reach_the_optimum(monkeypatch, loss):
    monkeypatch.setattr(svm_path, "MOST_DUALS", 0)
    monkeypatch.setattr(svm_path, "FEWEST_TOGETHER", 2)
    X, y = noisy_blobs(60, 6, 5)
    for svm in create("classifier", "linear-svm", loss=loss).fit_path(X, y, [{"C": 0.1}, {"C": 3}]):
        assert abs(excess(svm, X, y)) < 2 * svm.tol


def test_crammer_singer_with_more_classes_than_a_row_tries_at_once():
    X, y = noisy_blobs(60, 4, 30)
    assert abs(excess(fitted("crammer_singer", X, y), X, y)) < 2e-3


def test_the_bias_is_fitted_when_the_features_are_tiny():
    X, y = noisy_blobs(80, 2, 4)
    y[20:] = 0
    assert abs(excess(fitted("weston_watkins", X / 100, y, C=0.1), X / 100, y)) < 2e-3


def test_separable_and_inseparable_classes_converge_in_one_model():
    assert fitted("hinge", *load_digits(return_X_y=True)).stop_reason_ == "converged"


@pytest.mark.parametrize("loss", LOSSES)
def test_only_the_joint_losses_have_weights_that_sum_to_zero(loss):
    svm = fitted(loss, *noisy_blobs(60, 6, 4))
    assert np.allclose(svm.coef_.sum(axis=0), 0, atol=1e-3) == (LOSSES[loss] == "multi-svm")


@pytest.mark.parametrize("loss", ["crammer_singer", "weston_watkins"])
def test_two_joint_classes_are_a_binary_svm_at_twice_the_cost(loss):
    X, y = noisy_blobs(50, 4, 2)
    joint = fitted(loss, X, y, C=1.5, fit_intercept=False, tol=1e-8)
    binary = fitted("hinge", X, y, C=3, fit_intercept=False, tol=1e-8)
    assert np.allclose(joint.coef_[1] - joint.coef_[0], binary.coef_[0], atol=1e-3)
    assert np.allclose(joint.decision_function(X), binary.decision_function(X), atol=1e-3)


def test_weston_watkins_pays_more_than_crammer_singer():
    X, y = noisy_blobs(60, 6, 4)
    values = {}
    for loss in ("crammer_singer", "weston_watkins"):
        svm = fitted(loss, X, y)
        values[loss] = objective(loss, cp.Constant(svm.coef_), svm.intercept_, X, y, 1.0).value
    assert values["weston_watkins"] > 1.2 * values["crammer_singer"]


def test_an_unfinished_fit_says_so(monkeypatch):
    monkeypatch.setattr(svm_path, "ascend", partial(svm_path.ascend, limit=1))
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        svm = fitted("crammer_singer", *noisy_blobs(60, 6, 3))
    assert svm.stop_reason_ == "max_rounds"
    assert "before it converged" in svm.notes[0]


@pytest.mark.parametrize(
    ("d", "bias", "group_size"), [(5, True, 1), (5, True, 6), (5, False, 3), (150, True, 3)]
)
@pytest.mark.parametrize("start", ["cold", "same rows", "other rows"])
def test_hinge_with_costs_margins_and_shared_slacks(d, bias, group_size, start):
    X, y = noisy_blobs(48, d, 2)
    rng = np.random.default_rng(1)
    signs, margins, groups = 2.0 * y - 1, rng.uniform(-0.3, 1.5, 48), rng.permutation(48) // group_size
    costs = rng.uniform(0.2, 5, groups.max() + 1)
    earlier = {
        "cold": None,
        "same rows": solve_hinge(X, -signs, 20.0),
        "other rows": HingeSolution(np.ones(d), 1.0, np.ones(3)),
    }[start]
    found = solve_hinge(
        X, signs, costs[groups], margins=margins, slack_groups=7 * groups, bias=bias, start=earlier
    )

    w, b, slacks = cp.Variable(d), cp.Variable(), cp.Variable(len(costs), nonneg=True)
    constraints = [slacks[groups] >= margins - cp.multiply(signs, X @ w + b * bias)]
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + costs @ slacks), constraints).solve()
    found_slacks = np.zeros(len(costs))
    np.maximum.at(found_slacks, groups, margins - signs * (X @ found.w + found.b))
    assert found.w @ found.w / 2 + costs @ found_slacks == pytest.approx(best, rel=3e-4)
    assert np.all(np.bincount(groups, found.alpha) <= costs * (1 + 1e-5))
    assert np.allclose((found.alpha * signs) @ X, found.w, atol=0.1)
