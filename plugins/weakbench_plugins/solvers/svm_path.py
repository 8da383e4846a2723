"""Multi-class linear SVMs along a path of costs."""

from collections.abc import Iterator, Sequence

import numpy as np

from weakbench import Array
from weakbench_plugins.solvers.class_hinge import ONE_VS_REST, SQUARED_ONE_VS_REST, ClassHinge
from weakbench_plugins.solvers.dual_ascent import Solution, ascend
from weakbench_plugins.solvers.svm_design import Design

ROUNDS_TOGETHER = 100
# One-vs-rest classes are solved in groups, since images x classes may not fit in memory.
MOST_DUALS = 2**25
FEWEST_TOGETHER = 16


def solve_path(
    design: Design,
    kind: int,
    y: Array,
    n_outputs: int,
    weights: Array,
    costs: Sequence[float],
    tol: float,
    seed: int | None,
) -> list[Solution]:
    """A solution for each of the rising `costs`, each started from the last. Output c stands for `y == c`."""
    separable = kind in (ONE_VS_REST, SQUARED_ONE_VS_REST)

    def path(y: Array, n_outputs: int) -> Iterator[Solution]:
        A, W = np.zeros((len(y), n_outputs), design.X.dtype), np.zeros((n_outputs, design.X.shape[1]))
        if design.bias and separable:
            W[:, design.width] = 2 * np.bincount(y, weights)[:n_outputs] / weights.sum() - 1
        for previous, cost in zip([costs[0], *costs], costs, strict=False):
            A *= cost / previous
            solve = together_then_apart if separable else ascend
            solution = solve(design, ClassHinge(kind, y, cost * weights, A), W, tol, seed)
            W = solution.W
            yield solution

    together = max(FEWEST_TOGETHER, MOST_DUALS // len(y)) if separable else n_outputs
    paths = []
    for group in np.array_split(np.arange(n_outputs), -(-n_outputs // together)):
        within = np.where((y >= group[0]) & (y <= group[-1]), y - group[0], len(group))
        paths.append(list(path(within, len(group))))
    return [side_by_side(solutions) for solutions in zip(*paths, strict=True)]


def side_by_side(solutions: Sequence[Solution]) -> Solution:
    weights, gaps, rounds, converged = zip(*solutions, strict=True)
    return Solution(np.vstack(weights), max(gaps), max(rounds), all(converged))


def together_then_apart(design: Design, loss: ClassHinge, W: Array, tol: float, seed: int | None) -> Solution:
    """Classes share their step sizes, unless their duals are so unlike that this fails to converge."""
    together = ascend(design, loss, W, tol, seed, ROUNDS_TOGETHER)
    if together.converged:
        return together
    apart = []
    for c, w in enumerate(together.W):
        alone = ClassHinge(loss.kind, (loss.y != c).astype(int), loss.costs, loss.A[:, c : c + 1].copy())
        apart.append(ascend(design, alone, w[None], tol, seed))
        loss.A[:, c] = alone.A[:, 0]
    solution = side_by_side(apart)
    return solution._replace(rounds=together.rounds + solution.rounds)
