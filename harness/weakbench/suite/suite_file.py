"""The suite file: its keys, its limits, and one clear message for the first mistake."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from weakbench.base.errors import InputError, unknown_name
from weakbench.base.spelling import as_spelt_in
from weakbench.components.building import as_table
from weakbench.suite.request import MAX_SEEDS

MAX_BYTES = 1 << 20
MAX_EXTENDS = 10
MAX_KEY_PARTS = 64
MAX_SETTINGS = 200
# tomllib takes quadratic time over the parts of a dotted key.
LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)


def _component(value: Any) -> Any:
    if isinstance(value, str | Mapping):
        return value
    raise ValueError("give a name, or a table of a name and parameters")


def _components(value: Any) -> Any:
    if isinstance(value, list | tuple) and value:
        return [_component(item) for item in value] if len(value) > 1 else _component(value[0])
    return _component(value)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def _tables(value: Any) -> Any:
    items = _listed(value)
    return (
        [as_table(item) if isinstance(item, str) else item for item in items]
        if isinstance(items, list)
        else items
    )


def _seeds(value: Any) -> Any:
    return list(range(min(value, MAX_SEEDS + 1))) if type(value) is int else value


Component = Annotated[Any, PlainValidator(_component)]
Features = Annotated[Any, PlainValidator(_components)]
Noise = Annotated[Any, PlainValidator(lambda value: None if value == [] else _components(value))]
Count = Annotated[int, Field(gt=0)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Grid = dict[str, Any] | list[dict[str, Any]]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        spelt = {as_spelt_in(str(key), cls.model_fields): value for key, value in table.items()}
        if len(spelt) < len(table):
            raise ValueError("a key is given twice, in different spellings")
        return spelt


class DatasetTable(Table):
    """Keys that are not listed here are the loader's parameters."""

    model_config = ConfigDict(extra="allow")
    name: str
    label: str | None = None
    train_per_class: Count | None = None
    test_per_class: Count | None = None
    noise: Noise = None
    test: Component = None
    classes: Names = []
    negatives: Annotated[int, Field(ge=0)] = 0
    duplicates: Literal["drop", "report"] | None = None
    copy_features: Component = None
    same_classes: list[list[str]] = []
    class_names: dict[str, str] = {}
    labels_are_true: bool = False
    features: Features = None

    @property
    def noise_tables(self) -> list[dict[str, Any]]:
        return [as_table(model) for model in _listed(self.noise or [])]


class MethodTable(Table):
    """Keys that are not listed here are parameters of the component that `name` names."""

    model_config = ConfigDict(extra="allow")
    name: str
    label: str | None = None
    preset: str | None = None
    description: str | None = None
    citation: str | None = None
    notes: Names | None = None
    subcategory_source: Component = None
    image_source: Component = None
    images_per_query: Count | None = None
    features: Features = None
    descriptor: Component = None
    attributes: Component = None
    normalize: bool | None = None
    bags: Component = None
    filters: Annotated[list[Component], BeforeValidator(_listed)] | None = None
    classifier: Component = None
    index: Component = None
    grid: Grid | None = None


class Selection(Table):
    per_class: Count = 500
    eta: Annotated[float, Field(gt=0, le=1)] = 0.7


class Sweep(Table):
    parameter: str
    values: Annotated[list[Any], Field(min_length=1)]
    datasets: Names = []
    methods: Names = []


class Claim(Table):
    better: str
    worse: Names
    datasets: Names = []
    source: str = ""


class Quoted(Table):
    source: str
    dataset: str
    values: dict[str, float]
    metric: str = "accuracy"


