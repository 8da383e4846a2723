"""An image search engine, simulated over a labelled pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from weakbench import Array, InputError, NoisyLabels, Split, check_annotations, unknown_name
from weakbench_datasets.noise import Share
from weakbench_datasets.noise.look_alikes import look_alikes

# class -> subcategory ("" for none) -> the pool's rows that no search has returned yet, shuffled
type Shelves = dict[str, dict[str, list[int]]]

MIN_RESULTS = 5
UNFILLED = -1


@dataclass
class _Search:
    label: str
    name: str
    topic: str
    """The subcategory that its relevant results come from, unless it is off topic."""
    on_topic: bool
    hits: Array
    """Which ranks show its topic."""
    rows: Array


class SimulatedSearch:
    """Simulates image searches whose precision falls with the rank.

    Each class gets up to `queries` searches of up to `per_query` results.

    A result shows the search's topic with a chance that falls evenly from `top_precision` to
    `bottom_precision`, and otherwise any other class. For a share `off_topic` of the searches, the topic
    itself comes from another class. Names and lengths are settled first, so they don't give that away.

    Where a class has no subcategories, `topics` says what its searches are for: "any" of its images, or
    each for a group that is alike in "colours". The share `no_class` of the misses is drawn from images of
    no class: those of classes that nobody searches for, and those without a label of a multi-label set.
    """

    searches_pool = True

    def __init__(
        self,
        per_query: PositiveInt = 100,
        queries: PositiveInt = 10,
        top_precision: Share = 0.9,
        bottom_precision: Share = 0.5,
        off_topic: Share = 0.2,
        topics: Literal["any", "colours"] = "any",
        no_class: Share = 0.0,
    ) -> None:
        self.per_query = per_query
        self.queries = queries
        self.top_precision = top_precision
        self.bottom_precision = bottom_precision
        self.off_topic = off_topic
        self.topics = topics
        self.no_class = no_class

    def corrupt(
        self, pool: Split, rng: np.random.Generator, classes: Sequence[str] | None = None
    ) -> NoisyLabels:
        check_annotations(self)
        self.check_parameters()
        shelves = _shelve(pool, rng)
        if len(shelves) < 2:
            raise InputError("A simulated search needs a pool of at least two classes.")
        wanted = sorted(shelves if classes is None else map(str, classes))
        for label in set(wanted) - shelves.keys():
            raise unknown_name("class", label, shelves)
        by_subcategory = pool.subcategories is None and all("/" in label for label in shelves)
        grouped = self.topics == "colours" and not by_subcategory and self._group_by_colours(shelves, pool)
        searches = [
            search for label in wanted for search in self._plan(label, shelves[label], by_subcategory, rng)
        ]
        for search in searches:
            if search.on_topic:
                _fill_hits(search, [shelves[search.label][search.topic]])
        for position in rng.permutation(len(searches)):
            if not searches[position].on_topic:
                _fill_hits(searches[position], _foreign_topic(searches[position], shelves, rng))
        if self.no_class:
            others = [shelves[label] for label in sorted(shelves.keys() - set(wanted))]
            _fill_with_strangers(searches, others, pool, self.no_class, rng)
        _fill_misses(searches, shelves, pool.labels.tolist(), rng)
        # A search ends where the pool ran out, which keeps the precision at each rank as stated.
        results = [search.rows[np.logical_and.accumulate(search.rows != UNFILLED)] for search in searches]
        lengths = [len(rows) for rows in results]
        note = f"simulated search, precision {100 * self.top_precision:g}% falling to "
        note += f"{100 * self.bottom_precision:g}%"
        note += "" if by_subcategory else f", about {100 * self.off_topic:g}% of queries off topic"
        note += ", queries are groups of like colours" * grouped
        if self.no_class and not np.isin(pool.labels, wanted).all():
            note += f", {100 * self.no_class:g}% of misses from images of no class"
        return NoisyLabels(
            np.concatenate(results),
            np.repeat([search.label for search in searches], lengths),
            note,
            bags=np.repeat([search.name for search in searches], lengths),
            ranks=np.concatenate([np.arange(length) for length in lengths]),
        )

    def check_parameters(self) -> None:
        if self.bottom_precision > self.top_precision:
            raise InputError("`bottom_precision` must not be above `top_precision`.")

    def _count(self, supply: int) -> int:
        return min(self.queries, max(1, supply // MIN_RESULTS))

    def _group_by_colours(self, shelves: Shelves, pool: Split) -> bool:
        """Give topics to the classes that have none, and say whether there were any such."""
        bare = [label for label, shelf in shelves.items() if not _topics(shelf)]
        for label in bare:
            rows = np.array([row for stock in shelves[label].values() for row in stock])
            groups = look_alikes(pool.images.take(rows), self._count(len(rows)))
            shelves[label] = {f"{label} #{n + 1}": rows[group].tolist() for n, group in enumerate(groups)}
        return bool(bare)

    def _plan(
        self, label: str, shelf: dict[str, list[int]], by_subcategory: bool, rng: np.random.Generator
    ) -> list[_Search]:
        if topics := _topics(shelf):
            largest = sorted(topics, key=lambda topic: -len(shelf[topic]))[: self.queries]
            queries = [(topic, topic, len(shelf[topic])) for topic in largest]
        else:
            rows = rng.permutation([row for topic in list(shelf) for row in shelf.pop(topic)]).tolist()
            shelf[""] = rows
            count = 1 if by_subcategory else self._count(len(rows))
            names = (
                [label.partition("/")[2]] if by_subcategory else [f"{label} #{n + 1}" for n in range(count)]
            )
            queries = [(name, "", len(rows) // count) for name in names]
        n_off_topic = min(int(self.off_topic * len(queries) + rng.random()), len(queries) - 1)
        on_topic = rng.permutation(len(queries)) >= n_off_topic
        searches = []
        for (name, topic, supply), is_on_topic in zip(queries, on_topic, strict=True):
            length = min(self.per_query, supply)
            hits = rng.random(length) < np.linspace(self.top_precision, self.bottom_precision, length)
            searches.append(_Search(label, name, topic, is_on_topic, hits, np.full(length, UNFILLED)))
        return searches


def _shelve(pool: Split, rng: np.random.Generator) -> Shelves:
    labels = pool.labels.tolist()
    topics = [""] * len(pool) if pool.subcategories is None else pool.subcategories.tolist()
    shelves: Shelves = {}
    for row in rng.permutation(np.flatnonzero(pool.labels != "")).tolist():
        shelves.setdefault(labels[row], {}).setdefault(topics[row], []).append(row)
    return shelves


def _topics(shelf: dict[str, list[int]]) -> list[str]:
    return [topic for topic in sorted(shelf) if topic and len(shelf[topic]) >= MIN_RESULTS]


def _fill_hits(search: _Search, stocks: list[list[int]]) -> None:
    ranks = np.flatnonzero(search.hits).tolist()[::-1]
    for stock in stocks:
        while stock and ranks:
            search.rows[ranks.pop()] = stock.pop()


def _foreign_topic(search: _Search, shelves: Shelves, rng: np.random.Generator) -> list[list[int]]:
    """Another class's subcategory with enough images left; else such a class; else the fullest class."""
    classes = [list(shelf.values()) for label, shelf in shelves.items() if label != search.label]
    needed = search.hits.sum()
    choices = [[stock] for stocks in classes for stock in stocks if len(stock) >= needed]
    choices = choices or [stocks for stocks in classes if sum(map(len, stocks)) >= needed]
    choices = choices or [max(classes, key=lambda stocks: sum(map(len, stocks)))]
    return sorted(choices[rng.integers(len(choices))], key=len, reverse=True)


