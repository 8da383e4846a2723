"""Lines and tables: boxes on a terminal, plain text when piped."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import typer

from weakbench.base.errors import MethodFailed
from weakbench.base.plain_text import aligned_lines, printable

if TYPE_CHECKING:
    from weakbench.engine.progress import Progress


def say(line: str, aside: bool = False) -> None:
    print(printable(line), file=sys.stderr if aside else sys.stdout)


def print_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[object]], left: Collection[int] = (0,)
) -> None:
    """Columns are right-aligned, but for those numbered in `left`."""
    lines = [list(map(printable, row)) for row in [header, *rows]]
    if sys.stdout.isatty():
        from rich import box
        from rich.console import Console
        from rich.table import Table

        table, console = (
            Table(box=box.SIMPLE_HEAD, pad_edge=False),
            Console(markup=False, highlight=False, emoji=False),
        )
        for number, name in enumerate(lines[0]):
            table.add_column(name, justify="left" if number in left else "right", overflow="fold")
        for row in lines[1:]:
            table.add_row(*row)
        console.print(printable(title), style="bold")
        console.print(table)
        return
    print(printable(title), *aligned_lines(lines, left), sep="\n")


@contextmanager
def showing_progress(tracebacks: bool = False, plain: bool = False) -> Iterator[Progress]:
    """Around a workflow that takes a while. It also ends a command that is interrupted, or whose one method fails."""
    from weakbench.cli.progress_display import Bars, Lines

    try:
        with closing(
            Bars() if sys.stderr.isatty() and sys.stdout.isatty() and not plain else Lines()
        ) as progress:
            yield progress
    except KeyboardInterrupt:
        say("Interrupted. Finished work is kept; the same command resumes.", aside=True)
        raise typer.Exit(130) from None
    except MethodFailed as error:
        print(
            error, error.failure.log if tracebacks else "(--traceback shows more)", sep="\n", file=sys.stderr
        )
        raise typer.Exit(1) from None
