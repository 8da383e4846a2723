"""Multi-class multi-instance learning by cutting planes (the web-MIL paper, equations 3 to 12).

Every bag m is a subcategory with a classifier w_m. A selection h keeps a quota of each bag's images, and
mu_m(h) is their sum divided by the size of the bag.

    min_{h, W}  1/2 sum_k |w_k|^2 + C1 sum_m xi_m,   (w_m - w_k) . mu_m(h) >= eta - xi_m for each rival k

The relaxation mixes selections, each with a kernel mu(h) mu(h)', and adds the most violated one at a time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.solvers.bag_spaces import bag_space, product_blocks, strongest_rivals
from weakbench_plugins.solvers.bag_svm import BagSvmSolution, solve_bag_svm

ENTRY_WEIGHT = 0.3
LEAST_IMPROVEMENT = 1e-3
MAX_ASCENT_STEPS = 100


class Bags:
    """Images in bag order. `bag_of` rises from 0 without gaps, and bag m must select `quotas[m]` images."""

    def __init__(self, X: Array, bag_of: Array, quotas: Array) -> None:
        self.X, self.bag_of = X, bag_of
        self.sizes = np.bincount(bag_of)
        self._bounds = np.append(0, np.cumsum(self.sizes))
        self._within_quota = np.arange(len(X)) - self._bounds[bag_of] < quotas[bag_of]

    def means(self, selection: Array) -> Array:
        """mu(h), a row per bag."""
        shares = (selection / self.sizes[self.bag_of]).astype(self.X.dtype)
        averaging = csr_array((shares, np.arange(len(shares)), self._bounds.copy()))
        averaging.eliminate_zeros()
        means: Array = averaging @ self.X
        return means

    def select(self, gains: Array, incumbent: Array) -> Array:
        """The selection of greatest total gain. Ties go to `incumbent`."""
        selection = np.zeros(len(gains), dtype=bool)
        selection[np.lexsort((~incumbent, -gains, self.bag_of))[self._within_quota]] = True
        return selection


@dataclass(frozen=True)
class MilSolution:
    W: Array
    """A row per subcategory."""
    selections: Array
    """Selections x images."""
    weights: Array
    """d: how much each selection counts."""
    objectives: list[float]
    """The relaxed optimum after each new selection."""
    stop_reason: str
    converged: bool
    """Whether the last mix was solved to the tolerance."""


def solve_mil(
    bags: Bags,
    teams: Array,
    eta: float,
    C1: float | Array,
    max_selections: int = 10,
    tolerance: float = 1e-3,
) -> MilSolution:
    """The paper's Algorithm 1. A bag's rivals are those with another number in `teams`.

    `C1` is one cost, or a cost for each bag.
    """
    # Keeping every image is infeasible for eta < 1, so it only supplies the first direction.
    everything = np.ones(len(bags.X), dtype=bool)
    whole = bags.means(everything)
    svm = solve_bag_svm(bag_space([whole]), teams, eta, C1, tolerance=max(tolerance, 1e-2))
    leads = margins(bags.X, bags.bag_of, (svm.B.T @ whole).astype(whole.dtype), 0.0, teams)
    candidate = most_violated(bags, svm.B, bags.select(leads, everything))

    selections, means, weights = [candidate], [bags.means(candidate)], None
    space = bag_space(means)
    objectives: list[float] = []
    while True:
        svm = solve_bag_svm(space, teams, eta, C1, weights=weights, start=svm, tolerance=tolerance)
        objectives.append(svm.objective)
        if len(objectives) > 1 and objectives[-2] - objectives[-1] < LEAST_IMPROVEMENT * objectives[-2]:
            reason = "the objective settled"
        elif len(selections) == max_selections:
            reason = "max_selections"
        else:
            candidate = most_violated(bags, svm.B, selections[int(svm.norms.argmax())])
            if not any(np.array_equal(candidate, known) for known in selections):
                selections.append(candidate)
                means.append(bags.means(candidate))
                space.add(means[-1])
                weights = np.append((1 - ENTRY_WEIGHT) * svm.weights, ENTRY_WEIGHT)
                continue
            reason = "no violated selection"
        W = classifier(svm, means)
        return MilSolution(W, np.array(selections), svm.weights, objectives, reason, svm.converged)


def classifier(svm: BagSvmSolution, means: list[Array]) -> Array:
    """The sum of W_t = d_t B' mu(h_t)."""
    W: Array = svm.B.T @ sum(weight * mean for weight, mean in zip(svm.weights, means, strict=True))
    return W


def most_violated(bags: Bags, B: csr_array, selection: Array) -> Array:
    """A local maximum of |B' mu(h)|^2 (equation 12), climbing from `selection`.

    Each step maximises the linearisation. The function is convex in h, so no step descends.
    """
    B = B.astype(bags.X.dtype)
    for _ in range(MAX_ASCENT_STEPS):
        directions = np.ascontiguousarray(B @ (B.T @ bags.means(selection)))
        previous, selection = selection, bags.select(_gains(bags.X, bags.bag_of, directions), selection)
        if np.array_equal(previous, selection):
            break
    return selection


def margins(X: Array, own: Array, W: Array, intercepts: Array | float, teams: Array) -> Array:
    """How far each image's `own` subcategory outscores its best rival."""
    leads = np.empty(len(X))
    for rows in product_blocks(X, len(W)):
        scores = X[rows] @ W.T
        scores += intercepts
        leads[rows] = lead_over_rivals(scores, own[rows], teams)
    return leads


def lead_over_rivals(scores: Array, own: Array, teams: Array) -> Array:
    rows, rivals = np.arange(len(own)), strongest_rivals(scores, teams[own], teams, 1)[:, 0]
    leads: Array = scores[rows, own] - scores[rows, rivals]
    return leads


@njit(cache=True, nogil=True, fastmath=True)
def _gains(X: Array, bag_of: Array, directions: Array) -> Array:
    gains = np.zeros(len(X), dtype=X.dtype)
    for image in range(len(X)):
        vector, direction, total = X[image], directions[bag_of[image]], gains[image]
        for column in range(len(vector)):
            total += vector[column] * direction[column]
        gains[image] = total
    return gains
