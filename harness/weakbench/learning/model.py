"""A trained method, and naming new images with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from weakbench.base.arrays import Array
from weakbench.base.errors import InputError
from weakbench.components.description import describe
from weakbench.data.decoding import LEAST_REDUCED_SIDE, pixels_of, read_image
from weakbench.data.images import ArrayImages
from weakbench.learning.calibration import logits_of, probabilities, vouched_for
from weakbench.learning.extraction import vectors_of
from weakbench.learning.familiarity import Examples, Familiarity
from weakbench.learning.inputs import Inputs
from weakbench.learning.prediction import Predictor

type Picture = Array | str | Path | Image.Image
MOST_CHANNELS = 4
# How many images are decoded at once.
BATCH = 64


class Guess(NamedTuple):
    name: str
    probability: float | None


class _Answer(NamedTuple):
    category: str
    """The likeliest, even if the image is of none."""
    subcategory: str | None
    """None if the model was trained without named subcategories."""
    score: float | None
    """The classifier's own score for the class; None if it gives none."""


class Prediction(_Answer):
    """It unpacks into `category`, `subcategory` and `score`. The rest are attributes only."""

    probability: float | None = None
    """That the answer is right, if the image is of any of the classes. None if no image could be held out."""
    top: Sequence[Guess] = ()
    """The likeliest classes, from the answer down."""
    none_of_these: bool = False

    def __repr__(self) -> str:
        parts = (f"{name}={value!r}" for name, value in (self._asdict() | vars(self)).items())
        return f"Prediction({', '.join(parts)})"


def _checked(image: Any, takes_vectors: bool) -> Array:
    array = np.asarray(image)
    if takes_vectors:
        if array.ndim != 1 or array.dtype.kind not in "fiub":
            raise InputError(
                "This model was trained on ready-made features, so it takes vectors and not images."
            )
        return array
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.dtype != np.uint8 or not array.size or array.ndim not in (2, 3) or channels > MOST_CHANNELS:
        raise InputError(
            f"An image is a file, or a uint8 array, grey, RGB or RGBA; got {array.dtype} {array.shape}."
        )
    if channels == 1:
        return array.reshape(array.shape[:2])
    return array if channels == 3 else pixels_of(Image.fromarray(array))


