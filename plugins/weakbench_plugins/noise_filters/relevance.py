"""Dropping noisy subcategories whole (the web-MIL paper, section III-B).

A linear SVM judges each bag by nine visual features and its Normalized Google Distance to the category.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_X_y

from weakbench import Array, Bag, InputError, check_annotations, folded
from weakbench_plugins.noise_filters.relevance_features import Candidates
from weakbench_plugins.noise_filters.relevance_labels import read_verdicts
from weakbench_plugins.noise_filters.selection import best_first, number_bags
from weakbench_plugins.parameters import Location, Positive, Seed, Several

IMAGES_PER_BAG = 100
# Of two bags that disagree, either could be the noisy one.
FEWEST_BAGS = 3
PLANTED_EXAMPLES = 4000
FOLDS = 5
FEWEST_TEACHERS = 10
# The score of a bag that is accepted unseen: the SVM's margin.
ACCEPTED = 1.0


class Relevance(BaseEstimator):
    """Drops the bags that look off-topic beside their siblings.

    It spares the background, the best bag of each class, and any bag that a class needs to fill its budget.

    Parameters
    ----------
    labels : a CSV with the columns `subcategory` and `relevant`. Listed bags get that verdict, and the SVM
        learns from them. Without examples of both kinds it learns from planted noise.
    noise_share : the share of bags that planting replaces. A larger one drops bags more readily.
    min_images : smaller bags are kept unjudged.
    scaling : "category" scales each category's distances to [0, 1], as in equation 1. Its farthest bag then
        looks remote even when all are close, so "overall" keeps one scale for all categories.
    C : the SVM's cost.

    Attributes
    ----------
    keep_, scores_ : per image. All images of a bag share its decision value.
    dropped_ : the numbers of the dropped bags.
    """

    citation = "Yao et al., Refining Image Categorization by Exploiting Web Images and General Corpus, 2017"

    def __init__(
        self,
        labels: Location | None = None,
        noise_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2,
        min_images: Several = 5,
        scaling: Literal["overall", "category"] = "overall",
        C: Positive = 1.0,
        random_state: Seed = None,
    ) -> None:
        self.labels = labels
        self.noise_share = noise_share
        self.min_images = min_images
        self.scaling = scaling
        self.C = C
        self.random_state = random_state

    def fit(
        self,
        X: Array,
        y: Array,
        bags: Array | None = None,
        bag_names: Sequence[Bag] | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        check_annotations(self)
        X, y = check_X_y(X, y)
        bag_of, firsts = number_bags(y, bags)
        numbers = (bag_of if bags is None else np.asarray(bags))[firsts]
        names = None if bag_names is None or bags is None else [bag_names[number] for number in numbers]
        classes, sizes = y[firsts], np.bincount(bag_of)
        order = best_first(np.zeros(len(y)), ranks)
        by_bag = np.split(order[np.argsort(bag_of[order], kind="stable")], np.cumsum(sizes)[:-1])

        self.notes: list[str] = []
        verdicts, scores = self._listed(names, len(sizes)), np.full(len(sizes), ACCEPTED)
        large = np.flatnonzero(sizes >= self.min_images)
        scores[large] = self._judge(
            X,
            [by_bag[bag][:IMAGES_PER_BAG] for bag in large],
            classes[large],
            text_distances(names, len(sizes))[large],
            verdicts[large],
            background,
        )
        scores = np.where(verdicts == 0, scores, verdicts * (np.abs(scores).max() + ACCEPTED))
        scores[classes == background] = ACCEPTED
        kept = self._survivors(scores, classes, sizes, budget)
        self.keep_, self.scores_, self.dropped_ = kept[bag_of], scores[bag_of], numbers[~kept]
        return self

    def _listed(self, names: Sequence[Bag] | None, count: int) -> Array:
        """For each bag: 1 if the user lists it as relevant, -1 as noisy, else 0."""
        if self.labels is None:
            return np.zeros(count)
        signs = {name: 2 * relevant - 1 for name, relevant in read_verdicts(Path(self.labels)).items()}
        verdicts = np.array([signs.get(folded(bag.name), 0) for bag in names or ()])
        if not verdicts.any():
            known = f"such as {names[0].name!r}" if names else "which has no named ones"
            raise InputError(f"{self.labels} lists no subcategory of this data, {known}.")
        self.notes.append("relevance follows the user's list for the subcategories that it names.")
        return verdicts

    def _judge(
        self,
        X: Array,
        members: list[Array],
        classes: Array,
        ngd: Array,
        verdicts: Array,
        background: int | None,
    ) -> Array:
        """The SVM's decision value for each bag."""
        scores = np.full(len(members), ACCEPTED)
        families = [np.flatnonzero(classes == label) for label in np.unique(classes) if label != background]
        judged = [family for family in families if len(family) >= FEWEST_BAGS]
        if len(judged) < len(families) or not judged:
            self.notes.append(f"relevance abstains in each class that lacks {FEWEST_BAGS} bags to compare.")
        if not judged:
            return scores
        rows = np.concatenate(judged)
        taught = {-1, 1} <= set(verdicts[rows])
        if not taught and len(set(classes)) == 1:
            self.notes.append("relevance abstains: there is no second class to plant noise from.")
            return scores
        self.notes.append(
            f"relevance learns from {'labelled' if taught else 'planted'} noisy subcategories"
            + ("." if ngd.any() else ", without NGD, as the bags have no corpus counts.")
        )

        rng = np.random.default_rng(self.random_state)
        mixed = [] if taught else [rng.choice(len(X), len(bag), replace=False) for bag in members]
        candidates = Candidates(X, members + mixed, self.scaling == "category")
        features = np.vstack([np.column_stack([candidates.features(bags), ngd[bags]]) for bags in judged])
        if taught:
            listed = verdicts[rows] != 0
            scores[rows] = self._svm(features[listed], verdicts[rows][listed] > 0).decision_function(features)
            return scores
        # Planting takes every real bag for relevant, so a category is judged by what the others teach.
        # Where those are few, it teaches too, which errs towards keeping its bags.
        examples, relevant = plant(candidates, judged, classes, ngd, self.noise_share, rng)
        folds = np.repeat(np.arange(len(judged)) % FOLDS, list(map(len, judged)))
        for fold in np.unique(folds):
            teachers = (folds != fold) | (np.sum(folds != fold) < FEWEST_TEACHERS)
            svm = self._svm(
                np.concatenate(examples[:, teachers]), relevant[:, teachers].ravel(), len(examples)
            )
            scores[rows[folds == fold]] = svm.decision_function(features[folds == fold])
        return scores

    def _svm(self, examples: Array, relevant: Array, copies: int = 1) -> Pipeline:
        """Copies of a bag count as one example, or a few real bags would be fitted far too closely."""
        return make_pipeline(StandardScaler(), LinearSVC(C=self.C / copies, dual=False)).fit(
            examples, relevant
        )

    def _survivors(self, scores: Array, classes: Array, sizes: Array, budget: Array | None) -> Array:
        """Drop the rejected bags, worst first, while their class can afford it."""
        kept, labels = np.ones(len(scores), dtype=bool), np.unique(classes, return_inverse=True)[1]
        remaining = np.bincount(labels, sizes)
        for bag in np.argsort(scores, kind="stable")[: np.sum(scores < 0)]:
            if remaining[labels[bag]] - sizes[bag] >= max(1, 0 if budget is None else budget[classes[bag]]):
                kept[bag] = False
                remaining[labels[bag]] -= sizes[bag]
        if (scores[kept] < 0).any():
            self.notes.append("relevance keeps a rejected bag where its class would run short of images.")
        return kept


