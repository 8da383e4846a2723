"""From results folders to a published one."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from weakbench.base.archive import Archive, archive_bytes
from weakbench.base.errors import InputError
from weakbench.base.ownership import OwnFiles
from weakbench.engine.rebuilding import Rebuilder
from weakbench.engine.setup import Setup
from weakbench.publishing import board_index
from weakbench.publishing.answers import answer_of
from weakbench.publishing.board_files import board_files
from weakbench.publishing.built_in_wording import add_wording
from weakbench.publishing.contact_sheets import Sheets, contact_sheets
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.merging import Source, merge, open_source
from weakbench.publishing.reconciling import reconciled
from weakbench.publishing.samples import sampled
from weakbench.results.csv_rows import published_table
from weakbench.results.published_archive import to_archive
from weakbench.results.records import Record
from weakbench.results.results_folder import ARCHIVE, INDEX, Results
from weakbench.workflows.options import File, Files, Folder, setup_of, workflow

MANIFEST = "published.json"


def _folder_name(name: str) -> str:
    if name in ("", ".", "..", *board_index.INDEX_FILES, board_index.RECEIPT) or set(name) & set("/\\\0"):
        raise ValueError("give the name of a folder, which is made inside --to")
    return name


def folders_in(given: Any) -> list[Path]:
    items = given if isinstance(given, list | tuple) else [given]
    if not items or not all(isinstance(item, Results | str | Path) for item in items):
        raise InputError(f"Give results, their folder, or a list of those; got {given!r:.80}.")
    return [item.folder if isinstance(item, Results) else Path(item) for item in items]


@workflow
def publish(
    results: Any,
    *,
    to: File,
    board: Annotated[str, AfterValidator(_folder_name)] | None = None,
    images: bool = False,
    data: Folder = None,
    suite: File | None = None,
    plugin: Files = (),
    cache: Folder = None,
) -> int:
    """Turn results, their folder, or a list of those into a static site and tables. Returns the number of cells.

    With `board`, they go into that folder inside `to`, which gets an index of all its boards. `images` adds
    pictures, for which `data`, `suite` and `plugin` say where the data sets are.
    """
    sources = [open_source(path) for path in folders_in(results)]
    setup = setup_of(plugin, data, cache) if images or data or suite else None
    return write_site(
        sources, Path(to, board or ""), bool(board), images, setup, Path(suite) if suite else None
    )


def _index_above(to: Path, is_wanted: bool) -> OwnFiles | None:
    """An index that is there already is kept up to date, so that it never contradicts a board."""
    index = OwnFiles(to.parent if is_wanted else to.resolve().parent, "--to", board_index.RECEIPT)
    if is_wanted and (to.parent / MANIFEST).exists():
        raise InputError(
            f"{to.parent} is one board, so it can't hold an index of several. Choose another --to."
        )
    if not (is_wanted or index.has_receipt):
        return None
    index.check(board_index.INDEX_FILES)
    return index


def write_site(
    sources: list[Source],
    to: Path,
    listed: bool = False,
    images: bool = False,
    setup: Setup | None = None,
    suite: Path | None = None,
) -> int:
    """`setup` says where the data sets are: for `images`, and for the labels that a published folder lacks."""
    sources, own = reconciled(sources), OwnFiles(to, "--to", MANIFEST)
    index, folder = _index_above(to, listed), to.name if listed else to.resolve().name
    others = board_index.answers_in(index.folder, but=folder) if index else {}
    in_place = (own.folder / INDEX).exists()
    if in_place and not all(source.results.folder.samefile(to) for source in sources):
        raise InputError(
            f"{to} holds a run's results, so only they can be published there. Choose another --to."
        )
    compact = merge(sources)
    if not compact.cells:
        raise InputError(
            f"There are no cells in {', '.join(str(source.results.folder) for source in sources)}."
        )
    for about in compact.suites.values():
        add_wording(about)
    suites = {name: one for source in sources for name, one in source.results.suites.items()}
    rebuilder, sheets = setup and Rebuilder(setup, suites, suite), Sheets()

    def truth_of(record: Record) -> Archive | None:
        # The page says where labels were missing. Only pictures can't do without the data.
        with suppress(InputError):
            return rebuilder.truth(record) if rebuilder else None
        return None

    samples = sampled(compact, sources, truth_of)
    if images and rebuilder:
        originals = (cell for source in sources for cell in source.results.cells)
        sheets = contact_sheets(samples, originals, rebuilder.pictures)
    boards = [Leaderboard(compact, name) for name in compact.suites]
    answers = list(map(answer_of, boards))
    files = board_files(boards, answers, samples, sheets, listed=bool(index))
    if not in_place:
        files |= {ARCHIVE: archive_bytes(to_archive(compact)), "results.csv": published_table(compact.cells)}
    own.write(files, obsolete=own.names)
    if index:
        index.write(board_index.index_files(others | {folder: answers}))
    return len(compact.cells)
