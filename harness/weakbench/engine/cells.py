"""Crossing a suite's methods with its problems: each cell's work, and what the results say of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from weakbench.base.errors import Failure
from weakbench.base.keys import key_of
from weakbench.components.recipe import Recipe, code_of
from weakbench.engine.cell_steps import Work
from weakbench.engine.outline import Cell, Setting
from weakbench.engine.problem_steps import Drawn
from weakbench.learning.pipeline import Pipeline
from weakbench.results.identity import cell_keys, terms_of, title_of
from weakbench.results.records import Record, SweepRecord
from weakbench.suite.plan import Column, Method, Suite
from weakbench.tasks.protocol import Protocol

READY_MADE = Recipe("features", {}, {"name": "ready-made"}, "ready-made", data_independent=True)
USES_NAMES = "uses the class names"


def problems_key(protocol: Protocol, method: Method) -> str:
    """Methods share their column's problems, unless they collect their own images."""
    own = method.collection and [
        *(part.key for part in method.collection.recipes),
        method.collection.images_per_query,
    ]
    return key_of(protocol.shown, own)


def _fitted_to(method: Method, protocol: Protocol, drawn: Drawn) -> tuple[Pipeline, ...] | Failure:
    """The method's settings on this data set, or why it can't run there."""
    searched = method.collection.image_source.datasets if method.collection else ()
    # A data set without an official split is searched whole, test images and all.
    if not drawn.official_split and any(
        _is_same_set(spec, protocol.test or protocol.dataset) for spec in searched
    ):
        return Failure("skipped", "its image source holds this data set's test images")
    if not drawn.ready_made:
        return method.settings
    if method.own_features or any(
        one.names or (one.attributes and not one.attributes.is_matrix) for one in method.settings
    ):
        return Failure("skipped", "it needs images, and this data set holds ready-made features")
    settings = (replace(pipeline, features=(READY_MADE,)) for pipeline in method.settings)
    return tuple({pipeline.key: pipeline for pipeline in settings}.values())


def _is_same_set(spec: Mapping[str, Any], other: Recipe | None) -> bool:
    return other is not None and all(spec.get(key) == other.spec.get(key) for key in ("name", "path"))


def _leaks(pipeline: Pipeline, protocol: Protocol) -> list[str]:
    """Parts that were trained on the very data set under test."""
    return [
        f"leak: its {role} learned from {spec['name']}, the data set under test"
        for role, recipe in pipeline.recipes.items()
        for spec in recipe.datasets
        if any(_is_same_set(spec, other) for other in (protocol.dataset, protocol.test))
    ]


@dataclass
class Crossing:
    suite: Suite
    problems: Mapping[str, Drawn | Failure]
    works: dict[str, Work] = field(default_factory=dict)
    """By the key of the scores, for the cells that `cells` has yielded."""

    def cells(self) -> Iterator[Cell]:
        for column in self.suite.columns:
            rows = [list(self._row(column, method)) for method in column.methods]
            yield from (cell for of_seed in zip(*rows, strict=True) for cell in of_seed)

    def _row(self, column: Column, method: Method) -> Iterator[Cell]:
        """One method's cells in one column."""
        suite, protocol = self.suite, column.protocol
        record = Record(
            suite=suite.name,
            task=suite.task.name,
            dataset=column.label,
            method=method.label,
            seed=0,
            status="ok",
            sweep=column.sweep and SweepRecord(**vars(column.sweep)),  # type: ignore[typeddict-item]
            description=method.description,
            citation=method.citation,
            notes=list(method.notes),
            parameters={},
            terms=terms_of(suite.table, column.features),
        )
        drawn = protocol if isinstance(protocol, Failure) else self.problems[problems_key(protocol, method)]
        if isinstance(drawn, Failure):
            yield from (Cell({**record, "seed": seed}, failure=drawn) for seed in suite.seeds)
            return
        assert isinstance(protocol, Protocol)
        headline = suite.metric_named(suite.table.metric or drawn.headline)
        shared = [code for code in (headline.recipe.code, suite.shared_code) if code.plugins]
        record["terms"] = terms_of(
            suite.table, column.features, (d for code in shared for d in code.modules.values())
        )
        record["metric"], record["lower_is_better"] = headline.recipe.name, headline.lower_is_better
        record["lowest_first"] = [
            name for name, one in suite.metrics.items() if one.wanted and one.lower_is_better
        ]
        metrics = (
            headline.recipe,
            *(one.recipe for one in suite.metrics.values() if one.wanted and one is not headline),
        )
        settings = method.failure or _fitted_to(method, protocol, drawn)
        shown = [] if isinstance(settings, Failure) else self._describe(record, settings, protocol)
        for seed, problem in drawn.problems.items():
            own: Record = {**record, "seed": seed, "data": drawn.data[seed], "truth": problem.truth}
            if isinstance(settings, Failure):
                yield Cell(own, failure=settings)
                continue
            keys = cell_keys(suite, settings, problem.digests, seed, metrics)
            self.works[keys.scores] = Work(title_of(own), suite.task, problem, settings, metrics, seed, keys)
            yield Cell(own, keys.scores, shown)

    @staticmethod
    def _describe(record: Record, settings: tuple[Pipeline, ...], protocol: Protocol) -> list[Setting]:
        code = code_of(recipe for pipeline in settings for recipe in pipeline.recipes.values())
        record["notes"] += _leaks(settings[0], protocol) + [USES_NAMES] * settings[0].uses_names
        record["code"], record["libraries"] = key_of(sorted(code.modules.values())), code.libraries
        record["parameters"] = settings[0].shown
        record["reads"] = {
            key_of(number, role, name)[:10]: key_of(digest)[:10]
            for number, pipeline in enumerate(settings)
            for role, recipe in pipeline.recipes.items()
            for name, digest in recipe.outside.items()
        }
        return [Setting(values=pipeline.setting, parameters=pipeline.shown) for pipeline in settings]
