"""`weakbench run`, `publish`, `join` and `verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import weakbench
from weakbench.base.errors import InputError
from weakbench.cli import shared_options as shared
from weakbench.cli.display import say, showing_progress

if TYPE_CHECKING:
    from weakbench.workflows.reproduction import Rerun

SHOWN_MISMATCHES = 50
Only = Annotated[str | None, Option(metavar="A,B", help="Pick among the folder's suites.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Force = Annotated[bool, Option("--force", help="Compute the chosen cells again, though they are cached.")]
SuiteFile = Annotated[
    Path | None, Option(metavar="FILE", help="The suite file, if its data sets have paths of their own.")
]


def run(
    suite: shared.Suite,
    methods: shared.Methods = None,
    datasets: shared.Datasets = None,
    seeds: shared.Seeds = None,
    plugin: shared.Plugins = None,
    jobs: shared.Jobs = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Kill any step of a cell that takes longer.")
    ] = None,
    memory: Annotated[
        str | None, Option(metavar="SIZE", help="Kill a cell that holds more, such as 4GB.")
    ] = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
    data: shared.Data = None,
    cache: shared.Cache = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The results folder. [default: results/SUITE]")
    ] = None,
    force: Force = False,
    scheduler: Scheduler = None,
    tracebacks: shared.Tracebacks = False,
    in_process: Annotated[
        bool, Option("--in-process", help="Use no workers, so that a debugger works.")
    ] = False,
) -> None:
    """Run a suite and rank its methods."""
    options = shared.forwarded(locals())
    from weakbench.cli.results_table import print_results

    with showing_progress(plain=in_process) as progress:
        results = weakbench.run(**options, progress=progress)
    print_results(results, cache, tracebacks)
    raise typer.Exit(1 if results.failed else 0)


def publish(
    results: Annotated[list[Path], Argument(help="Results folders, from runs or published.")],
    to: Annotated[Path, Option(metavar="DIR", help="Where to write the site and the tables.")],
    board: Annotated[
        str | None,
        Option(metavar="NAME", help="Write into DIR/NAME, and list it in an index of DIR's boards."),
    ] = None,
    images: Annotated[
        bool, Option("--images", help="Show errors, selections and searches as copies of the images.")
    ] = False,
    data: shared.Data = None,
    suite: SuiteFile = None,
    plugin: shared.Plugins = None,
    cache: shared.Cache = None,
) -> None:
    """Turn results into a static site and Markdown, LaTeX and CSV tables."""
    cells = weakbench.publish(**locals())
    say(f"Published {cells} cells: {Path(to, board or '', 'index.html')}")
    if board:
        say(f"All boards: {to / 'index.html'}")


def join(
    board: Annotated[Path, Argument(help="A published folder. It is only read.")],
    methods: Annotated[str, Option(metavar="A,B", help="The registered methods to add.")],
    to: Annotated[Path, Option(metavar="DIR", help="Where to publish the board with their rows.")],
    plugin: shared.Plugins = None,
    only: Only = None,
    datasets: shared.Datasets = None,
    tune: Annotated[
        bool, Option(" /--no-tuning", show_default=False, help="Use the methods' defaults.")
    ] = True,
    data: shared.Data = None,
    suite: SuiteFile = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
    cache: shared.Cache = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the run. [default: results/BOARD-joined]")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Add methods to a published board, on its own terms and without running the others."""
    options = shared.forwarded(locals())
    from weakbench.cli.results_table import print_results

    with showing_progress() as progress:
        results = weakbench.join(**options, progress=progress)
    print_results(results, cache, tracebacks=False)
    for log in (record["log"] for record in results.failed[:1]):
        say(f"The first failure's log: {log}")
    say(f"Published: {to / 'index.html'}")
    raise typer.Exit(1 if results.failed else 0)


def _print_rerun(rerun: Rerun) -> None:
    for kind in dict.fromkeys(difference.kind for difference in rerun.differences):
        found = [difference for difference in rerun.differences if difference.kind == kind]
        for difference in found[:SHOWN_MISMATCHES]:
            say(f"{kind.upper() if difference.is_real else kind}: {difference.text}")
        if len(found) > SHOWN_MISMATCHES:
            say(f"{kind}: and {len(found) - SHOWN_MISMATCHES} more")
    say(
        f"Run again: {rerun.same} cells gave the same scores, {rerun.different} did not, "
        f"{rerun.left_out} were not run." + f" Results: {rerun.folder}" * rerun.folder.exists()
    )


def verify(
    results: Annotated[Path, Argument(help="A run's results folder, or a published one.")],
    data: shared.Data = None,
    suite: SuiteFile = None,
    plugin: shared.Plugins = None,
    cache: shared.Cache = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Also run its suites again, and say what differs. The rest steer that.")
    ] = False,
    only: Only = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="Pick among its methods.")] = None,
    datasets: shared.Datasets = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Use its first N seeds.")] = None,
    force: Force = False,
    jobs: shared.Jobs = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the run. [default: results/RESULTS-rerun]")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Recompute every score from the stored predictions, or run it all again. Exits with 1 on a mismatch."""
    options = shared.forwarded(locals())
    with showing_progress(plain=not rerun) as progress:
        findings = weakbench.verify(**options, progress=progress)
    for mismatch in findings.mismatches[:SHOWN_MISMATCHES]:
        say(f"MISMATCH {mismatch}")
    for reason, counts in findings.unchecked.items():
        say(f"Not verified ({', '.join(f'{n} {name}' for name, n in counts.items())}): {reason}")
    unchecked = sum(counts.total() for counts in findings.unchecked.values())
    say(
        f"{findings.verified} scores recomputed and confirmed, {unchecked} not recomputed, "
        f"{len(findings.mismatches)} mismatches."
    )
    if findings.rerun:
        _print_rerun(findings.rerun)
    if findings.mismatches or (findings.rerun and not findings.rerun.reproduced):
        raise typer.Exit(1)
    # A rerun has found the data of all that it was asked for.
    if findings.lacks_labels and not findings.rerun:
        raise InputError(
            f"Give --data DIR, or --suite FILE for a suite with paths of its own: {min(findings.lacks_labels)}"
        )
