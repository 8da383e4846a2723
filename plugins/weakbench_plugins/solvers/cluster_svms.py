"""One linear SVM for each cluster of positives, all against the same negatives.

    minimise  sum_j share_j |w_j|^2 / 2 + sum over positives of cost * hinge(w_cluster.x)
                                        + sum over negatives of cost * hinge(-max_j w_j.x)

`solve_hinge` could state this only with a copy of every negative for each cluster, in as many times the
dimensions. Here it is dual coordinate ascent on `alpha[i, j]`, whose rows sum to at most their cost.
"""

import numpy as np
from scipy.sparse import csr_array

from weakbench import Array
from weakbench_plugins.compiling import njit

MAX_ROUNDS = 200
SWEEPS_PER_ROUND = 3


def solve_cluster_svms(
    X: Array, clusters: Array, costs: Array, alpha: Array, tol: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The weights, a row per cluster, to within a relative duality gap of `tol`, and every row's scores.

    `clusters` is -1 for the negatives, and none may be empty. `alpha` is a feasible start, and is updated in place.
    """
    positive = clusters >= 0
    reach = positive.sum() / np.bincount(clusters[positive])
    signs = np.where(positive, 1.0, -1.0)[:, None]
    allowed = ~positive[:, None] | (clusters[:, None] == np.arange(len(reach)))
    lengths = np.vecdot(X, X).astype(float)
    W = csr_array((alpha * signs * reach).T.astype(X.dtype)) @ X
    for rounds_left in reversed(range(MAX_ROUNDS)):
        scores = X @ W.T
        violations = np.where(allowed, 1 - signs * scores, -np.inf)
        losses = costs * violations.max(axis=1).clip(0)
        gaps = losses - (alpha * np.where(allowed, violations, 0)).sum(axis=1)
        if not rounds_left or gaps.sum() <= tol * (np.square(W).sum(axis=1) @ (0.5 / reach) + losses.sum()):
            break
        # Rows that are optimal wait for the next round, as do a row's clusters that it is far from.
        unsettled = np.flatnonzero((gaps > 1e-3 * tol * costs) | (np.abs(violations.max(axis=1)) < 0.1))
        active = (alpha > 0) | (violations > -0.1)
        for _ in range(SWEEPS_PER_ROUND):
            _sweep(X, signs[:, 0], costs, lengths, reach, active, rng.permutation(unsettled), alpha, W)
    return W, scores


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    X: Array,
    signs: Array,
    costs: Array,
    lengths: Array,
    reach: Array,
    active: Array,
    visits: Array,
    alpha: Array,
    W: Array,
) -> None:
    """Solve each visited row exactly: alpha_j = reach-scaled (target_j - level), cut off at 0."""
    k = len(W)
    targets, rates = np.empty(k), np.empty(k)
    for i in visits:
        for j in range(k):
            rates[j], targets[j] = 1 / (reach[j] * lengths[i]), -1.0
            if active[i, j]:
                score = X.dtype.type(0)
                for column in range(X.shape[1]):
                    score += W[j, column] * X[i, column]
                targets[j] = 1 - signs[i] * score + alpha[i, j] / rates[j]
        level = 0.0
        for _ in range(k):
            spent, slope = 0.0, 0.0
            for j in range(k):
                if targets[j] > level:
                    spent += rates[j] * (targets[j] - level)
                    slope += rates[j]
            if spent <= costs[i] * (1 + 1e-12):
                break
            level += (spent - costs[i]) / slope
        for j in range(k):
            updated = rates[j] * max(targets[j] - level, 0.0)
            if abs(updated - alpha[i, j]) > min(1e-9 * costs[i], 1e-3 * rates[j]):
                step = X.dtype.type((updated - alpha[i, j]) * signs[i] * reach[j])
                alpha[i, j] = updated
                for column in range(X.shape[1]):
                    W[j, column] += step * X[i, column]
