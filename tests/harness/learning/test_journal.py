"""Training in epochs, through a run: on images, with a curve, progress and checkpoints."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

import weakbench

torch = pytest.importorskip("torch")

DOCS = Path(__file__).parents[3] / "docs"
SMALL = {"network": "resnet10", "channels": 8, "batch_size": 32}
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.backends.mps.is_available()]
MORTAL = """
import os, weakbench
from basics import note
from weakbench.learning import journal
from weakbench_plugins.training.{module} import {kind}

journal.CHECKPOINT_SECONDS = journal.REPORT_SECONDS = journal.PATIENCE = 0

class Mortal({kind}):
    def fingerprint(self):
        return ""

    def train_epoch(self, run):
        note("epoch", run.epoch)
        if run.epoch == 3 and not os.system("rm doomed"):
            os.kill(os.getpid(), 9)
        return super().train_epoch(run)

weakbench_{hook} = weakbench.hookimpl(lambda: {{"mortal": Mortal}})
"""


def on_digits(methods, **keys):
    data = {"name": "digits", "train_per_class": 30, "noise": {"name": "symmetric", "rate": 0.4}}
    features = {"name": "images", "size": 8}
    return {
        "seeds": 1,
        "features": features,
        "normalize": True,
        "methods": methods,
        "datasets": [data],
    } | keys


@pytest.mark.parametrize("device", DEVICES)
def test_every_method_trains_a_network_and_keeps_its_curve(tmp_path, device):
    names, settings = ["ce", "gce", "sce", "elr", "co-teaching", "dividemix"], SMALL | {"augment": "none"}
    methods = [{"name": name, "epochs": 12, "learning_rate": 0.05, **settings} for name in names]
    methods += [
        {"name": "aum", "filters": [{"name": "aum", "epochs": 6, **settings}], "classifier": methods[0]}
    ]
    results = weakbench.run(on_digits(methods), out=tmp_path, device=device, jobs=1)
    assert [cell.get("message") for cell in results.cells] == [None] * 7
    for cell in results.cells:
        assert cell["feature_seconds"] == results.cells[0]["feature_seconds"]
        assert cell["metrics"]["accuracy"] > 0.35, cell["method"]
        assert cell["curve"]["accuracy"][-1] == pytest.approx(cell["metrics"]["accuracy"], abs=1e-4)
        assert f"trains a network from scratch, on {device}" in cell["notes"]
    with (tmp_path / "curves.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["epoch"]) for row in rows] == [*range(1, 13)] * 7 and len(results.curves) == len(rows)
    weakbench.publish(tmp_path, to=tmp_path / "site")
    assert weakbench.Results.load(tmp_path / "site").curves.equals(results.curves)


def test_ce_memorises_wrong_labels_of_images_and_co_teaching_does_not(tmp_path):
    methods = [{"name": name, "epochs": 30, "augment": "none", **SMALL} for name in ("ce", "co-teaching")]
    ce, other = (cell["curve"] for cell in weakbench.run(on_digits(methods), out=tmp_path, jobs=1).cells)
    assert ce["wrong_labels_fitted"][-1] > 0.85 and other["wrong_labels_fitted"][-1] < 0.65
    assert max(ce["accuracy"]) > ce["accuracy"][-1] + 0.05, "the score is the last epoch's, not the best"
    assert other["accuracy"][-1] > ce["accuracy"][-1] + 0.05


@pytest.mark.parametrize(
    ("module", "kind", "features"),
    [("losses", "Elr", "images"), ("aum", "Aum", "colours")],
)
def test_a_killed_cell_resumes_and_ends_as_a_whole_one_does(bench, module, kind, features):
    hook = "noise_filters" if kind == "Aum" else "classifiers"
    bench.plugin("mortal.py", MORTAL.format(module=module, kind=kind, hook=hook))
    settings = 'name = "mortal", epochs = 6, network = "resnet10", channels = 4, batch_size = 8'
    method = (
        f'name = "own", filters = [{{ {settings} }}], classifier = "means"' if kind == "Aum" else settings
    )
    bench.suite(f'[{{ {method}, features = "{features}" }}]')
    bench.write("doomed", "")
    bench.run(code=1)
    assert bench.statuses().popitem()[1] == "crashed"

    assert "resumes after epoch 3" in bench.run()
    assert bench.calls("epoch") == [[3], [4], [5]]
    assert not list((bench.folder / "cache").glob("*/checkpoints/*"))
    [resumed] = bench.cells()
    assert "epoch 1 of 6, loss" in bench.run("--force") and len(bench.calls("epoch")) == 6
    [whole] = bench.cells()
    assert resumed["prediction"] == whole["prediction"] and resumed.get("curve") == whole.get("curve")


def test_a_checkpoint_of_edited_code_is_not_resumed(bench):
    bench.plugin("mortal.py", MORTAL.format(module="losses", kind="Ce", hook="classifiers"))
    bench.suite('[{ name = "mortal", epochs = 6 }]')
    bench.write("doomed", "")
    bench.run(code=1)
    bench.edit("mortal.py", "return super()", "return 1 * super()")
    bench.run()
    assert len(bench.calls("epoch")) == 6


def test_the_manuals_own_loss_is_gce_at_one_and_is_tuned(bench):
    [plugin] = re.findall(
        r"```python\n(# mae\.py.*?)```", (DOCS / "methods/trained.md").read_text("utf-8"), re.S
    )
    bench.plugin("mae.py", plugin)
    bench.suite('["mae", { name = "gce", q = 1.0, length = 10.0, balanced = false }]')
    bench.run()
    own, built_in = bench.cells()
    np.testing.assert_allclose(own["curve"]["loss"], built_in["curve"]["loss"], rtol=1e-2, atol=1e-4)
    bench.suite('[{ name = "mae", epochs = 3 }]', head="tune = true")
    bench.run("--out", "tuned")
    assert len(bench.cells("tuned")[0]["tried"]) == 6
    assert "1 passed" in bench.command("check", bench.plugins.pop())


def test_threads_reach_the_network_and_the_keys(bench):
    bench.plugin("mortal.py", MORTAL.format(module="losses", kind="Ce", hook="classifiers"))
    bench.edit("mortal.py", '"epoch", run.epoch', '"threads", __import__("torch").get_num_threads()')
    bench.suite('[{ name = "mortal", features = "images", epochs = 1, network = "resnet10", channels = 2 }]')
    for threads in (2, 1):
        bench.run("--threads", threads)
        assert bench.calls("threads") == [[threads]] and bench.cells()[0]["hardware"]["threads"] == threads


def test_a_network_is_saved_and_predicts_files(bench):
    bench.suite('[{ name = "ce", features = "images", epochs = 15, network = "resnet10", channels = 4 }]')
    bench.command("train", "suite.toml", "--out", "m.weakbench")
    files = sorted((bench.folder / "images").glob("*/*.png"))
    found = weakbench.load_model(bench.folder / "m.weakbench").predict(files)
    assert np.mean([one.category == file.parent.name for one, file in zip(found, files, strict=True)]) > 0.7


def test_images_are_refused_where_vectors_are_needed(tmp_path):
    methods = ["logistic", {"name": "ce", "features": ["images", "hog"]}]
    first, second = weakbench.run(on_digits(methods), out=tmp_path, jobs=1).failed
    assert "got images, and may need vectors" in first["message"] and "can't be joined" in second["message"]


def test_augmentation_shifts_and_mirrors():
    from weakbench_plugins.training.network import moved

    images = np.random.default_rng(0).integers(1, 256, (3, 8, 8, 3), np.uint8)
    found = moved(images, np.array([2, 0]), np.array([[1, -2], [0, 0]]), np.array([False, True]))
    padded = np.pad(images[2], ((2, 2), (2, 2), (0, 0)))
    assert (found[0] == padded[3:11, 0:8]).all() and (found[1] == images[0, :, ::-1]).all()
