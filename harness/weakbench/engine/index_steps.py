"""Describing the pictures that an index lacks, by a run's own feature steps, and storing the index."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import IN_MEMORY_BYTES, joined, row_blocks
from weakbench.base.errors import InputError
from weakbench.base.keys import key_of
from weakbench.base.side_information import call
from weakbench.cache.freezing import Unstorable, freeze, thaw
from weakbench.cache.store import Store
from weakbench.components.recipe import Code, code_of
from weakbench.data.datasets import Split
from weakbench.data.scanning import FileImages
from weakbench.engine.context import Context, Stage
from weakbench.engine.extraction_plan import ExtractionPlan, Job
from weakbench.engine.origins import Library, Origin
from weakbench.engine.stored_vectors import VectorReader, Vectors, needs_of
from weakbench.execution.step import Step
from weakbench.learning.database import Descriptors, centred_copy, pairs_for
from weakbench.learning.given import Given
from weakbench.learning.index_folder import StoredIndex, read_index, write_index
from weakbench.learning.inputs import Inputs, training_mean
from weakbench.learning.model_file import outside_state
from weakbench.learning.pipeline import Pipeline

SEED = 0


@dataclass(frozen=True)
class Change:
    """What an index is to become."""

    folder: Path
    pipeline: Pipeline
    about: dict[str, Any]
    files: Archive
    kept: Array | None
    """The rows of the stored index that stay. None to start afresh."""
    added: Array
    """The digests of the pictures that follow them."""


def _terms(step: Step) -> dict[str, Any]:
    return {field.name: getattr(step, field.name) for field in fields(Stage)}


@dataclass(frozen=True, kw_only=True)
class OnFiles(Stage):
    """A feature step on plain files, which belong to no data set. The store lists them under the origin's key."""

    step: Step
    origin: Origin

    def run(self, context: Context) -> None:
        def library() -> Library:
            listed = context.store.need(f"files/{self.origin.key}")
            images = FileImages(listed.meta["paths"], listed.arrays["digests"])
            return Library([Split(images, np.full(len(images), ""))])

        context.kept("libraries", self.origin.key, library)
        self.step.run(context)


@dataclass(frozen=True, kw_only=True)
class RestoreFeatures(Stage):
    """In place of fitting: the features that the index holds."""

    folder: Path
    role: str

    def run(self, context: Context) -> None:
        context.save(self.key, read_index(self.folder).parts[f"fitted {self.role}"])


