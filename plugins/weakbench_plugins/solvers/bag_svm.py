"""A multi-class SVM with one point and one class per bag, over a learned mix of kernels.

For kernels K_t between the bags, and B = diag(cost) - alpha:

    min_d max_alpha   margin * sum_{k != m} alpha[m, k]  -  1/2 sum_t d_t tr(B' K_t B)

d sums to 1. Row m of alpha sums to its cost, and covers bag m and its rivals. Neither is negative. With one
kernel this is the dual of a Crammer-Singer SVM. Few rivals bind, so each bag works on a list of its strongest,
and all pairs are scored only to renew the lists and to certify the result.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.solvers.bag_spaces import Kernels, Points, Scores, strongest_rivals

MAX_SWEEPS = 2000
SMALLEST_WEIGHT = 1e-9
LISTED_RIVALS = 48
SWEEPS_PER_LIST = 40


@dataclass(frozen=True)
class BagSvmSolution:
    B: csr_array
    """Bags x classes. The part of the classifier in kernel t's space is d_t B' (its points)."""
    alpha: csr_array
    """With an entry, if only a zero, for each listed rival."""
    weights: Array
    """d."""
    norms: Array
    """tr(B' K_t B) for each kernel."""
    objective: float
    converged: bool


def solve_bag_svm(
    space: Kernels | Points,
    teams: Array,
    margin: float,
    cost: float | Array,
    *,
    weights: Array | None = None,
    start: BagSvmSolution | None = None,
    tolerance: float = 1e-3,
) -> BagSvmSolution:
    """Alternate between alpha and d until the duality gap is below `tolerance` * |W|^2 / 2.

    A bag must beat the class of every bag with another number in `teams`. The gap is not set against the
    objective, which at a small cost is nearly constant and says little about W.
    """
    weights = np.full(len(space), 1 / len(space)) if weights is None else weights
    costs = np.full(len(teams), cost, dtype=np.float64)
    unspent, orders = diags_array(costs, format="csr"), np.random.default_rng(0)
    if start is None:
        alpha = relisted(unspent, space.scores(eye_array(len(teams), format="csr"), weights), teams)
    else:
        alpha = start.alpha.copy()
    B, all_listed = unspent - alpha, len(teams) <= LISTED_RIVALS
    stride, slope, weight_gap, sweeps, listed_at = 1.0, np.zeros(len(space)), 0.0, 0, 0
    while True:
        scores = space.scores(B, weights)
        for _ in range(SWEEPS_PER_LIST if len(space) == 1 else 2):
            _sweep(*scores, *_arrays(alpha), margin, costs, orders.permutation(len(teams)))
            alpha_gap, norm = _gap_and_norm(*scores, *_arrays(alpha), margin, costs)
            sweeps += 1
            # With room for what the rivals that are not listed will add.
            if alpha_gap <= max(tolerance * norm / 4, weight_gap):
                break
        B = unspent - alpha
        norms = space.norms(B, scores)
        weight_gap, enough = (norms.max() - weights @ norms) / 2, tolerance * norm / 2
        if not all_listed and (alpha_gap + weight_gap <= enough or sweeps >= listed_at + SWEEPS_PER_LIST):
            alpha, listed_at = relisted(alpha, scores, teams), sweeps
            alpha_gap, _ = _gap_and_norm(*scores, *_arrays(alpha), margin, costs)
        converged = alpha_gap + weight_gap <= enough or norm <= 0
        if converged or sweeps >= MAX_SWEEPS:
            return BagSvmSolution(B, alpha, weights, norms, margin * B.trace() - norm / 2, bool(converged))
        last_slope, slope = slope, norms / (weights @ norms) - 1
        stride = min(1.5 * stride, 64.0) if (weights * slope) @ last_slope > 0 else max(stride / 3, 1.0)
        weights = reweigh(weights, norms, stride)


def relisted(alpha: csr_array, scores: Scores, teams: Array) -> csr_array:
    """The same duals, with entries for each bag itself, its binding rivals and its strongest ones."""
    strongest = [
        strongest_rivals(block, teams[rows], teams, LISTED_RIVALS) for rows, block in scores.blocks()
    ]
    wanted, old = np.column_stack([np.arange(len(teams)), np.vstack(strongest)]), alpha.tocoo()
    binding, bags = old.data > 0, np.nonzero(wanted >= 0)[0]
    entries = np.append(old.row[binding], bags), np.append(old.col[binding], wanted[wanted >= 0])
    return csr_array((np.append(old.data[binding], np.zeros(len(bags))), entries), alpha.shape)


def _arrays(alpha: csr_array) -> tuple[Array, Array, Array]:
    return alpha.indptr, alpha.indices, alpha.data


def reweigh(weights: Array, norms: Array, stride: float) -> Array:
    """d_t in proportion to |W_t|, taken `stride` times at once: similar kernels make single steps tiny."""
    lengths = np.maximum(weights * (norms / norms.max()) ** (stride / 2), SMALLEST_WEIGHT)
    shares: Array = lengths / lengths.sum()
    return shares


@njit(cache=True, nogil=True, fastmath=True)
def _shortfalls(
    table: Array, steps: Array, scale: Array, m: int, classes: Array, margin: float, out: Array
) -> float:
    """Set `out` to how far bag m falls short of its margin over each of `classes`. Returns K[m, m]."""
    if len(scale):
        point, length = scale * steps[m], 0.0
        for j in range(len(point)):
            length += point[j] * steps[m, j]
        for place, k in enumerate(classes):
            score = 0.0
            for j in range(len(point)):
                score += table[k, j] * point[j]
            out[place] = score
    else:
        length = steps[m, m]
        for place, k in enumerate(classes):
            out[place] = table[k, m]
    own = np.searchsorted(classes, m)
    out += margin - out[own]
    out[own] = 0
    return length


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    table: Array,
    steps: Array,
    scale: Array,
    starts: Array,
    listed: Array,
    alpha: Array,
    margin: float,
    costs: Array,
    order: Array,
) -> None:
    """Maximise over each row of alpha in turn. `table` is kept current."""
    room = np.empty(len(table))
    for m in order:
        classes, duals = listed[starts[m] : starts[m + 1]], alpha[starts[m] : starts[m + 1]]
        wanted = room[: len(classes)]
        reach = 1.0 / max(_shortfalls(table, steps, scale, m, classes, margin, wanted), 1e-100)
        worst = wanted.max()
        for place in range(len(classes)):
            wanted[place] = duals[place] + (wanted[place] - worst) * reach
        threshold = _simplex_threshold(wanted, costs[m])
        for place, k in enumerate(classes):
            value = max(wanted[place] - threshold, 0.0)
            change = duals[place] - value
            if change != 0:
                duals[place] = value
                for j in range(table.shape[1]):
                    table[k, j] += change * steps[m, j]


