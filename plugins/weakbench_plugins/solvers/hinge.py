"""A binary SVM with a cost and a target margin per row, and slacks that rows may share.

    minimise  |w|^2 / 2 + sum over groups g of cost_g * max(0, max over rows i of g of m_i - s_i (w.x_i + b))

The bias is not penalised. The duals `alpha` are at least 0, and a group's sum to at most its cost.
"""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from weakbench import Array
from weakbench_plugins.compiling import njit
from weakbench_plugins.solvers.dual_ascent import ascend
from weakbench_plugins.solvers.svm_design import Design


class HingeSolution(NamedTuple):
    w: Array
    b: float
    alpha: Array


def solve_hinge(
    X: Array,
    signs: Array,
    costs: Array | float,
    *,
    margins: Array | None = None,
    slack_groups: Array | None = None,
    bias: bool = True,
    start: HingeSolution | None = None,
    seed: int | None = 0,
    tol: float = 1e-4,
) -> HingeSolution:
    """Rows with the same number in `slack_groups` share one slack, at the cost of the first of them.

    `start` is the solution of a similar problem; its duals count only if it has as many rows. `tol` is the
    relative duality gap.
    """
    n = len(X)
    loss = GroupHinge(
        np.asarray(signs, float),
        np.broadcast_to(np.asarray(costs, float), n),
        np.ones(n) if margins is None else np.asarray(margins, float),
        np.arange(n) if slack_groups is None else slack_groups,
    )
    highest = loss.costs.max()
    design = Design(X, bias, 1, [highest], tol, loss.costs.mean() / (highest or 1))
    alpha = start.alpha if start is not None and len(start.alpha) == n else np.zeros(n)
    loss.start_from(alpha, design.X.dtype)
    W = np.zeros((1, design.X.shape[1]))
    if start is not None:
        W = design.from_original(start.w[None], np.array([start.b]))
    solution = ascend(design, loss, W, tol, seed)
    if not solution.converged:
        warnings.warn(solution.complaint(), ConvergenceWarning, stacklevel=2)
    w, b = design.to_original(solution.W)
    return HingeSolution(w[0].astype(float), float(b[0]), np.abs(loss.A[:, 0], dtype=float))


class GroupHinge:
    """The loss for `dual_ascent.ascend`. `A` is `alpha * signs`, and `costs` are the groups'."""

    def __init__(self, signs: Array, costs: Array, margins: Array, groups: Array) -> None:
        _, first, self.groups = np.unique(groups, return_index=True, return_inverse=True)
        self.signs, self.margins, self.costs = signs, margins, costs[first]
        self.order = np.argsort(self.groups, kind="stable")
        self.bounds = np.r_[0, np.cumsum(np.bincount(self.groups))]
        self.idle = min(float(self.costs @ self._worst(margins - signs * b).clip(0)) for b in (-1, 0, 1))

    def start_from(self, alpha: Array, dtype: np.dtype) -> None:
        spent = np.bincount(self.groups, alpha)
        shares = np.divide(self.costs, spent, out=np.ones(len(spent)), where=spent > self.costs)
        self.A = (alpha * shares[self.groups] * self.signs).astype(dtype)[:, None]

    def _worst(self, violations: Array) -> Array:
        return np.maximum.reduceat(violations[self.order], self.bounds[:-1])

    def screen(self, scores: Array, band: float) -> tuple[float, float]:
        violations, alpha = self.margins - self.signs * scores[:, 0], np.abs(self.A[:, 0], dtype=float)
        slacks = self._worst(violations).clip(0)
        self.active = (alpha > 0) | (violations >= slacks[self.groups] - band)
        spare = np.bincount(self.groups, alpha) < self.costs * (1 - 1e-6)
        # A dual moves between two candidates: rows, or the group's unspent cost.
        self.visits = np.flatnonzero(np.bincount(self.groups, self.active) + (spare | (slacks < band)) > 1)
        return float(self.costs @ slacks), float(alpha @ self.margins)

    def sweep(self, X: Array, steps: Array, W: Array, rng: np.random.Generator) -> None:
        groups = self.order, self.bounds, self.active, rng.permutation(self.visits)
        _sweep(X, steps, self.signs, self.margins, self.costs, self.A[:, 0], W[0], *groups)


@njit(cache=True, nogil=True, fastmath=True)
def _sweep(
    X: Array,
    steps: Array,
    signs: Array,
    margins: Array,
    costs: Array,
    duals: Array,
    w: Array,
    order: Array,
    bounds: Array,
    active: Array,
    visits: Array,
) -> None:
    """In each group, move cost from the least to the most violated row. Row -1 is the unspent cost."""
    real = X.dtype.type
    for group in visits:
        up, down, high, low, spare = -1, -1, 0.0, 1e300, costs[group]
        for position in range(bounds[group], bounds[group + 1]):
            i = order[position]
            if not active[i]:
                continue
            score = real(0)
            for j in range(len(w)):
                score += w[j] * X[i, j]
            violation = margins[i] - signs[i] * score
            spare -= abs(duals[i])
            if violation > high:
                up, high = i, violation
            if duals[i] != 0 and violation < low:
                down, low = i, violation
        if spare > 2e-7 * costs[group] and low > 0:
            down, low = -1, 0.0
        if high <= low:
            continue
        x_up, x_down = X[up if up >= 0 else down], X[down if down >= 0 else up]
        s_up, s_down = real(signs[up] * (up >= 0)), real(signs[down] * (down >= 0))
        curvature = real(1e-30)
        for j in range(len(w)):
            difference = s_up * x_up[j] - s_down * x_down[j]
            curvature += steps[j] * difference * difference
        amount = real(min((high - low) / curvature, abs(duals[down]) if down >= 0 else spare))
        duals[up] += amount * s_up
        duals[down] -= amount * s_down
        for j in range(len(w)):
            w[j] += amount * steps[j] * (s_up * x_up[j] - s_down * x_down[j])
