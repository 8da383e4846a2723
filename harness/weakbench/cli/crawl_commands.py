"""`weakbench discover`, `collect`, `clean`, `train` and `predict`."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import weakbench
from weakbench.base.csv_text import csv_lines
from weakbench.base.plain_text import aligned_lines
from weakbench.cli import shared_options as shared
from weakbench.cli.display import print_table, say, showing_progress

if TYPE_CHECKING:
    from weakbench.workflows.training import SavedModel

Categories = Annotated[list[str], Argument(metavar="CATEGORY...", help="Nouns, such as horse.")]
Corpus = Annotated[
    list[Path] | None,
    Option(metavar="PATH...", help="Files or folders of n-grams, CoNLL-U or plain text, or WordNet."),
]
Lexicon = Annotated[
    list[Path] | None, Option(metavar="PATH", help="WordNet's folder or a CoNLL-U file, to tag plain text.")
]
Limit = Annotated[int | None, Option(min=1, help="The most subcategories of a category.")]
MinCount = Annotated[int | None, Option(min=0, help="Leave out subcategories that are rarer.")]
Contact = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Your e-mail or web address, for Wikimedia. [default: WEAKBENCH_CONTACT]"),
]
WordSource = Annotated[
    str | None, Option(help="A subcategory source's name or TOML table. By default it fits the corpus.")
]
Features = Annotated[
    str | None, Option(metavar="A,B", help="What describes the images. Pretrained ones find far more.")
]


def sorted_out(given: dict[str, Any]) -> dict[str, Any]:
    """Of `--corpus *.gz`, all but the first arrive as plain arguments."""
    words, corpus = given["categories"], given["corpus"] or []
    paths = [word for word in words if corpus and (os.sep in word or re.search(r"\.\w+$", word))]
    return shared.forwarded(given) | {
        "categories": [word for word in words if word not in paths],
        "corpus": corpus + paths,
    }


def discover(
    categories: Categories,
    corpus: Corpus = None,
    lexicon: Lexicon = None,
    source: WordSource = None,
    limit: Limit = None,
    min_count: MinCount = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    plugin: shared.Plugins = None,
    data: shared.Data = None,
) -> None:
    """List the subcategories of each category, with counts and Normalized Google Distance."""
    found = weakbench.discover(**sorted_out(locals()))
    rows = [["category", "subcategory", "part_of_speech", "count", "ngd"]]
    for category, bag in ((name, bag) for name, bags in found.items() for bag in bags):
        numbers = ["" if bag.count is None else str(bag.count), "" if bag.ngd is None else f"{bag.ngd:.3f}"]
        rows.append([category, bag.name, bag.part_of_speech or "untagged", *numbers])
    if as_csv:
        sys.stdout.write(csv_lines(rows))
    for line in aligned_lines(rows, left=(0, 1, 2)) if len(rows) > 1 and not as_csv else ():
        say(line)
    for category in (category for category in found if not found[category]):
        say(f"Found no subcategory of {category!r}. Try its singular, or a lower --min-count.", aside=True)


def collect(
    categories: Categories,
    to: Annotated[Path, Option(metavar="DIR", help="The data set's folder. Give it again to resume.")],
    source: Annotated[str, Option(help="An image source's name or TOML table, or a folder of images.")],
    contact: Contact = None,
    images: Annotated[int, Option(min=1, help="Images for each subcategory.")] = 100,
    total: Annotated[
        int | None, Option(min=1, help="Images for each category instead, shared among its subcategories.")
    ] = None,
    corpus: Corpus = None,
    lexicon: Lexicon = None,
    subcategories: WordSource = None,
    limit: Limit = None,
    min_count: MinCount = None,
    plugin: shared.Plugins = None,
    data: shared.Data = None,
    cache: shared.Cache = None,
) -> None:
    """Fetch images into DIR/category/subcategory/. Without a corpus, each category's own name is searched."""
    options = sorted_out(locals())
    with showing_progress(plain=True) as progress:
        totals, credits, notes = weakbench.collect(**options, progress=progress)
    for line in [*notes, f"{sum(totals.values())} images are in {to}, and their credits in {credits}."]:
        say(line)


