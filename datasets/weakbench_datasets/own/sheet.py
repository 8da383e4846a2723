"""Reading a list as spreadsheets, scripts and labelling tools save it."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from weakbench import InputError
from weakbench_datasets.own.columns import SEVERAL, Table, by_meaning, key_of, names_for
from weakbench_datasets.own.names import FLAGS, cause_by_ending

# A header, and each row with its line number.
type Cells = tuple[list[str], list[tuple[int, list[str]]]]

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 50
PICTURE = r"\.(?:jpe?g|jfif|png|gif|bmp|webp|tiff?|p[bgpn]m|avif|jp2|hei[cf])"
PICTURE_NAME = re.compile(f"{PICTURE}$", re.I)
# A row that starts with a file's name, or else with an id, and the separator that follows.
FIRST_CELLS = (
    re.compile(rf'.+?{PICTURE}"?(?: *([,;\t|])|\s)', re.I),
    re.compile(r"(?=[^\s,;|]*(?:\d|\w/))[^\s,;|]+(?: *([,;\t|])|\s)"),
)
ZEROS = re.compile(r"(\.0+)?(e\+00)?$")
NUMBERS = re.compile(r"[-\d. ]+")


class NotAList(InputError):
    """The file holds something other than labels."""


def read_list(path: Path, name: object = None, of_pictures: bool = True) -> Table:
    """A CSV file, JSON or JSON lines. `name` stands for it in messages. A list of pictures has paths."""
    name = name or path
    if cause := cause_by_ending(str(name)):
        raise InputError(f"{name} is {cause}")
    try:
        text = path.read_text("utf-8-sig")
        is_json = re.match(r'\s*(\{|\[\s*[\[{"])', text)
        header, body = _json_cells(text, name) if is_json else _csv_cells(text, name, of_pictures)
    except OSError as error:
        raise InputError(f"Can't read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InputError(f"{name} is not valid CSV ({error}). Look for a stray quotation mark.") from None
    if not body:
        raise NotAList(f"{name} has no rows below its header.")
    lines, unit = [line for line, _ in body], "record" if is_json else "line"

    def where(row: int) -> str:
        return f"{name}, {unit} {lines[row]}"

    columns = by_meaning(header, lambda place: [row[place] for _, row in body], name)
    # Beside a column of file names, "id" is only a row's number.
    named = [place for place, key in enumerate(header) if names_for("path", [key_of(key)])]
    files = [place for place in named if PICTURE_NAME.search(body[0][1][place])]
    if len(files) == 1 and "path" not in map(key_of, header):
        columns["path"] = [row[files[0]] for _, row in body]
    if not columns.keys() & {"label", "group"} and (
        labels := _marked_classes(header, [row for _, row in body], where)
    ):
        columns["label"] = labels
    if not columns.keys() & {"label", "group"} or (of_pictures and "path" not in columns):
        raise _no_header(name, ", ".join(header), of_pictures)
    return Table(columns, where)


def _no_header(name: object, start: str, of_pictures: bool) -> NotAList:
    needed = "'path' and 'label'" if of_pictures else "'label'"
    return NotAList(f"{name} needs a header row with {needed}. It starts {start.strip()[:60]!r}.")


def _marked_classes(header: list[str], rows: list[list[str]], where: Callable[[int], str]) -> list[str]:
    """The labels, if there is a column of ones and zeros for each class."""
    flags = {}
    for place, name in enumerate(header):
        cells = [row[place] for row in rows]
        marks = [FLAGS.get(ZEROS.sub("", cell.casefold())) for cell in cells]
        if (
            name
            and not names_for("path", [key_of(name)])
            and any(cells)
            and marks.count(None) * 2 < len(rows)
        ):
            flags[place] = marks
    if len(flags) < 2:
        return []
    for place, marks in flags.items():
        if None in marks:
            row = marks.index(None)
            raise InputError(
                f"{where(row)}: the class {header[place]!r} is {rows[row][place]!r}, not 0 or 1."
            )
    return [cell_text([header[place] for place in flags if flags[place][row]]) for row in range(len(rows))]


def cell_text(value: Any) -> str:
    if isinstance(value, list):
        return SEVERAL if len(value) > 1 else cell_text(value[0] if value else None)
    return "" if value is None else str(value).strip()


def _json_cells(text: str, name: object) -> Cells:
    """Records, one after another or in an array; or one table of path -> label."""
    decoder, space, values, at = json.JSONDecoder(), re.compile(r"[\s\ufeff]*"), [], 0
    try:
        while (at := space.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not all(isinstance(record, dict) for record in records):
        raise NotAList(f'{name} must hold records such as {{"path": "1.jpg", "label": "cat"}}.')
    if len(records) == 1 and all(PICTURE_NAME.search(key) for key in records[0]):
        records = [{"path": path, "label": label} for path, label in records[0].items()]
    header = list(dict.fromkeys(key for record in records for key in record))
    labels = names_for("label", [key_of(key) for key in header])
    for key in header:
        if key_of(key) in labels and any(isinstance(record.get(key), dict) for record in records):
            raise NotAList(f"{name}: each {key!r} must be a name or a number, not a table.")
    return header, [
        (n, [cell_text(record.get(key)) for key in header]) for n, record in enumerate(records, 1)
    ]


def _csv_cells(text: str, name: object, of_pictures: bool) -> Cells:
    top = "".join(islice(io.StringIO(text), MAX_TITLE_ROWS))
    # Of the rows that could be a header, the first with a label wins, split into the most cells.
    found = [
        (fitness, -line, len(row), separator)
        for separator in SEPARATORS
        for line, row in _rows(top, separator, strict=False)
        if (fitness := _fitness_as_header(row, of_pictures))
    ]
    if not found:
        return _without_header(text, name) if of_pictures else _bare_labels(text, name)
    _, before, _, separator = max(found)
    rows = ((line, row) for line, row in _rows(text, separator, strict=True) if line >= -before)
    _, header = next(rows)
    body = [(line, row) for line, row in rows if any(row) and not _repeats(row, header)]
    for line, row in body:
        if any(row[len(header) :]):
            raise InputError(
                f"{name}, line {line}: more cells than the header. Quote text that holds {separator!r}."
            )
        row += [""] * (len(header) - len(row))
    return header, body


def _fitness_as_header(row: list[str], of_pictures: bool) -> int:
    keys = [key_of(cell) for cell in row]
    has_path, has_label = names_for("path", keys), names_for("label", keys) or names_for("group", keys)
    return 2 if has_label and (has_path or not of_pictures) else int(bool(has_path) and len(row) > 2)


def _without_header(text: str, name: object) -> Cells:
    """Rows of a path and a label, and perhaps of numbers after a label that is none."""
    lines = [(n, line.strip()) for n, line in enumerate(text.split("\n"), 1) if line.strip(" ,;\t|")]
    lines = [(n, line) for n, line in lines if not line.startswith(("#", "sep="))]
    keys = [key_of(word) for _, line in lines[:1] for word in line.split()]
    if len(keys) == 2 and names_for("path", keys[:1]) and names_for("label", keys[1:]):
        del lines[0]
    first = (
        next(filter(None, (pattern.match(lines[0][1]) for pattern in FIRST_CELLS)), None) if lines else None
    )
    if first is None:
        raise _no_header(name, text, True)
    body = []
    for number, line in lines:
        if first[1]:
            path, label, *rest = [*next(_rows(line, first[1], strict=True))[1], ""]
        else:
            cut = match.end() if (match := first.re.match(line)) else len(line)
            path, label, rest = line[:cut].strip().strip('"'), line[cut:].strip().strip('"'), []
        if any(rest) and (NUMBERS.fullmatch(label) or not NUMBERS.fullmatch(" ".join(rest))):
            raise NotAList(f"{name}, line {number}: more than a path and a label. Add a header row.")
        if " " in label and NUMBERS.fullmatch(label):
            raise NotAList(f"{name}, line {number}: several numbers follow the path. Add a header row.")
        body.append((number, [path, label]))
    return ["path", "label"], body


def _bare_labels(text: str, name: object) -> Cells:
    if any(separator in text for separator in SEPARATORS):
        raise _no_header(name, text, False)
    return ["label"], [(n, [line.strip()]) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


def _rows(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _repeats(row: Sequence[str], header: Sequence[str]) -> bool:
    """Files pasted together repeat their header."""
    return len(row) == len(header) and all(key_of(a) == key_of(b) for a, b in zip(row, header, strict=True))
