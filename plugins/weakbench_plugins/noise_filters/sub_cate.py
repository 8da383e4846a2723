"""Discriminative sub-categorization: clustering a category's images while separating them from the rest.

With n positives, a hidden cluster z_i for each, and a linear SVM f_j for each cluster:

    minimise  sum_i |w_z_i|^2 / 2n + sum over positives of cost * hinge(f_z_i(x_i))
                                   + sum over negatives of cost * hinge(-max_j f_j(x))
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator

from weakbench import Array, check_annotations
from weakbench_plugins.bag_makers.kmeans import cluster
from weakbench_plugins.noise_filters.one_vs_rest import Contest, checked, contests, select, trust_background
from weakbench_plugins.parameters import (
    Count,
    Positive,
    Seed,
)
from weakbench_plugins.solvers.cluster_svms import solve_cluster_svms
from weakbench_plugins.solvers.hinge import solve_hinge
from weakbench_plugins.solvers.magnitudes import resolvable_cost
from weakbench_plugins.solvers.mil import best_of_bags


class Clustering(NamedTuple):
    clusters: Array
    """The cluster of each positive."""
    scores: Array
    """Every row's score under every cluster's SVM."""
    objectives: list[float]
    stop_reason: str


class SubCate(BaseEstimator):
    """Selects images evenly from clusters that are learned together with their SVMs.

    `clusters_` numbers the clusters within each category.

    In sub-categorization a category gets a cluster for each of its classes, and `labels_` names the clusters
    by their best one-to-one matching to `y`. Without a budget it keeps what the clusters' SVMs accept.
    """

    citation = "Hoai, Zisserman, Discriminative Sub-categorization, CVPR 2013"
    grid = {"C": [0.03, 0.1]}

    def __init__(
        self,
        n_clusters: Count = 5,
        C: Positive = 0.1,
        max_rounds: Count = 20,
        tol: Positive = 3e-3,
        negative_ratio: Positive = 3.0,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.C = C
        self.max_rounds = max_rounds
        self.tol = tol
        self.negative_ratio = negative_ratio
        self.random_state = random_state

    def fit(
        self,
        X: Array,
        y: Array,
        categories: Array | None = None,
        ranks: Array | None = None,
        budget: Array | None = None,
        background: int | None = None,
    ) -> Self:
        check_annotations(self)
        X, y, categories, ranks = checked(X, y, y if categories is None else categories, ranks)
        names_subcategories = len(np.unique(categories)) < len(np.unique(y))
        rng = np.random.default_rng(self.random_state)
        scores, accepted, labels = np.zeros(len(y)), np.ones(len(y), dtype=bool), y.copy()
        self.clusters_ = np.zeros(len(y), dtype=np.int64)
        self.objectives_, self.stop_reasons_ = [], []
        for contest in contests(X, categories, y == background, self.negative_ratio, rng):
            rows = contest.rows
            names, given = np.unique(y[rows], return_inverse=True)
            k = len(names) if names_subcategories else min(self.n_clusters, len(rows))
            found = sub_categorize(
                contest, k, resolvable_cost(self.C, contest.X), self.max_rounds, self.tol, rng
            )
            self.clusters_[rows] = judges = found.clusters
            accepted[rows] = found.scores[np.arange(len(rows)), found.clusters] > 0
            if names_subcategories:
                cluster_of_name = match_names(given, found.clusters, k)
                labels[rows], judges = (
                    names[np.argsort(cluster_of_name)][found.clusters],
                    cluster_of_name[given],
                )
            scores[rows] = contest.standing(found.scores)[np.arange(len(rows)), judges]
            self.objectives_.append(found.objectives)
            self.stop_reasons_.append(found.stop_reason)
        self.scores_ = trust_background(scores, y == background)
        self.keep_ = select(
            self.scores_, accepted, y, budget, ranks, None if names_subcategories else self.clusters_
        )
        if names_subcategories:
            self.labels_ = keep_every_class(labels, y, self.scores_, self.keep_)
        return self


def sub_categorize(
    contest: Contest, k: int, C: float, max_rounds: int, tol: float, rng: np.random.Generator
) -> Clustering:
    """Alternate between fitting all the SVMs and moving each positive to its cheapest cluster."""
    costs, n = contest.balanced_costs(C), len(contest.rows)
    X = with_bias(contest.X, costs)
    clusters = np.full(len(X), -1)
    clusters[:n] = first_clusters(contest, k, costs, rng)
    alpha = np.zeros((len(X), k))
    objectives: list[float] = []
    for _ in range(max_rounds):
        refill(clusters[:n], k, rng)
        spent = alpha[:n].sum(axis=1)
        alpha[:n] = np.eye(k)[clusters[:n]] * spent[:, None]
        W, scores = solve_cluster_svms(X, clusters, costs, alpha, tol, rng)
        prices = cluster_costs(W, scores[:n], C)
        objectives.append(float(prices.min(axis=1).sum() + costs[n:] @ (1 + scores[n:].max(axis=1)).clip(0)))
        stays = prices[np.arange(n), clusters[:n]] <= prices.min(axis=1)
        clusters[:n] = np.where(stays, clusters[:n], prices.argmin(axis=1))
        if stays.all() or (len(objectives) > 1 and objectives[-1] >= (1 - tol) * objectives[-2]):
            return Clustering(clusters[:n], scores, objectives, "converged")
    return Clustering(clusters[:n], scores, objectives, "max_rounds")


def with_bias(X: Array, costs: Array) -> Array:
    """Centre on the midpoint of the two sides, and add a constant feature as long as a typical row."""
    lifted = np.empty((len(X), X.shape[1] + 1), dtype=X.dtype)
    centred = np.subtract(X, (costs / costs.sum()).astype(X.dtype) @ X, out=lifted[:, :-1])
    lifted[:, -1] = np.sqrt(np.vecdot(centred, centred).mean()) or 1
    return lifted


def first_clusters(contest: Contest, k: int, costs: Array, rng: np.random.Generator) -> Array:
    """k-means on the positives, without their component along the one SVM that separates them all."""
    signs = np.where(contest.positive, 1.0, -1.0)
    w = solve_hinge(contest.X, signs, costs, seed=int(rng.integers(2**31)), tol=1e-2).w
    direction = (w / (np.linalg.norm(w) or 1)).astype(contest.X.dtype)
    positives = contest.X[contest.positive]
    return cluster(positives - np.outer(positives @ direction, direction), k, rng)


def cluster_costs(W: Array, scores: Array, C: float) -> Array:
    """What each positive would add to the objective in each cluster: a share of its margin, and its loss."""
    costs: Array = np.square(W).sum(axis=1) / (2 * len(scores)) + C * np.maximum(0, 1 - scores)
    return costs


def refill(clusters: Array, k: int, rng: np.random.Generator) -> None:
    """Give each empty cluster half of the largest. With a copy of that one's SVM, this would cost nothing."""
    for empty in np.setdiff1d(np.arange(k), clusters):
        largest = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[rng.permutation(largest)[: len(largest) // 2]] = empty


def match_names(given: Array, clusters: Array, k: int) -> Array:
    """The cluster of each class, such that as many images as possible keep their given label."""
    overlap = np.bincount(given * k + clusters, minlength=k * k).reshape(k, k)
    cluster_of_name: Array = linear_sum_assignment(overlap, maximize=True)[1]
    return cluster_of_name


def keep_every_class(labels: Array, y: Array, scores: Array, keep: Array) -> Array:
    """The best kept image of each class holds on to its given label, so relabelling never empties a class."""
    kept = np.flatnonzero(keep)
    anchors = kept[best_of_bags(scores[kept], y[kept])]
    labels = labels.copy()
    labels[anchors] = y[anchors]
    return labels
