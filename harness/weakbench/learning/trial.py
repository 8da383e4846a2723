"""One pipeline on one problem: bags, then filters, then the classifier."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.keys import key_of
from weakbench.base.usage import clock
from weakbench.components.description import describe, notes_of
from weakbench.components.recipe import Recipe
from weakbench.learning.database import Descriptors
from weakbench.learning.filtering import Selection, fit_on, per_image
from weakbench.learning.given import Given
from weakbench.learning.inputs import Inputs, centred, training_mean
from weakbench.learning.journal import Journal, Keeper, curve_of
from weakbench.learning.pipeline import Pipeline
from weakbench.learning.prediction import Predictor, labels_for
from weakbench.learning.training_side import Training

CLUSTERED_BAGS = "bags are k-means clusters within each noisy category"
WATCHED_TRAINING_IMAGES = 2000


class Workshop(Keeper, Protocol):
    """What the engine lends a trial: components, the stored features of images, and the cache."""

    def build(self, recipe: Recipe, seed: int) -> Any: ...

    def inputs(self, digests: Array) -> Inputs: ...

    def descriptors(self, digests: Array) -> Descriptors: ...

    def remember(self, key: str, compute: Callable[[], Archive]) -> Archive: ...


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    training: Training
    """What the classifier saw."""
    selection: Selection | None
    """The verdict on every training image; None if no stage gave one."""


@dataclass
class Trial:
    """What a task's `fit` and `predict` work with."""

    pipeline: Pipeline
    given: Given
    sides: Mapping[str, Array]
    """The digests of the "train" and "test" images."""
    seed: int
    workshop: Workshop
    key: str
    """Covers the code and the vectors, under which bags and selections are stored."""
    share: float = 1.0
    """Of the problem's training images; less than all while tuning."""
    truth: Mapping[str, Array] = field(default_factory=dict)
    """Empty unless the task `predicts_with_truth`."""
    curve: dict[str, Array] | None = None
    """If set, `train` fills it with what a classifier that keeps a journal predicts after each epoch."""

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self._start = clock()
        self._watched: dict[str, Inputs] = {}

    @property
    def seconds(self) -> float:
        """So far, as if nothing were stored, and without the features."""
        return clock() - self._start

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        since = clock()
        yield
        self._start += clock() - since

    def inputs(self, side: str) -> Inputs:
        """The vectors of the "train" or "test" images, not yet normalized. They must not be changed."""
        # Each reading adds to the features' seconds.
        if side == "test" and side in self._watched:
            return self._watched[side]
        with self.off_the_clock():
            return self.workshop.inputs(self.sides[side])

    def descriptors(self, side: str) -> Descriptors:
        with self.off_the_clock():
            return self.workshop.descriptors(self.sides[side])

    def build(self, recipe: Recipe) -> Any:
        return self.workshop.build(recipe, self.seed)

    @cached_property
    def training(self) -> Training:
        inputs = self.inputs("train")
        if self.curve is not None and "journal" in self.pipeline.final.wants:
            first = np.arange(min(len(inputs.X), WATCHED_TRAINING_IMAGES))
            self._watched = {"train": inputs.take(first), "test": self.inputs("test")}
        self.mean = training_mean(inputs.X, self.pipeline.normalize)
        return Training.of(
            self.given, inputs if self.mean is None else replace(inputs, X=centred(inputs.X, self.mean))
        )

    @cached_property
    def _origin(self) -> str:
        return key_of(self.key, self.seed, vars(self.given.stored()), self.sides["train"])

    def _key(self, pipeline: Pipeline) -> str:
        """Covers all that the pipeline's first stage is given."""
        return key_of(self._origin, pipeline.normalize, self.given.phrases if pipeline.uses_names else None)

    def _stage(self, key: str, compute: Callable[[], Archive]) -> Archive:
        with self.off_the_clock():
            stored = self.workshop.remember(key, compute)
        self._start -= stored.meta["seconds"]
        self.notes += stored.meta["notes"]
        return stored

    def _make_bags(self, recipe: Recipe) -> Archive:
        fit_on(maker := self.build(recipe), self.training)
        return Archive({"notes": notes_of(maker)}, {"bags": per_image(maker, "bags_", len(self.training.y))})

    def _filter(self, recipe: Recipe, training: Training, so_far: Selection, key: str) -> Archive:
        noise_filter = self.build(recipe)
        fit_on(noise_filter, so_far.applied_to(training), journal=Journal(self.workshop, key))
        return Archive({"notes": notes_of(noise_filter)}, vars(so_far.narrowed_by(noise_filter)))

    def select(self, pipeline: Pipeline) -> tuple[Training, Selection]:
        """What the classifier will train on, and the filters' verdict on every image."""
        training, key = self.training, self._key(pipeline) if pipeline.bags or pipeline.filters else ""
        if pipeline.bags and (training.bags is None or pipeline.always_make_bags):
            key = key_of(key, pipeline.bags.key)
            self.notes += [] if pipeline.always_make_bags else [CLUSTERED_BAGS]
            bags = self._stage(f"bags/{key}", partial(self._make_bags, pipeline.bags)).arrays["bags"]
            training = training.with_bags(bags)
        training, selection = (
            training.with_budget(pipeline.selection, self.share),
            Selection.everything(training.y),
        )
        for recipe in pipeline.filters:
            key = key_of(key, recipe.key, training.budget if "budget" in recipe.wants else None)
            stored = self._stage(f"selections/{key}", partial(self._filter, recipe, training, selection, key))
            selection = Selection(**stored.arrays)
        return selection.applied_to(training), selection

    def _watch(self, predictor: Callable[[], Predictor]) -> dict[str, Array]:
        """What an unfinished classifier predicts for the test images, and for some training images."""
        compact, so_far = np.min_scalar_type(len(self.given.classes)), predictor()
        return {
            side: so_far.predict(inputs, with_scores=False)[0].astype(compact)
            for side, inputs in self._watched.items()
        }

    def _fit(self, classifier: Any, pipeline: Pipeline, training: Training) -> Predictor:
        labels = labels_for(classifier, training.y)
        seen = training if labels is None else replace(training, y=labels.searchsorted(training.y))
        predictor = partial(Predictor.of, classifier, seen.y, len(self.given.classes), self.mean, labels)
        if "journal" not in pipeline.final.wants:
            fit_on(classifier, seen)
            return predictor()
        key = key_of(self._key(pipeline), pipeline.key, self.curve is None or self.sides["test"])
        journal = Journal(self.workshop, key, partial(self._watch, predictor) if self._watched else dict)
        fit_on(classifier, seen, journal=journal)
        self.curve = None if self.curve is None else curve_of(journal)
        return predictor()

    def classifiers(self, pipelines: Sequence[Pipeline], training: Training) -> list[Predictor]:
        """Of pipelines that differ in nothing else."""
        recipes = [pipeline.final for pipeline in pipelines]
        first, described = recipes[0].spec, describe(classifier := self.build(recipes[0]))
        changed = {key for recipe in recipes for key in recipe.spec if recipe.spec[key] != first.get(key)}
        if len(recipes) > 1 and described.fits_paths and not changed & {"name", *described.parts}:
            settings = [{key: getattr(self.build(recipe), key) for key in changed} for recipe in recipes]
            fitted = fit_on(classifier, training, "fit_path", settings=settings)
            return [Predictor.of(one, training.y, len(self.given.classes), self.mean, None) for one in fitted]
        return [
            self._fit(self.build(pipeline.final) if place else classifier, pipeline, training)
            for place, pipeline in enumerate(pipelines)
        ]

    def train(self) -> Trained:
        """Run the pipeline's bag maker, filters and classifier on the training images."""
        training, selection = self.select(self.pipeline)
        [predictor] = self.classifiers([self.pipeline], training)
        self.notes += notes_of(predictor.classifier)
        if hasattr(predictor.classifier, "keep_"):
            return Trained(predictor, training, selection.narrowed_by(predictor.classifier, predictor.labels))
        return Trained(predictor, training, selection if self.pipeline.filters else None)
