"""What the loop asks of a model, and the arithmetic on logits that every method shares.

Methods work on logits in numpy, and hand their gradient back. So a head needs no torch, and a method is the
same code for a head and for a network.
"""

from typing import Any, Literal, Protocol

import numpy as np

from weakbench import Array
from weakbench_plugins.compiling import njit

type Augment = Literal["all", "no-flip", "none"]
type Batch = Any
"""Inputs as a learner holds them, which can be sliced by row."""
MOMENTUM = 0.9


class Learner(Protocol):
    """A model with its optimiser, which is SGD with momentum."""

    def batch(self, X: Array, rows: Array, rng: np.random.Generator | None = None) -> Batch:
        """These rows of `X`, standardised. With `rng` they are augmented."""

    def infer(self, batch: Batch) -> Array:
        """Logits, as for a prediction."""

    def forward(self, batch: Batch) -> Array:
        """Logits, as in training. `learn` comes next."""

    def forward_mixed(self, batch: Batch, inferred: Array, share: float, partners: Array) -> Array:
        """`forward` of `share` of each row and the rest of its partner. `inferred` is `infer(batch)`."""

    def learn(self, gradient: Array, learning_rate: float, weight_decay: float) -> None:
        """One step, from the gradient of the loss with respect to the last `forward`."""

    def weights(self) -> dict[str, Array]:
        """All that a prediction needs."""

    def velocities(self) -> dict[str, Array]:
        """The optimiser's state."""

    def load(self, arrays: dict[str, Array]) -> None:
        """From `weights`, and `velocities` if they are among the arrays."""


@njit(cache=True, fastmath=True)
def _below_the_peak(logits: Array) -> Array:
    shifted = np.empty(logits.shape, np.float32)
    for row in range(len(logits)):
        peak = logits[row, 0]
        for column in range(logits.shape[1]):
            peak = max(peak, logits[row, column])
        for column in range(logits.shape[1]):
            # Smaller probabilities would be subnormal, which is many times slower.
            shifted[row, column] = max(logits[row, column] - peak, np.float32(-40))
    return shifted


@njit(cache=True, fastmath=True)
def normalised(values: Array) -> Array:
    """In place, so that each row sums to 1."""
    for row in range(len(values)):
        total = np.float32(0)
        for column in range(values.shape[1]):
            total += values[row, column]
        for column in range(values.shape[1]):
            values[row, column] *= np.float32(1) / total
    return values


def softmax(logits: Array) -> Array:
    shifted = _below_the_peak(logits)
    return normalised(np.exp(shifted, out=shifted))


@njit(cache=True)
def of_labels(values: Array, labels: Array) -> Array:
    """Each row's value in the column of its label."""
    picked = np.empty(len(labels), values.dtype)
    for row in range(len(labels)):
        picked[row] = values[row, labels[row]]
    return picked


@njit(cache=True, fastmath=True)
def pull(p: Array, labels: Array, strengths: Array) -> Array:
    """strength x (p - the label's indicator): the gradient of any loss that depends on p_y alone."""
    gradient = np.empty_like(p)
    for row in range(len(p)):
        strength = np.float32(strengths[row])
        for column in range(p.shape[1]):
            gradient[row, column] = strength * p[row, column]
        gradient[row, labels[row]] -= strength
    return gradient
