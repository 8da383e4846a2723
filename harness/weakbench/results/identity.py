"""When two cells are one, and when they may stand in one table.

The cache asks for keys. A results folder and a merge ask for commitments, and ranking for names.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from weakbench.base.keys import key_of
from weakbench.base.spelling import squeezed
from weakbench.components.recipe import Recipe, code_of
from weakbench.learning.pipeline import Pipeline
from weakbench.results.records import Record

if TYPE_CHECKING:
    from weakbench.suite.plan import Suite
    from weakbench.suite.suite_file import SuiteTable

type CellName = tuple[str, str, str, int]
# The keys of a suite that set the terms for every method.
COMPONENT_TERMS = ("features", "attributes", "names", "bags", "classifier", "index")
SUITE_TERMS = ("metric", *COMPONENT_TERMS, "normalize", "selection", "tune", "tuning_budget")
OWN_FEATURES, SHARED_CODE = "features of the data set", "code of the metric or of the shared classifier"

# Raise the number whenever learning/tuning.py would choose otherwise. Cells without it were tuned on one fifth.
TUNING, TUNING_PROTOCOL = "tuning protocols", 2


def name_of(record: Record) -> CellName:
    return record["suite"], record["dataset"], record["method"], record["seed"]


def title_of(record: Record) -> str:
    return f"{record['method']} on {record['dataset']}, seed {record['seed']}"


@dataclass(frozen=True)
class CellKeys:
    """Where a cell's steps are stored. An entry there holds only while what was observed of its code does."""

    code: str
    """All that shares a process with its learners."""
    tuning: str | None
    fits: tuple[str, ...]
    """One for each setting."""
    scores: str


def tuning_metric(metrics: Sequence[Recipe]) -> Recipe | None:
    """The headline, unless it is a plugin's, whose code must not share a process with the methods."""
    return None if metrics[0].code.plugins else metrics[0]


def cell_keys(
    suite: Suite,
    settings: Sequence[Pipeline],
    data: Mapping[str, str],
    seed: int,
    metrics: Sequence[Recipe],
) -> CellKeys:
    """`data` has a digest of each side of the problem. The first metric is the headline."""
    learners = code_of(recipe for pipeline in settings for recipe in pipeline.learners.values())
    code = key_of(suite.features_code.key, suite.task.key, learners.key if learners.plugins else None)
    names = data["class names"] if any(pipeline.uses_names for pipeline in settings) else None
    training = [code, seed, data["training images"], data["training labels"], names]
    # A stored search says where the relevant images came, so it depends on which they are.
    tested = [data["test images"], data["test labels"] if suite.predicts_with_truth else None]
    pipelines = [pipeline.key for pipeline in settings]
    validation = [data.get("validation"), (metric := tuning_metric(metrics)) and metric.key]
    tuning = f"tunings/{key_of(training, validation, pipelines)}" if len(settings) > 1 else None
    fits = tuple(f"fits/{key_of(training, tested, pipeline)}" for pipeline in pipelines)
    scores = key_of(fits, tuning, data["test labels"], [metric.key for metric in metrics])
    return CellKeys(code, tuning, fits, f"scores/{scores}")


def _respelt(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_respelt(item) for item in value]
    if not isinstance(value, Mapping):
        return squeezed(value) if isinstance(value, str) else value
    table = {
        key: _respelt(item) if key == "name" or isinstance(item, Mapping) else item
        for key, item in value.items()
    }
    return table["name"] if set(table) == {"name"} else table


def terms_of(table: SuiteTable, own_features: Any, shared: Iterable[str] = ()) -> dict[str, Any]:
    """What a column's methods have in common, besides the data. `shared` are digests of plugins' modules."""
    terms = {key: _respelt(value) for key, value in table.model_dump(include=set(SUITE_TERMS)).items()}
    terms |= {"tune": table.tunes, "tuning_budget": table.tunes and table.tuning_budget}
    terms[OWN_FEATURES] = _respelt(own_features)
    terms[SHARED_CODE] = key_of(digests) if (digests := sorted(shared)) else None
    return {key: value for key, value in terms.items() if value}


def as_run_here(terms: Mapping[str, Any]) -> dict[str, Any]:
    """With the term that no suite file states, and that depends on the version which runs the cell."""
    return {**terms, TUNING: TUNING_PROTOCOL} if terms.get("tune") else dict(terms)


def _untuned(parameters: Any, tuned: set[str], path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(parameters, dict):
        yield path, parameters
        return
    for key in parameters.keys() - tuned:
        yield from _untuned(parameters[key], tuned, f"{path}.{key}".lstrip("."))


class Commitment(NamedTuple):
    """All cells with this scope must have this value."""

    scope: tuple[Any, ...]
    what: str
    value: Any

    @property
    def subject(self) -> tuple[Any, ...]:
        return (*self.scope, self.what)

    @property
    def text(self) -> str:
        return json.dumps(self.value, sort_keys=True, default=str)


def commitments(record: Record) -> Iterator[Commitment]:
    suite, dataset, method, seed = name_of(record)
    terms = record.get("terms", {})
    yield Commitment((suite,), "`task`", record["task"])
    yield from (Commitment((suite,), f"`{key}`", terms.get(key)) for key in SUITE_TERMS)
    # A method with one setting scores the same under any way of tuning.
    if record.get("tried"):
        yield Commitment((suite,), TUNING, terms.get(TUNING))
    if (data := record.get("data")) is None:
        return
    # Without the loaders' parameters: those say where the data lies, and the fingerprint says what it is.
    protocol = {key: value for key, value in data["protocol"].items() if key not in ("dataset", "test")}
    of_column = {
        "copies of the data": data["deviation"] or "no deviation",
        "data fingerprints": data["fingerprint"],
        "protocols": protocol,
        "metrics": record.get("metric"),
        **{key: terms.get(key) for key in (OWN_FEATURES, SHARED_CODE)},
    }
    yield from (Commitment((suite, dataset), what, value) for what, value in of_column.items())
    # A method that collects its own training images has a split of its own.
    if not data["collected"]:
        yield Commitment((suite, dataset, seed), "splits", data["split"])
        if "vectors" in record:
            stages = {
                role: part
                for role, part in record["parameters"].items()
                if role.startswith(("feat", "attr", "names"))
            }
            alike = json.dumps([stages, record["hardware"].get("cpu")], sort_keys=True, default=str)
            yield Commitment(
                (suite, dataset, seed, alike), "vectors from the same features", record["vectors"]
            )
    if record["status"] != "ok":
        return
    # A method's seeds may differ in what tuning chose, and in nothing else.
    scope, grid = (suite, dataset, method, "method"), [tried["values"] for tried in record["tried"]]
    yield Commitment(scope, "code", record["code"])
    yield Commitment(scope, "tuning grids", grid)
    tuned = {path.rpartition(".")[2] for setting in [*grid, record["chosen"]] for path in setting}
    if not tuned & {"name", "filters"}:
        yield Commitment(scope, "parameters", dict(_untuned(record["parameters"], tuned)))
    for name, state in record.get("reads", {}).items():
        yield Commitment((*scope, name), "files or variables that the method read", state)


def outdated_by(latest: Iterable[Record], earlier: Sequence[Record]) -> list[Record]:
    """The earlier cells that can't stand beside the latest, with their methods' other seeds."""
    settled = {one.subject: one.text for record in (latest if earlier else ()) for one in commitments(record)}
    rows = {
        name_of(record)[:3]
        for record in earlier
        if any(settled.get(one.subject) not in (None, one.text) for one in commitments(record))
    }
    return [record for record in earlier if name_of(record)[:3] in rows]
