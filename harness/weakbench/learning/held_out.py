"""What a pipeline makes of training images that it didn't learn from."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import RunStopped, Skip, Stale
from weakbench.learning.calibration import logits_of, spread_of
from weakbench.learning.familiarity import Examples
from weakbench.learning.inputs import Inputs
from weakbench.learning.trial import Trained, Trial
from weakbench.learning.tuning import held_out_folds, is_supervised, rehearsals


class ClassEstimate(NamedTuple):
    name: str
    accuracy: float
    images: int
    mistaken_for: str | None
    """The class that its missed images got most often."""


class Estimate(NamedTuple):
    """Against the given labels: a right answer counts as a miss where the label is wrong."""

    accuracy: float
    images: int
    classes: list[ClassEstimate]
    """The weakest first. One that had no image to spare is absent."""


class HeldOut(NamedTuple):
    """A row for each image that was held out."""

    rows: Array
    y: Array
    predicted: Array
    logits: Array
    """In units of their fit's spread."""
    cues: Array

    def estimate(self, classes: list[str]) -> Estimate:
        right, found = self.predicted == self.y, []
        for label in np.unique(self.y):
            own = self.y == label
            others = Counter(classes[other] for other in self.predicted[own & ~right])
            usual = max(others, key=others.__getitem__, default=None)
            found.append(ClassEstimate(classes[label], float(right[own].mean()), int(own.sum()), usual))
        return Estimate(float(right.mean()), len(right), sorted(found, key=lambda one: one.accuracy))


def believed_by(trial: Trial, trained: Trained) -> Array:
    """A mask of the training images that the method kept, with their given label."""
    y, selection = trial.given.columns["y"], trained.selection
    return np.ones(len(y), bool) if selection is None else selection.keep & (selection.labels == y)


def examples_of(trial: Trial, trained: Trained, training: Inputs) -> Examples:
    return Examples.of(training.X, trial.given.columns["y"], believed_by(trial, trained))


def _folds(whole: Trial, pictures: Array) -> Iterator[tuple[Array, Array]]:
    """Masks of the images to score, and of those to train without: the same and their copies."""
    y = whole.given.columns["y"]
    for held in held_out_folds(whole.given, (), [whole.pipeline], whole.seed):
        absent = np.isin(pictures, pictures[held])
        left = np.unique(y[~absent])
        if len(left) > 1 and (scored := held & np.isin(y, left)).any():
            yield scored, absent


def _rehearsed(whole: Trial, scored: Array, absent: Array) -> HeldOut:
    *_, (trial, y) = rehearsals(whole, [absent])
    trained, wanted = trial.train(), scored[absent]
    predictor, inputs = trained.predictor, whole.workshop.inputs(trial.sides["test"][wanted])
    labels, scores = predictor.predict(inputs)
    logits = logits_of(predictor, labels, scores) / spread_of(predictor, training := trial.inputs("train"))
    cues = examples_of(trial, trained, training).cues(inputs, labels, logits)
    return HeldOut(np.flatnonzero(scored), y[wanted], labels, logits, cues)


def hold_out(whole: Trial, pictures: Array) -> HeldOut:
    """Train again without each of the tuning's folds. Copies have the same number in `pictures`.

    Raises `Skip` with the reason if no image can be held out.
    """
    if any(map(is_supervised, whole.pipeline.describers.values())):
        raise Skip("its features have learnt from every image's label")
    parts, reason = [], "no category has an image to spare"
    for scored, absent in list(_folds(whole, pictures)):
        try:
            parts.append(_rehearsed(whole, scored, absent))
        except RunStopped, Stale, MemoryError:
            raise
        except Exception as error:  # The method worked on all the images, and that model must not be lost.
            reason = f"the method fails on a part of the images ({str(error).rstrip('.')})"
    if not parts:
        raise Skip(reason)
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
