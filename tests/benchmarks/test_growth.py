"""Each method's time at ten times the images, on DINOv2 vectors of CIFAR-10N with its worst labels."""

import cProfile
import pstats
import time

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import weakbench
from benchmarks.cifar_vectors import cifar_vectors

GOAL, USUAL = 12, 5000
# These must pass 70% at the larger size.
ACCURATE = [
    *("linear-svm", "logistic", "linear-ridge", "kernel-ridge", "robust", "loo", "web-mil", "wann"),
    *("simifeat", "ce", "gce", "sce", "elr", "co-teaching", "dividemix", "aum"),
]
METHODS = [
    *ACCURATE,
    *("sgd-svm", "ncm-forest", "whole-pool-svm", "cleanlab"),
    *("web-mil-refit", "web-mil-margin", "sdmml", "sdnsr", "multi-svm"),
    *("mi-svm", "smil", "dld-mda", "rvd-da", "sub-cate", "rncmf", "mmdl"),
    *("nearest-neighbour", "rbf-svm"),
]
# Kernel SVMs refuse more than 20,000 images.
SMALLER = {"rbf-svm": 2000}


@pytest.fixture
def cifar(request, real_data):
    return cifar_vectors(request, real_data, "cifar10")


@pytest.fixture
def growth(report):
    """Reports how `seconds(count)` grows, and where the time goes if that misses the goal."""

    def profile_of(seconds, count):
        with cProfile.Profile(time.process_time) as profile:
            seconds(count)
        return pstats.Stats(profile).stats

    def measure(seconds, usual=USUAL):
        small = min(seconds(usual) for _ in range(4))
        large = min(seconds(10 * usual) for _ in range(2 if small < 0.5 else 1))
        report(f"{large / small:.1f} times the time ({small:.3g} s, {large:.3g} s); goal {GOAL}")
        if large > GOAL * small:
            before, after = (profile_of(seconds, count) for count in (usual, 10 * usual))
            for function in sorted(after, key=lambda function: -after[function][2])[:3]:
                was, now = before.get(function, (0, 0, 0)), after[function]
                report(f"  {function[2]}: {was[1]} calls in {was[2]:.3f} s, then {now[1]} in {now[2]:.3f} s")

    return measure


def test_a_bare_product(cifar, growth):
    """What the processor's caches alone do to the ratio."""
    X = cifar[0]

    def seconds(count):
        start = time.process_time()
        for _ in range(20):
            X[:count] @ X[:10].T
        return time.process_time() - start

    growth(seconds)
    assert X.shape == (10 * USUAL, 384)


@pytest.mark.parametrize("method", METHODS)
def test_a_cell(cifar, growth, tmp_path, method):
    """With a fifth as many test images, and a budget of 60% of the training images."""
    X, human, _, tested, truth = cifar
    accuracies = []

    def seconds(count):
        if not (file := tmp_path / f"{count}.npz").exists():
            rows, labels = (
                np.vstack([X[:count], tested[: count // 5]]),
                [*human[:count], *truth[: count // 5]],
            )
            np.savez(file, X=rows, y=labels, split=np.repeat(["train", "test"], [count, count // 5]))
        suite = {"datasets": [{"name": "vectors", "path": str(file)}], "methods": [method], "seeds": 1}
        suite |= {"normalize": True, "selection": {"per_class": 6 * count // 100}}
        [cell] = weakbench.run(suite, out=tmp_path / str(count), in_process=True, force=True).cells
        accuracies.append(cell["metrics"]["accuracy"])
        return cell["seconds"] - cell["feature_seconds"]

    growth(seconds, SMALLER.get(method, USUAL))
    assert min(accuracies) > 0.5
    assert accuracies[-1] > 0.7 or method not in ACCURATE


@pytest.mark.parametrize(("kind", "name"), [("classifier", "guided"), ("noise_filter", "clip-cleaner")])
def test_a_fit_with_names(cifar, growth, kind, name):
    """The mean test image of each class stands in for its name."""
    X, human, clean, tested, truth = cifar
    X, tested = (normalize(rows - X.mean(axis=0)) for rows in (X, tested))
    name_scores = 30 * X @ normalize([tested[truth == label].mean(axis=0) for label in range(10)]).T

    def seconds(count):
        model, start = weakbench.create(kind, name, random_state=0), time.process_time()
        model.fit(X[:count], human[:count], name_scores=name_scores[:count])
        assert np.mean((human == clean)[:count][model.keep_]) > 0.8
        return time.process_time() - start

    growth(seconds)
