"""Records as the rows of results.csv and per_class.csv."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from weakbench.base.csv_text import to_csv
from weakbench.results.records import Record, data_notes, method_notes

type Row = Mapping[str, object]
AS_JSON = ("chosen", "parameters", "libraries", "hardware")
SCORE_COLUMNS = ("dataset", "method", "seed", "status", "metric", "value", "seconds")
COLUMNS = (
    *SCORE_COLUMNS,
    "peak_memory_mb",
    "deviation",
    "notes",
    "message",
    "log",
    "chosen",
    "parameters",
    "code_fingerprint",
    "data_fingerprint",
    "libraries",
    "hardware",
    "suite",
)
PER_CLASS_COLUMNS = ("dataset", "method", "seed", "class", "value", "suite")
CURVE_COLUMNS = (
    *("suite", "dataset", "method", "seed", "epoch"),
    *("loss", "accuracy", "top1", "labels_fitted", "wrong_labels_fitted"),
)
CURVES = "curves.csv"
PUBLISHED_COLUMNS = ("suite", *SCORE_COLUMNS, "deviation", "notes")


def result_rows(records: Iterable[Record], version: int | None = None) -> Iterator[dict[str, object]]:
    """A stored table is checked against these rows, so each format keeps its wording."""
    for record in records:
        data, notes = record.get("data"), data_notes([record])
        if version == 1:
            notes = [f"unreadable {note}" if note.startswith("images skipped") else note for note in notes]
        row = {
            **{name: record.get(name) for name in COLUMNS},
            **{name: json.dumps(record.get(name), default=str) for name in AS_JSON if name in record},
            "deviation": (data and data["deviation"]) or None,
            "notes": "; ".join(notes + method_notes([record])) or None,
            "code_fingerprint": record.get("code"),
            "data_fingerprint": data and data["fingerprint"],
        }
        values = record["metrics"].items() if "metrics" in record else [(record.get("metric"), None)]
        yield from (row | {"metric": metric, "value": value} for metric, value in values)


def curve_rows(records: Iterable[Record]) -> Iterator[Row]:
    for record in records:
        curve, cell = record.get("curve", {}), {name: record.get(name) for name in CURVE_COLUMNS}
        for epoch, values in enumerate(zip(*curve.values(), strict=False), 1):
            yield cell | {"epoch": epoch} | dict(zip(curve, values, strict=True))


def curve_table(records: Sequence[Record]) -> dict[str, bytes]:
    """The file, if any cell trained in epochs."""
    return {CURVES: to_csv(CURVE_COLUMNS, rows)} if (rows := list(curve_rows(records))) else {}


def run_tables(records: Sequence[Record], version: int) -> dict[str, bytes]:
    """The tables of a run's folder. Those of format 1 lack their last column."""
    end = -1 if version == 1 else None
    per_class = (
        {**record, "class": name, "value": value}
        for record in records
        for name, value in record.get("per_class", {}).items()
    )
    return {
        "results.csv": to_csv(COLUMNS[:end], result_rows(records, version)),
        "per_class.csv": to_csv(PER_CLASS_COLUMNS[:end], per_class),
    } | curve_table(records)


def published_table(records: Iterable[Record], version: int | None = None) -> bytes:
    """A published folder's results.csv. A cell's notes stand once, beside its headline score."""
    rows = (
        row if row["metric"] == record.get("metric") else row | {"notes": None}
        for record in records
        for row in result_rows([record], version)
    )
    return to_csv(PUBLISHED_COLUMNS, rows)
