"""What an image-text model's scores for the class names say, before any label is believed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

from weakbench import Array, InputError, row_slices


class NameScores:
    """The checked scores of `classes`, about each image's mean, since their level means nothing.

    Index it by rows: images x classes may not fit in memory.
    """

    def __init__(self, name_scores: Array | None, classes: Array, n_images: int) -> None:
        if name_scores is None:
            raise InputError(
                "This method needs `name_scores`: an image-text model's logit for each class name."
            )
        self.given, self.classes = np.asarray(name_scores), classes
        if classes.dtype.kind not in "iu" or classes.min() < 0:
            raise InputError("The columns of `name_scores` are indexed by `y`: number the classes from 0.")
        if self.given.ndim != 2 or len(self.given) != n_images or self.given.shape[1] <= classes.max():
            raise InputError(
                f"`name_scores` has the shape {self.given.shape}. It needs a row for each of {n_images} images, "
                f"and a column for each label from 0 to {classes.max()}."
            )

    def __getitem__(self, rows: slice | Array) -> Array:
        scores: Array = self.given[rows].take(self.classes, axis=1).astype(np.float32, copy=False)
        if not np.isfinite(scores).all():
            raise InputError("`name_scores` holds NaN or infinity.")
        scores -= scores.mean(axis=1, keepdims=True)
        return scores

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self[rows]) for rows in row_slices(self.given))

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Each name's mean and variance."""
        first, sums = self[:1][0], np.zeros((2, len(self.classes)))
        for _, block in self.blocks():
            block -= first  # So that a large mean costs the variance no digits.
            sums += block.sum(axis=0), np.einsum("ij,ij->j", block, block)
        means, squares = sums / len(self.given)
        return (first + means).astype(np.float32), (squares - means**2).clip(min=0).astype(np.float32)


def offsets_for(logits: Array, shares: Array) -> Array:
    """The offset of each class with which the mean softmax over the images equals `shares`."""

    def loss(offsets: Array) -> tuple[float, Array]:
        log_p = log_softmax(logits + offsets, axis=1)
        normalisers = logits[:, 0] + offsets[0] - log_p[:, 0]
        return normalisers.mean() - shares @ offsets, np.exp(log_p).mean(axis=0) - shares

    start = np.log(shares) - logits.mean(axis=0)
    offsets: Array = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
    return offsets
