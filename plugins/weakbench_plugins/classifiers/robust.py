"""A kernel classifier that learns from corrected labels."""

from typing import Self

from weakbench import Array
from weakbench_plugins.classifiers.kernel_ridge import KernelRidge
from weakbench_plugins.noise_filters.leave_one_out import believed, labelling
from weakbench_plugins.parameters import Amount, Count, Positive, Seed
from weakbench_plugins.solvers.embedding import Embedding, Kernel
from weakbench_plugins.solvers.label_noise import Beliefs, Labelling, infer
from weakbench_plugins.solvers.ridge import Fit


class Robust(KernelRidge):
    """Kernel ridge regression learns each image's true class, as leave-one-out scores infer it.

        minimise  sum_i |f(x_i) - posterior_i|^2 + penalty |f|^2,    predict  argmax_k f_k(x) / share_k^balance

    The penalty is `penalty_share` of the one that suits the given labels, since the posterior is less noisy.
    Every image is trained on; `keep_` and `scores_` report which labels were believed. With `correct=False`
    it predicts as `kernel-ridge` does.
    """

    makes_no_bags = True
    grid = {"sharpness": [1.0, 1.5, 2.5], "gamma": [1.0, 2.0]}

    def __init__(
        self,
        kernel: Kernel = "rbf",
        gamma: Positive = 1.0,
        n_landmarks: Count = 2000,
        sharpness: Positive = 1.0,
        penalty_share: Positive = 0.2,
        balance: Amount = 0.75,
        correct: bool = True,
        random_state: Seed = None,
    ) -> None:
        super().__init__(kernel, gamma, n_landmarks, penalty_share, balance, random_state)
        self.sharpness = sharpness
        self.correct = correct

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        embedding, fit = self._fit_labels(X, y)
        given = labelling(y, bags, ranks, background)
        self._follow(infer(fit, given, self.sharpness), given, budget, embedding, fit)
        return self

    def _follow(
        self, beliefs: Beliefs, given: Labelling, budget: Array | None, embedding: Embedding, fit: Fit
    ) -> Fit:
        """Report `beliefs` and learn from them. `fit` is to the given labels; the final one is returned."""
        self.scores_ = beliefs.log_odds
        self.keep_ = believed(beliefs, self.classes_[given.labels], budget, given.ranks)
        if self.correct:
            fit = embedding.ridge.fit(beliefs.posterior.matrix(), self.penalty_share * fit.penalty)
        self._adopt(embedding, fit)
        return fit
