"""The web-supervision baselines on dense HOG of CIFAR-10, with 30% of the labels redrawn at random."""

import cProfile
import inspect
import pstats
import time
import tracemalloc
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict

import weakbench
from mil_accuracy import FLOORS, ten_fold_accuracy
from weakbench_plugins.bag_makers.reshaped_domains import linear_step
from weakbench_plugins.classifiers.bag_svms import InstanceMiSvm, WitnessMiSvm
from weakbench_plugins.methods import weakbench_methods
from weakbench_plugins.noise_filters.confident_learning import held_out_probabilities

METHODS = ["whole-pool-svm", "mi-svm", "smil", "dld-mda", "rvd-da", "sub-cate", "rncmf", "mmdl", "cleanlab"]
USUAL = 5000
GOAL = 10


@cache
def problem(data, n):
    """Vectors, noisy labels and true ones. A small copy's images repeat, shifted and mirrored."""
    pool = weakbench.create("dataset", "cifar10").load(data=data, task="categorization").train
    laps, rows = np.divmod(np.arange(n), len(pool))
    images = [
        np.roll(pool.images[row][:, :: -1 if lap % 2 else 1], divmod(lap // 2, 3), axis=(0, 1))
        for lap, row in zip(laps, rows, strict=True)
    ]
    X = weakbench.create("features", "hog").fit([]).transform(images)
    X -= X.mean(axis=0)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    rng, truth = np.random.default_rng(0), np.unique(pool.labels, return_inverse=True)[1][rows]
    return X, np.where(rng.random(n) < 0.3, rng.integers(10, size=n), truth), truth


def train(method, X, y):
    """Run a preset at its defaults, selecting 70% of each class, and return the selection."""
    preset = weakbench_methods()[method]
    side, keep = {"budget": np.round(0.7 * np.bincount(y)).astype(int)}, np.ones(len(y), dtype=bool)
    for name in preset.get("filters", []):
        noise_filter = weakbench.part("noise_filter", name, 0)
        if "bags" in inspect.signature(noise_filter.fit).parameters:
            bags = weakbench.part("bag_maker", preset.get("bags", "kmeans"), 0).fit(X, y).bags_
            side["bags"] = 10 * bags + y
        keep = weakbench.call(noise_filter.fit, X, y, **side).keep_
    weakbench.part("classifier", preset["classifier"], 0).set_params(C=0.3).fit(X[keep], y[keep])
    return keep


def seconds(method, X, y):
    start = time.process_time()
    train(method, X, y)
    return time.process_time() - start


def skip_without_extra(method):
    if method == "cleanlab":
        pytest.importorskip("cleanlab")


@pytest.mark.parametrize("method", METHODS)
def test_time_beside_multi_svm(real_data, report, method):
    skip_without_extra(method)
    X, y, truth = problem(real_data, USUAL)
    right = np.mean((y == truth)[train(method, X, y)])
    ours, plain = (min(seconds(name, X, y) for _ in range(3)) for name in (method, "multi-svm"))
    verdict = "met" if ours <= GOAL * plain else "MISSED"
    report(
        f"{ours / plain:.1f} times multi-svm's time ({ours:.3g} s, {plain:.3g} s); at most {GOAL} {verdict}"
    )
    if verdict == "MISSED":
        with cProfile.Profile(time.process_time) as profile:
            train(method, X, y)
        own_times = {name: row[2] for (_, _, name), row in pstats.Stats(profile).stats.items()}
        slowest = sorted(own_times, key=own_times.get, reverse=True)[:4]
        report("spent in " + ", ".join(f"{name} {own_times[name]:.2f} s" for name in slowest))
    assert right > np.mean(y == truth) or method == "whole-pool-svm"


@pytest.mark.parametrize("method", ["multi-svm", *METHODS])
def test_ten_times_the_images(real_data, report, method):
    skip_without_extra(method)
    train(method, *problem(real_data, USUAL)[:2])
    times, peaks = [], []
    for n in (USUAL, 10 * USUAL):
        X, y, _ = problem(real_data, n)
        tracemalloc.start()
        times.append(seconds(method, X, y))
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    report(
        f"{times[1] / times[0]:.1f} times the time ({times[1]:.3g} s), "
        f"{peaks[1] / peaks[0]:.1f} times the memory ({peaks[1]:.0f} MB; X is {X.nbytes / 1e6:.0f} MB)"
    )
    assert peaks[1] < 15 * peaks[0]


def test_rvd_linear_step(real_data, compare):
    X, y, _ = problem(real_data, USUAL)
    gradient = X[y == 0] @ X[:6].T
    (n, k), floor, ceiling = gradient.shape, 1 / USUAL, 1 / 10
    per_image, per_domain = sparse.kron(sparse.eye(n), np.ones(k)), sparse.kron(np.ones(n), sparse.eye(k))
    limits = sparse.vstack([per_image, -per_image]), np.repeat([ceiling, -floor], n)
    ours, peer = compare(
        lambda: linear_step(gradient, floor, ceiling, np.zeros(k + 1)),
        lambda: linprog(-gradient.ravel(), *limits, per_domain, np.full(k, n * floor)),
        peer_name="HiGHS",
        goal=2,
    )
    assert np.sum(gradient * ours) == pytest.approx(-peer.fun, rel=1e-4)


def test_cross_validated_logistic_regression(real_data, compare):
    X, y, _ = problem(real_data, USUAL)
    ours, peer = compare(
        lambda: held_out_probabilities(X, y, 3.0, 5, np.random.default_rng(0)),
        lambda: cross_val_predict(
            LogisticRegression(alpha=1 / 3, max_iter=1000), X, y, cv=5, method="predict_proba"
        ),
        peer_name="scikit-learn",
        goal=2,
    )
    assert log_loss(y, ours) == pytest.approx(log_loss(y, peer), rel=0.01)


@pytest.mark.parametrize("name", FLOORS)
@pytest.mark.parametrize("estimator", [InstanceMiSvm, WitnessMiSvm])
def test_bag_accuracy(real_data, report, estimator, name):
    accuracy = ten_fold_accuracy(real_data, estimator, name)
    report(f"{accuracy:.1%} of bags")
    assert accuracy >= FLOORS[name]
