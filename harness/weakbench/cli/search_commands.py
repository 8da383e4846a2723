"""`weakbench index` and `search`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import weakbench
from weakbench.cli import shared_options as shared
from weakbench.cli.display import print_table, say, showing_progress


def _list_skipped(skipped: dict[str, str]) -> None:
    for image, reason in skipped.items():
        say(f"warning: skipped {image}: {reason}", aside=True)


def index(
    folder: Annotated[Path, Argument(help="A folder of pictures, nested in any way. It is only read.")],
    out: Annotated[
        Path, Option("--out", "--to", metavar="INDEX", help="The index's folder. Give it again to update it.")
    ],
    method: Annotated[str | None, Option(help="A retrieval method's name or TOML table.")] = None,
    names: Annotated[
        str | None,
        Option(metavar="MODEL", help="The image-text model for searches by words, by name or table."),
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Start afresh, and fit the dictionary again.")] = False,
    plugin: shared.Plugins = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "auto",
    data: shared.Data = None,
    cache: shared.Cache = None,
    tracebacks: shared.Tracebacks = False,
) -> None:
    """Index a folder's pictures for `search`, or bring its index up to date."""
    options = shared.forwarded(locals())
    with showing_progress(tracebacks) as progress:
        done = weakbench.index(**options, progress=progress)
    _list_skipped(done.skipped)
    total, *changes = (f"{count:,} {name}" for name, count in done.counts.items() if count)
    ways = "by picture or by words" if done.words else "by picture"
    say(f"{total} with {done.method}: {', '.join(changes) or 'no change'}. Search {out} {ways}.")
    if done.note:
        say(done.note)
    if done.rebuild:
        say(f"warning: a rebuild is due, since {done.rebuild}. Run this with --rebuild.", aside=True)


def search(
    index: Annotated[Path, Argument(help="A folder that `weakbench index` wrote.")],
    images: Annotated[list[Path] | None, Argument(help="Pictures to search for, or folders of them.")] = None,
    text: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Words to search for. May be repeated.")
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="Results for each query.")] = 10,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    out: Annotated[
        Path | None, Option("--out", "--to", metavar="FILE.csv", help="Write a CSV file instead of printing.")
    ] = None,
    plugin: shared.Plugins = None,
    device: shared.Device = "auto",
) -> None:
    """Find the indexed pictures that are most like a picture, or that suit some words best."""
    found = weakbench.search(**shared.forwarded(locals()))
    _list_skipped(found.skipped)
    if out:
        say(f"Wrote {sum(map(len, found.matches.values())):,} results to {out}")
    elif as_csv:
        sys.stdout.buffer.write(found.csv())
    else:
        for query, matches in found.matches.items():
            rows = [[rank, f"{score:.3f}", image] for rank, (image, score) in enumerate(matches, 1)]
            print_table(query, ["rank", "score", "image"], rows, left=(2,))
    if not all(match.image.exists() for matches in found.matches.values() for match in matches):
        say("warning: some of these files have moved or gone. Run `weakbench index` again.", aside=True)
    raise typer.Exit(1 if found.skipped else 0)
