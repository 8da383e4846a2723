"""Proximal dual coordinate ascent: the loop behind every hinge-loss SVM here.

    minimise  |W|^2 / 2 + loss(X @ W.T),   where W = A.T @ X at the optimum

Plain coordinate ascent on A needs sweeps in proportion to C |x|^2, and cannot leave a bias unpenalised.
So each sweep works on the objective plus a quadratic that pulls W to where the last sweep left it. The
pull is sized to keep a sweep well conditioned and vanishes at the optimum. Between rounds of sweeps, one
matrix product gives all scores: they measure the duality gap and say which duals can be left alone.
"""

from typing import NamedTuple, Protocol

import numpy as np

from weakbench import Array
from weakbench_plugins.solvers.aligned import aligned_zeros
from weakbench_plugins.solvers.svm_design import Design

STEPS_PER_ROUND = 5
PATIENCE = 20  # rounds


class Solution(NamedTuple):
    W: Array
    gap: float  # relative to the objective
    rounds: int
    converged: bool

    def complaint(self) -> str:
        return (
            f"An SVM stopped after {self.rounds} rounds with a relative duality gap of {self.gap:.2g}. "
            "Normalise the features or lower C."
        )


class Loss(Protocol):
    A: Array  # the duals, rows x outputs
    costs: Array
    idle: float  # the loss of a model that ignores the vectors

    def screen(self, scores: Array, band: float) -> tuple[float, float]:
        """Choose the duals that may move if scores change by `band`; give the loss and the dual's term."""

    def sweep(self, X: Array, steps: Array, W: Array, rng: np.random.Generator) -> None:
        """Update each chosen dual once, adding its change times `steps * x` to `W`."""


class Pace:
    """How strong the pull is, and how many sweeps it stays in one place, judged from progress so far."""

    def __init__(self, loss: Loss) -> None:
        self.dual_size = typical_size(loss.A) or float(loss.costs.max())
        self.caution, self.repeats = 2.0, 1
        self._best_gap, self._stalled = np.inf, 0

    def adapt(self, A: Array, iterates: list[Array], steps: Array, gap: float) -> None:
        self.dual_size = max(typical_size(A), self.dual_size / 4)
        if len(iterates) < 3:
            return
        # Weights that keep their heading are held back too much; weights that turn around, too little.
        a, b = np.diff(iterates[-3:], axis=0) / np.sqrt(steps)
        if np.vdot(a, b) < 0:
            self.caution = min(self.caution * 2, 16)
        elif np.vdot(a, b) > np.linalg.norm(a) * np.linalg.norm(b) / 2:
            self.caution = max(self.caution / 2, 1 / 32)
        # Single sweeps can circle the optimum. Exact proximal steps cannot, so a stall moves towards those.
        self._stalled = 0 if gap < self._best_gap else self._stalled + 1
        self._best_gap = min(gap, self._best_gap)
        if self._stalled == PATIENCE:
            self.repeats, self._best_gap = min(2 * self.repeats, 16), np.inf


def ascend(design: Design, loss: Loss, W: Array, tol: float, seed: int | None, limit: int = 5000) -> Solution:
    """Start from `W` and the duals in `loss`. Stop at a relative duality gap of `tol`, or `limit` rounds."""
    X, rng, pace = design.X, np.random.default_rng(seed), Pace(loss)
    centre, implied, earlier, rounds = W, implied_weights(design, loss.A), None, 0
    while True:
        scores = X @ W.astype(X.dtype).T
        watched = scores[:: 1 + len(X) // 256].copy()
        band, earlier = 0.3 if earlier is None else float(np.std(watched - earlier)), watched
        total, dual_term = loss.screen(scores, band * pace.repeats**2)
        del scores  # Or the next round's would be held beside them.
        steps = step_sizes(design, pace.caution * pace.dual_size)

        primal = total + np.vdot(design.penalties * W, W) / 2
        loss_share = total / (primal or 1)
        gap = total - dual_term + weight_gap(design, steps, W, implied, loss_share)
        # With many wrong labels the optimum is barely below `idle`: resolve that margin, too.
        enough = tol * np.clip(10 * (loss.idle - primal + gap), primal / 100, primal)
        if gap <= enough or rounds % 8 == 7 or pace.repeats > 1:  # rounding builds up in the running sum
            implied = implied_weights(design, loss.A)
            gap = total - dual_term + weight_gap(design, steps, W, implied, loss_share)
        if gap <= enough or rounds >= limit:
            return Solution(W, float(gap / (primal or 1)), rounds, bool(gap <= enough))

        iterates = [centre]
        for _ in range(1 if rounds < 2 else STEPS_PER_ROUND):
            iterates.append(proximal_step(design, loss, steps, iterates[-1], implied, pace.repeats, rng))
        centre, W = iterates[-1], np.mean(iterates[1:], axis=0)
        rounds += pace.repeats
        pace.adapt(loss.A, iterates, steps, gap)


def implied_weights(design: Design, A: Array) -> Array:
    return (A.T @ design.X).astype(float) if A.any() else np.zeros((A.shape[1], design.X.shape[1]))


def typical_size(A: Array) -> float:
    sizes = np.abs(A[:: 1 + A.size // 2**17], dtype=float)
    return float(np.vdot(sizes, sizes) / (sizes.sum() or 1))


def bias_share(n_columns: int) -> float:
    """How much a step moves the bias, beside what the weights add to the row's own score."""
    return max(0.02, 1 / (1 + n_columns))


def step_sizes(design: Design, reach: float) -> Array:
    """1 / (penalty + pull) per column, with the least pull at which a unit violation moves a dual `reach`."""
    variances, pull = design.variances[: design.width], 0.0
    for _ in range(30):  # Newton's method on 1 / length, which is concave in the pull
        shares = variances / (1 + pull * variances)
        length = shares.sum()
        if length * reach <= 1.05:
            break
        pull += (length * reach - 1) * length / (shares @ shares)
    steps = 1 / (1 + pull * design.variances)
    if design.bias:  # however short the rows, all duals together must be able to move it by a margin
        steps[design.width] = max(bias_share(design.width) * length, 2 / (reach * len(design.X)))
    return steps


def weight_gap(design: Design, steps: Array, W: Array, implied: Array, loss_share: float) -> float:
    """The weights' part of the duality gap.

    A column with next to no penalty leaves a boundless gap until it is exact: the bias, or any column if the
    loss dwarfs the regulariser. It is charged as if a thousandth of its pull were a penalty.
    """
    residual = implied - design.penalties * W
    curvature = np.maximum(design.penalties, 1e-3 / steps * np.where(design.penalties, loss_share**2, 1))
    return float(np.vdot(implied, W) + np.vdot(residual / curvature, residual) / 2)


def proximal_step(
    design: Design,
    loss: Loss,
    steps: Array,
    centre: Array,
    implied: Array,
    sweeps: int,
    rng: np.random.Generator,
) -> Array:
    """The weights after `sweeps` with the pull towards `centre`. `implied` follows the duals."""
    W = aligned_zeros(len(centre), len(steps), design.X.dtype)
    W[:] = centre + steps * (implied - design.penalties * centre)
    before = W.copy()
    for _ in range(sweeps):
        loss.sweep(design.X, steps.astype(W.dtype), W, rng)
    implied += (W - before) / steps
    if design.bias:  # its steps can be too small to register in W
        implied[:, design.width] = loss.A.sum(axis=0, dtype=float)
    return W.astype(float)
