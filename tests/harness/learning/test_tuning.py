"""The folds, the metric that chooses, the budget, and what the results say of them."""

import json

import numpy as np
import pytest

import weakbench
from weakbench.learning.given import Given
from weakbench.learning.tuning import held_out_folds, without
from weakbench.suite.grids import settings_from

# An image's first number is its class. `Known` names more classes rightly the nearer its `skill` is to 6, and
# scores them rightly only if it `ranks`.
KNOWN = """
import os
import numpy as np, weakbench
from basics import note

def side(count, start, multi=False):
    y = np.arange(count) % 6
    X = np.column_stack([y, start + np.arange(count)]).astype(np.float32)
    matrix = np.where(y[:, None] == np.arange(6), 1, -1) if multi else None
    return weakbench.Split(list(X), [str(label) for label in y], label_matrix=matrix)

class Numbers:
    def __init__(self, multi: bool = False, validation: bool = False):
        self.multi, self.validation = multi, validation

    def load(self):
        held = side(12, 200) if self.validation else None
        test = side(30, 100, self.multi)
        return weakbench.Dataset(side(60, 0), test, classes=list("012345"), validation=held)

class Known:
    def __init__(self, skill: float = 6, ranks: bool = True, most: int = 0):
        self.skill, self.ranks, self.most = skill, ranks, most

    def fit(self, X, y):
        note("fit", len(y), os.getpid())
        if self.most > len(y):
            raise weakbench.InputError("too few images")
        return self

    def predict(self, X):
        y = X[:, 0].astype(int)
        return np.where(y < 6 - abs(6 - self.skill), y, (y + 1) % 6)

    def decision_function(self, X):
        return np.eye(6)[X[:, 0].astype(int)] * (1 if self.ranks else -1)

@weakbench.hookimpl
def weakbench_datasets():
    return {"numbers": Numbers}

@weakbench.hookimpl
def weakbench_classifiers():
    return {"known": Known}
"""
NAMES_OR_RANKS = "[{ skill = 6, ranks = false }, { skill = 3, ranks = true }]"


def cells_in(folder):
    return json.loads((folder / "results.json").read_text())["cells"]


@pytest.fixture
def tune(bench):
    """Runs `known` over a grid, and gives its first cell. What was printed is in `tune.printed`."""
    bench.plugin("known.py", KNOWN)

    def run(grid, head="seeds = 1", dataset="", method="", code=0):
        tables = f'[[datasets]]\nname = "numbers"\n{dataset}\n[[methods]]\nname = "known"\n{method}'
        bench.write("suite.toml", f"{head}\n{tables}\ngrid = {grid}")
        run.printed = " ".join(bench.run(code=code).split())
        return None if code == 2 else bench.cells()[0]

    return run


@pytest.mark.parametrize("seed", range(20))
def test_each_image_is_held_out_once_and_each_class_keeps_one(seed):
    rng = np.random.default_rng(seed)
    y = rng.geometric(0.3, size=rng.integers(10, 200)) - 1
    bags = 100 * y + rng.geometric(rng.uniform(0.1, 0.9), size=len(y))
    folds = held_out_folds(Given(y=y, bags=bags), [], [], seed)
    assert (np.sum(folds, axis=0) == (np.bincount(y)[y] > 1)).all()
    assert all(set(y[~held]) == set(y) for held in folds)


def test_bags_stay_whole_where_a_class_has_five():
    bags = np.repeat(np.arange(12), 10)
    y = (bags >= 10).astype(int)
    given = Given(y=y, bags=bags, bag_names=[weakbench.Bag(str(bag)) for bag in range(12)])
    for held in held_out_folds(given, [], [], 0):
        assert sorted(np.bincount(bags[held], minlength=12)[:10]) == [0] * 8 + [10] * 2
        assert held[y == 1].sum() == 4
        rest = without(given, held)
        assert set(rest.bags) == set(range(len(rest.bag_names)))
        assert [int(rest.bag_names[bag].name) for bag in rest.bags] == bags[~held].tolist()


