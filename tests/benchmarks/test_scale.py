"""The size of the largest noisy sets, on simulated vectors with 30% of labels redrawn."""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
import tomli_w

import weakbench
from weakbench.base.disk_arrays import by_rows, row_slices
from weakbench.base.usage import peak_memory

TESTED = 10_000


class Simulation:
    """Classes come in families of ten look-alikes, and variance falls off along the axes, as in real vectors."""

    def __init__(self, count, n_classes, width):
        self.rng = rng = np.random.default_rng(0)
        self.spread = np.arange(1, width + 1, dtype=np.float32) ** -0.25
        families, own = rng.standard_normal((2, n_classes, width), np.float32) * self.spread
        self.centres = (0.4 * families[np.arange(n_classes) // 10] + 0.3 * own) * 0.55 * (384 / width) ** 0.6
        self.truth = rng.permutation(count + TESTED) % n_classes
        self.trains = np.arange(len(self.truth)) < count
        redrawn = self.trains & (rng.random(len(self.truth)) < 0.3)
        self.y = np.where(redrawn, rng.integers(n_classes, size=len(self.truth)), self.truth)

    def vectors(self, rows):
        centres = self.centres[self.truth[rows]]
        return centres + self.spread * self.rng.standard_normal(centres.shape, np.float32)


@pytest.mark.parametrize(
    ("count", "n_classes", "width", "method", "goal"),
    [
        (200_000, 5000, 128, "robust", 3),
        (200_000, 5000, 128, "linear-svm", 3),
        *((500_000, 100, 384, method, 2) for method in ("robust", "linear-svm", "loo")),
        (2_400_000, 1000, 384, "robust", 8),
    ],
)
def test_a_run(tmp_path, report, count, n_classes, width, method, goal):
    data = Simulation(count, n_classes, width)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (len(data.y), width))
    for rows in row_slices(X):
        X[rows] = data.vectors(rows)
    del X
    np.savez(tmp_path / "y.npz", labels=data.y, split=np.where(data.trains, "train", "test"))
    dataset = {"name": "vectors", "path": "X.npy", "labels": "y.npz"}
    suite = {"datasets": [dataset], "methods": [method], "seeds": 1, "normalize": True, "tune": False}
    (tmp_path / "suite.toml").write_text(tomli_w.dumps(suite))
    command = "-m weakbench run suite.toml --jobs 1 --cache cache --out out"
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, check=True)
    for record in weakbench.Results.load(tmp_path / "out").cells:
        accuracy, gigabytes = record["metrics"]["accuracy"], record["peak_memory_mb"] / 1024
        report(
            f"{record['method']}: {record['seconds']:.0f} s, {gigabytes:.2f} GB (goal {goal}), {accuracy:.1%}"
        )
        assert accuracy > 0.5


def fit_guided(count, n_classes, width):
    """Seconds, gigabytes and accuracies. The names come from other, noisier vectors."""
    data = Simulation(count, n_classes, width)
    X, y = data.vectors(slice(None)), data.y[:count]
    offsets = np.square(data.centres).sum(axis=1) / 2

    def name_scores(rows):
        return data.vectors(rows) @ data.centres.T - offsets

    named = by_rows(name_scores, y, width=n_classes)
    start = time.process_time()
    model = weakbench.create("classifier", "guided", random_state=0).fit(X[:count], y, name_scores=named)
    seconds = time.process_time() - start
    tested = (slice(first, first + 1000) for first in range(count, len(X), 1000))
    right = [model.predict(X[rows], name_scores(rows)) == data.truth[rows] for rows in tested]
    return seconds, peak_memory() / 2**30, np.mean(right), np.mean(model.keep_ == (y == data.truth[:count]))


def fit_web_mil(n_bags, n_classes, width, bag_size):
    data = Simulation(n_bags * bag_size, n_classes, width)
    rng, count = data.rng, n_bags * bag_size
    subcategories = rng.integers(n_bags // n_classes, size=len(data.y))
    looks = 0.3 * data.spread * rng.standard_normal((n_bags, width), np.float32)
    X = data.vectors(slice(None)) + looks[subcategories * n_classes + data.truth]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    y, bags = data.y[:count], (subcategories * n_classes + data.y)[:count]
    weakbench.create("classifier", "web-mil").fit(X[:100], y[:100] % 2)
    start = time.process_time()
    keep = weakbench.create("noise_filter", "relevance", random_state=0).fit(X[:count], y, bags=bags).keep_
    model = weakbench.create("classifier", "web-mil").fit(X[:count][keep], y[keep], bags=bags[keep])
    seconds = time.process_time() - start
    assert model.converged_
    precision = np.mean((y == data.truth[:count])[keep][model.keep_])
    return seconds, peak_memory() / 2**30, model.score(X[count:], data.truth[count:]), precision


@pytest.mark.parametrize(
    ("fit", "sizes"),
    [
        (fit_guided, (200_000, 5000, 128)),
        (fit_web_mil, (5000, 100, 64, 10)),
        (fit_web_mil, (50_000, 1000, 64, 10)),
    ],
    ids=["guided", "web-mil-5000", "web-mil-50000"],
)
def test_a_fit(tmp_path, monkeypatch, report, fit, sizes):
    monkeypatch.setenv("WEAKBENCH_CACHE", str(tmp_path))
    with ProcessPoolExecutor(1, get_context("fork")) as process:
        seconds, gigabytes, accuracy, selection = process.submit(fit, *sizes).result()
    report(f"{seconds:.0f} s, {gigabytes:.2f} GB, {accuracy:.1%}; its selection is {selection:.1%} right")
    assert accuracy > 0.3 and selection > 0.8
