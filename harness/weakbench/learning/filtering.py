"""Running noise filters, and reading what any component selected."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import InputError
from weakbench.base.side_information import named_by, names_of, takes_any_keyword
from weakbench.learning.inputs import private
from weakbench.learning.training_side import Training


def takes_labels(fit: Any, side: Collection[str]) -> bool:
    """Labels go second, under whatever name, unless `fit` takes nothing but images and side information."""
    return len(names_of(fit) - {"self", *side}) > 1


def fit_on(component: Any, training: Training, method: str = "fit", **extra: Any) -> Any:
    fit, side = getattr(component, method), training.side()
    labels = [private(training.y)] if takes_labels(fit, side) else []
    keywords = named_by(fit, side | extra)
    # A `fit_path` with **keywords hands them on to `fit`.
    if method != "fit" and takes_any_keyword(fit):
        keywords |= named_by(component.fit, side | extra)
    try:
        return fit(private(training.X), *labels, **keywords)
    except ValueError as error:
        if training.X.ndim > 2 and not isinstance(error, InputError):
            raise ValueError(
                f"{type(component).__name__} got images, and may need vectors: {error}"
            ) from error
        raise


def per_image(component: Any, name: str, count: int) -> Array:
    owner = type(component).__name__
    if getattr(component, name, None) is None:
        raise ValueError(f"{owner}.fit must set `{name}`")
    values = np.asarray(getattr(component, name))
    if values.shape != (count,):
        raise ValueError(
            f"{owner}.{name} has shape {values.shape}; it must have one value for each of {count} images"
        )
    return values


@dataclass(frozen=True)
class Selection:
    """The verdict of all stages so far on every training image."""

    keep: Array
    scores: Array
    labels: Array

    @staticmethod
    def everything(y: Array) -> Selection:
        return Selection(np.ones(len(y), dtype=bool), np.zeros(len(y)), y)

    def applied_to(self, training: Training) -> Training:
        return training.relabelled(self.labels).take(self.keep)

    def narrowed_by(self, component: Any, renumbered: Array | None = None) -> Selection:
        """Add the verdict of a component that was fitted on the images kept so far, as `Predictor.labels` says."""
        seen, owner = np.flatnonzero(self.keep), type(component).__name__
        kept, own = (
            per_image(component, "keep_", len(seen)),
            per_image(component, "scores_", len(seen)).astype(float),
        )
        if not np.isin(kept, (0, 1)).all() or np.isnan(own).any():
            raise ValueError(f"{owner}.keep_ must be booleans, and scores_ must hold no NaN")
        if not kept.any():
            raise ValueError(f"{owner} kept no image")
        keep, labels = self.keep.copy(), self.labels.copy()
        keep[seen] = kept
        # Images that an earlier stage dropped stay below all that this one scored.
        scores = np.unique(self.scores, return_inverse=True)[1] - float(len(keep))
        scores[seen] = np.unique(own, return_inverse=True)[1]
        if getattr(component, "labels_", None) is not None:
            corrected = per_image(component, "labels_", len(seen))
            if not np.isin(corrected, self.labels if renumbered is None else range(len(renumbered))).all():
                raise ValueError(f"{owner}.labels_ holds a label that is not in y")
            labels[seen] = corrected if renumbered is None else renumbered[corrected.astype(np.int64)]
        return Selection(keep, scores, labels)
