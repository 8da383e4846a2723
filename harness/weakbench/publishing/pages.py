"""The HTML and Markdown pages, from their templates."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from weakbench.base.plain_text import printable
from weakbench.base.version import VERSION
from weakbench.publishing import escaping, provenance, terms
from weakbench.publishing.answers import Answer
from weakbench.publishing.ranked_tables import Table
from weakbench.results.records import method_notes
from weakbench.statistics.standings import percent


def _quoted(figures: dict[str, float]) -> dict[str, str]:
    """In percent, to the digits given. Figures above 1 are taken to be in percent already."""
    scale = 100 if all(value <= 1 for value in figures.values()) else 1
    return {method: f"{scale * value:g}" for method, value in figures.items()}


def _setting(chosen: Mapping[str, Any]) -> str:
    """Each parameter by its own name, unless two have the same."""
    short = {path.rpartition(".")[2]: value for path, value in chosen.items()}
    named = short if len(short) == len(chosen) else chosen
    return ", ".join(f"{name}={escaping.written(value)}" for name, value in named.items())


def _environment(finalize: Callable[[Any], Any] | None = None) -> Environment:
    environment = Environment(
        loader=PackageLoader("weakbench.publishing"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=finalize,
    )
    environment.filters |= {
        "percent": percent,
        "signed": escaping.signed,
        "duration": escaping.duration,
        "memory": escaping.memory,
        "written": escaping.written,
        "setting": _setting,
        "metric_name": terms.metric_name,
        "method_notes": method_notes,
        "quoted": _quoted,
        "anchor": lambda name: quote(name, safe="", errors="backslashreplace"),
        "code_block": lambda text: Markup(escaping.markdown_code(text)),
        "as_json": lambda value: json.dumps(value, ensure_ascii=False),
    }
    environment.globals |= {"provenance": provenance, "terms": terms, "version": VERSION, "zip": zip}
    return environment


def _in_markdown(value: Any) -> str:
    """Every value that a template prints is escaped, unless it is markup already."""
    return value if isinstance(value, Markup) else escaping.markdown(value)


def _page(template: str, **values: Any) -> bytes:
    # Indentation is a tenth of the page, and nothing in it depends on indentation.
    text = re.sub(r"\n +", "\n", _environment().get_template(template).render(values))
    return text.encode(errors="backslashreplace")


def notebook_page(tables: Sequence[Table], lines: Iterable[str]) -> str:
    return _environment(printable).get_template("notebook.html").render(tables=tables, lines=lines)


def index_page(boards: Mapping[str, Sequence[Answer]]) -> bytes:
    return _page("boards.html", boards=boards)


def board_pages(**values: Any) -> dict[str, bytes]:
    readme = _environment(_in_markdown).get_template("readme.md.jinja").render(values)
    return {
        "index.html": _page("board.html", **values),
        "README.md": readme.encode(errors="backslashreplace"),
    }
