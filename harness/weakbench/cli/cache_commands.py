"""`weakbench cache`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import weakbench
from weakbench.base.folders import cache_folder
from weakbench.cli import shared_options as shared
from weakbench.cli.display import print_table, say

if TYPE_CHECKING:
    from weakbench.cache.upkeep import Stored

app = typer.Typer(help="Show, prune or explain the cache.", invoke_without_command=True)


def _size(files: Sequence[Stored]) -> str:
    count = sum(file.size for file in files)
    return f"{count / 2**30:.2f} GB" if count >= 1 << 30 else f"{count / 2**20:.1f} MB"


@app.callback()
def default(context: typer.Context, cache: shared.Cache = None) -> None:
    context.obj = cache
    if context.invoked_subcommand is None:
        show(context, cache)


@app.command()
def show(context: typer.Context, cache: shared.Cache = None) -> None:
    """Show the size of each stage. This is the default."""
    files = weakbench.show_cache(cache=(folder := cache or context.obj or cache_folder()))
    stages = {
        stage: [file for file in files if file.stage == stage]
        for stage in sorted({file.stage for file in files})
    }
    rows = [[stage, len(found), _size(found)] for stage, found in (stages | {"total": files}).items()]
    print_table(str(folder), ["stage", "entries", "size"], rows)


@app.command()
def prune(
    context: typer.Context,
    max_size: Annotated[str | None, Option(metavar="SIZE", help="Keep this much, such as 20GB.")] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Remove what was last used before, such as 30d or 12h.")
    ] = None,
    cache: shared.Cache = None,
) -> None:
    """Remove the least recently used entries."""
    removed = weakbench.prune_cache(max_size=max_size, older_than=older_than, cache=cache or context.obj)
    say(f"Removed {len(removed)} entries, {_size(removed)}.")


@app.command()
def clear(context: typer.Context, cache: shared.Cache = None) -> None:
    """Remove every entry. Results folders are not touched."""
    prune(context, older_than="0s", cache=cache)


@app.command()
def explain(
    context: typer.Context,
    suite: shared.Suite,
    methods: shared.Methods = None,
    datasets: shared.Datasets = None,
    seeds: shared.Seeds = None,
    plugin: shared.Plugins = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
    data: shared.Data = None,
    cache: shared.Cache = None,
) -> None:
    """Say which cells a run would reuse, and why it would not reuse the others."""
    cache = cache or context.obj
    verdicts = weakbench.explain_cache(**shared.forwarded(locals()))
    rows = [[*name[1:], verdict] for name, verdict in verdicts.items()]
    print_table(next(iter(verdicts))[0], ["dataset", "method", "seed", ""], rows, left=(0, 1, 3))
