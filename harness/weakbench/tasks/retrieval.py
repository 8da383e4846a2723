"""Image search: a database, queries, and which images are relevant to which."""

from dataclasses import replace
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.errors import InputError
from weakbench.base.side_information import call
from weakbench.components.description import notes_of
from weakbench.data.datasets import Split
from weakbench.data.sampling import capped, generator, group_sizes, places
from weakbench.learning.database import centred_copy, pairs_for
from weakbench.learning.given import Given
from weakbench.learning.inputs import training_mean
from weakbench.learning.trial import Trial
from weakbench.metrics.relevance import ranked_lists, relevant_to, tied_runs
from weakbench.tasks.class_matching import Synonyms, names_in
from weakbench.tasks.problem import Material, Problem
from weakbench.tasks.task import Task

RESULTS_AT_ONCE = 8_000_000
TOP_KEPT = 10


class Retrieval(Task):
    """Rank a database for each query, so that the images of the query's group come first."""

    final = "index"
    loads = "retrieval"
    metrics = ("map", "map_plain")
    predicts_with_truth = True

    def split(self, material: Material, seed: int) -> Problem:
        for key in ("noise", "classes", "negatives"):
            if getattr(material.protocol, key):
                raise InputError(f"`{key}` has no meaning in retrieval.")
        database, queries, query_places = _sides(material, seed)
        truth = _truth(database, queries, query_places)
        answerable = np.flatnonzero([relevant_to(truth, query).any() for query in range(len(queries))])
        if not len(answerable):
            raise InputError("No query has a relevant image. Retrieval needs groups of two images or more.")
        notes = ["vocabularies are learned from the database, without the queries and distractors"]
        if unanswerable := len(queries) - len(answerable):
            notes.append(f"{unanswerable} queries have no relevant image and are left out")
        queries = queries.take(answerable)
        labelled = (
            database.labels != ""
            if database.label_matrix is None
            else (database.label_matrix > 0).any(axis=1)
        )
        given = Given(learn_from=labelled & ~np.isin(database.images.digests, queries.images.digests))
        return Problem(
            database, queries, given, _truth(database, queries, query_places[answerable]), notes=notes
        )

    def fit(self, trial: Trial) -> tuple[Any, Any]:
        """The index, and the queries as it takes them."""
        learn_from, index = trial.given.columns["learn_from"], trial.build(trial.pipeline.final)
        database: Any
        queries: Any
        if trial.pipeline.features[0].kind == "descriptor":
            database, queries = (pairs_for(index, trial.descriptors(side)) for side in ("train", "test"))
        else:
            database, queries = trial.inputs("train").X, trial.inputs("test").X
            mean = training_mean(database, trial.pipeline.normalize, learn_from)
            database, queries = centred_copy(database, mean), centred_copy(queries, mean)
        call(index.fit, database, learn_from=learn_from.copy())
        trial.notes += notes_of(index)
        return index, queries

    def predict(self, fitted: tuple[Any, Any], trial: Trial) -> dict[str, Array]:
        """Whole rankings would be too large to store, so only the places of the relevant images are."""
        (index, queries), truth = fitted, trial.truth
        hits, top = [], np.full((len(queries), TOP_KEPT), -1, dtype=np.int32)
        step = max(1, RESULTS_AT_ONCE // len(trial.sides["train"]))
        for first in range(0, len(queries), step):
            block = queries[first : first + step]
            lists = zip(*ranked_lists(index.search(block), len(block)), strict=True)
            for query, (row, scores) in enumerate(lists, first):
                ranked, own_place = np.asarray(row, dtype=np.int64), truth["query_places"][query]
                runs = tied_runs(ranked, np.asarray(scores), relevant_to(truth, query), own_place)
                hits.append(np.column_stack([np.full(len(runs), query), runs]).astype(np.int32))
                best = ranked[ranked != own_place][:TOP_KEPT]
                top[query, : len(best)] = best
        return {"hits": np.concatenate(hits), "top": top}


def _by_group(split: Split) -> Split:
    return split if split.groups is None else replace(split, labels=split.groups)


def _query_mask(items: Split, per_group: int | None, seed: int) -> Array:
    order = generator(seed, "queries").random(len(items))
    if items.queries is not None:
        marked = items.queries.astype(bool)
        return marked & (places(items.labels, order - marked) < (per_group or len(items)))
    place = places(items.labels, order if per_group else np.arange(len(items)))
    return (items.labels != "") & (place < np.minimum(per_group or 1, group_sizes(items.labels) - 1))


def _sides(material: Material, seed: int) -> tuple[Split, Split, Array]:
    """The database, the queries, and each query's own place in the database or -1."""
    protocol, dataset, test = material.protocol, material.dataset, material.official_test
    items, order = _by_group(dataset.train), generator(seed, "database order")
    if test is not None:
        database = capped(items, protocol.train_per_class, generator(seed, "database"))
        queries = capped(_by_group(test), protocol.test_per_class, generator(seed, "queries"))
        renamed = Synonyms(protocol.same_classes).matches(names_in(queries), names_in(database))
        queries = replace(
            queries, labels=np.array([renamed.get(name, name) for name in queries.labels.tolist()])
        )
        return database.take(order.permutation(len(database))), queries, np.full(len(queries), -1)
    is_query = _query_mask(items, protocol.test_per_class, seed)
    place = places(items.labels, generator(seed, "database").random(len(items)) + is_query)
    wanted = (items.labels == "") | (place < (protocol.train_per_class or len(items)))
    # Shuffled, so that an index that breaks ties by position gains nothing from a loader's order.
    rows = order.permutation(np.flatnonzero(np.where(is_query, dataset.queries_in_database, wanted)))
    position = np.full(len(items), -1)
    position[rows] = np.arange(len(rows))
    return items.take(rows), items.take(np.flatnonzero(is_query)), position[is_query]


def _truth(database: Split, queries: Split, query_places: Array) -> dict[str, Array]:
    if database.label_matrix is not None and queries.label_matrix is not None:
        groups = [np.packbits(matrix > 0, axis=1) for matrix in (database.label_matrix, queries.label_matrix)]
    else:
        number = {name: place for place, name in enumerate(names_in(database))}
        groups = [
            np.array([number.get(name, -1) for name in side.labels.tolist()]) for side in (database, queries)
        ]
    return {"database_groups": groups[0], "query_groups": groups[1], "query_places": query_places}
