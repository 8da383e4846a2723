"""Latent domain discovery, the clustering half of DLD-MDA.

Each class has a local cluster in every domain, and no two of its clusters share one:

    minimise  sum over images |x - its local mean|^2
              + domain_weight * sum over local means |mean - its domain's mean|^2
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_X_y

from weakbench import Array, check_annotations
from weakbench_plugins.parameters import (
    Amount,
    Count,
    Positive,
    Seed,
)
from weakbench_plugins.solvers.kmeans import kmeans, nearest


class Layout(NamedTuple):
    local_means: list[Array]
    """For each class, a row per local cluster."""
    matches: list[Array]
    """For each class, the domain of each local cluster."""
    domain_means: Array

    def domain_term(self) -> float:
        offsets = np.vstack(self.local_means) - self.domain_means[np.concatenate(self.matches)]
        return float(np.square(offsets).sum(dtype=float))


class LatentDomains(BaseEstimator):
    """Makes bags of the latent domains that all classes share.

    Sets `bags_`, the domain of each image. A class with fewer images than domains misses some domains.
    """

    citation = (
        "Hoffman, Kulis, Darrell, Saenko, "
        "Discovering Latent Domains for Multisource Domain Adaptation, ECCV 2012"
    )
    grid = {"n_domains": [3, 10]}

    def __init__(
        self,
        n_domains: Count = 5,
        domain_weight: Positive = 1.0,
        n_starts: Count = 10,
        max_rounds: Count = 4,
        tol: Amount = 1e-3,
        random_state: Seed = None,
    ) -> None:
        self.n_domains = n_domains
        self.domain_weight = domain_weight
        self.n_starts = n_starts
        self.max_rounds = max_rounds
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Array, y: Array) -> Self:
        check_annotations(self)
        X, y = check_X_y(X, y, dtype=np.float32)
        rng = np.random.default_rng(self.random_state)
        members = [np.flatnonzero(y == label) for label in np.unique(y)]
        classes = [X[rows] for rows in members]
        n_domains = min(self.n_domains, max(map(len, members)))
        starts = (start(classes, n_domains, rng) for _ in range(self.n_starts))
        layout = min(starts, key=Layout.domain_term)

        self.objectives_: list[float] = []
        self.stop_reason_ = "max_rounds"
        for _ in range(self.max_rounds):
            clusters = list(map(nearest, classes, layout.local_means, strict=True))
            local_means = move_local_means(classes, clusters, layout, self.domain_weight)
            matches = match(local_means, layout.domain_means)
            layout = Layout(local_means, matches, average_domains(local_means, matches))
            self.objectives_.append(
                image_term(classes, clusters, local_means) + self.domain_weight * layout.domain_term()
            )
            if len(self.objectives_) > 1 and self.objectives_[-1] >= (1 - self.tol) * self.objectives_[-2]:
                self.stop_reason_ = "converged"
                break

        self.bags_ = np.empty(len(y), dtype=np.int64)
        for rows, cluster, domains in zip(members, clusters, layout.matches, strict=True):
            self.bags_[rows] = domains[cluster]
        self.domain_means_ = layout.domain_means
        return self


def start(classes: list[Array], n_domains: int, rng: np.random.Generator) -> Layout:
    """k-means within each class, and k-means++ seeds among those means as the domains."""
    local_means = [
        kmeans(points, min(n_domains, len(points)), int(rng.integers(2**31))) for points in classes
    ]
    domain_means, _ = kmeans_plusplus(
        np.vstack(local_means), n_domains, random_state=int(rng.integers(2**31))
    )
    return Layout(local_means, match(local_means, domain_means), domain_means)


def move_local_means(
    classes: list[Array], clusters: list[Array], layout: Layout, weight: float
) -> list[Array]:
    """Each becomes the mean of its images, with its domain counted as `weight` more of them."""
    moved = []
    for points, cluster, domains in zip(classes, clusters, layout.matches, strict=True):
        membership = np.eye(len(domains), dtype=points.dtype)[cluster].T
        sums = membership @ points + weight * layout.domain_means[domains]
        moved.append(sums / (membership.sum(axis=1, keepdims=True) + weight))
    return moved


def match(local_means: list[Array], domain_means: Array) -> list[Array]:
    """For each class, the cheapest one-to-one matching of its local means to domains."""
    domains = domain_means.astype(float)
    lengths = np.square(domains).sum(axis=1)
    return [linear_sum_assignment(lengths - 2 * means @ domains.T)[1] for means in local_means]


def average_domains(local_means: list[Array], matches: list[Array]) -> Array:
    means, domains = np.vstack(local_means), np.concatenate(matches)
    return np.stack([means[domains == domain].mean(axis=0) for domain in range(domains.max() + 1)])


def image_term(classes: list[Array], clusters: list[Array], local_means: list[Array]) -> float:
    return sum(
        float(np.square(points - means[cluster]).sum(dtype=float))
        for points, cluster, means in zip(classes, clusters, local_means, strict=True)
    )
