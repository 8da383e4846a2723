"""Classifying by the class names alone."""

from typing import Self

import numpy as np
from sklearn.utils.validation import validate_data

from weakbench import Array, check_annotations
from weakbench_plugins.classifiers.svm_base import BestScoreClassifier
from weakbench_plugins.solvers.name_scores import NameScores, offsets_for


class ZeroShot(BestScoreClassifier):
    """Each image gets the class whose name an image-text model scores highest; nothing is trained.

    With `offsets`, a constant for each name makes the mean prediction on the training images equal the shares of
    their labels. Which image has which label is never used.
    """

    citation = (
        "Radford et al., Learning Transferable Visual Models From Natural Language Supervision, ICML 2021"
    )
    grid = {"offsets": [False, True]}

    def __init__(self, offsets: bool = False) -> None:
        self.offsets = offsets

    def fit(self, X: Array, y: Array, name_scores: Array | None = None) -> Self:
        check_annotations(self)
        X, y = validate_data(self, X, y)
        shares = np.bincount(self._learn_classes(y)) / len(y)
        logits = NameScores(name_scores, self.classes_, len(X))[:]
        # Without the prior that they took on, the offsets favour no class for its size.
        self.offsets_ = offsets_for(logits, shares) - np.log(shares) if self.offsets else 0 * shares
        return self

    def decision_function(self, X: Array, name_scores: Array | None = None) -> Array:
        n_images = len(self._checked(X))
        return self._conventional(NameScores(name_scores, self.classes_, n_images)[:] + self.offsets_)

    def predict(self, X: Array, name_scores: Array | None = None) -> Array:
        return self._best(self.decision_function(X, name_scores))
