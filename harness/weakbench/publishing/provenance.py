"""What each method was, where it ran, and how to run it again."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from weakbench.publishing.escaping import written
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.suite_files import suite_file_of
from weakbench.results.records import Record, grouped


def command(leaderboard: Leaderboard, method: str | None = None) -> str:
    """The command that reproduces one method's cells, or all."""
    about, cells = leaderboard.about, leaderboard.methods[method] if method else leaderboard.cells
    options: dict[str, Any] = {}
    if any(record.get("joined") for record in cells):
        # The suite that the board began with doesn't know them.
        plugins = (word for file in about["plugins"] for word in ("--plugin", file))
        picks = ["--methods", method] if method else []
        return shlex.join(["weakbench", "run", suite_file_of(leaderboard.name), *picks, *plugins])
    methods = list(dict.fromkeys(record["method"] for record in cells))
    if set(methods) != {table.label or table.name for table in leaderboard.suite.methods}:
        options["methods"] = ",".join(methods)
    datasets = list(dict.fromkeys((record["sweep"] or record)["dataset"] for record in cells))
    if len(datasets) < len(leaderboard.suite.datasets):
        options["datasets"] = ",".join(datasets)
    if (seeds := sorted({record["seed"] for record in cells})) != sorted(leaderboard.suite.seeds):
        options["seeds"] = seeds
    if not about["source"]:
        options |= {"plugin": about["plugins"]} if about["plugins"] else {}
        return f"weakbench.run({', '.join(['definition', *(f'{k}={v!r}' for k, v in options.items())])})"
    options |= {"seeds": seeds[-1] + 1} if "seeds" in options else {}
    flags = [*options.items(), *(("plugin", file) for file in about["plugins"])]
    words = (word for name, value in flags for word in (f"--{name}", str(value)))
    return shlex.join(["weakbench", "run", about["source"], *words])


def pipelines(cells: list[Record]) -> Iterator[tuple[str, dict[str, Any]]]:
    """For each data set: the first seed's parameters, where they differ from those on the first."""
    first: dict[str, Any] = {}
    for dataset, records in grouped((cell for cell in cells if cell["parameters"]), "dataset").items():
        parameters = records[0]["parameters"]
        changed = {role: part for role, part in parameters.items() if first.get(role) != part}
        if changed:
            yield dataset, changed
        first = first or parameters


def machines(cells: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(written(record["hardware"]) for record in cells if "hardware" in record))


def libraries(cells: Iterable[Record]) -> list[str]:
    return sorted(
        {f"{name} {version}" for cell in cells for name, version in cell.get("libraries", {}).items()}
    )
