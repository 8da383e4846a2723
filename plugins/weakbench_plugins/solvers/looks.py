"""What each image looks like to a ridge regression that never saw its label, a block of images at a time."""

from collections.abc import Sequence

import numpy as np

from weakbench import Array
from weakbench_plugins.solvers.ridge import Fit, Rows

SAMPLE = 2000
MIN_BAG = 5
MIN_USUAL_SUPPORT = 0.5
OFF_TOPIC_SUPPORT = 0.3
OFF_TOPIC_LOSS = 3.5


def sample_of(count: int) -> Array:
    """The images on which scales and temperatures are measured."""
    return np.sort(np.random.default_rng(0).permutation(count)[:SAMPLE])


class Looks:
    """Leave-one-out scores. An image of one of the bags `apart` is scored without its whole bag."""

    def __init__(self, fit: Fit, apart: Sequence[Array] = ()) -> None:
        self.fit, self.sample = fit, sample_of(len(fit.ridge.X))
        self._places = np.full(len(fit.ridge.X), -1)
        self._apart = np.vstack(
            [fit.means[None][:0], *(fit.without(bag).astype(np.float32) for bag in apart)]
        )
        self._places[np.concatenate([self.sample[:0], *apart])] = np.arange(len(self._apart))
        self.sample_scores = self.scores(self.sample)
        leads = self._leads(self.sample_scores, self.sample)
        self._spread = 2 * leads.std() or 1.0
        self.sample_logits = np.arcsinh(leads / self._spread)

    @property
    def off_topic(self) -> Array:
        return self._places >= 0

    def scores(self, rows: Rows) -> Array:
        scores, places = self.fit.held_out(rows), self._places[rows]
        scores[places >= 0] = self._apart[places[places >= 0]]
        return scores

    def logits(self, scores: Array, rows: Rows) -> Array:
        """The rows' scores on one scale for large and small classes, before any temperature.

        Ridge estimates probabilities, so the tails are compressed as by a logarithm.
        """
        leads = self._leads(scores, rows)
        leads /= self._spread
        return np.arcsinh(leads, out=leads)

    def _leads(self, scores: Array, rows: Rows) -> Array:
        # A lead is over the class's share without the image. The full share would count against the image's own
        # label, by more than a faint signal counts for it.
        count, shares = len(self._places), self.fit.means
        leads: Array = self.fit.Y[rows].toarray()
        leads /= count - 1
        leads += scores
        leads -= shares * (count / (count - 1))
        leads /= np.sqrt(np.maximum(shares, 1 / count))
        return leads


def off_topic_bags(fit: Fit, labels: Array, bags: Array) -> list[Array]:
    """The images of each bag whose members vouch for each other, while the rest of the class doesn't.

    A bag's support is the share of its label's lead that remains when the whole bag is left out. Rightful
    subcategories may differ a lot, so a bag is blamed only if it loses several times what the median bag does.
    A bag with half of its class or more defines the class.
    """
    class_sizes = np.bincount(labels)
    members = np.split(np.argsort(bags, kind="stable"), np.cumsum(np.bincount(bags))[:-1])
    judged = [rows for rows in members if MIN_BAG <= len(rows) < class_sizes[labels[rows[0]]] / 2]
    if not judged:
        return []
    support, error = np.array([_support(fit, rows, labels[rows[0]]) for rows in judged]).T
    if (usual := np.median(support)) < MIN_USUAL_SUPPORT:
        return []
    limit = min(OFF_TOPIC_SUPPORT, 1 - OFF_TOPIC_LOSS * (1 - usual))
    return [judged[number] for number in np.flatnonzero((support < limit) & (support + 3 * error < usual))]


def _support(fit: Fit, rows: Array, label: int) -> tuple[float, float]:
    """With its standard error."""
    own, chance = slice(label, label + 1), fit.means[label]
    together = max(float(fit.held_out(rows, own).mean() - chance), 1e-6)
    leads = fit.without(rows, own) - chance
    return leads.mean() / together, leads.std() / np.sqrt(len(rows) - 1) / together
