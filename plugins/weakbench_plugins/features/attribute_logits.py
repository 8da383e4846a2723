"""Attribute probabilities, turned back into the detectors' scores.

Most of what a detector bank knows of an image lies in the ratios of its small probabilities, and a linear
model or a cosine sees only the few large ones.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from scipy.special import logit

from weakbench import Array, InputError

type Squashing = Literal["softmax", "sigmoid", "none"]
# Keeps a probability that was rounded to 0 or 1 from becoming an outlier.
LEAST = 1e-9


def squashing_of(A: Array) -> Squashing:
    """What made these attributes (images, attributes) probabilities, if they are any."""
    if A.min() < 0 or not LEAST**0.5 < A.max() <= 1:
        return "none"
    return "softmax" if A.shape[1] > 1 and np.allclose(A.sum(axis=1), 1, atol=0.01) else "sigmoid"


def logits(A: Array, squashing: Squashing) -> Array:
    if squashing == "none":
        return A
    A = np.clip(A, LEAST, 1 - LEAST, dtype=np.float64)
    if squashing == "sigmoid":
        return logit(A).astype(np.float32)
    # A softmax shifts all of an image's logarithms by how sure it is, which says little of the content.
    logs = np.log(A)
    return (logs - logs.mean(axis=1, keepdims=True)).astype(np.float32)


class AttributeLogits:
    """Describes each image by its attributes, with probabilities turned into logits.

    Attributes that leave [0, 1] on the training images are scores already, and stay as they are.
    """

    def fit(self, images: Sequence[Array], attributes: Array | None = None) -> Self:
        self.squashing_ = squashing_of(_required(attributes))
        return self

    def transform(self, images: Sequence[Array], attributes: Array | None = None) -> Array:
        return logits(_required(attributes), self.squashing_)


def _required(attributes: Array | None) -> Array:
    if attributes is None:
        raise InputError(
            'attribute-logits needs attributes. Give its method some, such as attributes = "classemes".'
        )
    return np.asarray(attributes, np.float32)