def clean(
    folder: Annotated[
        Path,
        Argument(help="A folder of category/[subcategory/]image, an archive or a list. It is only read."),
    ],
    to: Annotated[
        Path | None,
        Option("--to", "--out", metavar="DIR", help="The report's folder. [default: FOLDER-review]"),
    ] = None,
    features: Features = None,
    filter: Annotated[str | None, Option(metavar="NAME", help="The noise filter that judges them.")] = None,
    names: Annotated[
        bool, Option(help="Read the folders' names too. It finds more, and takes longer.")
    ] = True,
    plugin: shared.Plugins = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "auto",
    cache: shared.Cache = None,
    tracebacks: shared.Tracebacks = False,
) -> None:
    """Report a crawl's wrong, junk and poor images, off-topic subcategories and copies."""
    options = shared.forwarded(locals())
    with showing_progress(tracebacks) as progress:
        page, table, counts = weakbench.clean(**options, progress=progress)
    for name, count in counts.items():
        say(f"{name}: {count:,}")
    say(f"Open {page}. Every file is listed in {table}.")


def train(
    source: Annotated[
        str, Argument(help="A folder of category/[subcategory/]image, an archive, a list, or a suite.")
    ],
    out: Annotated[Path, Option("--out", "--to", metavar="FILE", help="The model file.")] = Path(
        "model.weakbench"
    ),
    method: Annotated[
        str | None,
        Option(help="Any registered method, or one of the suite's. The default resists wrong labels."),
    ] = None,
    dataset: Annotated[str | None, Option(help="One of the suite's data sets.")] = None,
    features: Features = None,
    seed: Annotated[int, Option(min=0)] = 0,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    plugin: shared.Plugins = None,
    jobs: shared.Jobs = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
    data: shared.Data = None,
    cache: shared.Cache = None,
    tracebacks: shared.Tracebacks = False,
) -> None:
    """Train a classifier, say how well it does on held-out images, and save it."""
    options = shared.forwarded(locals())
    with showing_progress(tracebacks) as progress:
        saved = weakbench.train(**options, progress=progress)
    show_model(saved)


def show_model(saved: SavedModel) -> None:
    say(f"Trained {saved.title}, with {saved.train_images:,} images. Model: {saved.file}")
    if estimate := saved.estimate:
        say(f"Held out, {estimate.accuracy:.1%} of {estimate.images:,} images got their given label.")
        say("Where a label is wrong, a right answer counts as a miss.")
        rows = [
            [one.name, f"{one.accuracy:.1%}", f"{one.images:,}", one.mistaken_for]
            for one in estimate.classes[:5]
            if one.mistaken_for
        ]
        if rows:
            print_table("Weakest classes", ["class", "held out", "images", "mistaken for"], rows, left=(0, 3))
    for remark in saved.remarks:
        say(remark)


def predict(
    model: Annotated[Path, Argument(help="A file that `weakbench train` wrote.")],
    images: Annotated[list[Path], Argument(help="Image files, or folders or archives of them.")],
    out: Annotated[
        Path | None, Option("--out", "--to", metavar="FILE.csv", help="Write a CSV file instead of printing.")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="K", help="List each image's K likeliest classes.")] = 1,
    plugin: shared.Plugins = None,
    allow_pickle: Annotated[
        bool, Option("--allow-pickle", help="Trust a plugin's model that holds a pickle.")
    ] = False,
    device: shared.Device = "auto",
) -> None:
    """Give each image its category, subcategory and probability, or "none of these"."""
    named = weakbench.predict(**locals())
    for image, reason in named.skipped.items():
        say(f"warning: skipped {image}: {reason}", aside=True)

    def shown(value: Any) -> str:
        return (
            "none of these" if value is True else f"{value:.3f}" if isinstance(value, float) else value or ""
        )

    if out:
        say(f"Wrote {len(named.predictions):,} predictions to {out}")
    else:
        header = list((rows := named.rows())[0])
        left = [place for place, name in enumerate(header) if not name.startswith(("score", "probability"))]
        print_table(str(model), header, [list(map(shown, row.values())) for row in rows], left)
    raise typer.Exit(1 if named.skipped else 0)
