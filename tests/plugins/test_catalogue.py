"""What holds for every registered built-in: it says what it is, and it refuses wrong values at once."""

import inspect
import re
import tomllib
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Union, get_args, get_origin, get_type_hints

import numpy as np
import pytest

import weakbench
from weakbench.components.annotations import without_aliases


def registered():
    """By hook and name, what the two packages of built-ins register."""
    return {
        f"{hook.removeprefix('weakbench_')}/{name}": target
        for entry in entry_points(group="weakbench")
        if entry.module.startswith("weakbench_")
        for hook, function in vars(entry.load()).items()
        if hook.startswith("weakbench_") and hook != "weakbench_defaults"
        for name, target in function().items()
    }


BUILT_INS = registered()
COMPONENTS = [name for name, target in BUILT_INS.items() if isinstance(target, str)]
# Besides those whose default is 0 or None.
MAY_BE_ZERO = {
    *("rate", "top_precision", "bottom_precision", "off_topic", "min_share", "trusted", "weight"),
    *("contrast", "strength", "smoothness", "floor", "mean_penalty", "coarse_weight", "balance"),
    *("weight_decay", "classifiers/sce.alpha"),
    *("retries", "min_count", "threshold", "tolerance", "bag_makers/dld.tol", "bag_makers/rvd.tol"),
}


def parameters(factory):
    return inspect.signature(factory).parameters


def check(factory, **params):
    required = {key: "given" for key, p in parameters(factory).items() if p.default is p.empty}
    weakbench.check_annotations(factory(**required | params))


def mentions(annotation, kind):
    return annotation is kind or any(mentions(inner, kind) for inner in get_args(annotation))


def is_text(annotation):
    options = get_args(annotation) if get_origin(annotation) in (Annotated, Union) else ()
    return annotation is str or any(map(is_text, options))


def wrong_values(name, factory, key):
    annotation = without_aliases(get_type_hints(factory.__init__)[key])
    default = parameters(factory)[key].default
    takes_text = mentions(annotation, Path) or is_text(annotation)
    takes_zero = default in (0, None) or {key, f"{name}.{key}"} & MAY_BE_ZERO
    return [-1, np.nan, np.inf, [], [-1], *["text"] * (not takes_text), *[0] * (not takes_zero)]


@pytest.mark.parametrize("name", COMPONENTS)
def test_every_parameter_refuses_plainly_wrong_values(name):
    factory, accepted = resolve_name(BUILT_INS[name]), []
    check(factory)
    for key in parameters(factory).keys() - getattr(factory, "parts", {}).keys():
        for value in getattr(factory, "grid", {}).get(key, ()):
            check(factory, **{key: value})
        for value in wrong_values(name, factory, key):
            try:
                check(factory, **{key: value})
                accepted.append((key, value))
            except weakbench.InputError as error:
                assert key in str(error)
    assert not accepted


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("features/bag-of-features", {"levels": (np.int64(1), [3, np.int32(1)], (2, 2))}),
        ("descriptors/hog-lbp", {"patches": [4, 16], "max_size": np.int64(8)}),
        ("classifiers/rbf-svm", {"C": 1, "gamma": np.float32(2), "tol": np.float64(1)}),
        ("classifiers/linear-svm", {"random_state": np.random.default_rng(0)}),
        ("classifiers/linear-svm", {"random_state": np.random.RandomState(0)}),
        ("noise_filters/relevance", {"labels": "verdicts.csv", "noise_share": 0.5}),
        ("image_sources/folder", {"path": Path("pictures")}),
        ("noise_models/pair-flip", {"rate": 1, "pairs": {np.str_("cat"): "dog"}}),
    ],
)
def test_values_are_taken_as_python_programs_write_them(name, params):
    check(resolve_name(BUILT_INS[name]), **params)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ('features = { name = "bag-of-features", levels = [1, 0] }', "must list grids"),
        ('features = { name = "bag-of-features", levels = [[1, 2, 3]] }', "must list grids"),
        (
            'features = { name = "bag-of-features", descriptor = { name = "hog-lbp", patches = [15] } }',
            "even",
        ),
        ('features = { name = "hog", size = 60 }', "multiple of cell"),
        ('classifier = { name = "rbf-svm", gamma = "scale" }', 'above 0, or "auto"'),
        ('filters = [{ name = "relevance", labels = 3 }]', "labels = 3"),
    ],
)
def test_a_wrong_value_stops_a_run_before_any_work(bench, method, message):
    bench.suite(f'["means", {{ name = "linear-svm", {method} }}]')
    assert message in bench.run(code=2)
    assert not bench.calls()


@pytest.mark.parametrize("name", BUILT_INS)
def test_each_says_what_it_is_in_one_line(name):
    target = BUILT_INS[name]
    if isinstance(target, str):
        line = resolve_name(target).__doc__.partition("\n\n")[0]
    else:
        line = (tomllib.loads(target.read_text("utf-8")) if isinstance(target, Path) else target)[
            "description"
        ]
    assert re.fullmatch(r"[^`\n]{20,100}\.", line) and ". " not in line
