"""The commands at one and ten times the size: the practitioner's on Tiny ImageNet's training pictures.

HOG stands in for a network, whose time would hide all else.
"""

import os
import subprocess
import sys

import numpy as np
import pytest

import weakbench
from benchmarks.processor_time import seconds


@pytest.fixture
def crawl(real_data, tmp_path, monkeypatch):
    """Links so many pictures of each class into `crawl`, and gives the classes."""
    classes = sorted(real_data.glob("tiny-imagenet/tiny-imagenet-200/train/*"))
    if len(classes) < 200:
        pytest.skip("needs all of Tiny ImageNet")
    monkeypatch.chdir(tmp_path)

    def link(per_class):
        for folder in classes:
            (target := tmp_path / "crawl" / folder.name).mkdir(parents=True)
            for file in sorted(folder.glob("images/*"))[:per_class]:
                (target / file.name).symlink_to(file)
        return [folder.name for folder in classes]

    return link


def cost_of(command):
    process = subprocess.Popen([sys.executable, "-m", "weakbench", *command.split()])
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 2**20:.2f} GB"


@pytest.mark.parametrize("per_class", [50, 500])
def test_the_commands(crawl, report, per_class):
    """`data show` scans the pictures and the first `train` describes them, for all that follow."""
    names, options = crawl(per_class), "--features hog --jobs 1"
    for command in (
        "data show crawl",
        f"train crawl {options}",
        f"train crawl {options} --seed 1 --force",
        f"clean crawl {options} --out review",
        "export review --to cleaned",
        "export review --to cleaned.csv",
        "predict model.weakbench crawl --out named.csv",
        f"learn {' '.join(names)} --source crawl --images {per_class // 10} {options} --out learnt.weakbench",
    ):
        report(f"{command[:48]}: {cost_of(command)}")
    assert weakbench.load_model("model.weakbench").about["estimate"]["accuracy"] > 5 / len(names)


def test_the_functions(crawl, report):
    names, options = crawl(50), {"features": ["hog"], "jobs": 1}
    for function, arguments, keywords in (
        (weakbench.show_data, ["crawl"], {}),
        (weakbench.train, ["crawl"], options),
        (weakbench.clean, ["crawl"], options | {"to": "review"}),
        (weakbench.export, ["review"], {"to": "cleaned"}),
        (weakbench.predict, ["model.weakbench", ["crawl"]], {}),
        (weakbench.learn, [names], options | {"source": "crawl", "images": 5, "out": "learnt.weakbench"}),
    ):
        start, result = seconds(), function(*arguments, **keywords)
        report(f"{function.__name__}: {seconds() - start:.1f} s")
    assert result.model.train_images > 2 * len(names)


@pytest.mark.parametrize("tested", [5000, 50_000])
def test_the_commands_of_a_board(tmp_path, monkeypatch, report, tested):
    """Thirty cells of quick methods on simulated vectors, so that the time is the harness's own."""
    monkeypatch.chdir(tmp_path)
    rng, y = np.random.default_rng(0), np.arange(2000 + tested) % 100
    X = rng.normal(size=(100, 32))[y] + rng.normal(size=(len(y), 32))
    np.savez("vectors.npz", X=X, y=y, split=np.repeat(["train", "test"], [2000, tested]))
    (tmp_path / "suite.toml").write_text(
        'seeds = 10\nmethods = ["logistic", "linear-ridge", "linear-svm"]\n'
        'datasets = [{ name = "vectors", path = "vectors.npz", noise = { name = "symmetric", rate = 0.3 } }]'
    )
    for command in (
        "run suite.toml --jobs 1 --out out",
        "publish out --to board",
        "verify board --suite suite.toml",
        "join board --methods nearest-neighbour --suite suite.toml --jobs 1 --to joined",
    ):
        report(f"{command.split()[0]}: {cost_of(command)}")
    assert len(weakbench.Results.load("joined").cells) == 40
