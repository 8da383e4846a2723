"""Multinomial logistic regression with scikit-learn's objective, by preconditioned conjugate gradients.

    minimise  |W|^2 / 2 + C sum_i -log softmax(W x_i + b)[y_i]

Image features vary far more along a few axes than along the rest, which is what slows a first-order method.
The preconditioner evens those axes out.
"""

import numpy as np
from scipy.special import log_softmax

from weakbench import Array
from weakbench_plugins.solvers.magnitudes import leading_axes

TOLERANCE = 1e-5
MAX_ROUNDS = 500
MAX_HALVINGS = 30
PRECONDITIONED_AXES = (48, 400)
IMAGES_PER_AXIS = 100
SAMPLE = 5000


def preconditioned_axes(X: Array, rng: np.random.Generator) -> Array:
    """The `axes` for `solve_logistic`. `X` is centred. With more images, more axes outweigh the penalty."""
    count = int(np.clip(len(X) // IMAGES_PER_AXIS, *PRECONDITIONED_AXES))
    return leading_axes(_sample(X), 0, count, 1, rng)


def _sample(X: Array) -> Array:
    return X[:: -(-len(X) // SAMPLE)]


def solve_logistic(
    X: Array, labels: Array, C: float, axes: Array, balanced: bool = False
) -> tuple[Array, Array]:
    """`W`, a column per class, and `b`. `X` is centred, and `axes` are its leading principal axes."""
    rows, sizes = np.arange(len(X)), np.bincount(labels)
    costs = np.full((len(X), 1), C, dtype=X.dtype)
    if balanced:
        costs *= (sizes.mean() / sizes)[labels, None]
        sizes = np.full(len(sizes), sizes.mean())
    curvature = C * float(np.mean(sizes * (1 - sizes / len(X))))
    along_axes = 1 + curvature * np.square(_sample(X) @ axes.T).mean(axis=0)[:, None]
    elsewhere = along_axes.min()

    def precondition(gradient: Array) -> Array:
        leading = axes.T @ ((1 / along_axes - 1 / elsewhere) * (axes @ gradient[:-1]))
        return np.vstack([gradient[:-1] / elsewhere + leading, gradient[-1] / curvature])

    def objective(model: Array, log_p: Array) -> float:
        return float(
            np.square(model[:-1]).sum(dtype=float) / 2 - (costs[:, 0] * log_p[rows, labels]).sum(dtype=float)
        )

    model = np.zeros((X.shape[1] + 1, len(sizes)), dtype=X.dtype)
    model[-1] = np.log(sizes / len(X))
    log_p = np.tile(model[-1], (len(X), 1))
    value = objective(model, log_p)
    direction, last_gradient, last_norm = np.zeros_like(model), np.zeros_like(model), np.inf
    for _ in range(MAX_ROUNDS):
        p = np.exp(log_p)
        errors = costs * p
        errors[rows, labels] -= costs[:, 0]
        gradient = np.vstack([model[:-1] + (errors.T @ X).T, errors.sum(axis=0)])
        descent = precondition(gradient)
        norm = float(np.vdot(gradient, descent))
        if norm <= 0:
            break
        direction = (
            max(0.0, (norm - float(np.vdot(last_gradient, descent))) / last_norm) * direction - descent
        )
        if np.vdot(gradient, direction) >= 0:
            direction = -descent
        last_gradient, last_norm = gradient, norm

        change = X @ direction[:-1] + direction[-1]
        change -= np.einsum("ij,ij->i", p, change)[:, None]
        bend = np.square(direction[:-1]).sum() + np.vdot(costs * p * change, change)
        newton_step = -np.vdot(gradient, direction) / bend
        for halvings in range(MAX_HALVINGS):
            step = newton_step / 2**halvings
            moved, moved_log_p = model + step * direction, log_softmax(log_p + step * change, axis=1)
            gain = value - objective(moved, moved_log_p)
            if gain >= 0:
                break
        model, log_p, value = moved, moved_log_p, value - gain
        if gain <= TOLERANCE * value:
            break
    return model[:-1], model[-1]
