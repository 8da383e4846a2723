"""The Python functions explain a mistake as their commands do."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakbench
from weakbench.base.archive import Archive, read_archive, write_archive
from workbench import COMMAND, write_images

MODEL = Path(__file__).parent.parent / "stored" / "model-format-1.weakbench"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: weakbench.run("demo", seeds="three"), "--seeds"),
        (lambda: weakbench.run("demo", seeds=[-1]), "--seeds"),
        (lambda: weakbench.run("demo", jobs=0), "--jobs"),
        (lambda: weakbench.run("demo", timeout="soon"), "--timeout"),
        (lambda: weakbench.run("demo", memory="lots"), "4GB"),
        (lambda: weakbench.run("demo", methods=3), "--methods"),
        (lambda: weakbench.run("demo", plugin=7), "--plugin"),
        (lambda: weakbench.run("demo", seed=1), "--seed"),
        (lambda: weakbench.run(None), "suite"),
        (lambda: weakbench.run({"features": lambda: 0}), "can't be sent"),
        (lambda: weakbench.create("classifier", "linear-svm", C="high"), "C = 'high'"),
        (lambda: weakbench.create("features", "bag-of-features", dictionary={"n_words": 0}), "n_words"),
        (lambda: weakbench.load_dataset({"name": "folder", "path": "nowhere"}), "doesn't exist"),
        (lambda: weakbench.load_model("nowhere"), "Can't open"),
        (lambda: weakbench.load_model(MODEL).predict("one.png"), "one.png can't be read"),
        (lambda: weakbench.load_model(MODEL).predict([np.ones((8, 8))]), "uint8"),
        (lambda: weakbench.publish(3, to="site"), "results"),
        (lambda: weakbench.verify("nowhere"), "not a results folder"),
        (lambda: weakbench.clean("nowhere"), "doesn't exist"),
        (lambda: weakbench.prune_cache(older_than="old"), "30d"),
        (lambda: weakbench.show_data("nowhere"), "doesn't exist"),
    ],
)
def test_a_mistake_is_an_input_error(call, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(weakbench.InputError, match=said):
        call()


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


@given(st.data())
def test_a_model_with_any_one_value_changed_predicts_or_is_refused(tmp_path_factory, data):
    stored, file = read_archive(MODEL), tmp_path_factory.mktemp("model") / "changed"
    node, key = data.draw(st.sampled_from(list(slots(stored.meta["state"]))))
    node[key] = data.draw(st.sampled_from([None, 3, "text", [], {}, {"array": "state0"}, {"list": [1]}]))
    write_archive(file, Archive(stored.meta, stored.arrays))
    try:
        [prediction] = weakbench.load_model(file).predict([np.eye(8, dtype=np.uint8)])
        assert prediction.category
    except weakbench.InputError as error:
        assert str(error)


@pytest.mark.parametrize("part", ["a", '"a"', "'a' "])
def test_a_key_of_countless_parts_is_refused_at_once(bench, part):
    bench.write("suite.toml", ".".join([part] * 100_000) + " = 1")
    assert "more than 64 parts" in bench.run(code=2)


def test_any_name_prints_in_an_ascii_locale(tmp_path):
    write_images(tmp_path / "crawl", ["猫", "café"], count=5)
    (tmp_path / "crawl/猫/0.jpg").write_text("no picture")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (tmp_path / "suite.toml").write_text(
        'seeds = 1\nfeatures = "pixels"\nmethods = [{ name = "nearest-neighbour", label = "größte" }]\n'
        'datasets = [{ name = "folder", path = "crawl" }]',
        "utf-8",
    )
    for words, said in [
        (["data", "show", "crawl"], "Skipped 1, "),
        (["run", "suite.toml", "--jobs", "1"], r"gr\xf6\xdfte"),
        (["publish", "results/suite", "--to", "site"], "Published 1"),
    ]:
        done = subprocess.run([*COMMAND, *words], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0 and said in done.stdout.decode("ascii"), done.stderr


def test_a_plugins_parameters_are_checked_through_type_statements_beside_late_annotations(bench):
    bench.plugin(
        "typed.py",
        """
        import pathlib, typing, weakbench
        from basics import Means, note
        if typing.TYPE_CHECKING:
            from numpy import ndarray as Matrix

        type Power = typing.Literal[1, 2]
        type File = pathlib.Path

        class Typed(Means):
            def __init__(self, power: Power = 2, table: File | None = None, start: Matrix | None = None):
                self.power, self.table = power, table

            def fit(self, X: Matrix, y: Matrix) -> Typed:
                note("table", self.table.is_absolute())
                return super().fit(X, y)

        weakbench_classifiers = weakbench.hookimpl(lambda: {"typed": Typed})
        """,
    )
    bench.suite('[{ name = "typed", table = "suite.toml" }]')
    bench.run()
    assert bench.calls("table") == [[True]]
    bench.suite('[{ name = "typed", power = 3 }]')
    assert "power" in bench.run(code=2)