@dataclass
class Model:
    about: dict[str, Any]
    """The method, its parameters, and the data and versions that it was trained with."""
    describers: dict[str, Any]
    """The fitted features by role; None for ready-made vectors."""
    predictor: Predictor
    classes: list[str]
    parents: dict[str, str]
    """In sub-categorization, the category of each class."""
    bag_names: list[str] | None = None
    bag_classes: Array | None = None
    bag_means: Array | None = None
    """For a classifier that names no subcategory itself: the nearest bag of the predicted class does."""
    name_vectors: Array | None = field(default=None, repr=False)
    width: int | None = None
    """Of the vectors that the classifier learned from."""
    spread: float = 1.0
    temperature: float | None = None
    """Turns the classifier's logits, in units of `spread`, into probabilities."""
    examples: Examples | None = field(default=None, repr=False)
    familiarity: Familiarity | None = None
    drafts_every_jpeg: bool = False
    """As models of format 1 were trained: files reduced as far as the features allow, and arrays never."""

    def predict(self, images: Picture | Sequence[Picture], top: int = 1) -> list[Prediction]:
        """Name files, uint8 arrays or Pillow images. One alone gives a list of one.

        Each answer lists its `top` likeliest classes.
        """
        if not isinstance(top, int | np.integer) or top < 1:
            raise InputError(f"top can't be {top!r:.60}: give a whole number from 1.")
        listed: Any = [images] if self._is_one(images) else images
        if not hasattr(listed, "__len__"):
            raise InputError(f"predict takes an image or a list of images; got {images!r:.60}.")
        if not len(listed):
            return []
        try:
            return self._named(list(listed), top)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The model fails on these images, and its file may be damaged: {error!r}"
            ) from error

    def _is_one(self, images: Any) -> bool:
        if not hasattr(images, "shape") or getattr(images, "dtype", None) == np.dtype(object):
            return isinstance(images, str | Path | Image.Image)
        shape = tuple(images.shape)
        if self.describers["features"] is None:
            return len(shape) == 1 and shape != (0,)
        # A stack of grey images is wider than any image has channels.
        return len(shape) == 2 or (len(shape) == 3 and shape[2] <= MOST_CHANNELS)

    def _named(self, images: Sequence[Picture], top: int) -> list[Prediction]:
        inputs = self._inputs(images)
        labels, scores = self.predictor.predict(inputs)
        logits = logits_of(self.predictor, labels, scores) / self.spread
        chances = None
        if self.temperature is not None:
            chances = vouched_for(probabilities(logits, self.temperature), self.about["estimate"]["images"])
        strangers = np.zeros(len(labels), bool)
        if self.examples and self.familiarity:
            strangers = self.familiarity.strangers(self.examples.cues(inputs, labels, logits), labels)
        found = []
        for row, (label, bag) in enumerate(zip(labels, self._subcategories(inputs, labels), strict=True)):
            name, score = self.classes[label], None if scores is None else float(scores[row, label])
            parent = self.parents.get(name)
            one = (
                Prediction(parent, name[len(parent) + 1 :], score) if parent else Prediction(name, bag, score)
            )
            # Without scores the other classes have no order.
            others = () if scores is None else np.argsort(-logits[row], kind="stable")[:top]
            ranked = [label, *(other for other in others if other != label and logits[row, other] > -np.inf)]
            guesses = [
                Guess(self.classes[guess], None if chances is None else float(chances[row, guess]))
                for guess in ranked[:top]
            ]
            one.probability, one.none_of_these, one.top = (
                guesses[0].probability,
                bool(strangers[row]),
                guesses,
            )
            found.append(one)
        return found

    def _pixels(self, image: Picture, describer: Any) -> Array:
        if isinstance(image, str | Path):
            size = describe(describer).working_size
            least = size if self.drafts_every_jpeg else size and max(size, LEAST_REDUCED_SIDE)
            image = read_image(Path(image).expanduser(), least)
        return _checked(pixels_of(image) if isinstance(image, Image.Image) else image, describer is None)

    def _vectors(self, images: Sequence[Picture]) -> dict[str, Array]:
        vectors: dict[str, Array] = {}
        for role in sorted(self.describers, key=lambda role: role != "attributes"):
            describer = self.describers[role]
            pixels = [self._pixels(image, describer) for image in images]
            if describer is None and self.width and {len(row) for row in pixels} != {self.width}:
                raise InputError(f"This model takes vectors of {self.width} numbers.")
            vectors[role] = vectors_of(
                describer, ArrayImages(pixels), vectors.get("attributes"), reduce=not self.drafts_every_jpeg
            )
        return vectors

    def _inputs(self, images: Sequence[Picture]) -> Inputs:
        batches = [self._vectors(images[start : start + BATCH]) for start in range(0, len(images), BATCH)]
        vectors = {role: np.concatenate([batch[role] for batch in batches]) for role in self.describers}
        return Inputs.of(vectors, self.name_vectors)

    def _subcategories(self, inputs: Inputs, labels: Array) -> list[str | None]:
        if self.bag_names is None or self.bag_means is None or self.bag_classes is None:
            return [None] * len(labels)
        if own := describe(self.predictor.classifier).predict_subcategory:
            bags = self.predictor.ask(own, inputs)
        else:
            distances = (self.bag_means**2).sum(axis=1) - 2 * self.predictor.scaled(
                inputs.X
            ) @ self.bag_means.T
            bags = np.where(self.bag_classes == labels[:, None], distances, np.inf).argmin(axis=1)
        return [
            self.bag_names[bag] if self.bag_classes[bag] == label else None
            for bag, label in zip(bags, labels, strict=True)
        ]