def text_distances(names: Sequence[Bag] | None, count: int) -> Array:
    """Each bag's NGD, or zeros if none is known. A zero count is the farthest, and an unknown one typical."""
    known = [bag.ngd for bag in names or () if bag.ngd is not None]
    if names is None or not known:
        return np.zeros(count)
    farthest, typical = max(known), np.median(known)
    return np.array(
        [farthest if bag.count == 0 else typical if bag.ngd is None else bag.ngd for bag in names]
    )


def plant(
    candidates: Candidates,
    families: list[Array],
    classes: Array,
    ngd: Array,
    share: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Features (copies, bags, 10) and relevance (copies, bags) where noise has replaced a minority of bags.

    Half of the noise is foreign bags, and half is mixed ones, which follow the real ones among `candidates`.
    An intruder has no corpus counts with its host, so it takes the larger of two of the host's NGDs.
    """
    copies = max(FOLDS, PLANTED_EXAMPLES // sum(map(len, families)))
    examples, relevant = [], []
    for copy, family in product(range(copies), families):
        size, foreign = len(family), np.flatnonzero(classes != classes[family[0]])
        noise = rng.permutation(
            np.concatenate(
                [rng.choice(foreign, min(size, len(foreign)), replace=False), len(classes) + family]
            )
        )
        # The first copy always has noise, so that every fold sees both kinds.
        replaced = rng.permutation(size) < np.clip(rng.binomial(size, share), copy == 0, (size - 1) // 2)
        distances = np.where(replaced, np.maximum(ngd[family], rng.permutation(ngd[family])), ngd[family])
        visual = candidates.features(np.where(replaced, noise[:size], family))
        examples.append(np.column_stack([visual, distances]))
        relevant.append(~replaced)
    return np.array(np.split(np.vstack(examples), copies)), np.concatenate(relevant).reshape(copies, -1)