class SuiteTable(Table):
    task: str = "categorization"
    title: str = ""
    description: str = ""
    question: str = ""
    titles: dict[str, str] = {}
    seeds: Annotated[
        list[Annotated[int, Field(ge=0, lt=1 << 31)]],
        Field(min_length=1, max_length=MAX_SEEDS),
        BeforeValidator(_seeds),
    ] = [0, 1, 2]
    features: Features = None
    attributes: Component = None
    names: Component = None
    bags: Component = None
    classifier: Component = None
    index: Component = None
    normalize: bool = False
    selection: Selection | None = None
    tune: bool | None = None
    tuning_budget: Annotated[int, Field(ge=2, le=MAX_SETTINGS)] = 6
    metric: str | None = None
    metrics: Names = []
    datasets: Annotated[list[DatasetTable], Field(min_length=1), BeforeValidator(_tables)]
    methods: Annotated[list[MethodTable], BeforeValidator(_tables)] = []
    sweeps: Annotated[list[Sweep], BeforeValidator(_listed)] = []
    margin: Annotated[float, Field(gt=0, lt=1)] = 0.01
    claims: list[Claim] = []
    quoted: list[Quoted] = []

    @property
    def tunes(self) -> bool:
        return any(method.grid for method in self.methods) if self.tune is None else self.tune


NESTED: dict[str, type[Table]] = {"selection": Selection, "sweeps": Sweep, "claims": Claim, "quoted": Quoted}


def _explain(model: type[Table], problem: ErrorDetails) -> str:
    steps = problem["loc"]
    place = " ".join(f"#{step + 1}" if isinstance(step, int) else step for step in steps)
    if problem["type"] == "extra_forbidden":
        owner = NESTED.get(str(steps[0]), model) if len(steps) > 1 else model
        return str(unknown_name("key", str(steps[-1]), owner.model_fields))
    if problem["type"] == "missing":
        given = problem["input"] if isinstance(problem["input"], Mapping) else {}
        return f"`{place}` is missing." + (f" Found only: {', '.join(given)}." if given else "")
    return f"`{place}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')} (got {problem['input']!r:.60})."


def checked[Checked: Table](model: type[Checked], table: Any) -> Checked:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise InputError(_explain(model, first)) from None


def parse_toml(text: str) -> dict[str, Any]:
    if LONG_KEY.search(text):
        raise tomllib.TOMLDecodeError(f"a key has more than {MAX_KEY_PARTS} parts")
    return tomllib.loads(text)


def typed_table(typed: str | Mapping[str, Any]) -> dict[str, Any]:
    """From a name, a table, or a table's TOML text as it is typed after an option."""
    if not isinstance(typed, str):
        return dict(typed)
    try:
        return dict(parse_toml(f"table = {typed}")["table"]) if typed.lstrip()[:1] == "{" else {"name": typed}
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{typed} is not a TOML table like {{ name = "NAME", parameter = "text" }}: {error}'
        ) from None


def read_table(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a suite file may hold {MAX_BYTES >> 20} MB at most")
        return parse_toml(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} can't be read as a TOML suite: {error}") from None


def with_base(table: Mapping[str, Any], builtin: Callable[[str], Path]) -> dict[str, Any]:
    """The table, over the keys of the registered suite that it `extends`."""
    whole = dict(table)
    for _ in range(MAX_EXTENDS):
        if "extends" not in whole:
            return whole
        base = read_table(builtin(str(whole.pop("extends"))))
        if "datasets" in whole:
            # Under the same label there may now be other noise.
            base.pop("titles", None)
        whole = base | whole
    raise InputError("`extends` goes round in a circle.")


def labelled_datasets(suite: SuiteTable) -> dict[str, DatasetTable]:
    """Each table under its label, or under its name with as much added as tells it from the others."""
    tables = suite.datasets
    labels = [table.label or table.name for table in tables]
    for detail in (_noise_of, _path_of, None):
        counts = Counter(labels)
        for number, table in enumerate(tables):
            if counts[labels[number]] > 1 and not table.label:
                suffix = detail(table) if detail else str(number + 1)
                labels[number] += f"-{suffix}" if suffix else ""
    for label, count in Counter(labels).items():
        if count > 1:
            raise InputError(f"{count} data sets have the label {label!r}. Give each its own.")
    return dict(zip(labels, tables, strict=True))


def _noise_of(table: DatasetTable) -> str:
    return "-".join(str(value) for model in table.noise_tables for value in model.values())


def _path_of(table: DatasetTable) -> str:
    return str((table.model_extra or {}).get("path", "")).rstrip("/").rpartition("/")[2]
