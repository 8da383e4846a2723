"""What a suite's part of the page hands to its scripts: matrices, samples, and the pieces of its downloads."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any

from weakbench.publishing import latex_tables, spreadsheet
from weakbench.publishing.columns import SPREADS, Column
from weakbench.publishing.compacting import FAINT, SMALL_MATRIX
from weakbench.publishing.contact_sheets import Sheets
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.results.identity import CellName
from weakbench.results.published_archive import Sample, Shown

SHOWN_BY_BROWSERS = (".tex", ".pdf", ".png")


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 9)).decode()


def _matrices(column: Column) -> list[dict[str, Any]]:
    return [
        {
            "classes": confusion.classes,
            "seeds": confusion.seeds,
            "faint": FAINT if len(confusion.classes) > SMALL_MATRIX else 0,
            "percents": base64.b64encode(confusion.percents.tobytes()).decode(),
        }
        for confusion in column.confusions.values()
    ]


def _samples(name: CellName, samples: list[Sample], sheets: Sheets) -> dict[str, Any]:
    def image(shown: Shown) -> list[str]:
        side, position, public_id, mark = shown
        return [mark, *sheets.shown.get((name, side, position), [public_id or f"{side} #{position}"])]

    return {
        "seed": name[3],
        "samples": [
            sample | {"rows": [(label, list(map(image, images))) for label, images in sample["rows"]]}
            for sample in samples
        ],
    }


def sampled_in(column: Column, samples: Mapping[CellName, list[Sample]]) -> dict[str, CellName]:
    """By method, best first."""
    names = ((cell["suite"], cell["dataset"], cell["method"], cell["seed"]) for cell in column.cells)
    return {name[2]: name for name in names if samples.get(name)}


def view_data(board: Leaderboard, samples: Mapping[CellName, list[Sample]], sheets: Sheets) -> str:
    """Deflated JSON in base64. Matrices and samples are listed by column, in the order of their menus."""
    data = {
        "matrices": [_matrices(column) for column in board.columns],
        "samples": [
            [_samples(name, samples[name], sheets) for name in sampled_in(column, samples).values()]
            for column in board.columns
        ],
        "latex": {
            "head": latex_tables.HEAD,
            "frame": latex_tables.FRAME,
            "foot": latex_tables.FOOT,
            "scores": [[latex_tables.score_grid(board, one, s) for s in SPREADS] for one in board.tables],
            "others": [latex_tables.other_grids(board, spread) for spread in SPREADS],
        },
        "csv": {
            "table": [spreadsheet.score_sheet([board], table).pieces for table in board.tables],
            "claims": spreadsheet.claim_sheet([board]).pieces,
            "sweeps": spreadsheet.sweep_sheet([board]).pieces,
        },
    }
    return _packed(json.dumps(data, separators=(",", ":")).encode())


def copies_script(files: Mapping[str, bytes]) -> bytes:
    """A page that was opened from disk can neither read the files beside it nor have them saved, only run them."""
    copies = {name: _packed(content) for name, content in files.items() if name.endswith(SHOWN_BY_BROWSERS)}
    return f"window.copies = {json.dumps(copies)};\n".encode()
