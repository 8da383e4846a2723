"""Results as tables of text, for the terminal and for notebooks."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypedDict

from weakbench.base.errors import InputError
from weakbench.results.identity import name_of
from weakbench.results.records import Record, grouped, method_notes
from weakbench.results.results_folder import Results

if TYPE_CHECKING:
    from weakbench.statistics.claims import Tested
    from weakbench.statistics.comparison import Comparison


class Table(TypedDict):
    title: str
    header: list[str]
    rows: list[list[str]]
    left: list[int]
    footnotes: list[str]


def _column_table(comparison: Comparison, margin: float) -> Table:
    from weakbench.statistics.comparison import in_points
    from weakbench.statistics.standings import percent

    board, to_best = comparison.board, comparison.to_best
    close = {method for method, difference in to_best.items() if difference.is_within(margin)}
    names = (name for standing in board.standings for cell in standing.finished for name in cell["metrics"])
    others = [name for name in dict.fromkeys(names) if name != board.metric]
    marks = list(dict.fromkeys(note for standing in board.standings for note in method_notes(standing.cells)))
    rows = [
        [
            f"{standing.rank or '-'}{'~' * (standing.method in close)}",
            standing.method + "".join(f" [{marks.index(note) + 1}]" for note in method_notes(standing.cells)),
            percent(standing.mean),
            "" if standing.margin is None else f"+-{percent(standing.margin)}",
            str(to_best.get(standing.method, "best" if standing.rank and to_best else "")),
            *(percent(standing.average(name)) for name in others),
            *(
                "" if (seconds := standing.average(key)) is None else f"{seconds:.2f}"
                for key in ("method_seconds", "feature_seconds")
            ),
            standing.failures,
        ]
        for standing in board.standings
    ]
    seeds = f"{len(board.seeds)} seeds" if len(board.seeds) > 1 else "1 seed, so no interval"
    header = ["rank", "method", f"{board.metric} %", "95% interval", "to best", *others]
    header += ["seconds", "feature seconds", ""]
    footnotes = [board.sizes, *board.notes, *(f"[{number}] {note}" for number, note in enumerate(marks, 1))]
    if any(difference.interval for difference in to_best.values()):
        within = f"; ~ shown to be within {in_points(margin)}" * bool(close)
        footnotes += [f"to best: the paired difference and its 95% interval{within}", comparison.caveat]
    return Table(
        title=f"{board.title}: {seeds}",
        header=header,
        rows=rows,
        left=[1, len(header) - 1],
        footnotes=list(filter(None, footnotes)),
    )


def _claims_table(claims: list[Tested], margin: float) -> Table:
    from weakbench.statistics.claims import outlook, tally
    from weakbench.statistics.comparison import in_points

    rows = [
        [
            "" if place else f"{claim.better} beats {claim.worse}",
            finding.dataset,
            finding.evidence,
            finding.verdict,
            "" if finding.obstacle or finding.more_seeds == 0 else str(finding.more_seeds or "no number"),
        ]
        for claim in claims
        for place, finding in enumerate(claim.findings)
    ]
    return Table(
        title=f"Claims, with a margin of {in_points(margin)}",
        header=["claim", "data set", "lead, 95% interval", "verdict", "more seeds"],
        rows=rows,
        left=[0, 1, 3],
        footnotes=[tally(claims), *outlook(claims)],
    )


def _deviations_in(results: Results) -> Callable[[Record], Any]:
    from weakbench.results.published_archive import PublishedFolder
    from weakbench.results.stored_outcomes import FullFolder
    from weakbench.statistics.halves import stored_deviations

    folder = PublishedFolder(results) if results.is_published else FullFolder(results)

    def deviations(record: Record) -> Any:
        if isinstance(folder, PublishedFolder):
            return folder.arrays[name_of(record)].get("deviations")
        try:
            return stored_deviations(folder, record)
        except InputError:
            # A later run has replaced its predictions. The table then says what its intervals leave out.
            return None

    return deviations


def ranked_tables(results: Results) -> list[Table]:
    """Of the run that returned `results`, or else of the whole folder."""
    from weakbench.statistics.claims import tested_claims
    from weakbench.statistics.comparison import compare
    from weakbench.statistics.standings import boards_of
    from weakbench.suite.suite_file import SuiteTable, checked

    suites, deviations = grouped(results.latest or results.cells, "suite"), _deviations_in(results)
    tables: list[Table] = []
    for name, cells in suites.items():
        suite, ran = checked(SuiteTable, results.suites[name]["definition"]), grouped(cells, "method").keys()
        columns = [compare(board, deviations) for board in boards_of(cells)]
        claims = tested_claims(suite, [column for column in columns if not column.board.cells[0]["sweep"]])
        claims = [claim for claim in claims if {claim.better, claim.worse} <= ran]
        own = [_column_table(column, suite.margin) for column in columns]
        own += [_claims_table(claims, suite.margin)] if claims else []
        tables += [table | {"title": f"{name}: " * (len(suites) > 1) + table["title"]} for table in own]
    return tables


def closing_lines(results: Results, tracebacks: bool = False) -> Iterator[str]:
    """Why cells have no score, and where the files are."""
    cells = results.latest or results.cells
    unfinished = {(r["method"], r["status"], r["message"]): r for r in cells if r["status"] != "ok"}
    for (method, status, message), record in unfinished.items():
        log = results.folder / record["log"] if "log" in record else None
        yield f"{method}: {status}: {message[:1000]}" + (f" (log: {log})" if log else "")
        if log and tracebacks:
            yield from log.read_text("utf-8").expandtabs().splitlines()
    if any("data" in record and record["data"]["skipped_images"] for record in results.latest):
        yield f"Skipped images are listed in {results.folder / 'skipped_images.csv'}"
    yield f"Results: {results.folder / 'results.csv'}"
    yield from (f"Cells that this run replaced are in {folder}" for folder in results.replaced)
