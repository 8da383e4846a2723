"""`weakbench.register`, in a real Jupyter kernel and in a script."""

import ast
import importlib.util
import json
import os
import py_compile
import subprocess
import sys
import textwrap
from html import escape

import pytest
from jupyter_client import KernelManager

import weakbench
from workbench import BASICS, wait_for

START = f"""
{BASICS.partition("@weakbench.hookimpl")[0]}
weakbench.register("features", "colours", Colours)
SUITE = dict(seeds=1, features="colours", datasets=[dict(name="folder", path="images", train_per_class=6)])

def run(*methods, **options):
    global results
    results = weakbench.run(SUITE, methods=list(methods), **dict(jobs=1, out="out") | options)
    return {{
        cell["method"]: cell.get("message") or set(np.load(f"out/{{cell['prediction']}}.npz")["predicted"].tolist())
        for cell in results.latest
    }}
"""
BASE = """
class Base:
    OFFSET = 0
    def fit(self, X, y):
        note("fit")
        return self
"""
MINE = """
import helpers
def shifted(shift):
    return lambda label: label + shift

class Mine(Base):
    def predict(self, X):
        from_file = int(open("label.txt").read())
        label = move(helper() + TABLE[0] + self.OFFSET + helpers.label() + from_file)
        return np.full(len(X), label % 3 if "b" in {"a", "b", "c", "d"} else 0)
"""
PARTS = "def helper(): return 0\nTABLE, move = np.zeros(50_000, int), shifted(0)"
REGISTER = 'weakbench.register("classifier", "mine", Mine)'


class Kernel:
    def __init__(self, bench):
        self.bench, self.manager = bench, KernelManager(transport="ipc", ip=str(bench.folder / "k"))
        ours = {"CALLS": str(bench.log), "IPYTHONDIR": str(bench.folder.with_name("ipython"))}
        self.manager.kernel_spec.argv[0] = sys.executable
        self.manager.start_kernel(cwd=bench.folder, env=os.environ | ours, stderr=subprocess.DEVNULL)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def __call__(self, *cells):
        """The last cell's value, or its exception in words."""
        self.bench.log.unlink(missing_ok=True)
        for cell in cells:
            self.outputs = []
            reply = self.client.execute_interactive(
                textwrap.dedent(cell), output_hook=self.outputs.append, timeout=280
            )["content"]
            if reply["status"] != "ok":
                assert cell is cells[-1], reply
                return f"{reply['ename']}: {reply['evalue']}"
        return next((ast.literal_eval(data["text/plain"]) for data in self.shown("execute_result")), None)

    def shown(self, *kinds):
        return [message["content"]["data"] for message in self.outputs if message["msg_type"] in kinds]

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


@pytest.fixture
def start(bench):
    kernels = []
    bench.write("helpers.py", "RATE = 1\ndef label(): return 0")
    bench.write("label.txt", "0")

    def started(*cells):
        kernels.append(kernel := Kernel(bench))
        assert kernel(START, *cells) is None
        return kernel

    yield started
    for kernel in kernels:
        kernel.close()


