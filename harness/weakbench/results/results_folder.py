"""Reading a results folder."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter, ValidationError

from weakbench.base.archive import Unreadable, read_archive
from weakbench.base.errors import InputError
from weakbench.results.csv_rows import COLUMNS, CURVE_COLUMNS, curve_rows, result_rows
from weakbench.results.identity import terms_of
from weakbench.results.records import FAILED, Index, Record, SuiteRecord, lacks

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
INDEX, ARCHIVE = "results.json", "results.npz"
MAX_BYTES = 512 << 20


@dataclass
class Results:
    """The cells in a results folder."""

    folder: Path
    cells: list[Record] = field(default_factory=list)
    suites: dict[str, SuiteRecord] = field(default_factory=dict)
    """By name: each suite's `definition`, and the `source` and `plugins` that it was run from."""
    latest: list[Record] = field(default_factory=list)
    """The cells of the run that returned this object. The folder may hold earlier runs' cells too."""
    replaced: list[Path] = field(default_factory=list)
    """Where that run put the cells that it replaced."""
    format: int = FORMAT
    """That of the folder's files. The records are always in the newest."""

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The table of results.csv."""
        import pandas as pd

        frame = pd.DataFrame(list(result_rows(self.cells)), columns=list(COLUMNS))
        return frame.astype({"value": float, "seconds": float})

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The table of curves.csv: a row for each epoch of each cell that trained in epochs."""
        import pandas as pd

        return pd.DataFrame(list(curve_rows(self.cells)), columns=list(CURVE_COLUMNS))

    @cached_property
    def failed(self) -> list[Record]:
        return [record for record in self.latest or self.cells if record["status"] in FAILED]

    @property
    def is_published(self) -> bool:
        """A run that was published in place is still read as a run."""
        return (self.folder / ARCHIVE).exists() and not (self.folder / INDEX).exists()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a results folder, published or not, or any file in it, after checking every record."""
        given = Path(path).expanduser()
        folder = given.parent if given.is_file() else given
        file = folder / (ARCHIVE if Results(folder).is_published else INDEX)
        index = _checked(_read(file), file)
        if index["format"] == 1:
            _add_format_2(index)
        return cls(folder, index["cells"], index["suites"], format=index["format"])


def _read(file: Path) -> Any:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        return json.loads(file.read_bytes()) if file.name == INDEX else read_archive(file, only=()).meta
    except FileNotFoundError:
        raise InputError(f"{file.parent} is not a results folder: it has no {INDEX}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{file} can't be read: {error}.") from None
    except Unreadable as error:
        raise InputError(f"{file} is damaged, or was not written by weakbench: {error}.") from None


@cache
def _validator() -> TypeAdapter[Index]:
    return TypeAdapter(Index)


def _checked(index: Any, file: Path) -> Index:
    if not isinstance(index, dict) or type(version := index.get("format")) is not int:
        raise InputError(f"{file} was not written by weakbench.")
    if version > FORMAT:
        raise InputError(f"{file} has format {version}, and this weakbench reads up to {FORMAT}. Upgrade it.")
    try:
        _validator().validate_python(index, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{file} is damaged at {'/'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None
    for place, record in enumerate(index["cells"]):
        if missing := lacks(record):
            raise InputError(f"{file} is damaged at cells/{place}: it lacks {', '.join(missing)}.")
    return index  # type: ignore[return-value]


def _add_format_2(index: Index) -> None:
    """Format 1 left a cell's terms to its suite's definition, and a metric's direction to its name."""
    from weakbench.suite.suite_file import SuiteTable, checked, labelled_datasets

    for name, suite in index["suites"].items():
        table = checked(SuiteTable, suite["definition"])
        terms = {
            label: terms_of(table, dataset.features) for label, dataset in labelled_datasets(table).items()
        }
        for record in (record for record in index["cells"] if record["suite"] == name):
            record["terms"] = terms.get((record["sweep"] or record)["dataset"], terms_of(table, None))
            record["lower_is_better"] = record.get("metric", "").endswith(("error", "loss"))
