""" "None of these": whether an image is far less like its predicted class than held-out images were."""

from dataclasses import dataclass

import numpy as np

from weakbench.base.arrays import Array
from weakbench.data.sampling import places
from weakbench.learning.inputs import Inputs, unit_rows

MOST_NUMBERS = 1 << 22
LEAST_PER_CLASS = 5
LEAST_HELD_OUT = 10
DEVIATIONS = 2.5
MOST_TURNED_AWAY = 0.02
# The median absolute deviation of a standard Gaussian.
GAUSSIAN_MAD = 0.6745


def _deviation(residuals: Array) -> Array:
    """A standard deviation that a crawl's strays don't inflate."""
    return np.asarray(np.median(np.abs(residuals), axis=0) / GAUSSIAN_MAD)


@dataclass
class Examples:
    """Some of each class's training images, as unit vectors. None are kept of images that have no vectors."""

    vectors: Array
    classes: Array

    @staticmethod
    def of(X: Array, y: Array, believed: Array) -> Examples:
        if X.ndim > 2:
            return Examples(np.zeros((0, 0), np.float16), y[:0])
        room = max(LEAST_PER_CLASS, MOST_NUMBERS // X.shape[1] // len(np.unique(y)))
        rows = np.flatnonzero(believed | ~np.isin(y, y[believed]))
        rows = rows[places(y[rows], rows) < room]
        return Examples(unit_rows(X[rows]).astype(np.float16), y[rows])

    def cues(self, inputs: Inputs, labels: Array, logits: Array) -> Array:
        """A row for each image: its cosine to the nearest example of its class, and its score for that name.

        Without examples, the lead of the class's logit stands in for the cosine.
        """
        rows, likeness = np.arange(len(labels)), np.zeros(len(labels))
        if not len(self.classes):
            likeness = np.ma.filled(np.ma.masked_invalid(logits).anom(axis=1)[rows, labels], 0)
        for label in np.intersect1d(labels, self.classes):
            own = self.vectors[self.classes == label].astype(np.float32)
            likeness[labels == label] = (unit_rows(inputs.X[labels == label]) @ own.T).max(axis=1)
        named = np.zeros(len(labels)) if inputs.name_scores is None else inputs.name_scores[rows, labels]
        return np.column_stack([likeness, named])


@dataclass
class Familiarity:
    """An image is of no class if the weighted sum of its cues is below its predicted class's limit."""

    weights: Array
    limits: Array

    @staticmethod
    def of(cues: Array, labels: Array, n_classes: int) -> Familiarity | None:
        """From held-out images that were named as they are labelled. None if those show no usual range."""
        if len(labels) < LEAST_HELD_OUT or not (units := _deviation(cues - np.median(cues, axis=0))).any():
            return None
        weights = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
        sums = cues @ weights
        usual = np.full(n_classes, middle := np.median(sums))
        # A small or varied class, or one with an odd name, is less familiar throughout.
        for label in np.unique(labels):
            usual[label] = min(middle, np.median(sums[labels == label]))
        lowest = np.quantile(sums - usual[labels], MOST_TURNED_AWAY, method="lower")
        return Familiarity(weights, usual + min(lowest, -DEVIATIONS * _deviation(sums - middle)))

    def strangers(self, cues: Array, labels: Array) -> Array:
        return np.asarray(cues @ self.weights < self.limits[labels])
