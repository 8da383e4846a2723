"""Writing the cleaned set of a reviewed crawl."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from weakbench.base.errors import InputError, writing
from weakbench.base.folders import using_variables
from weakbench.base.ownership import OwnFiles
from weakbench.base.side_information import call
from weakbench.base.spelling import squeezed
from weakbench.components.building import build_checked
from weakbench.components.registry import registry_with
from weakbench.engine.crawl import CREDITS, JOURNAL, safe_name
from weakbench.engine.progress import Progress
from weakbench.publishing import cleaned_set
from weakbench.publishing.cleaned_set import Contents, Item, difference, items_in, laid_out, listing
from weakbench.publishing.companions import Companions
from weakbench.publishing.review_decisions import combined, latest, read_saved
from weakbench.publishing.review_folder import ReviewFolder
from weakbench.publishing.review_outcome import outcome
from weakbench.publishing.review_record import Record, picture_id, seen_from
from weakbench.workflows.options import File, Files, Folder, setup_of, workflow

# Apart from other commands' receipts, so that an export replaces or deletes nothing but an export.
FOLDER_RECEIPT, LIST_RECEIPT = ".weakbench-export.json", ".weakbench-lists.json"
# The loaders take a folder's labels from a list of this name.
RULING_LIST = "metadata.jsonl"

type Warn = Callable[[str], None]


class Exported(NamedTuple):
    path: Path
    counts: dict[str, int]


@workflow
def export(
    review: File,
    *,
    to: File,
    decisions: Files = (),
    prefer: Literal["page", "table"] | None = None,
    crawl: File | None = None,
    cache: Folder = None,
    progress: Progress | None = None,
) -> Exported:
    """Write a reviewed crawl's cleaned set: a folder, or a list if `to` ends in .csv or .jsonl.

    What `clean` flagged is left out, unless a person decided otherwise. The crawl is only read.
    """
    warn, to = (progress or Progress()).warn, Path(to)
    folder = ReviewFolder(Path(review).parent if Path(review).is_file() else Path(review), warn)
    record = Record.read(folder.folder)
    decided = _decisions(folder, record, decisions, prefer, warn)
    source = Path(crawl or _crawl_of(record, folder.folder))
    with using_variables(setup_of(cache=cache).choices):
        items = _reviewed_items(source, record, warn)
        _check_destination(to, source, items)
        companions = Companions(source, JOURNAL, CREDITS)
        chosen = _chosen(items, record, decided, companions.credits(warn), warn)
        if to.suffix.lower() in (".csv", ".jsonl"):
            _write_list(to, chosen)
        else:
            _write_folder(to, chosen, companions, warn)
    counts = {
        "Exported": len(chosen),
        "Relabelled": sum(item.is_relabelled for item in chosen),
        "Left out": len(record.pictures) + len(record.unreadable) - len(chosen),
        "Your decisions": len(decided.keys() & items.keys()),
    }
    return Exported(to, counts)


def _decisions(
    folder: ReviewFolder, record: Record, files: list[Path], prefer: str | None, warn: Warn
) -> dict[str, str]:
    entries = folder.saved_entries()
    for file in files:
        given = read_saved(file)
        if given and record.by_id.keys().isdisjoint(latest(given, record.moved)):
            raise InputError(f"{file} decides on no picture of {folder.folder}. Is it another review's?")
        entries += given
    decided = combined(record, folder.typed_decisions(record)[0], latest(entries, record.moved), prefer)
    if strays := len(decided.keys() - record.by_id.keys()):
        warn(f"{strays:,} of the decisions are on pictures that have changed or are not in the review.")
    return decided


def _crawl_of(record: Record, folder: Path) -> Path:
    for place in record.crawl:
        if (folder / place).exists():
            return Path(os.path.normpath(folder.resolve() / place))
    raise InputError(f"The crawl is no longer at {record.crawl[-1]}. Say where it is with --crawl.")


def _read(path: Path) -> list[Item]:
    registry = registry_with(())
    loader = build_checked(registry, "dataset", {"name": registry.default("dataset"), "path": path})
    return items_in(call(loader.load, task="categorization"))


def _reviewed_items(crawl: Path, record: Record, warn: Warn) -> dict[str, Item]:
    """The crawl as it is now, by id. Pictures may have left it, but each that is there must have been judged."""
    items = {picture_id(item.path, item.digest.encode()): item for item in _read(crawl)}
    if not all(item.file for item in items.values()):
        raise InputError(f"{crawl} holds vectors, not pictures. Pick its rows by the review's images.csv.")
    unjudged = [
        item.path
        for id, item in items.items()
        if id not in record.by_id or record.by_id[id].category != item.label
    ]
    if unjudged:
        raise InputError(
            f"{crawl} has changed since its review: {_some(unjudged)} can't be exported unseen. "
            "Run `weakbench clean` again, which keeps your decisions."
        )
    if gone := [picture.path for picture in record.pictures if picture.id not in items]:
        warn(f"gone from the crawl, or no longer readable: {_some(gone)}")
    return items


def _some(names: list[str]) -> str:
    return names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)


def _folders_of(files: list[Path | str]) -> set[Path]:
    return {Path(folder).resolve() for folder in set(map(os.path.dirname, files))}


def _check_destination(to: Path, crawl: Path, items: Mapping[str, Item]) -> None:
    """A list's pictures, and a folder's linked ones, may lie anywhere."""
    files = [item.file for item in items.values()]
    linked = [Path(file).resolve() for file in filter(os.path.islink, files)]
    places, target = {crawl.resolve(), *_folders_of([*files, *linked])}, to.resolve()
    for place in sorted(places):
        # A list may lie among its pictures, and so may the new one.
        beside_list = crawl.is_file() and place == crawl.resolve().parent
        if (target.is_relative_to(place) and not beside_list) or place.is_relative_to(target):
            raise InputError(
                f"{to} overlaps the crawl at {place}, which is never changed. Choose another --to."
            )


def _chosen(
    items: Mapping[str, Item],
    record: Record,
    decided: Mapping[str, str],
    credits: Mapping[str, Mapping[str, str]],
    warn: Warn,
) -> list[Item]:
    labels = outcome(record.pictures, decided, gone=record.by_id.keys() - items.keys())
    spellings = {squeezed(category): category for category in sorted(record.categories)}
    chosen = []
    for id, item in items.items():
        if not (label := labels.get(id)):
            continue
        label = label if label in record.categories else spellings.setdefault(squeezed(label), label)
        if label != item.label:
            # The search that found it, and its place there, were another category's.
            item = replace(item, label=label, subcategory="", rank=None, is_relabelled=True)
        credit = credits.get(item.digest + item.path) or credits.get(item.digest)
        chosen.append(replace(item, credit=credit) if credit else item)
    if not chosen:
        raise InputError("Every picture is flagged or dropped, so there is nothing to export.")
    if emptied := sorted(record.categories - {item.label for item in chosen}):
        warn(f"no picture is left of {_some(emptied)}")
    return chosen


def _misreading(path: Path, written: Mapping[str, Item]) -> str:
    try:
        wrong = difference(written, _read(path))
    except InputError as error:
        return str(error)
    return wrong and f"{wrong} would be read otherwise."


def _write_list(to: Path, items: list[Item]) -> None:
    if any(item.is_unpacked for item in items):
        raise InputError("A list can't point into an archive. Export to a folder instead.")
    own, folder = OwnFiles(to.parent, "--to", LIST_RECEIPT), to.parent.resolve()
    own.check([to.name])
    rows: dict[str, Item] = {}
    for item in items:
        # The dot keeps a name such as "-1.jpg" from looking like a formula.
        path = seen_from(folder, item.file)
        path = path if path[0].isalnum() or path[0] in "./" else f"./{path}"
        if rows.setdefault(path, item).label != item.label:
            raise InputError(f"{item.file} is kept as {rows[path].label} and as {item.label}. Drop one.")
    content = listing(rows, as_json=to.suffix.lower() == ".jsonl")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        trial = folder / f".{os.urandom(16).hex()}{to.suffix}"
        try:
            trial.write_bytes(content)
            fault = _misreading(trial, rows).replace(str(trial), str(to))
        finally:
            trial.unlink(missing_ok=True)
    if fault:
        raise InputError(f"{to} can't hold this set. {fault} Export to a .jsonl file or a folder.")
    own.write({to.name: content})


def _write_folder(to: Path, items: list[Item], companions: Companions, warn: Warn) -> None:
    own = OwnFiles(to, "--to", FOLDER_RECEIPT)
    if not own.has_receipt and any(not path.name.startswith(".") for path in to.glob("*")):
        raise InputError(f"{to} is not empty, and is no earlier export. Choose another --to.")
    pictures, beside = laid_out(items, safe_name, lambda item: companions.beside(item.path, item.file))
    files: dict[str, Item | Path | bytes] = {**beside, **pictures}
    if any(item.credit for item in items):
        files[CREDITS] = cleaned_set.credits(pictures)
    earlier = own.names
    folders = {to / parent for parent in set(map(os.path.dirname, [*files, *earlier]))}
    for folder in (folder for folder in folders if not folder.resolve().is_relative_to(to.resolve())):
        raise InputError(f"{folder} is a link that leads out of {to}. Choose another --to.")
    own.write(Contents(files), obsolete=earlier)
    if edited := [name for name in earlier if name not in files and (to / name).exists()]:
        warn(f"no longer in the set, but edited and so left in {to}: {_some(edited)}")
    for folder in folders:
        with suppress(OSError):
            os.removedirs(folder)
    # Folders can't say everything: a label with a slash, a category called "train", a list's ranks.
    if _misreading(to, pictures):
        own.write({RULING_LIST: listing(pictures, as_json=True)})
        if fault := _misreading(to, pictures):
            warn(f"weakbench won't read {to} as it was meant. {fault}")
