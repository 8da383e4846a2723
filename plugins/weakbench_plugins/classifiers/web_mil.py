"""The multi-class multi-instance model of the web-MIL paper: a linear classifier per subcategory."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from weakbench import Array, InputError, check_annotations
from weakbench_plugins.noise_filters.selection import best_first, keep_best, number_bags, places_within
from weakbench_plugins.parameters import Count, Positive, PositiveShare, explained
from weakbench_plugins.solvers.bag_spaces import product_blocks
from weakbench_plugins.solvers.cutting_plane import Bags, lead_over_rivals, margins, solve_mil
from weakbench_plugins.solvers.magnitudes import resolvable_cost

MAX_BAGS = 100_000
TIE_BREAK = 1e-3

type BagSize = Annotated[Count | Literal["all"], explained('it must be a count of 1 or more, or "all"')]


class WebMilModel(BaseEstimator):
    """Selects the share `eta` of every bag while it learns to tell each bag from those of other categories.

    The objective is in `weakbench_plugins.solvers.cutting_plane`.

    Parameters
    ----------
    eta : the share of a bag that is taken to be correct, and the margin.
    C1 : the cost of a bag's slack.
    bag_size : where images have ranks, the model learns from this many of each bag's best-ranked ones,
        or from "all".
    siblings_compete : whether a bag must also beat the other bags of its own category.
    max_selections : the most cutting planes.
    select_by : "selections" is the paper's choice of images. "margin" is not: it takes those whose class
        outscores the others the most, whatever their bag.
    balanced : whether all classes weigh the same, however many bags and images they have.

    Attributes
    ----------
    coef_, intercept_ : a row for each of `subcategories_`, which are bag numbers.
    scores_ : the weight of the selections that hold an image, with ties broken by its margin.
    keep_ : the best `budget` images of each class, evenly over its bags; else the share `eta` of each bag.
    objectives_, weights_, stop_reason_, converged_ : the course of the solver.
    """

    citation = "Yao et al., Refining Image Categorization by Exploiting Web Images and General Corpus, 2017"
    grid = {"C1": [0.1, 1, 3, 10, 30, 100]}
    select_by = "selections"
    balanced = False

    def __init__(
        self,
        eta: PositiveShare = 0.7,
        C1: Positive = 0.1,
        bag_size: BagSize = 50,
        siblings_compete: bool = False,
        max_selections: Count = 10,
        select_by: Literal["selections", "margin"] = "selections",
        balanced: bool = False,
    ) -> None:
        self.eta = eta
        self.C1 = C1
        self.bag_size = bag_size
        self.siblings_compete = siblings_compete
        self.max_selections = max_selections
        self.select_by = select_by
        self.balanced = balanced

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        categories: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        """Without `bags`, each class is one bag. The `background` class has no noise to drop."""
        check_annotations(self)
        X, y = validate_data(self, X, y, dtype=[np.float32, np.float64])
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        bag_of, firsts = number_bags(labels, bags)
        self.subcategories_ = labels[firsts] if bags is None else np.asarray(bags)[firsts]
        self.subcategory_classes_ = labels[firsts]
        teams = self._teams(np.asarray(y if categories is None else categories)[firsts])
        shares = np.where(y[firsts] == background, 1.0, self.eta)

        members = np.argsort(bag_of, kind="stable")
        if ranks is not None and self.bag_size != "all":
            places = places_within(bag_of, best_first(-np.asarray(ranks, dtype=np.float64)))
            members = members[((places < self.bag_size) | (y == background))[members]]
        parts = (X[labels == label] for label in np.unique(labels)) if self.balanced else [X]
        centre = np.mean([part.mean(axis=0, dtype=np.float64) for part in parts], axis=0).astype(X.dtype)
        centred = X[members]
        centred -= centre
        training = Bags(centred, bag_of[members], quotas(shares, bag_of[members]))
        cost = resolvable_cost(float(self.C1), centred)
        costs = cost * compute_sample_weight("balanced" if self.balanced else None, labels[firsts])
        solution = solve_mil(training, teams, float(self.eta), costs, self.max_selections)
        self.coef_, self.intercept_ = solution.W.astype(X.dtype), -(solution.W @ centre).astype(X.dtype)
        self.objectives_, self.weights_ = solution.objectives, solution.weights
        self.stop_reason_, self.converged_ = solution.stop_reason, solution.converged

        if self.select_by == "margin":
            self.scores_, groups, spread_over = self._class_margins(X, labels), labels, None
            shares = np.where(self.classes_ == background, 1.0, self.eta)
        else:
            leads = margins(X, bag_of, self.coef_, self.intercept_, teams)
            self.scores_, groups, spread_over = TIE_BREAK * leads / (np.ptp(leads) or 1.0), bag_of, bag_of
            self.scores_[members] += solution.weights @ solution.selections
        if budget is None:
            self.keep_ = keep_best(self.scores_, groups, quotas(shares, groups), ranks=ranks)
        else:
            self.keep_ = keep_best(self.scores_, y, budget, spread_over, ranks)
        return self

    @property
    def notes(self) -> list[str]:
        alone = getattr(self, "one_category_", False)
        return ["There is one category, so its subcategories compete in web-mil."] if alone else []

    def _score_blocks(self, X: Array) -> Iterator[tuple[slice, Array]]:
        """Images x subcategories."""
        return (
            (rows, X[rows] @ self.coef_.T + self.intercept_) for rows in product_blocks(X, len(self.coef_))
        )

    def _class_scores(self, scores: Array) -> Array:
        """The score of each class's best subcategory."""
        starts = np.searchsorted(self.subcategory_classes_, np.arange(len(self.classes_)))
        return np.maximum.reduceat(scores, starts, axis=1)

    def _class_margins(self, X: Array, labels: Array) -> Array:
        """How far each image's own class outscores the best of the others."""
        classes = np.arange(len(self.classes_))
        return np.concatenate(
            [
                lead_over_rivals(self._class_scores(scores), labels[rows], classes)
                for rows, scores in self._score_blocks(X)
            ]
        )

    def _teams(self, categories: Array) -> Array:
        """A number for each bag, which must beat the bags with other numbers."""
        if len(self.classes_) < 2:
            raise InputError("web-mil needs two classes or more, and got one class. Add a background class.")
        if len(categories) > MAX_BAGS:
            raise InputError(
                f"web-mil takes at most {MAX_BAGS:,} bags, not {len(categories):,}. Use larger bags."
            )
        self.one_category_ = len(set(categories)) == 1
        if self.one_category_ or self.siblings_compete:
            return np.arange(len(categories))
        return np.unique(categories, return_inverse=True)[1]