@dataclass(frozen=True, kw_only=True)
class StoreIndex(Stage):
    change: Change
    fits: dict[str, str]
    vectors: dict[str, Vectors]
    """Of the added pictures."""

    def run(self, context: Context) -> float:
        """Returns the share of the pictures that its dictionary has seen; 1 if it keeps none."""
        change, pipeline = self.change, self.change.pipeline
        stored = self._started(context) if change.kept is None else read_index(change.folder)
        parts = stored.parts | {"files": change.files}
        if (
            change.kept is None
            or len(change.added)
            or len(change.kept) < len(stored.digests)
            or parts["index"].meta["name"] != pipeline.final.name
        ):
            added = {"digests": change.added, "learned": np.full(len(change.added), change.kept is None)}
            parts["pictures"] = self._extended(parts.get("pictures"), added)
            for role in (role for role in self.fits if role not in ("attributes", "descriptor")):
                part = f"described {role}"
                added = {"vectors": self._reader(context, role).matrix(change.added)} if self.vectors else {}
                parts[part] = self._extended(parts.get(part), added)
            self._fill_index(context, parts)
        write_index(change.folder, StoredIndex(stored.about | change.about, parts))
        keeps_dictionary = parts["index"].meta["refills"] or any(
            recipe.kind == "features" and not recipe.data_independent
            for recipe in pipeline.describers.values()
        )
        return float(parts["pictures"].arrays["learned"].mean()) if keeps_dictionary else 1.0

    def _started(self, context: Context) -> StoredIndex:
        parts, outside = {}, {}
        for role, key in self.fits.items():
            if "state" not in (fitted := context.need(key)).meta:
                raise _unstorable(self.change.pipeline.describers[role].name)
            meta = {name: fitted.meta[name] for name in ("state", "identity", "notes")}
            parts[f"fitted {role}"] = Archive(meta | {"seconds": 0, "peak_memory": 0}, fitted.arrays)
            outside[f"fitted {role}"] = outside_state([("model", thaw(fitted, context.packages))])
        return StoredIndex({"outside": outside}, parts)

    def _reader(self, context: Context, role: str) -> VectorReader:
        return VectorReader(context, self.vectors[role])

    def _extended(self, old: Archive | None, added: dict[str, Array]) -> Archive:
        if old is None:
            return Archive({}, added)

        def blocks(name: str) -> Iterable[Array]:
            stays = np.zeros(len(old.arrays[name]), bool)
            stays[self.change.kept] = True
            yield from (block[stays[rows]] for rows, block in row_blocks(old.arrays[name]))
            yield from (block for _, block in row_blocks(added[name])) if added else ()

        return Archive({}, {name: joined(blocks(name)) for name in old.arrays})

    def _fill_index(self, context: Context, parts: dict[str, Archive]) -> None:
        """Sets the part "index", and the descriptors if the next update will need them."""
        change, final, mean = self.change, self.change.pipeline.final, None
        earlier = parts["index"].meta if "index" in parts else {}
        is_fitted = earlier.get("name") == final.name and earlier["refills"]
        index = thaw(parts["index"], context.packages) if is_fitted else context.build(final, SEED)
        updates = "descriptor" in self.fits and hasattr(index, "keep_and_add")
        database: Any
        if "descriptor" in self.fits:
            images = Descriptors.of([])
            if self.vectors:
                images = self._reader(context, "descriptor").descriptors(change.added)
            if old := parts.get("described descriptor"):
                images = Descriptors.of(chain(Descriptors(**old.arrays)[change.kept], images))
            if not updates:
                parts["described descriptor"] = Archive({}, vars(images))
            database = pairs_for(index, images)
        else:
            database = self._vectors(parts)
            mean = training_mean(database, change.pipeline.normalize)
            database = centred_copy(database, mean)
        if not is_fitted:
            call(index.fit, database, learn_from=np.ones(len(database), bool))
        elif updates:
            index.keep_and_add(change.kept, database)
        else:
            index.refill(database)
        try:
            state = freeze(index, context.packages)
        except Unstorable:
            raise _unstorable(final.name) from None
        about = {"name": final.name, "refills": updates or hasattr(index, "refill")}
        parts["index"] = Archive(
            state.meta | about, {**state.arrays, **({} if mean is None else {"mean": mean})}
        )

    def _vectors(self, parts: dict[str, Archive]) -> Array:
        """All features' vectors side by side. As in a run, only a large matrix is a memory map."""
        roles = [role for role in self.fits if role not in ("attributes", "names")]
        vectors = {role: parts[f"described {role}"].arrays["vectors"] for role in roles}
        X = Inputs.of(vectors, None).X
        return X if X.nbytes > IN_MEMORY_BYTES else np.asarray(X)


def _unstorable(name: str) -> InputError:
    return InputError(f"An index holds only arrays and JSON, and the fitted {name!r} holds something else.")


def plan_index(
    store: Store, code: Code, change: Change, earlier: StoredIndex | None, paths: list[str]
) -> list[Step]:
    """`paths` are the added pictures' files. The last step stores the index."""
    steps: dict[str, Step] = {}
    plan, pipeline = ExtractionPlan(store, code, steps), change.pipeline
    origin = Origin((), key_of(paths, change.added), frozenset())
    jobs: dict[str, Job] = {}
    for role in sorted(pipeline.describers, key=lambda role: role != "attributes") if paths else ():
        recipe, attributes = pipeline.describers[role], jobs.get("attributes")
        if earlier is None:
            jobs[role] = plan.job(recipe, attributes, origin, change.added, Given(), SEED)
            continue
        # Under a key of their own, unless the cache has these very features: fitting again may give others.
        identity = earlier.parts[f"fitted {role}"].meta["identity"]
        job = ExtractionPlan(store, code, {}).job(recipe, attributes, origin, change.added[:0], Given(), SEED)
        if not (found := store.find(job.fit.key, only=())) or found.meta["identity"] != identity:
            recipe = replace(recipe, key=key_of(recipe.key, identity))
        job = jobs[role] = plan.job(recipe, attributes, origin, change.added[:0], Given(), SEED)
        if job.fit.key in steps:
            steps[job.fit.key] = RestoreFeatures(folder=change.folder, role=role, **_terms(job.fit))
    vectors = {role: plan.vectors(jobs[role], origin, change.added) for role in jobs if role != "attributes"}
    if steps:
        store.put(f"files/{origin.key}", Archive({"paths": paths}, {"digests": change.added}))
    fits = {role: jobs[role].fit.key if jobs else "" for role in pipeline.describers}
    last = StoreIndex(
        key="index",
        title="storing the index",
        needs=(*fits.values(), *needs_of(*vectors.values())),
        plugins=code_of(pipeline.recipes.values()).plugins,
        change=change,
        fits=fits,
        vectors=vectors,
    )
    return [*(OnFiles(step=step, origin=origin, **_terms(step)) for step in steps.values()), last]
