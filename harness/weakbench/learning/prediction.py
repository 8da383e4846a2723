"""A fitted classifier with all that is needed to get from feature vectors to classes and scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.side_information import call
from weakbench.components.description import describe
from weakbench.learning.inputs import Inputs, centred
from weakbench.learning.training_side import SIDE_INFORMATION

BLOCK_BYTES = 128 << 20


def labels_for(classifier: Any, y: Array) -> Array | None:
    """The classes to number afresh from 0, where `y` has gaps: some estimators, such as XGBoost, insist.

    A classifier that takes side information keeps the problem's numbers, since that is indexed by them.
    """
    present = np.unique(y)
    has_gaps = present[-1] >= len(present)
    return present if has_gaps and describe(classifier).wants.isdisjoint(SIDE_INFORMATION) else None


def _matched(clusters: Array, y: Array) -> Array:
    """For each nameless cluster, the noisy label that it is given: one to one as far as labels last."""
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((clusters.max() + 1, y.max() + 1))
    np.add.at(overlap, (clusters, y), 1)
    names = overlap.argmax(axis=1)
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    names[rows] = columns
    return names


@dataclass
class Predictor:
    classifier: Any
    n_classes: int
    seen: Array
    """The class of each column of the classifier's scores."""
    mean: Array | None = None
    cluster_names: Array | None = None
    labels: Array | None = None
    """The class behind each of the classifier's labels, if they were numbered afresh."""

    @staticmethod
    def of(classifier: Any, y: Array, n_classes: int, mean: Array | None, labels: Array | None) -> Predictor:
        """`y` is as the classifier got it."""
        clusters = hasattr(classifier, "labels_") and not any(
            hasattr(classifier, n) for n in ("classes_", "keep_")
        )
        names = _matched(np.asarray(classifier.labels_), y) if clusters else None
        seen = np.asarray(getattr(classifier, "classes_", np.unique(y)), dtype=np.int64)
        return Predictor(classifier, n_classes, seen if labels is None else labels, mean, names, labels)

    @property
    def scorer(self) -> Any:
        methods = (getattr(self.classifier, name, None) for name in ("decision_function", "predict_proba"))
        return None if self.cluster_names is not None else next(filter(None, methods), None)

    def predict(self, inputs: Inputs, with_scores: bool = True) -> tuple[Array, Array | None]:
        """Each image's class and, if the classifier has any, its scores for all classes."""
        step = max(1, BLOCK_BYTES // max(inputs.X[:1].nbytes, 4 * self.n_classes))
        starts = range(0, len(inputs.X), step)
        blocks = [self._block(inputs.take(slice(start, start + step)), with_scores) for start in starts]
        scores = [block for _, block in blocks if block is not None]
        return np.concatenate([labels for labels, _ in blocks]), np.concatenate(scores) if scores else None

    def scaled(self, X: Array) -> Array:
        return np.array(centred(X, None)) if self.mean is None else centred(X, self.mean)

    def ask(self, method: Any, inputs: Inputs) -> Array:
        return np.asarray(call(method, self.scaled(inputs.X), **inputs.side()))

    def _block(self, inputs: Inputs, with_scores: bool) -> tuple[Array, Array | None]:
        count, scores = len(inputs.X), None
        shortcut = describe(self.classifier).predicts_best_score
        if self.scorer and (with_scores or shortcut):
            scores = self._all_classes(self.ask(self.scorer, inputs), count)
            if shortcut:
                return scores.argmax(axis=1), scores if with_scores else None
        labels = self.ask(self.classifier.predict, inputs)
        if self.cluster_names is not None:
            labels = self.cluster_names[labels]
        if labels.shape != (count,) or not np.isin(labels, np.arange(self.n_classes)).all():
            raise ValueError(
                f"predict must give a label from y for each of {count} images; it gave {labels!r:.80}"
            )
        if self.labels is None:
            return labels.astype(np.int64), scores
        # A network has an output for every class, and may pick one that stands for none of those it was given.
        unused = np.setdiff1d(np.arange(self.n_classes), self.labels)
        return np.append(self.labels, unused)[labels.astype(np.int64)], scores

    def _all_classes(self, scores: Array, count: int) -> Array:
        if scores.ndim == 1 and len(self.seen) == 2:
            scores = np.column_stack([-scores, scores])
        if scores.shape[1:] == (self.n_classes,):
            # Such a network's spare outputs.
            scores = (
                scores[:, self.seen] if self.labels is None and len(self.seen) < self.n_classes else scores
            )
            scores = scores[:, : len(self.seen)]
        if scores.shape != (count, len(self.seen)) or np.isnan(scores).any():
            raise ValueError(
                f"scores must have shape {(count, len(self.seen))} and no NaN; their shape is {scores.shape}"
            )
        # Rounding to float32 would tie probabilities near 1.
        full = np.full((count, self.n_classes), -np.inf, dtype=np.result_type(scores.dtype, np.float32))
        full[:, self.seen] = scores
        return full