def test_every_edit_counts_and_nothing_else_is_computed_again(start, bench):
    kernel = start(BASE, MINE, PARTS, REGISTER, 'weakbench.register("classifier", "means", Means)')
    assert kernel('run("mine", "means")["mine"]') == {0}
    assert kernel("def helper(): return 1", 'run("mine", "means")["mine"]') == {1}
    assert bench.calls() == ["fit"], "neither the other method nor the features ran"
    assert kernel("TABLE[0] = 1", 'run("mine")') == {"mine": {2}}
    assert kernel("move = shifted(1)", 'run("mine")') == {"mine": {0}}
    bench.write("label.txt", "1")
    assert kernel('run("mine")') == {"mine": {1}}
    # An edit that bytecode can't tell from the file as it was.
    py_compile.compile(file := bench.folder / "helpers.py")
    second = file.stat().st_mtime_ns // 10**9 * 10**9
    os.utime(importlib.util.cache_from_source(file), ns=(second, second))
    bench.edit("helpers.py", "return 0", "return 1")
    os.utime(file, ns=(second, second + 1))
    assert kernel('run("mine")') == {"mine": {2}}

    # Python leaves a subclass with the old base, and a name with the old class.
    edited = BASE.replace("OFFSET = 0", "OFFSET = 1")
    assert "earlier definition of Base" in kernel(edited, REGISTER)
    assert "earlier definition of Mine" in kernel(MINE, 'run("mine")')
    assert kernel(REGISTER, 'run("mine")') == {"mine": {0}}

    parts = "def helper(): return 1\nTABLE, move = np.zeros(50_000, int), shifted(1)\nTABLE[0] = 1"
    again = start(
        "unrelated = 1", f"# A comment\n\n{edited}", MINE, parts, "import copy; _ = copy.deepcopy(Mine())"
    )
    assert again(REGISTER, 'run("mine")') == {"mine": {0}} and not bench.calls()
    assert "helpers.RATE is not what its file says" in again("helpers.RATE = 2", 'run("mine")')


def test_what_notebooks_are_made_of_reaches_the_workers_with_a_lasting_key(start, bench):
    cell = """
    import abc, dataclasses, enum, functools, numba, typing
    from sklearn.base import BaseEstimator
    from sklearn.dummy import DummyClassifier

    class Side(enum.Enum):
        LEFT = 1

    @numba.njit
    def twice(number): return 2 * number

    @functools.cache
    def down_to_one(number): return number if number < 2 else down_to_one(number - 1)

    @dataclasses.dataclass
    class Rich(BaseEstimator, abc.ABC, typing.Generic[typing.TypeVar("T")]):
        depth: int = 3
        @functools.cached_property
        def label(self): return twice(down_to_one(self.depth) * Side.LEFT.value)
        def fit(self, X, y): return note("fit") or self
        def predict(self, X): return np.full(len(X), self.label)

    for label in (0, 1):
        class Looped(Rich):
            label = label
        weakbench.register("classifier", f"loop.{label}", Looped)
    weakbench.register("classifiers", "rich", Rich)
    weakbench.register("classifier", "object", DummyClassifier(strategy="constant", constant=1))
    weakbench.register("method", "table", {"classifier": {"name": "rich", "depth": 0}})
    weakbench.register("metric", "half", lambda outcome: 0.5)
    """
    labels = {"rich": {2}, "loop.0": {0}, "loop.1": {1}, "object": {1}, "table": {0}}
    assert start(cell)(f"run(*{list(labels)})") == labels
    kernel = start(cell, "_ = Rich().label")
    assert kernel(f"run(*{list(labels)})") == labels and not bench.calls()
    assert kernel('results.cells[0]["metrics"]["half"]') == 0.5
    assert kernel('type(weakbench.create("classifier", "rich", depth=1)) is Rich')
    assert kernel(
        '[row.name for row in weakbench.list_components("methods").kinds["methods"]].count("table")'
    )
    assert kernel('[one.verdict for one in weakbench.check("colours")]') == ["passed"]
    assert kernel('run("table", in_process=True, force=True), Rich.__module__') == (
        {"table": {0}},
        "__main__",
    )


def test_late_annotations_and_type_statements_reach_the_workers_with_a_lasting_key(start, bench):
    cell = """
    import typing
    if typing.TYPE_CHECKING:
        from numpy import ndarray as Matrix

    type Label = typing.Literal[0, 1]
    type Tree = int | list[Tree]
    type Pair[T] = tuple[T, T]

    def first[T](pair: Pair[T]) -> T: return pair[0]

    class Typed[T]:
        seen: T
        def __init__(self, label: Label = 1, tree: Tree = 0): self.label = label
        def fit(self, X: Matrix, y: Matrix, *, unused=0) -> Typed: return note("fit") or self
        def predict(self, X: Matrix | None): return np.full(len(X), first((self.label, 2)))

    weakbench.register("classifier", "typed", Typed)
    """
    assert start(cell)('run("typed")') == {"typed": {1}}
    kernel = start(cell, "_ = Typed.__annotations__")
    assert kernel('run("typed")') == {"typed": {1}} and not bench.calls()
    assert "label" in kernel('weakbench.create("classifier", "typed", label=2)').partition("InputError")[2]


