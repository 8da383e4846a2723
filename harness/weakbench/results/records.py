"""A cell's record: all that results.json says of it. docs/results.md explains each key."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field, FiniteFloat

from weakbench.base.errors import Status

FAILED = ("error", "crashed", "timeout", "out-of-memory")
# A name inside the folder: a record must not lead a reader to any other file.
StoredFile = Annotated[str, Field(pattern=r"^(predictions|truths)/[0-9a-f]{32}$")]


class DataRecord(TypedDict):
    fingerprint: str
    split: str
    deviation: str
    notes: list[str]
    train_images: int
    test_images: int
    skipped_images: int
    collected: bool
    protocol: dict[str, Any]
    duplicates: NotRequired[int]
    duplicates_dropped: NotRequired[bool]
    train_total: NotRequired[int]
    test_total: NotRequired[int]
    wrong_labels: NotRequired[FiniteFloat]
    checked_labels: NotRequired[int]


class SweepRecord(TypedDict):
    dataset: str
    parameter: str
    value: Any


class Tried(TypedDict):
    values: dict[str, Any]
    validation: float | None


class Scores(TypedDict, total=False):
    """What a finished cell adds."""

    key: str
    metrics: dict[str, FiniteFloat]
    per_class: dict[str, FiniteFloat]
    chosen: dict[str, Any]
    tried: list[Tried]
    libraries: dict[str, str]
    seconds: FiniteFloat
    feature_seconds: FiniteFloat
    tuning_seconds: FiniteFloat
    peak_memory_mb: int
    hardware: dict[str, str | int]
    prediction: StoredFile


class Record(Scores):
    suite: str
    task: str
    dataset: str
    method: str
    seed: int
    status: Status
    sweep: SweepRecord | None
    description: str
    citation: str
    notes: list[str]
    parameters: dict[str, Any]
    terms: NotRequired[dict[str, Any]]
    data: NotRequired[DataRecord]
    metric: NotRequired[str]
    lower_is_better: NotRequired[bool]
    lowest_first: NotRequired[list[str]]
    truth: NotRequired[StoredFile]
    code: NotRequired[str]
    reads: NotRequired[dict[str, str]]
    vectors: NotRequired[str]
    tuning: NotRequired[dict[str, Any]]
    joined: NotRequired[bool]
    curve: NotRequired[dict[str, list[FiniteFloat]]]
    message: NotRequired[str]
    log: NotRequired[str]


class Resolved(TypedDict):
    terms: dict[str, Any]
    features: dict[str, Any]
    methods: dict[str, dict[str, Any]]


class SuiteRecord(TypedDict):
    definition: dict[str, Any]
    source: str
    plugins: list[str]
    file: NotRequired[str]
    resolved: NotRequired[Resolved]


class Index(TypedDict):
    format: int
    suites: dict[str, SuiteRecord]
    cells: list[Record]


def resolved_in(suite: SuiteRecord) -> Resolved:
    return suite.get("resolved") or Resolved(terms={}, features={}, methods={})


def united(first: SuiteRecord, second: SuiteRecord) -> Resolved:
    """The first one's terms, with the methods and data sets of both."""
    one, other = resolved_in(first), resolved_in(second)
    return Resolved(
        terms=one["terms"],
        features=other["features"] | one["features"],
        methods=other["methods"] | one["methods"],
    )


def lacks(record: Record) -> list[str]:
    """The keys that a cell with this status must have, and hasn't."""
    needed = (
        [*Scores.__annotations__, "data", "metric", "truth", "code"]
        if record["status"] == "ok"
        else ["message"]
    )
    missing = [name for name in needed if name not in record]
    return missing or [record["metric"]] * (
        "metrics" in record and record.get("metric") not in record["metrics"]
    )


def grouped(records: Iterable[Record], key: Literal["suite", "dataset", "method"]) -> dict[str, list[Record]]:
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups


def data_notes(records: Sequence[Record]) -> list[str]:
    """What every table must say of the data in these cells of one column."""
    data = [record["data"] for record in records if "data" in record and not record["data"]["collected"]]
    notes = list(dict.fromkeys(note for facts in data for note in facts["notes"]))
    if skipped := max((facts["skipped_images"] for facts in data), default=0):
        notes.append(f"images skipped: {skipped}")
    if counts := {facts["duplicates"] for facts in data if facts.get("duplicates")}:
        fate = "removed" if data[0]["duplicates_dropped"] else "kept"
        notes.append(
            f"training images that duplicate a test image: {'up to ' * (len(counts) > 1)}{max(counts)} ({fate})"
        )
    return notes


def _span(values: Iterable[float], form: str = ",") -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(value, form) for value in ordered[:1] + ordered[-1:]))


def _part(counts: list[int], total: int | None) -> str:
    """A simulated search may return an image twice, and so more than there are."""
    return _span(counts) + (f" of {total:,}" if total and total >= max(counts) else "")


def _wrong_labels(records: Sequence[Record]) -> str:
    columns = grouped((record for record in records if "wrong_labels" in record["data"]), "dataset").values()
    seeds = [{record["seed"]: record["data"] for record in cells}.values() for cells in columns]
    shares = [sum(data["wrong_labels"] for data in column) / len(column) for column in seeds]
    checked = _span(data["checked_labels"] for column in seeds for data in column if "checked_labels" in data)
    return f", {_span(shares, '.1%')} of {checked and f'{checked} checked '}labels wrong" * bool(shares)


def data_sizes(records: Sequence[Record]) -> str:
    """How many images these cells of a column or a sweep had, and how many of their labels were wrong."""
    if not (loaded := [record for record in records if "data" in record]):
        return ""
    searches = any("index" in record["parameters"] for record in loaded)
    train, test = ("database", "query") if searches else ("training", "test")
    shared = [record for record in loaded if not record["data"]["collected"]]
    first = (shared or loaded)[0]["data"]
    text = f"{_part([r['data']['test_images'] for r in loaded], first.get('test_total'))} {test} images"
    if shared:
        counts, total = [record["data"]["train_images"] for record in shared], first.get("train_total")
        if total and "test_total" not in first:
            text = f"{_span(counts)} {train} and {text} from a set of {total:,}"
        else:
            text = f"{_part(counts, total)} {train} and {text}"
        text += _wrong_labels(shared)
    for method, cells in grouped((r for r in loaded if r["data"]["collected"]), "method").items():
        text += f"; {method} collects {_span(cell['data']['train_images'] for cell in cells)}"
    return text


def costs(record: Record) -> dict[str, float]:
    """Of a finished cell. Its `seconds` are those of the method and of its features together."""
    return {
        "method_seconds": max(0, record["seconds"] - record["feature_seconds"]),
        **{key: record[key] for key in ("seconds", "feature_seconds", "tuning_seconds", "peak_memory_mb")},
    }


def method_notes(records: Sequence[Record]) -> list[str]:
    """What every table must say of one method in these cells."""
    collected = [
        record["data"]["notes"] for record in records if "data" in record and record["data"]["collected"]
    ]
    return list(
        dict.fromkeys(note for notes in [*(one["notes"] for one in records), *collected] for note in notes)
    )
