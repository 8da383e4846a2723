"""A kernel classifier that learns from noisy labels and from the names of the classes."""

from typing import Self

import numpy as np

from weakbench import Array
from weakbench_plugins.classifiers.robust import Robust
from weakbench_plugins.noise_filters.leave_one_out import labelling
from weakbench_plugins.solvers.label_noise import infer
from weakbench_plugins.solvers.looks import Looks
from weakbench_plugins.solvers.name_scores import NameScores
from weakbench_plugins.solvers.second_annotator import Names, calibrated, consult, temperature, trust_in


class Guided(Robust):
    """The class names are a second annotator for the robust classifier, in training and in prediction.

        predict  argmax_k  temperature * asinh(robust's score_k / spread) + weight * (name score_k - midpoint_k)

    `trust_` holds how far each name was believed, from 0 to 1, and `shares_` the estimated share of each true
    class. Without names, or without one that it trusts, this is `robust`.
    """

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
        name_scores: Array | None = None,
    ) -> Self:
        embedding, fit = self._fit_labels(X, y)
        given = labelling(y, bags, ranks, background)
        beliefs = infer(fit, given, self.sharpness)
        self.trust_ = np.zeros(len(self.classes_))
        self.names_: Names | None = None
        if name_scores is not None:
            named = NameScores(name_scores, self.classes_, len(given.labels))
            self.trust_ = trust_in(named, beliefs.posterior)
            if self.trust_.any():
                beliefs = consult(beliefs, given, named, self.trust_, self.sharpness)
                self.names_ = calibrated(named, beliefs.posterior, self.trust_)
        looks = Looks(self._follow(beliefs, given, budget, embedding, fit))
        self.shares_ = beliefs.posterior.shares / beliefs.posterior.shares.sum()
        self.temperature_ = temperature(looks, beliefs.posterior)
        self.spread_ = 2 * float(np.std(looks.sample_scores * self._boosts(looks.fit))) or 1.0
        return self

    @property
    def ignores_names(self) -> bool:
        return self.names_ is None

    def decision_function(self, X: Array, name_scores: Array | None = None) -> Array:
        scores = self._scores(X)
        if self.names_ is not None:
            looks = self.temperature_ * np.arcsinh(scores / self.spread_)
            scores = self.names_.added_to(looks, NameScores(name_scores, self.classes_, len(scores))[:])
        return self._conventional(scores)

    def predict(self, X: Array, name_scores: Array | None = None) -> Array:
        return self._best(self.decision_function(X, name_scores))
