"""Planning the features that are not in the store yet, as one fit and shards of images."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.keys import key_of
from weakbench.cache.store import Store
from weakbench.components.recipe import Code, Recipe
from weakbench.engine.feature_steps import EmbedNames, Extract, FitFeatures, Shard
from weakbench.engine.origins import Origin
from weakbench.engine.stored_vectors import Vectors, needs_of
from weakbench.execution.step import Step
from weakbench.learning.given import LABELS, Given

SHARD_IMAGES = (128, 512)
SHARDS_WANTED = 16


def apart(plugins: frozenset[str], purpose: str) -> frozenset[str]:
    """A process that has these plugins for one purpose, and never runs their methods."""
    return plugins and plugins | {purpose}


@dataclass
class Job:
    """One fitted features, and which shard holds each image or will."""

    fit: FitFeatures
    attributes: Job | None
    shard_of: dict[bytes, str] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return self.fit.key.replace("fitted/", "vectors/")


class ExtractionPlan:
    """Adds steps to `steps`, in the order in which they are asked for."""

    def __init__(self, store: Store, code: Code, steps: dict[str, Step]) -> None:
        self.store, self.code, self.steps = store, code, steps
        self._jobs: dict[str, Job] = {}

    def _terms(self, recipe: Recipe, loaders: frozenset[str]) -> dict[str, Any]:
        """Built-in features depend on nothing unseen and may take hours, so --force leaves them."""
        own = recipe.code.plugins
        plugins = own | loaders if own else apart(loaders, "(loading data)")
        return {
            "recipe": recipe,
            "code": Code.join([self.code, recipe.code]),
            "plugins": plugins,
            "outlasts_force": not own,
        }

    def job(
        self, recipe: Recipe, attributes: Job | None, origin: Origin, digests: Array, given: Given, seed: int
    ) -> Job:
        """The features fitted on these images."""
        attributes = attributes if "attributes" in recipe.wants else None
        labels = {
            name: column for name, column in given.columns.items() if name in recipe.wants and name in LABELS
        }
        if recipe.kind == "descriptor" or recipe.data_independent:
            digests, labels, seed = digests[:0], {}, 0
        # A matrix is looked up by the images' names, which their content doesn't fix.
        names = origin.key if recipe.is_matrix else None
        sample = key_of(attributes and attributes.fit.key, digests, labels, seed, names)
        key = f"fitted/{key_of(self.code.key, recipe.key, sample)}"
        if key not in self._jobs:
            rows = self.vectors(attributes, origin, digests) if attributes and len(digests) else None
            fit = FitFeatures(
                key=key,
                title=f"fitting {recipe.name}",
                needs=needs_of(rows),
                seed=seed,
                sample=Shard(key, origin, digests, rows),
                labels=labels,
                shards=[],
                **self._terms(recipe, origin.plugins),
            )
            job = self._jobs[key] = Job(fit, attributes)
            if (stored := self.store.find(key, only=())) and "state" in stored.meta:
                self._find_shards(job, stored.meta["identity"])
            else:
                self.steps[key] = fit
        return self._jobs[key]

    def _find_shards(self, job: Job, identity: str) -> None:
        for key in self.store.keys_under(job.folder):
            if (shard := self.store.read(key, only=["digests"])) is None:
                continue
            if shard.meta["identity"] == identity and not self.store.objection(shard):
                job.shard_of |= dict.fromkeys(shard.arrays["digests"].tolist(), key)
            else:
                self.store.remove(key)

    def vectors(self, job: Job, origin: Origin, *sides: Array) -> Vectors:
        """Where these images' vectors will be. Training and test images never share a shard."""
        for digests in sides:
            missing = [digest for digest in dict.fromkeys(digests.tolist()) if digest not in job.shard_of]
            size = int(np.clip(len(missing) // SHARDS_WANTED, *SHARD_IMAGES))
            for start in range(0, len(missing), size):
                self._plan_shard(job, origin, np.array(missing[start : start + size]))
        shards = dict.fromkeys(job.shard_of[digest] for digests in sides for digest in digests.tolist())
        return Vectors(job.fit.key, tuple(shards))

    def _plan_shard(self, job: Job, origin: Origin, digests: Array) -> None:
        attributes = self.vectors(job.attributes, origin, digests) if job.attributes else None
        shard, fit = Shard(f"{job.folder}/{key_of(digests)}", origin, digests, attributes), job.fit
        job.shard_of |= dict.fromkeys(digests.tolist(), shard.key)
        self.steps[shard.key] = Extract(
            key=shard.key,
            title=f"extracting {fit.recipe.name}",
            needs=(fit.key, *needs_of(attributes)),
            family=key_of(fit.key, origin.key),
            fitted=fit.key,
            shard=shard,
            **self._terms(fit.recipe, origin.plugins),
        )
        if planned := self.steps.get(fit.key):
            # Features that can't be stored make their shards while fitting.
            fit.shards.append(shard)
            needs = tuple(dict.fromkeys([*planned.needs, *needs_of(attributes)]))
            plugins = (planned.plugins or frozenset()) | (self.steps[shard.key].plugins or frozenset())
            self.steps[fit.key] = replace(planned, needs=needs, plugins=plugins)

    def names(self, recipe: Recipe, phrases: list[list[str]]) -> str:
        key = f"names/{key_of(self.code.key, recipe.key, phrases)}"
        if key not in self.steps and not self.store.find(key):
            terms = self._terms(recipe, frozenset())
            self.steps[key] = EmbedNames(key=key, title="reading the class names", phrases=phrases, **terms)
        return key
