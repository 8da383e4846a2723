"""One planned difference between two methods: its interval, its verdict, and the seeds that it lacks."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from weakbench.base.arrays import Array
from weakbench.statistics.paired import LEVEL, NO_VARIANCE, image_degrees, image_variances

Verdict = Literal["held", "reversed", "equivalent", "undecided"]
# Methods that agree on every test image may yet disagree on others. With so many disagreements added to the
# variance, the interval follows Poisson's exact bound.
UNSEEN_DISAGREEMENTS = 2
ENDLESS = 10**9


@dataclass(frozen=True)
class Sample:
    """One method's scores, or the differences of two methods' scores."""

    values: Array
    """One for each seed."""
    deviations: Array | None
    """Seeds x halves of the test images; None for a metric of unknown form."""
    test_images: float

    def less(self, other: Sample) -> Sample:
        ours, theirs = self.deviations, other.deviations
        deviations = None if ours is None or theirs is None else ours - theirs
        return Sample(self.values - other.values, deviations, min(self.test_images, other.test_images))

    def take(self, rows: Array) -> Sample:
        return Sample(
            self.values[rows], None if self.deviations is None else self.deviations[rows], self.test_images
        )


def pooled(samples: Sequence[Sample]) -> Sample:
    """The mean over columns with the same seeds.

    It is taken seed by seed and half by half, so what columns share, be it a split or test images, counts once.
    """
    known = [sample.deviations for sample in samples if sample.deviations is not None]
    return Sample(
        np.mean([sample.values for sample in samples], axis=0),
        np.sum(known, axis=0) / len(samples) if known else None,
        len(samples) / sum(1 / sample.test_images for sample in samples),
    )


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    spread: float = 0
    """The variance from seed to seed."""
    shared: float = 0
    """The variance from test images that all seeds have in common."""
    unshared: float = 0
    """The rest of one seed's variance from test images."""
    one_image: float = 0
    image_degrees: int = 1

    @staticmethod
    def of(sample: Sample) -> Difference:
        mean, seeds = float(sample.values.mean()), len(sample.values)
        if seeds < 2:
            return Difference(mean, seeds)
        spread, one_image = float(sample.values.var(ddof=1)), 1 / sample.test_images
        if (deviations := sample.deviations) is None:
            return Difference(mean, seeds, spread)
        pair = np.stack([deviations, np.zeros_like(deviations)])
        [shared], [unshared] = image_variances(pair, np.array([0]), np.array([1]))
        shared += UNSEEN_DISAGREEMENTS * one_image**2
        degrees = image_degrees(round(sample.test_images), deviations.shape[1])
        return Difference(mean, seeds, spread, float(shared), float(unshared), one_image, degrees)

    @property
    def interval(self) -> tuple[float, float] | None:
        """By Banerjee's rule. None with one seed, or where nothing is known to vary."""
        if self.spread + self.shared <= NO_VARIANCE:
            return None
        of_seeds, of_images = stdtrit([self.seeds - 1, self.image_degrees], 1 - LEVEL / 2) ** 2
        seeds = max(of_seeds * self.spread, of_images * self.unshared) / self.seeds
        reach = math.sqrt(seeds + of_images * self.shared) + self.one_image
        return self.mean - reach, self.mean + reach

    def is_within(self, margin: float) -> bool:
        return self.interval is not None and max(map(abs, self.interval)) < margin

    def verdict(self, margin: float) -> Verdict:
        """On the claim that the difference is positive."""
        low, high = self.interval or (0, 0)
        if low > 0 or high < 0:
            return "held" if low > 0 else "reversed"
        return "equivalent" if self.is_within(margin) else "undecided"

    def more_seeds(self, margin: float) -> int | None:
        """How many would give a verdict, if the mean and the variances stayed. None if no number would."""

        def settles(more: int) -> bool:
            return replace(self, seeds=self.seeds + more).verdict(margin) != "undecided"

        return bisect_left(range(ENDLESS), True, key=settles) if settles(ENDLESS) else None

    @property
    def points(self) -> str:
        return f"{100 * self.mean:+z.1f}"

    @property
    def bounds(self) -> str:
        return "[{:+.1f}, {:+.1f}]".format(*(100 * end for end in self.interval)) if self.interval else ""

    def __str__(self) -> str:
        return f"{self.points} {self.bounds}".strip()
