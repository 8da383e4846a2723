"""From a user's rows to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from weakbench import Array, Dataset, InputError, Split
from weakbench_datasets.files import read_split
from weakbench_datasets.own.columns import Rows
from weakbench_datasets.own.names import TEST, TRAIN, VALIDATION
from weakbench_datasets.own.spelling import respelt
from weakbench_datasets.words import readable_names


@dataclass(frozen=True)
class Parts:
    splits: dict[str, Split]
    skipped: dict[str, str]

    def __or__(self, other: Parts) -> Parts:
        return Parts(self.splits | other.splits, self.skipped | other.skipped)


def divide(everything: Split, sides: Array) -> dict[str, Split]:
    if len(sides) and (sides == sides[0]).all():
        return {str(sides[0]): everything}
    return {side: everything.take(np.flatnonzero(sides == side)) for side in np.unique(sides).tolist()}


def read_rows(rows: Rows, files: Sequence[Path], ids: Sequence[str], source: object) -> Parts:
    """The readable images of the rows that can be used."""
    usable = np.array([row for row in range(len(ids)) if row not in rows.unusable], np.int64)
    fields = {name: np.asarray(values)[usable] for name, values in rows.fields.items() if values is not None}
    names, sides = np.array(ids)[usable], rows.sides[usable]
    everything, skipped = read_split([files[row] for row in usable], names.tolist(), **fields)
    splits = divide(everything, sides[np.array([name not in skipped for name in names.tolist()], bool)])
    for side in sorted(set(sides.tolist()) - splits.keys()):
        first = names[sides == side][0]
        raise InputError(f"None of the {side} images of {source} can be read. {first}: {skipped[first]}.")
    return Parts(splits, skipped | {ids[row]: reason for row, reason in rows.unusable.items()})


def assemble(parts: Parts, sources: Sequence[Path], task: str, words: Mapping[str, str]) -> Dataset:
    """Without a test split, the validation split is tested on. The first source names the data."""
    if (train := parts.splits.get(TRAIN)) is None:
        raise InputError(f"{sources[0]} has no labelled training images.")
    splits = {side: _spelt_as(train, split, side) for side, split in parts.splits.items()}
    test = splits[TEST] if TEST in splits else splits.pop(VALIDATION, None)
    dataset = Dataset(
        splits[TRAIN],
        test,
        validation=splits.get(VALIDATION),
        sources=sources,
        skipped=parts.skipped,
        published=False,
    )
    return replace(dataset, readable_names=readable_names(dataset, task, words))


def _spelt_as(train: Split, split: Split, side: str) -> Split:
    changes: dict[str, Any] = {}
    if split.verified_labels is not None:
        changes["verified_labels"] = respelt(split.verified_labels, train.labels)
    for name in ("labels", "subcategories", "groups") if side != TRAIN else ():
        names, known = getattr(split, name), getattr(train, name)
        if names is not None and known is not None:
            changes[name] = respelt(names, known)
    return replace(split, **changes)