@njit(cache=True, nogil=True, fastmath=True)
def _simplex_threshold(values: Array, total: float) -> float:
    """The t at which max(values - t, 0) sums to `total`, by Michelot's method. No t is below -total."""
    threshold, previous = -total, len(values) + 1
    while True:
        count, mass = 0, 0.0
        for value in values:
            if value > threshold:
                count += 1
                mass += value
        if count >= previous:
            return threshold
        threshold, previous = (mass - total) / count, count


@njit(cache=True, nogil=True, fastmath=True)
def _gap_and_norm(
    table: Array,
    steps: Array,
    scale: Array,
    starts: Array,
    listed: Array,
    alpha: Array,
    margin: float,
    costs: Array,
) -> tuple[float, float]:
    """The duality gap at this kernel, among the listed rivals, and |W|^2."""
    gap = norm = 0.0
    room = np.empty(len(table))
    for m in range(len(table)):
        classes, duals = listed[starts[m] : starts[m + 1]], alpha[starts[m] : starts[m + 1]]
        shortfalls = room[: len(classes)]
        _shortfalls(table, steps, scale, m, classes, margin, shortfalls)
        gap += costs[m] * shortfalls.max()
        for place, k in enumerate(classes):
            if k != m:
                gap -= duals[place] * shortfalls[place]
                norm += duals[place] * (margin - shortfalls[place])
    return gap, norm
