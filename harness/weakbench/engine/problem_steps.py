"""A cell's first step: load the data set, draw each seed's problem from it, and store those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.keys import key_of
from weakbench.cache.store import Store
from weakbench.components.recipe import Recipe, code_of
from weakbench.data.datasets import Bag, Dataset, Split
from weakbench.data.outcome import Outcome
from weakbench.data.overview import Overview
from weakbench.engine.collected_images import collect, stored_split
from weakbench.engine.context import Context, Stage
from weakbench.engine.copy_search import Unextracted, copies_across
from weakbench.engine.origins import Origin, as_one_split, dataset_of, lender_of
from weakbench.learning.given import Given
from weakbench.metrics.selection_quality import selection_precision
from weakbench.results.records import DataRecord
from weakbench.suite.plan import Collection
from weakbench.tasks.problem import PER_TRAINING_IMAGE, Material, NoiseStep, Problem
from weakbench.tasks.protocol import Protocol

# Only a comparison holds images out. A review takes the official splits together.
type Purpose = Literal["compare", "train", "review"]
SIDES = ("train", "test", "validation", "validation_y")


@dataclass(frozen=True)
class ProblemRef:
    """One seed's stored problem."""

    key: str
    truth: str
    digests: dict[str, str]
    """Of each side's images and labels."""
    origin: Origin
    fingerprint: str


@dataclass(frozen=True)
class StoredProblem:
    given: Given
    sides: dict[str, Array]
    """The digests of the images of each side, and the classes of the validation images."""

    @staticmethod
    def read(store: Store, key: str) -> StoredProblem:
        stored = store.need(key)
        labels = {name: array for name, array in stored.arrays.items() if name not in SIDES}
        given = Given.restored(Archive(stored.meta["given"], labels), stored.meta["phrases"])
        return StoredProblem(given, {name: array for name, array in stored.arrays.items() if name in SIDES})


@dataclass(frozen=True)
class Drawn:
    """A data set's problems, and what tables say of them."""

    problems: dict[int, ProblemRef]
    data: dict[int, DataRecord]
    overview: Overview
    headline: str
    ready_made: bool
    """Whether its "images" are feature vectors already."""
    official_split: bool
    sources: list[str] | None
    """The files that were read; None if unknown."""


@dataclass(frozen=True, kw_only=True)
class DrawProblems(Stage):
    task: Recipe
    protocol: Protocol
    seeds: Sequence[int]
    collection: Collection | None = None
    purpose: Purpose = "compare"
    delegates: bool = False
    """Whether to hand back `Unextracted` where the search for copies lacks vectors, and not to extract them here."""

    def run(self, context: Context) -> Any:
        try:
            return self._draw(context)
        except Unextracted as missing:
            return missing

    def _draw(self, context: Context) -> Drawn:
        task, protocol = context.build(self.task), self.protocol
        loaders = [recipe for recipe in (protocol.dataset, protocol.test) if recipe]
        datasets = [dataset_of(context, recipe.spec, task.loads) for recipe in loaders]
        borrowers = [recipe for recipe in protocol.noise if recipe.datasets]
        origin = Origin(
            tuple(recipe.spec for recipe in loaders),
            task.loads,
            code_of([*loaders, *borrowers]).plugins,
            lenders=tuple(recipe.datasets[0] for recipe in borrowers),
        )
        lenders = [lender_of(context, spec) for spec in origin.lenders]
        borrowed = {recipe.key: lender.train for recipe, lender in zip(borrowers, lenders, strict=True)}
        notes = [note for dataset in datasets for note in dataset.notes]
        for spec, lender in zip(origin.lenders, lenders, strict=True):
            notes.append(
                f"the added images come from {spec['name']}"
                + f" ({lender.deviation})" * bool(lender.deviation)
            )

        def collected(wanted: Collection, classes: Sequence[str]) -> tuple[Split, dict[tuple[str, str], Bag]]:
            nonlocal origin
            origin = replace(origin, collected=(key := collect(context, wanted, classes, seed)))
            notes.extend(context.need(key).meta["notes"])
            return stored_split(context, key)

        material = Material(
            protocol,
            as_one_split(datasets[0]) if self.purpose == "review" else datasets[0],
            datasets[1] if protocol.test else None,
            noise=(),
            find_duplicates=partial(copies_across, context, origin, None, False),
            find_leaks=lambda *sides: copies_across(
                context, origin, protocol.copy_features, self.delegates, *sides
            ),
            collect=partial(collected, self.collection) if self.collection else None,
            hold_out=self.purpose == "compare",
            least_classes=1 if self.purpose == "review" else 2,
        )
        problems, data, fingerprint = {}, {}, key_of([one.fingerprint for one in datasets + lenders])
        for seed in self.seeds:
            noise = [NoiseStep(context.build(one, seed), borrowed.get(one.key)) for one in protocol.noise]
            problem = task.split(replace(material, noise=noise), seed)
            problems[seed] = _stored(context.store, problem, self.task.name, origin, fingerprint)
            data[seed] = self._described(problem, problems[seed], datasets, notes)
            _add_shares(data[seed], problem, material)
        sources = [dataset.sources for dataset in datasets + lenders]
        return Drawn(
            problems,
            data,
            Overview.of(
                replace(datasets[0], skipped={k: v for one in datasets for k, v in one.skipped.items()})
            ),
            task.headline(material),
            ready_made=problem.train.images.read(0).ndim == 1,
            official_split=datasets[-1].test is not None,
            sources=None
            if None in sources or self.collection
            else [str(p) for paths in sources for p in paths or ()],
        )

    def _described(
        self, problem: Problem, stored: ProblemRef, datasets: list[Dataset], notes: list[str]
    ) -> DataRecord:
        sides = ["training set: ", "test set: "] if len(datasets) > 1 else [""]
        deviations = (
            side + one.deviation for side, one in zip(sides, datasets, strict=True) if one.deviation
        )
        tuned = (
            [f"any tuning is on {len(problem.validation[1]):,} validation images"]
            if problem.validation
            else []
        )
        return DataRecord(
            fingerprint=stored.fingerprint,
            split=key_of({side: digest for side, digest in stored.digests.items() if side != "class names"}),
            deviation="; ".join(deviations),
            notes=list(dict.fromkeys([*problem.notes, *tuned, *notes])),
            train_images=len(problem.train),
            test_images=len(problem.test),
            skipped_images=len({name for dataset in datasets for name in dataset.skipped}),
            duplicates=problem.duplicates,
            duplicates_dropped=problem.duplicates_dropped,
            collected=self.collection is not None,
            protocol=self.protocol.shown,
        )


