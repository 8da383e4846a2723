"""A built-in suite's question and titles, for results that were stored without them."""

from pathlib import Path
from typing import Any

from weakbench.components.registry import is_built_in, registry_with
from weakbench.results.records import SuiteRecord
from weakbench.suite.suite_file import (
    DatasetTable,
    SuiteTable,
    checked,
    labelled_datasets,
    with_base,
)


def _essence(table: DatasetTable) -> Any:
    """All that a title speaks of."""
    noise = [(model.get("name"), model.get("labels")) for model in table.noise_tables]
    return table.name, table.test, table.classes, noise


def add_wording(suite: SuiteRecord) -> None:
    registry, source, stored = registry_with(), suite["source"], suite["definition"]
    if "question" in stored or not registry.has("suite", source):
        return
    if is_built_in(registry.entry("suite", source).source):
        whole = with_base({"extends": source}, lambda name: Path(registry.entry("suite", name).target))
        today = checked(SuiteTable, whole)
        then, now = labelled_datasets(checked(SuiteTable, stored)), labelled_datasets(today)
        same = [label for label in then if label in now and _essence(then[label]) == _essence(now[label])]
        titles = {label: today.titles[label] for label in same if label in today.titles}
        stored |= {"question": today.question, "titles": titles}
