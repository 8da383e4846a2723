"""All that a published folder shows: its pages, tables and plots."""

from collections.abc import Mapping, Sequence

from weakbench.publishing.answers import Answer
from weakbench.publishing.board_index import ANSWERS, SCRIPT, answers_json
from weakbench.publishing.charts import charts_of
from weakbench.publishing.contact_sheets import Sheets
from weakbench.publishing.latex_tables import table_tex
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.pages import board_pages
from weakbench.publishing.spreadsheet import CLAIMS, SWEEPS, claim_sheet, score_sheet, sweep_sheet
from weakbench.publishing.suite_files import suite_files
from weakbench.publishing.view_data import copies_script, sampled_in, view_data
from weakbench.results.identity import CellName
from weakbench.results.published_archive import Sample


def board_files(
    boards: Sequence[Leaderboard],
    answers: Sequence[Answer],
    samples: Mapping[CellName, list[Sample]],
    sheets: Sheets,
    listed: bool,
) -> dict[str, bytes]:
    """`listed` says that the folder above has an index."""
    files = {
        "table.tex": table_tex(boards, "interval"),
        "table-std.tex": table_tex(boards, "std"),
        "table.csv": score_sheet(boards).csv(),
        CLAIMS: claim_sheet(boards).csv(),
        ANSWERS: answers_json(answers),
    }
    if (sweeps := sweep_sheet(boards)).rows:
        files[SWEEPS] = sweeps.csv()
    sizes = {}
    for name, chart in charts_of(boards).items():
        # Only here, since matplotlib is slow to import.
        from weakbench.publishing.plots import drawn

        files[f"plots/{name}.pdf"], files[f"plots/{name}.png"], sizes[name] = drawn(chart)
    files["copies.js"] = copies_script(files)
    pages = board_pages(
        leaderboards=boards,
        answers=answers,
        plots=sizes,
        view_data=[view_data(board, samples, sheets) for board in boards],
        sampled=lambda column: sampled_in(column, samples),
        has_pictures=bool(sheets.files),
        boards_script=listed and f"../{SCRIPT}",
    )
    return pages | files | suite_files(boards) | sheets.files