def _fill_with_strangers(
    searches: list[_Search],
    others: list[dict[str, list[int]]],
    pool: Split,
    share: float,
    rng: np.random.Generator,
) -> None:
    """Give `share` of the misses an image from the `others`, or one without a label that lacks the class."""
    rows = [row for shelf in others for stock in shelf.values() for row in stock]
    if pool.label_matrix is not None:
        rows += np.flatnonzero(pool.labels == "").tolist()
    if not others and pool.label_matrix is None:
        raise InputError("`no_class` needs images of no class. Leave some classes out with `classes`.")
    spare = rng.permutation(np.array(rows, dtype=np.int64))
    for position in rng.permutation(len(searches)):
        search, fitting = searches[position], np.arange(len(spare))
        if pool.label_matrix is not None:
            column = pool.label_matrix[(pool.labels == search.label).argmax()].argmax()
            fitting = np.flatnonzero(pool.label_matrix[spare, column] < 0)
        ranks = np.flatnonzero(~search.hits & (rng.random(len(search.hits)) < share))[: len(fitting)]
        search.rows[ranks] = spare[fitting[: len(ranks)]]
        spare = np.delete(spare, fitting[: len(ranks)])


def _fill_misses(
    searches: list[_Search], shelves: Shelves, labels: list[str], rng: np.random.Generator
) -> None:
    """Give every other rank an image of another class. Top ranks go first, as the pool may run out."""
    used = {row for search in searches for row in search.rows.tolist()}
    spare = [
        row for shelf in shelves.values() for stock in shelf.values() for row in stock if row not in used
    ]
    rng.shuffle(spare)
    gaps = [
        (rank / len(search.hits), rng.random(), number, rank)
        for number, search in enumerate(searches)
        for rank in np.flatnonzero(~search.hits & (search.rows == UNFILLED)).tolist()
    ]
    # Images that a search of their own class passed over. They are all of one class at any time.
    passed: list[int] = []
    for *_, number, rank in sorted(gaps):
        search = searches[number]
        if passed and labels[passed[-1]] != search.label:
            search.rows[rank] = passed.pop()
            continue
        while spare and labels[spare[-1]] == search.label:
            passed.append(spare.pop())
        if spare:
            search.rows[rank] = spare.pop()
