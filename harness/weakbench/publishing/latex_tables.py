"""booktabs tables that fit a two-column page.

A table is kept in pieces, so that the site's downloads.js can leave out rows and columns before it joins them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from string import Template
from typing import TypedDict

from weakbench.base.version import VERSION
from weakbench.publishing.columns import Column, Score, ScoreTable, Spread
from weakbench.publishing.escaping import duration, latex, memory, signed
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.terms import metric_name
from weakbench.statistics.claims import Finding
from weakbench.statistics.standings import percent

# In the small type of a table, on a page of the article class, and in one of its two columns.
PAGE_LINES, LETTERS_A_LINE = 50, 70
HEAD = rf"""% Written by weakbench {VERSION}. Compile this file alone, or \input it where booktabs is loaded.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\weakbenchend{{}}
\else
  \def\weakbenchend{{\end{{document}}}}
  \documentclass{{article}}
  \usepackage{{booktabs,graphicx}}
  \addtolength{{\textwidth}}{{4.6cm}}\addtolength{{\oddsidemargin}}{{-2.3cm}}
  \addtolength{{\textheight}}{{4cm}}\addtolength{{\topmargin}}{{-2cm}}
  \begin{{document}}
\fi
% On a narrower page, graphicx shrinks a table to fit.
\providecommand{{\weakbenchfit}}[1]{{\setbox0\hbox{{#1}}\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{{\linewidth}}{{!}}{{\box0}}\else\leavevmode\box0\fi\else\leavevmode\box0\fi}}
\providecommand{{\weakbenchstack}}[2]{{\begin{{tabular}}[t]{{@{{}}r@{{}}}}#1\\[-2pt]\scriptsize#2\end{{tabular}}}}
"""
FRAME = r"""
\begin{$environment}[tbp]
\centering\sloppy
\caption{$caption}
\label{$label}
\smallskip\fontsize{8}{9.5}\selectfont\def\scriptsize{\fontsize{7}{8}\selectfont}\setlength{\tabcolsep}{3pt}
\weakbenchfit{\begin{tabular}{@{}p{10.5em}$alignment@{}}
\toprule
$headings \\
\midrule
$rows\bottomrule
\end{tabular}}
\par\smallskip
\parbox{\linewidth}{\scriptsize\raggedright{}$notes}
\end{$environment}
"""
FOOT = "\\weakbenchend\n"


class Line(TypedDict):
    """A column or a row."""

    of: list[str]
    """The data set or the methods that it is about. One about none is in every view."""
    cells: list[str]
    """Its heading first."""
    notes: list[str]


class Grid(TypedDict):
    label: str
    caption: str
    corner: str
    of: list[str]
    """The data set that all of it is about."""
    columns: list[Line]
    summary: int
    """How many of the last columns sum up the others, and so stand in the last part only."""
    rows: list[Line]
    notes: list[str]
    """All that its lines may name, in order. `always` says which stand in every part."""
    always: list[str]
    most_columns: int
    most_rows: int
    narrow: int
    """So many columns fit one column of the page."""


def _text(text: str, longest: int = 24) -> str:
    """A word that may be too long for its box can break, as a last resort."""
    pieces = re.split(rf"([^\s-]{{{longest + 1},}})", text)
    for place in range(1, len(pieces), 2):
        pieces[place] = "\0".join(re.findall(r".{1,5}[\u0300-\u036f]*", pieces[place]))
    return r"\penalty9000{}".join(map(latex, "".join(pieces).split("\0")))


def _marks(numbers: Sequence[int]) -> str:
    return rf"\penalty9000$^{{{','.join(map(str, numbers))}}}$" if numbers else ""


def _footnotes(board: Leaderboard, numbers: Iterable[int]) -> list[str]:
    return [rf"$^{{{number}}}$\,{_text(board.notes[number - 1])}" for number in numbers]


def _heading(title: str, under: str = "", width: float = 7, marks: Sequence[int] = ()) -> str:
    small = under and rf"\par\scriptsize{{}}{_text(under, 11)}"
    return rf"\parbox[b]{{{width}em}}{{\raggedleft{{}}{_text(title, 11)}{_marks(marks)}{small}}}"


def _row(board: Leaderboard, method: str, cells: Iterable[str]) -> Line:
    marks = board.marks(method)
    name = rf"\raggedright{{}}{_text(method, 12)}{_marks(marks)}"
    return Line(of=[method], cells=[name, *cells], notes=_footnotes(board, marks))


def _score(score: Score, spread: Spread) -> str:
    if score.mean is None:
        return rf"\parbox[t]{{4.6em}}{{\raggedleft\emph{{{latex(score.remark)}}}}}"
    mean = latex(signed(percent(score.mean)))
    text = rf"\textbf{{{mean}}}" if score.rank == 1 else mean
    if (reach := score.margin if spread == "interval" else score.std) is not None:
        text += rf"\,{{\scriptsize$\pm${percent(reach)}}}"
    if score.remark:
        return rf"\weakbenchstack{{{text}}}{{\parbox[t]{{5.5em}}{{\raggedleft({latex(score.remark)})}}}}"
    if score.to_best and spread == "interval":
        close = r"$\approx$\," * score.is_close
        return rf"\weakbenchstack{{{close}{text}}}{{{latex(signed(score.to_best))}}}"
    return text


def _sizes(column: Column) -> list[str]:
    return [rf"\emph{{{_text(column.name)}:}} {_text(column.board.sizes)}."] * bool(column.board.sizes)


def _grid(
    board: Leaderboard,
    label: str,
    caption: str,
    columns: list[Line],
    rows: list[Line],
    always: Iterable[str] = (),
    *,
    narrow: int,
    most_columns: int = 5,
    row_lines: int = 1,
    corner: str = "Method",
    of: Sequence[str] = (),
    summary: int = 0,
) -> Grid:
    always = [_text(note) for note in always if note]
    sizes = (note for column in board.columns for note in _sizes(column))
    notes = list(dict.fromkeys([*always, *sizes, *_footnotes(board, range(1, len(board.notes) + 1))]))
    named = {*always, *(note for line in (*columns, *rows) for note in line["notes"])}
    # The rows get what the caption and the notes leave of a page.
    prose = 2.6 * len(caption) + sum(map(len, named))
    lines = PAGE_LINES - prose / (LETTERS_A_LINE * (1 if len(columns) <= narrow else 2))
    return Grid(
        label=f"tab:{board.slug}{label and f':{label}'}",
        caption=_text(caption),
        corner=corner,
        of=list(of),
        columns=columns,
        summary=summary,
        rows=rows,
        notes=notes,
        always=always,
        most_columns=most_columns,
        most_rows=max(5, int(lines / row_lines)),
        narrow=narrow,
    )


def _slug(*words: str) -> str:
    return ":".join(re.sub(r"[^a-zA-Z0-9]+", "-", word) for word in words if word)


def score_grid(board: Leaderboard, table: ScoreTable, spread: Spread) -> Grid:
    has_differences = spread == "interval" and any(column.comparison.to_best for column in table.columns)
    columns = [
        Line(
            of=[column.board.dataset],
            cells=[_heading(column.title, column.unit, 8.5 if has_differences else 7, board.marks(column))],
            notes=_sizes(column) + _footnotes(board, board.marks(column)),
        )
        for column in table.columns
    ]
    columns += [Line(of=[], cells=[_heading("Mean rank", width=2.8)], notes=[])] * bool(table.ranks)
    rows = []
    for method in table.methods:
        rank = [f"{table.ranks[method]:.1f}" if method in table.ranks else ""] * bool(table.ranks)
        rows.append(_row(board, method, [*(_score(c.score(method), spread) for c in table.columns), *rank]))
    return _grid(
        board,
        _slug(table.metric, "std" * (spread == "std")),
        f"{board.title}{table.metric and f': {metric_name(table.metric)}'}. {table.legend(spread)}",
        columns,
        rows,
        () if table.metric else board.caveats,
        narrow=1 if has_differences else 2,
        most_columns=4 if has_differences else 5,
        row_lines=1 + has_differences,
        summary=bool(table.ranks),
    )


def _cost_grid(board: Leaderboard, ending: str) -> Grid:
    columns = [Line(of=[], cells=[name], notes=[]) for name in ("Time", "Features", "Memory")]
    rows = []
    for method in board.methods:
        times = (duration(board.cost(method, key)) for key in ("method_seconds", "feature_seconds"))
        rows.append(_row(board, method, [*times, memory(board.cost(method, "peak_memory_mb"))]))
    caption = f"{board.title}: costs. {board.costs_legend}"
    return _grid(board, _slug("costs", ending), caption, columns, rows, narrow=3)


def _verdict(finding: Finding | None) -> str:
    if finding is None:
        return ""
    lead = latex(signed(finding.lead)) if finding.lead else "no score"
    return rf"\weakbenchstack{{{finding.verdict}}}{{{lead}}}"


def _claim_grids(board: Leaderboard, ending: str) -> Iterator[Grid]:
    for number, (source, claims) in enumerate(board.claims_by_source.items(), 1):
        used = board.columns_of(claims)
        columns = [
            Line(of=[c.board.dataset], cells=[_heading(c.title, width=8.5)], notes=_sizes(c)) for c in used
        ]
        pools = any(claim.pooled for claim in claims)
        columns += [Line(of=[], cells=["Pooled"], notes=[])] * pools
        rows = []
        for claim in claims:
            findings = [*(claim.by_dataset.get(one.board.dataset) for one in used), *[claim.pooled] * pools]
            name = rf"\raggedright{{}}{_text(f'{claim.better} beats {claim.worse}', 12)}"
            rows.append(
                Line(of=[claim.better, claim.worse], cells=[name, *map(_verdict, findings)], notes=[])
            )
        yield _grid(
            board,
            _slug(f"claims-{number}", ending),
            f"{board.title}: claims{source and f' of {source}'}.",
            columns,
            rows,
            [f"In the whole suite: {board.tally}", board.claims_legend],
            narrow=1,
            most_columns=4 - pools,
            row_lines=3,
            corner="Claim",
            summary=pools,
        )


def _sweep_grids(board: Leaderboard, spread: Spread, ending: str) -> Iterator[Grid]:
    for number, sweep in enumerate(board.sweeps, 1):
        table = sweep.table
        headings = (_heading(point.column.name, sweep.asked(point), 5.6) for point in sweep.points)
        yield _grid(
            board,
            _slug(f"sweep-{number}", ending),
            f"{board.title}: {sweep.unit} on {sweep.title}. {table.legend(spread)}",
            [Line(of=[], cells=[heading], notes=[]) for heading in headings],
            [_row(board, m, (_score(one.score(m), spread) for one in table.columns)) for m in table.methods],
            ["; ".join(sweep.notes)],
            narrow=2,
            most_columns=6,
            of=[sweep.dataset],
        )


def other_grids(board: Leaderboard, spread: Spread) -> list[Grid]:
    """The costs, claims and sweeps. Their labels differ by `spread`, so that a paper can hold both files."""
    ending = "std" * (spread == "std")
    return [_cost_grid(board, ending), *_claim_grids(board, ending), *_sweep_grids(board, spread, ending)]


def _parts[Item](items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """As few as can be, of about one size."""
    count = -(-len(items) // most)
    return [
        items[-(-len(items) * part // count) : -(-len(items) * (part + 1) // count)] for part in range(count)
    ]


def _floats(grid: Grid) -> Iterator[str]:
    places = list(range(len(grid["columns"])))
    own = len(places) - grid["summary"]
    across = _parts(places[:own], grid["most_columns"])
    across[-1:] = [[*part, *places[own:]] for part in across[-1:]]
    parts = ((columns, rows) for columns in across for rows in _parts(grid["rows"], grid["most_rows"]))
    for number, (shown, rows) in enumerate(parts, 1):
        columns = [grid["columns"][place] for place in shown]
        named = {*grid["always"], *(note for line in (*columns, *rows) for note in line["notes"])}
        lines = ([row["cells"][0], *(row["cells"][place + 1] for place in shown)] for row in rows)
        yield Template(FRAME).substitute(
            environment="table*" if len(shown) > grid["narrow"] else "table",
            caption=grid["caption"] + " (Continued.)" * (number > 1),
            label=grid["label"] + f":part-{number}" * (number > 1),
            alignment="r" * len(shown),
            headings="\n & ".join([grid["corner"], *(column["cells"][0] for column in columns)]),
            rows="".join(" & ".join(cells) + " \\\\\n" for cells in lines),
            notes="\n\\quad ".join(note for note in grid["notes"] if note in named),
        )


def table_tex(boards: Sequence[Leaderboard], spread: Spread) -> bytes:
    grids = (
        grid for one in boards for grid in (score_grid(one, one.table, spread), *other_grids(one, spread))
    )
    return "".join([HEAD, *(text for grid in grids for text in _floats(grid)), FOOT]).encode()
