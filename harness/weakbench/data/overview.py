"""What was read from a data set."""

from collections import Counter
from dataclasses import dataclass

from weakbench.data.datasets import Dataset

NAMED_CATEGORIES = 6


@dataclass(frozen=True)
class Overview:
    counts: dict[str, Counter[str]]
    """For each split, the number of images of each category. "" stands for none or several."""
    skipped: dict[str, list[str]]
    """For each reason, the files that were left out."""
    notes: list[str]

    @staticmethod
    def of(dataset: Dataset) -> Overview:
        skipped: dict[str, list[str]] = {}
        for name, reason in dataset.skipped.items():
            skipped.setdefault(reason, []).append(name)
        counts = {side: Counter(split.labels.tolist()) for side, split in dataset.splits.items()}
        return Overview(counts, skipped, [*filter(None, [dataset.deviation]), *dataset.notes])

    @property
    def categories(self) -> list[str]:
        return sorted(set().union(*self.counts.values()) - {""})

    def __str__(self) -> str:
        names = self.categories
        listed = ", ".join(names[:NAMED_CATEGORIES] + ["..."] * (len(names) > NAMED_CATEGORIES))
        sizes = " + ".join(f"{counts.total():,} {side}" for side, counts in self.counts.items())
        sizes = sizes if len(self.counts) > 1 else sizes.removesuffix(" training")
        skipped = f"; {sum(map(len, self.skipped.values())):,} skipped" if self.skipped else ""
        return f"{len(names):,} {'category' if len(names) == 1 else 'categories'} ({listed}); {sizes} images{skipped}"