def _add_shares(data: DataRecord, problem: Problem, material: Material) -> None:
    """What the images are a part of, and how many of their labels are wrong."""
    if material.collect is None:
        data["train_total"] = len(material.dataset.train)
    if material.official_test is not None:
        data["test_total"] = len(material.official_test)
    labels: dict[str, Any] = {name: problem.truth.get(name) for name in PER_TRAINING_IMAGE}
    all_kept = Outcome(
        "", [], background=problem.given.background, keep=np.ones(len(problem.train), bool), **labels
    )
    if labels["noisy_labels"] is not None and (right := selection_precision(all_kept)) is not None:
        data["wrong_labels"] = round(1 - right, 6)
        if (verified := all_kept.verified) is not None and not verified.all():
            data["checked_labels"] = int((verified & (all_kept.noisy_labels != all_kept.background)).sum())


def _stored(store: Store, problem: Problem, task: str, origin: Origin, fingerprint: str) -> ProblemRef:
    given, labels = problem.given, problem.given.stored()
    about = {"task": task, "classes": given.classes} | (
        {"background": given.background} if given.classes else {}
    )
    sides = {"train": problem.train.images.digests, "test": problem.test.images.digests}
    digests = {
        "training images": key_of(sides["train"]),
        "training labels": key_of(labels.meta, labels.arrays),
        "test images": key_of(sides["test"]),
        "test labels": key_of(about, dict(problem.truth)),
        "class names": key_of(given.phrases),
    }
    if problem.validation:
        sides |= {"validation": problem.validation[0].digests, "validation_y": problem.validation[1]}
        digests["validation"] = key_of(sides["validation"], sides["validation_y"])
    assert problem.train.ids is not None and problem.test.ids is not None
    ids = {"train_ids": problem.train.ids.tolist(), "test_ids": problem.test.ids.tolist()}
    key, truth = key_of(digests), key_of(digests["test labels"], problem.train.ids, problem.test.ids)
    store.put(
        f"problems/{key}",
        Archive({"given": labels.meta, "phrases": given.phrases}, {**labels.arrays, **sides}),
    )
    store.put(f"truths/{truth}", Archive(about | ids, problem.truth))
    return ProblemRef(f"problems/{key}", f"truths/{truth}", digests, origin, fingerprint)
