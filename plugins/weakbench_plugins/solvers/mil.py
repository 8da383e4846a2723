"""Binary multiple-instance SVMs: a negative bag holds only negatives, a positive bag at least one positive.

Every function takes the instances `X`, the number of each one's bag, and whether that bag is `positive`.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from weakbench import Array
from weakbench_plugins.solvers.hinge import solve_hinge

TOLERANCE = 1e-3


class MilSolution(NamedTuple):
    w: Array
    b: float
    latent: Array
    """For each instance of a positive bag: its label (mi-SVM), or its weight in the bag (MI-SVM, sMIL)."""
    objectives: list[float]
    stop_reason: str


def mi_svm(
    X: Array, bags: Array, positive: Array, costs: Array, quota: int, max_rounds: int, seed: int
) -> MilSolution:
    """mi-SVM: minimise |w|^2 / 2 + sum_i cost_i hinge(y_i f(x_i)) over f and the positive bags' labels y.

    Besides one in each bag, at least `quota` labels in all stay positive.
    """
    signs = np.where(positive, 1.0, -1.0)
    svm, objectives, stop_reason = None, [], "max_rounds"
    for _ in range(max_rounds):
        svm = solve_hinge(X, signs, costs, start=svm, seed=seed, tol=TOLERANCE)
        scores = X @ svm.w.astype(X.dtype) + svm.b
        labels = impute_labels(scores[positive], bags[positive], quota)
        settled = np.mean(labels != signs[positive]) <= TOLERANCE
        signs[positive] = labels
        objectives.append(float(svm.w @ svm.w / 2 + costs @ np.maximum(0, 1 - signs * scores)))
        if settled:
            stop_reason = "converged"
            break
    assert svm is not None
    return MilSolution(svm.w, svm.b, signs[positive], objectives, stop_reason)


def impute_labels(scores: Array, bags: Array, quota: int) -> Array:
    claims = np.where(best_of_bags(scores, bags), np.inf, scores)
    claims[np.argsort(-claims, kind="stable")[:quota]] = np.inf
    return np.where(claims >= 0, 1.0, -1.0)


def witness_svm(X: Array, bags: Array, positive: Array, C: float, max_rounds: int, seed: int) -> MilSolution:
    """MI-SVM: minimise |w|^2 / 2 + C sum over bags of hinge(Y max_i f(x_i)), so each bag has one slack."""
    instances, members = X[positive], np.unique(bags[positive], return_inverse=True)[1]
    n_bags = int(members.max()) + 1
    rows, signs = with_stand_ins(X[~positive], n_bags)
    slack_groups = np.r_[np.arange(n_bags), n_bags + np.unique(bags[~positive], return_inverse=True)[1]]
    weights = normalised(np.ones(len(members)), members)
    svm, objectives, stop_reason = None, [], "max_rounds"
    for _ in range(max_rounds):
        rows[:n_bags] = weighted_means(instances, members, weights)
        svm = solve_hinge(
            rows, signs, np.full(len(rows), C), slack_groups=slack_groups, start=svm, seed=seed, tol=TOLERANCE
        )
        scores = X @ svm.w + svm.b
        best = best_of_bags(scores, bags)
        losses = np.maximum(0, 1 - np.where(positive, scores, -scores)[best])
        objectives.append(float(svm.w @ svm.w / 2 + C * losses.sum()))
        if np.array_equal(best[positive], weights):
            stop_reason = "converged"
            break
        weights = best[positive].astype(float)
    assert svm is not None
    return MilSolution(svm.w, svm.b, weights, objectives, stop_reason)


def sparse_mil(
    X: Array, bags: Array, positive: Array, C: float, n_rounds: int, sigma: float, seed: int
) -> MilSolution:
    """sMIL: an SVM in which negative instances score at most -1, and a bag's mean at least 2 / |bag| - 1.

    Each side's slacks are averaged. Between rounds, weight in a bag's mean moves to its best instances.
    """
    instances, members = X[positive], np.unique(bags[positive], return_inverse=True)[1]
    sizes = np.bincount(members)
    rows, signs = with_stand_ins(X[~positive], len(sizes))
    # Large bags leave only 2 / |bag| between the two targets. Solving for stretch * (f + 1) - 1 is the same
    # problem with margins of the usual width.
    stretch = float(np.median(sizes))
    margins = np.r_[2 * stretch / sizes - 1, np.ones(len(rows) - len(sizes))]
    costs = stretch * C / np.where(signs > 0, len(sizes), len(rows) - len(sizes))
    log_weights = np.zeros(len(members))
    svm, objectives = None, []
    for _ in range(n_rounds):
        weights = normalised(np.exp(log_weights - bag_maxima(log_weights, members)[members]), members)
        rows[: len(sizes)] = weighted_means(instances, members, weights)
        svm = solve_hinge(rows, signs, costs, margins=margins, start=svm, seed=seed, tol=TOLERANCE)
        losses = np.maximum(0, margins - signs * (rows @ svm.w.astype(X.dtype) + svm.b))
        objectives.append(float(svm.w @ svm.w / 2 + costs @ losses) / stretch**2)
        log_weights += instances @ svm.w.astype(X.dtype) / (stretch * sigma**2)
    assert svm is not None
    return MilSolution(svm.w / stretch, (svm.b + 1) / stretch - 1, weights, objectives, "n_rounds")


def best_of_bags(scores: Array, bags: Array) -> Array:
    """True for exactly one instance of each bag, its best."""
    order = np.argsort(-scores, kind="stable")
    best = np.zeros(len(scores), dtype=bool)
    best[order[np.unique(bags[order], return_index=True)[1]]] = True
    return best


def bag_maxima(values: Array, members: Array) -> Array:
    maxima = np.full(members.max() + 1, -np.inf)
    np.maximum.at(maxima, members, values)
    return maxima


def normalised(weights: Array, members: Array) -> Array:
    shares: Array = weights / np.bincount(members, weights)[members]
    return shares


def weighted_means(instances: Array, members: Array, weights: Array) -> Array:
    mixing = csr_array((weights.astype(instances.dtype), (members, np.arange(len(members)))))
    means: Array = mixing @ instances
    return means


def with_stand_ins(negatives: Array, n_bags: int) -> tuple[Array, Array]:
    """Training rows and their signs: room for one row per positive bag, and then the negatives."""
    rows = np.vstack([np.zeros((n_bags, negatives.shape[1]), negatives.dtype), negatives])
    return rows, np.where(np.arange(len(rows)) < n_bags, 1.0, -1.0)
