"""A cell's last steps: fit and predict with the chosen setting, then score."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.errors import Skip
from weakbench.base.keys import key_of
from weakbench.base.usage import peak_memory
from weakbench.cache.imports import reached_from
from weakbench.components.recipe import Code, Recipe, code_of
from weakbench.data.outcome import Outcome
from weakbench.engine.context import Context, Stage
from weakbench.engine.problem_steps import ProblemRef, StoredProblem
from weakbench.engine.stored_vectors import VectorReader, Vectors, needs_of
from weakbench.execution.machine import describe_machine
from weakbench.execution.step import Headway
from weakbench.learning.database import Descriptors
from weakbench.learning.inputs import Inputs
from weakbench.learning.pipeline import Pipeline
from weakbench.learning.trial import Trial
from weakbench.learning.tuning import Choice
from weakbench.metrics.curves import curve_scores
from weakbench.metrics.per_class import per_class_scores
from weakbench.results.identity import CellKeys

# The facts that tell one version of a method from another, on any machine.
READ_BY_METHODS = ("source:", "file:", "named:", "stamp:", "folder:", "variable:")
# A larger data set is let go before learning, since it would count against the cell's memory.
KEPT_IMAGES = 100_000


@dataclass(frozen=True)
class Feed:
    """Where the store holds what a pipeline learns from."""

    vectors: dict[str, Vectors]
    names: str | None


@dataclass(frozen=True)
class Work:
    """All that a cell computes."""

    title: str
    task: Recipe
    problem: ProblemRef
    settings: tuple[Pipeline, ...]
    metrics: tuple[Recipe, ...]
    """The headline first."""
    seed: int
    keys: CellKeys

    @cached_property
    def code(self) -> Code:
        return code_of(
            [self.task, *(part for pipeline in self.settings for part in pipeline.learners.values())]
        )

    def terms(self, feeds: Iterable[Feed], *needs: str) -> dict[str, Any]:
        """The fields of a step that runs this cell's learners."""
        for feed in feeds:
            needs += (*needs_of(*feed.vectors.values()), *filter(None, [feed.names]))
        return {
            "work": replace(self, metrics=()),
            "code": self.code,
            "plugins": self.code.plugins,
            "needs": needs,
        }


class Workshop:
    """Lends a trial the stored features of one feed."""

    def __init__(self, context: Context, work: Work, feed: Feed) -> None:
        self.context, self.work, self.build = context, work, context.build
        self.readers = {role: VectorReader(context, vectors) for role, vectors in feed.vectors.items()}
        self.name_vectors = context.need(feed.names).arrays["vectors"] if feed.names else None
        self.problem = context.kept(
            "problems", work.problem.key, lambda: StoredProblem.read(context.store, work.problem.key)
        )
        if len(self.problem.sides["train"]) > KEPT_IMAGES:
            context.clear("datasets", "libraries")

    def inputs(self, digests: Array) -> Inputs:
        return Inputs.of(
            {role: reader.matrix(digests) for role, reader in self.readers.items()}, self.name_vectors
        )

    def descriptors(self, digests: Array) -> Descriptors:
        return self.readers["descriptor"].descriptors(digests)

    def remember(self, key: str, compute: Callable[[], Archive]) -> Archive:
        return self.context.remember(key, compute)

    def checkpoint(self, key: str) -> Archive | None:
        self.context.checkpoints.add(key)
        return self.context.find(key)

    def save_checkpoint(self, key: str, archive: Archive) -> None:
        self.context.checkpoints.add(key)
        self.context.save(key, archive)

    def report(self, status: str) -> None:
        self.context.report(Headway(self.context.stage.title, status))

    def trial(self, pipeline: Pipeline) -> Trial:
        key = key_of(self.work.keys.code, {role: reader.identity for role, reader in self.readers.items()})
        trial = Trial(pipeline, self.problem.given, self.problem.sides, self.work.seed, self, key)
        trial.notes += [note for reader in self.readers.values() for note in reader.notes]
        return trial


def _choice(context: Context, keys: CellKeys) -> Choice:
    return Choice() if keys.tuning is None else Choice(**context.need(keys.tuning).meta["choice"])


@dataclass(frozen=True, kw_only=True)
class Predict(Stage):
    work: Work
    feeds: dict[int, Feed]
    """For the settings whose predictions are not stored."""

    def run(self, context: Context) -> None:
        work, best = self.work, _choice(context, self.work.keys).best
        if best not in self.feeds:
            return
        task, workshop = context.build(work.task, work.seed), Workshop(context, work, self.feeds[best])
        trial = workshop.trial(work.settings[best])
        trial.curve = {}
        if task.predicts_with_truth:
            trial.truth = context.store.need(work.problem.truth).arrays
        arrays = {name: np.asarray(array) for name, array in task.predict(task.fit(trial), trial).items()}
        seconds, readers = trial.seconds, workshop.readers.values()
        # Named by content, so that a results folder never holds two predictions under one name.
        context.store.put(
            prediction := f"predictions/{key_of(work.keys.fits[best], arrays)}", Archive({}, arrays)
        )
        feature_seconds = sum(reader.seconds for reader in readers)
        made = {
            "prediction": prediction,
            "notes": list(dict.fromkeys(trial.notes)),
            "seconds": round(seconds + feature_seconds, 4),
            "feature_seconds": round(feature_seconds, 4),
            "peak_memory_mb": round(max(peak_memory(), *(reader.peak_memory for reader in readers)) / 2**20),
            "hardware": describe_machine() | {"threads": context.setup.threads},
            "libraries": reached_from(self.code.modules, lazily=True)[1],
        }
        if any(part.code.plugins or part.is_matrix for part in trial.pipeline.describers.values()):
            made["vectors"] = key_of([reader.digest(trial.sides["train"]) for reader in readers])
        context.save(work.keys.fits[best], Archive({"made": made}, trial.curve))


@dataclass(frozen=True, kw_only=True)
class Score(Stage):
    keys: CellKeys
    truth: str
    metrics: list[str]

    def run(self, context: Context) -> None:
        choice = _choice(context, self.keys)
        made = (fit := context.need(self.keys.fits[choice.best])).meta["made"]
        truth = context.kept("truths", self.truth, lambda: context.store.need(self.truth))
        outcome = Outcome.of(truth, context.store.need(made["prediction"]))
        values = {name: context.registry.load("metric", name)(outcome) for name in self.metrics}
        if values[self.metrics[0]] is None:
            no_scores = outcome.predicted is not None and outcome.scores is None
            reason = ": it has neither decision_function nor predict_proba" * no_scores
            raise Skip(f"{self.metrics[0]} can't be computed for it{reason}")
        metrics = {name: float(value) for name, value in values.items() if value is not None}
        for name in (name for name, value in metrics.items() if not math.isfinite(value)):
            raise ValueError(f"the metric {name} gave {metrics[name]}")
        made |= {
            "metrics": metrics,
            "per_class": per_class_scores(outcome),
            "tuning_seconds": round(choice.seconds, 4),
        }
        if fit.arrays:
            made["curve"] = curve_scores(outcome, fit.arrays)
        reads = context.kept("reads", frozenset(context.rests_on), lambda: _reads(context))
        context.save(self.key, Archive({"made": made | {"reads": reads}, "choice": asdict(choice)}))


def _reads(context: Context) -> dict[str, str]:
    facts = (item for key in sorted(context.rests_on) for item in context.store.facts(key).items())
    return {
        key_of(fact)[:10]: key_of(state)[:10] for fact, state in facts if fact.startswith(READ_BY_METHODS)
    }