def test_results_and_progress_show_and_faults_are_named(start, bench):
    name = "<b>$x$</b>\a"
    kernel = start(
        f"weakbench.register('classifier', {name!r}, Means)",
        "class Wrong(Means):\n    def fit(self, X, y):\n        return 1 / 0",
        "class Locked(Means):\n    def fit(self, X, y):\n        with LOCK: return super().fit(X, y)",
        "weakbench.register('classifier', 'wrong', Wrong); weakbench.register('classifier', 'locked', Locked)",
        "import threading; LOCK = threading.Lock()",
    )
    assert "fit > LOCK can't be sent" in kernel(f"run({name!r}, 'wrong', 'locked', seeds=2)['locked']")
    progress = kernel.shown("display_data", "update_display_data")
    assert "<progress" in progress[0]["text/html"] and progress[-1]["text/plain"] == "6 of 6 cells (2 cached)"
    assert "return 1 / 0" in next((bench.folder / "out/logs").glob("*wrong*")).read_text()

    kernel("display(results)")
    [shown] = kernel.shown("display_data")
    score = 50 * sum(cell["metrics"]["accuracy"] for cell in bench.cells() if "metrics" in cell)
    for text in shown.values():
        assert all(
            word in text for word in (f"{score:.1f}", "95% interval", "ZeroDivisionError", "18 training")
        )
        assert "\a" not in text
    assert escape(name[:-1]) in shown["text/html"] and "<b>$" not in shown["text/html"]
    assert str(weakbench.Results.load(bench.folder / "out")) == shown["text/plain"]
    assert "only this interpreter knows note" in kernel(
        "weakbench.run(SUITE | {'methods': [{'name': 'wrong', 'power': note}]})"
    )


def test_an_interrupt_leaves_no_worker(start, bench):
    kernel = start(
        "class Slow(Means):\n    def fit(self, X, y): note('slow'); __import__('time').sleep(600)",
        "weakbench.register('classifier', 'slow', Slow)",
    )
    kernel.client.execute("run('slow')")
    wait_for(lambda: "slow" in bench.calls(), 200)
    assert len(bench.processes()) > 1
    kernel.manager.interrupt_kernel()
    assert kernel.client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
    wait_for(lambda: len(bench.processes()) == 1)


def test_a_scripts_model_opens_with_its_definition_or_as_a_pickle(bench):
    bench.plugins.clear()
    script = """
    weakbench.register("classifier", "means", Means)
    weakbench.train(SUITE, method="means", out="model", jobs=1)
    print(json.dumps(weakbench.load_model("model").predict(["images/red/0.png"])[0].category))
    Means.predict = lambda self, X: np.zeros(len(X), int)
    weakbench.load_model("model")
    """
    bench.write("script.py", START + textwrap.dedent(script))
    environment = os.environ | {"CALLS": str(bench.log)}
    ran = subprocess.run(
        [sys.executable, "script.py"], cwd=bench.folder, env=environment, capture_output=True
    )
    assert b"classifier 'means' as a pickle, and it has been edited since" in ran.stderr
    assert json.loads(ran.stdout) == "red"
    assert "--allow-pickle" in bench.command("predict", "model", "images/red/0.png", code=2)
    assert " red " in bench.command("predict", "model", "images/red/0.png", "--allow-pickle")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("clasifier", "mine", dict), "Did you mean 'classifier'"),
        (("classifier", "robust", dict), "is taken by"),
        (("classifier", "mine", 3), "must be a class or an estimator"),
        (("method", "mine", dict), "A method is a dict"),
        (("method", "mine", {"filters": 3}), "`filters`"),
        (("classifier", dict, "mine"), "Give a kind, a name"),
    ],
)
def test_wrong_registrations_are_refused(arguments, cause):
    with pytest.raises(weakbench.InputError, match=cause):
        weakbench.register(*arguments)
