"""One real run with awkward names, and ways to edit and publish copies of it."""

import csv
import json
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

import weakbench
from weakbench.cli import main
from weakbench.results.results_folder import Results
from weakbench.results.writer import folder_files
from workbench import Workbench, write_images

AWKWARD = '=<script>alert(1)</script> a|b_c 5% *x* $y$ {{z}} \\ & #1 "é猫"'
PLUGIN = """
import numpy as np
import weakbench
from basics import Means

class Backwards(Means):
    def decision_function(self, X):
        return -super().decision_function(X)

class Broken(Means):
    def fit(self, X, y):
        raise OSError(f"<b>can't</b> open {__file__}")

class Even:
    def fit(self, X, y):
        self.keep_, self.scores_ = np.arange(len(y)) % 2 == 0, X[:, 0]
        return self

class Tags:
    def load(self):
        rng = np.random.default_rng(0)
        present = np.vstack([np.eye(3)[np.arange(30) % 3], rng.random((60, 3)) < 0.4])
        images = (80 * present + rng.integers(0, 9, (90, 3)) * 20)[:, None, None] * np.ones((4, 4, 1))
        matrix = np.where(present, 1, -1) * (rng.random((90, 3)) < 0.9)
        train = weakbench.Split(images[:30].astype("uint8"), list("xyz") * 10)
        test = weakbench.Split(images[30:].astype("uint8"), [""] * 60, label_matrix=matrix[30:])
        return weakbench.Dataset(train, test, list("xyz"), deviation="90 of 100 images")

def peak(outcome):
    return None if outcome.scores is None else float(outcome.scores.max())

weakbench_classifiers = weakbench.hookimpl(lambda: {"backwards": Backwards, "broken": Broken})
weakbench_noise_filters = weakbench.hookimpl(lambda: {"even": Even})
weakbench_datasets = weakbench.hookimpl(lambda: {"tags": Tags})
weakbench_metrics = weakbench.hookimpl(lambda: {"peak": peak})
"""
SUITE = """
title = {awkward}
question = "Which is best at 5% of $x$?"
titles = {{ own = "Own & <b>squares</b>" }}
features = "colours"
methods = [
    "backwards", "means", "broken",
    {{ name = "halved", label = {awkward}, filters = ["even"], classifier = "means", citation = {awkward} }},
]
sweeps = [{{ parameter = "power", values = [1, 3], datasets = "own", methods = "means" }}]
claims = [
    {{ better = "means", worse = ["backwards", "broken"], datasets = "own" }},
    {{ better = "backwards", worse = "means", datasets = "own" }},
]
quoted = [{{ source = "A paper", dataset = "theirs", values = {{ oracle = 0.987 }} }}]

[[datasets]]
name = "folder"
label = "own"
path = {images}
train_per_class = 8
labels_are_true = true
noise = {{ name = "symmetric", rate = 0.1 }}

[[datasets]]
name = "tags"
"""
SEARCH = """
task = "retrieval"
methods = [{ name = "colours", features = "colours" }, { name = "pixels", features = "pixels" }]
datasets = [{ name = "folder", path = "images", test_per_class = 2 }]
"""


@cache
def finished_project(base):
    """A project whose `out` holds the run of suite.toml, and whose `found` holds that of search.toml."""
    bench = Workbench(base / "published")
    write_images(
        bench.folder / "images", ["blue", "green", "red", "<i>&amp;", "=1+1", "50%_a|b"], 20, spread=30
    )
    bench.plugin("more.py", PLUGIN)
    images = json.dumps(str(bench.folder / "images"))
    bench.write("suite.toml", SUITE.format(awkward=json.dumps(AWKWARD, ensure_ascii=False), images=images))
    bench.write("search.toml", SEARCH)
    bench.run(code=1)
    bench.command("run", "search.toml", "--out", "found", "--jobs", 1)
    return bench


@pytest.fixture
def project(tmp_path_factory, tmp_path, monkeypatch):
    """The project, with copies of its results in the working folder."""
    bench = finished_project(tmp_path_factory.getbasetemp())
    for name in ("out", "found"):
        shutil.copytree(bench.folder / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return bench


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process, check its exit code, and return what it printed."""

    def call(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["weakbench", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = "".join(capsys.readouterr())
        assert stop.value.code == code, printed
        return printed

    return call


def rewrite(source, target, keep=lambda record: True, change=lambda record: None):
    """A new results folder of some of another's cells, each changed in place, with tables that agree."""
    results = Results.load(shutil.copytree(source, target))
    cells = list(filter(keep, results.cells))
    for record in cells:
        change(record)
    for name, content in folder_files(cells, results.suites).items():
        (results.folder / name).write_bytes(content)


def rows(file):
    with Path(file).open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


def redefine(folder, **keys):
    index = json.loads(Path(folder, "results.json").read_text())
    index["suites"]["suite"]["definition"] |= keys
    Path(folder, "results.json").write_text(json.dumps(index))


@cache
def published_site(base):
    """Two boards and their index, to be read only. `squares` has a curve and a metric that runs downwards."""

    def enrich(record):
        if record["status"] == "ok":
            record["lowest_first"] = ["peak", "top5_error"]
        if record["status"] == "ok" and record["method"] == "means":
            record["chosen"] = {"classifier.power": record["seed"] + 5}
            record["curve"] = {"loss": [2.0, 1.0], "accuracy": [0.5, 0.7], "wrong_labels_fitted": [0.1, 0.3]}

    project, site = finished_project(base).folder, base / "site"
    rewrite(project / "out", base / "enriched", change=enrich)
    weakbench.publish(base / "enriched", to=site, board="squares")
    weakbench.publish(project / "found", to=site, board="a search #1", images=True, data=project)
    return site


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return published_site(tmp_path_factory.getbasetemp())