def quotas(shares: Array, bag_of: Array) -> Array:
    counts: Array = np.maximum(1, np.rint(shares * np.bincount(bag_of))).astype(np.int64)
    return counts


class WebMil(ClassifierMixin, WebMilModel):
    """Selects images from each bag while it learns a classifier for each subcategory.

    It predicts the subcategory of highest score (equation 14) and that subcategory's class (equation 15).
    """

    def _checked(self, X: Array) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=[np.float32, np.float64])

    def _winners(self, X: Array) -> Array:
        return np.concatenate([scores.argmax(axis=1) for _, scores in self._score_blocks(self._checked(X))])

    def decision_function(self, X: Array) -> Array:
        """The score of each class's best subcategory; for two classes, the second's less the first's."""
        best = np.vstack([self._class_scores(scores) for _, scores in self._score_blocks(self._checked(X))])
        return best[:, 1] - best[:, 0] if len(self.classes_) == 2 else best

    def predict(self, X: Array) -> Array:
        winners = self._winners(X)
        classes: Array = self.classes_[self.subcategory_classes_[winners]]
        return classes

    def predict_subcategory(self, X: Array) -> Array:
        """The number of each image's best bag, which lies in its predicted class."""
        winners = self._winners(X)
        numbers: Array = self.subcategories_[winners]
        return numbers
