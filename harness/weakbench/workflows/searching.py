"""Searching an index by pictures and by words."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from weakbench.base.arrays import Array
from weakbench.base.csv_text import to_csv
from weakbench.base.devices import DEVICE
from weakbench.base.errors import InputError
from weakbench.base.folders import using_variables
from weakbench.base.interrupts import stop_if_interrupted
from weakbench.base.keys import content_key
from weakbench.base.ownership import OwnFiles
from weakbench.cache.freezing import Unstorable
from weakbench.components.building import check_requirements
from weakbench.components.registry import Registry, registry_with
from weakbench.data.decoding import UnreadableImage, read_image
from weakbench.data.images import DIGEST
from weakbench.data.scanning import FileImages, list_images
from weakbench.learning.index_folder import StoredIndex, read_index
from weakbench.learning.searching import Searcher
from weakbench.workflows.options import Device, File, Files, workflow

BATCH = 16
COLUMNS = ("query", "rank", "image", "score")


class Match(NamedTuple):
    image: Path
    score: float


class Found(NamedTuple):
    matches: dict[str, list[Match]]
    """For each query file and each text, best first."""
    skipped: dict[str, str]
    """Why each other query file couldn't be read."""

    def csv(self) -> bytes:
        rows = (
            dict(zip(COLUMNS, (query, rank, str(image), float(f"{score:.6g}")), strict=True))
            for query, matches in self.matches.items()
            for rank, (image, score) in enumerate(matches, 1)
        )
        return to_csv(COLUMNS, rows)


def _matches(stored: StoredIndex, rows: Array, scores: Array) -> Iterator[Match]:
    """Copies of a picture share its row."""
    folder, files = Path(stored.about["folder"]), stored.parts["files"].arrays
    for row, score in zip(rows, scores, strict=True):
        for name in files["names"][slice(*files["rows"].searchsorted([row, row + 1]))]:
            yield Match(folder / os.fsdecode(name), float(score))


def _queries(paths: list[Path]) -> tuple[list[str], dict[str, str]]:
    readable, skipped = [], {}
    for file in dict.fromkeys(
        file for path in paths for file in (list_images(path) if path.is_dir() else [path])
    ):
        try:
            read_image(file, working_size=1)
            readable.append(str(file))
        except UnreadableImage as error:
            skipped[str(file)] = error.reason
    return readable, skipped


def _refuse_words(stored: StoredIndex, folder: Path, registry: Registry) -> None:
    name = registry.default("names")
    check_requirements(registry.describe("features", name), f"--text, with an index made by {name},")
    raise InputError(
        f"{folder} was made without an image-text model. For --text, index {stored.about['folder']} again: "
        f"`weakbench index FOLDER --out INDEX --rebuild --names {name}`."
    )


@workflow
def search(
    index: File,
    images: Files = (),
    *,
    text: str | list[str] | None = None,
    top: Annotated[int, Field(ge=1)] = 10,
    out: File | None = None,
    plugin: Files = (),
    device: Device = "auto",
) -> Found:
    """The `top` pictures of an index for each image file and for each text, also written to the CSV file `out`."""
    texts = [text] if isinstance(text, str) else text or []
    if not (images or texts) or not all(map(str.strip, texts)):
        raise InputError("Give a picture to search for, or some words with --text.")
    own = OwnFiles(Path(out).parent, "--out") if out else None
    if own and out:
        own.check([Path(out).name])
    stored, registry = read_index(Path(index)), registry_with(plugin)
    if texts and "names" not in stored.roles:
        _refuse_words(stored, Path(index), registry)
    files, skipped = _queries(images)
    if not files and not texts:
        causes = "".join(f" {file}: {reason}." for file, reason in islice(skipped.items(), 3))
        raise InputError(f"There is no readable picture to search for.{causes} Words go after --text.")
    searcher = Searcher(stored, registry.packages(), top)

    def answers() -> Iterator[tuple[Array, Array]]:
        for batch in (files[start : start + BATCH] for start in range(0, len(files), BATCH)):
            stop_if_interrupted()
            digests = np.array([content_key(Path(file)) for file in batch], DIGEST)
            yield from searcher.by_pictures(FileImages(batch, digests))
        yield from searcher.by_words(texts) if texts else ()

    try:
        with using_variables({DEVICE: device}):
            best = [list(islice(_matches(stored, *answer), top)) for answer in answers()]
    except (Unstorable, ImportError) as missing:
        raise InputError(
            f"{index} needs {missing}, which no loaded plugin offers. Install it, or pass --plugin."
        ) from None
    found = Found(dict(zip([*files, *texts], best, strict=True)), skipped)
    if own and out:
        own.write({Path(out).name: found.csv()})
    return found
