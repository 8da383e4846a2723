"""The common index of the boards that were published side by side."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import TypeAdapter

from weakbench.base.errors import InputError
from weakbench.publishing.answers import Answer
from weakbench.publishing.pages import index_page

ANSWERS, SCRIPT, RECEIPT = "answers.json", "boards.js", "boards.json"
INDEX_FILES = ("index.html", SCRIPT)


def answers_json(answers: Sequence[Answer]) -> bytes:
    return json.dumps(answers, indent=1).encode() + b"\n"


def answers_in(site: Path, but: str) -> dict[str, list[Answer]]:
    """Of the boards in `site`, by folder. Each keeps its answers ready, so that adding one stays quick."""
    found = {}
    for file in (file for file in site.glob(f"*/{ANSWERS}") if file.parent.name != but):
        try:
            found[file.parent.name] = TypeAdapter(list[Answer]).validate_json(file.read_bytes())
        except OSError, ValueError:
            raise InputError(f"{file} is damaged. Publish that board again, or move it away.") from None
    return found


def index_files(answers: dict[str, list[Answer]]) -> dict[str, bytes]:
    """A board's page reads the script for its links to the others, so a new board changes none of them."""
    boards = {
        f"{quote(name, errors='surrogateescape')}/index.html": own for name, own in sorted(answers.items())
    }
    links = [(own[0]["title"], page) for page, own in boards.items() if own]
    return {"index.html": index_page(boards), SCRIPT: f"listBoards({json.dumps(links)});\n".encode()}