@pytest.mark.parametrize(("images", "folds"), [(100, 5), (6_000, 5), (7_500, 4), (12_500, 2), (25_000, 1)])
def test_more_images_need_fewer_folds(images, folds):
    masks = held_out_folds(Given(y=np.arange(images) % 7), [], [], 0)
    assert [mask.sum() for mask in masks] == [images // 5] * folds


def test_a_validation_split_takes_the_place_of_the_folds(tune, bench):
    cell = tune("{ skill = [3, 6] }", dataset="validation = true")
    assert [count for count, _ in bench.calls("fit")] == [60] * 3
    assert cell["chosen"] == {"skill": 6} and cell["tuning"]["folds"] == 0


def test_the_columns_own_metric_chooses(tune):
    """In one cache, so a choice that was stored for one metric must not serve another."""
    assert tune(NAMES_OR_RANKS)["chosen"]["skill"] == 6
    cell = tune(NAMES_OR_RANKS, 'seeds = 1\nmetric = "top5_error"')
    assert cell["chosen"]["ranks"] and [one["validation"] for one in cell["tried"]] == [1, 0]
    cell = tune(NAMES_OR_RANKS, dataset="multi = true")
    assert cell["tuning"] == {"metric": "map", "folds": 5, "edges": {}} and cell["metrics"]["map"] == 1


def test_a_plugins_metric_stays_out_of_tuning(tune, bench):
    bench.plugin(
        "metric.py",
        """
        import os, weakbench
        from basics import note
        def own_error(outcome):
            note("metric", os.getpid())
            return float((outcome.labels != outcome.predicted).mean())
        @weakbench.hookimpl
        def weakbench_metrics(): return {"own_error": own_error}
        """,
    )
    cell = tune("{ skill = [3, 6] }", 'seeds = 1\nmetric = "own_error"')
    [[scorer]] = bench.calls("metric")
    assert scorer not in {process for _, process in bench.calls("fit")}
    assert cell["metrics"]["own_error"] == 0 and "tuned on accuracy" in tune.printed


def test_a_metric_that_needs_true_labels_leaves_the_choice_to_accuracy(tmp_path):
    dataset = {"name": "digits", "train_per_class": 20, "noise": "symmetric", "labels_are_true": True}
    suite = {"datasets": dataset, "methods": "loo", "metric": "selection_auroc", "tune": True, "seeds": 1}
    weakbench.run(suite | {"features": "pixels", "normalize": True}, out=tmp_path / "out", in_process=True)
    [cell] = cells_in(tmp_path / "out")
    assert cell["tuning"]["metric"] == "accuracy" and all(one["validation"] > 0.2 for one in cell["tried"])
    assert any("tuned on accuracy" in note for note in cell["notes"])


def test_an_edge_is_stated_once_for_a_method(tune, bench):
    note = "highest skill on at least one seed"
    assert tune("{ skill = [2, 3, 4] }", "seeds = 3")["tuning"]["edges"] == {"skill": "highest"}
    assert tune.printed.count(note) == 1
    bench.command("publish", "out", "--to", "site")
    assert any(note in page.read_text() for page in (bench.folder / "site").rglob("*.html"))
    assert tune("{ skill = [8, 7, 9] }")["tuning"]["edges"] == {"skill": "lowest"}
    for grid in ("[5, 6, 7]", "[3, 4]", "[5, 7, 9]"):
        assert not tune(f"{{ skill = {grid} }}")["notes"]


def test_a_setting_that_declines_leaves_the_others(tune):
    cell = tune("{ most = [55, 1] }")
    assert [one["validation"] for one in cell["tried"]] == [None, 1] and "declined" in tune.printed
    assert "too few images" in tune("{ most = [55, 56] }", code=1)["message"]


def test_a_grid_is_never_cut_silently(tune):
    grid = "{ skill = [1, 2, 3, 4, 5, 6, 7, 8] }"
    assert len(tune(grid)["tried"]) == 6 and "tuned over 6 of its grid's 8 settings" in tune.printed
    cell = tune(grid, "seeds = 1\ntuning_budget = 8")
    assert len(cell["tried"]) == cell["terms"]["tuning_budget"] == 8 and not cell["notes"]
    tune("{ skill = [1, 2], most = [1, 2] }", method="most = 3")
    assert "its grid's most is not tuned" in tune.printed
    tune("[{ skill = 1 }, { skill = 2 }, { skill = 3 }]", "tuning_budget = 2", code=2)
    assert "lists 3 settings, but the suite's `tuning_budget` is 2" in tune.printed


@pytest.mark.parametrize("budget", range(2, 26))
def test_a_cut_spends_the_whole_budget_and_keeps_both_ends_of_each_axis(budget):
    settings, offered, _ = settings_from({"a": [1, 2, 3, 4], "b": [1, 2, 3], "c": [1, 2]}, (), budget)
    assert offered == 24 and len({str(setting) for setting in settings}) == min(budget, 24)
    assert all(
        {1, end} <= {one[axis] for one in settings} for axis, end in zip("abc", (4, 3, 2), strict=True)
    )


@pytest.mark.parametrize(
    ("term", "named"), [("tuning protocols", "tuning protocols"), ("tuning_budget", "`tuning_budget`")]
)
def test_cells_that_were_tuned_otherwise_are_not_ranked_together(tune, bench, term, named):
    tune("{ skill = [3, 6] }")
    bench.command("run", "suite.toml", "--out", "theirs", "--jobs", 1)
    file = bench.folder / "theirs/results.json"
    index = json.loads(file.read_text())
    del index["cells"][0]["terms"][term]
    file.write_text(json.dumps(index))
    assert f"different {named}" in bench.command("publish", "out", "theirs", "--to", "site", code=2)


def test_a_record_cites_its_methods_own_paper(tmp_path):
    cited = {
        "filter": ({"features": "hog", "filters": "mi-svm"}, "Andrews"),
        "rbf-svm": ({"features": "hog"}, "Cortes"),
        "nearest-neighbour": ({}, "Cover"),
        "hog": ({}, "Felzenszwalb"),
        "mine": ({"classifier": "linear-svm", "citation": "Mine"}, "Mine"),
        "loo": ({}, ""),
        "two stages": ({"features": "hog", "classifier": "linear-svm"}, ""),
    }
    methods = [{"name": name, **keys} for name, (keys, _) in cited.items()]
    suite = {"datasets": {"name": "digits", "train_per_class": 10, "test_per_class": 2}, "methods": methods}
    weakbench.run(
        suite | {"features": {"name": "hog", "size": 16}, "seeds": 1}, out=tmp_path / "out", in_process=True
    )
    for cell in cells_in(tmp_path / "out"):
        author = cited[cell["method"]][1]
        assert cell["citation"].startswith(author) and bool(cell["citation"]) == bool(author)
        assert ";" not in cell["citation"]


def test_a_subclass_with_its_own_fit_is_not_tuned_by_its_parents_path(bench):
    bench.plugin(
        "own.py",
        """
        import weakbench
        from basics import note
        from weakbench_plugins.classifiers.linear_svm import LinearSvm

        class Own(LinearSvm):
            grid = {"C": [1, 10]}

            def fit(self, X, y):
                note("own", self.C)
                return super().fit(X, y)

        weakbench_classifiers = weakbench.hookimpl(lambda: {"own": Own})
        """,
    )
    bench.suite(["own"], head="tune = true")
    bench.run()
    assert {cost for [cost] in bench.calls("own")} == {1, 10}


def test_a_path_with_any_keywords_gets_what_fit_names(tune, bench):
    path = """
    def fit_path(self, X, y, settings, **side):
        note("path", *side)
        return [Known(**setting).fit(X, y, **side) for setting in settings]

    def fit(self, X, y, class_names):"""
    bench.edit("known.py", "\n    def fit(self, X, y):", path)
    assert tune("{ skill = [3, 6] }")["chosen"] == {"skill": 6}
    assert bench.calls("path") == [["class_names"]] * 5
