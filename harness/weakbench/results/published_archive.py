"""The archive in a published folder: every record, and the small arrays that back its scores."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from weakbench.base.archive import Archive, Unreadable, read_archive
from weakbench.base.arrays import Array
from weakbench.base.errors import InputError
from weakbench.base.version import VERSION
from weakbench.results.identity import CellName, name_of
from weakbench.results.records import Record, SuiteRecord
from weakbench.results.results_folder import ARCHIVE, FORMAT, Results

# These rise row by row, so their steps compress far better than they do.
_RUNS = ("hits", "positives")


@dataclass(frozen=True)
class Confusion:
    seeds: list[int]
    classes: list[str]
    percents: Array
    """True classes x predicted classes, in whole percent of each true class."""


Side = Literal["train", "test"]
Mark = Literal["", "query", "right", "wrong"]
Shown = tuple[Side, NonNegativeInt, str, Mark]
"""An image: its side, its position there, its id if that is public, and what it is to the reader."""


class Sample(TypedDict):
    """Some of the images that a cell got wrong, kept, dropped or found."""

    title: str
    caption: str
    rows: list[tuple[str, list[Shown]]]


@dataclass
class Compact:
    cells: list[Record]
    suites: dict[str, SuiteRecord]
    arrays: dict[CellName, dict[str, Array]] = field(default_factory=dict)
    confusions: dict[tuple[str, str, str], Confusion] = field(default_factory=dict)
    """By suite, data set and method."""
    samples: dict[CellName, list[Sample]] = field(default_factory=dict)

    def deviations(self, record: Record) -> Array | None:
        return self.arrays[name_of(record)].get("deviations")


def to_archive(compact: Compact) -> Archive:
    """Like arrays about the same images are stacked image by image: methods mostly agree, and that compresses."""
    stacks: dict[tuple[Any, ...], list[tuple[int, Array]]] = {}
    for place, record in enumerate(compact.cells):
        for name, array in compact.arrays.get(name_of(record), {}).items():
            stacks.setdefault((name, record["truth"], array.shape, array.dtype), []).append((place, array))
    arrays, owners = {}, {}
    for number, ((name, *_), members) in enumerate(stacks.items()):
        stack = np.stack([array for _, array in members], axis=-1)
        if name in _RUNS:
            stack = np.asfortranarray(np.diff(stack, axis=0, prepend=0).astype(np.int32))
        arrays[f"{name}-{number}"], owners[f"{name}-{number}"] = stack, [place for place, _ in members]
    confusions = []
    for number, (owner, confusion) in enumerate(compact.confusions.items()):
        arrays[f"confusion-{number}"] = confusion.percents
        confusions.append({"of": owner, "seeds": confusion.seeds, "classes": confusion.classes})
    index = {"format": FORMAT, "weakbench": VERSION, "suites": compact.suites}
    about = {"stacks": owners, "confusions": confusions, "samples": list(compact.samples.items())}
    return Archive(index | {"cells": compact.cells} | about, arrays)


class PublishedFolder:
    def __init__(self, results: Results) -> None:
        self.results, cells = results, results.cells
        self.arrays: dict[CellName, dict[str, Array]] = {name_of(record): {} for record in cells}
        try:
            archive = read_archive(results.folder / ARCHIVE)
            for member, places in archive.meta["stacks"].items():
                name, stack = member.rpartition("-")[0], archive.arrays[member]
                if name in _RUNS:
                    stack = np.cumsum(stack, axis=0, dtype=np.int32)
                for layer, place in enumerate(places):
                    self.arrays[name_of(cells[place])][name] = stack[..., layer]
            self.confusions = {
                tuple(entry["of"]): Confusion(
                    entry["seeds"], entry["classes"], archive.arrays[f"confusion-{number}"]
                )
                for number, entry in enumerate(archive.meta["confusions"])
            }
            samples = TypeAdapter(list[tuple[CellName, list[Sample]]])
            self.samples = dict(samples.validate_python(archive.meta.get("samples", [])))
        except (Unreadable, LookupError, TypeError, AttributeError, ValidationError) as error:
            raise InputError(
                f"{results.folder / ARCHIVE} is damaged, or was not written by weakbench: {error}."
            ) from None
