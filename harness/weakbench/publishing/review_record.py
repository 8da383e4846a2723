"""What `clean` found, as the review's folder stores it."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import xxhash
from pydantic import TypeAdapter, ValidationError

from weakbench.base.errors import InputError

RECORD = "review.json"


def picture_id(path: str, digest: bytes) -> str:
    """Stands for this content at this path. The letter keeps spreadsheets from reading a number."""
    return f"p{digest[:12].decode()}-{xxhash.xxh32_hexdigest(path.encode(errors='replace'))}"


def _content(id: str) -> str:
    return id.partition("-")[0]


class Picture(NamedTuple):
    id: str
    path: str
    category: str
    subcategory: str
    findings: str
    score: str
    suggestion: str
    copy_of: str
    reason: str


@dataclass(frozen=True)
class Record:
    key: str
    """Under which a browser keeps this review's decisions."""
    crawl: list[str]
    """Its place as seen from the review's folder, then its absolute one."""
    pictures: list[Picture]
    """The most doubtful first."""
    unreadable: dict[str, str]
    moved: dict[str, str] = field(default_factory=dict)
    """Earlier ids of the pictures that were renamed or moved between runs -> their ids now."""
    typed: dict[str, str] = field(default_factory=dict)
    """The table's decisions so far, with those on pictures that have left the crawl and may come back."""
    format: Literal[1] = 1

    @staticmethod
    def read(folder: Path) -> Record:
        try:
            return TypeAdapter(Record).validate_json((folder / RECORD).read_bytes())
        except OSError as error:
            cause = error.strerror
        except ValidationError:
            cause = "it is damaged, or of a later version"
        raise InputError(f"Can't read {folder / RECORD}: {cause}. `weakbench clean CRAWL` makes a review.")

    def as_bytes(self) -> bytes:
        return TypeAdapter(Record).dump_json(self)

    @cached_property
    def by_id(self) -> dict[str, Picture]:
        return {picture.id: picture for picture in self.pictures}

    @cached_property
    def categories(self) -> set[str]:
        return {picture.category for picture in self.pictures}

    def moves_to(self, pictures: list[Picture]) -> dict[str, str]:
        """`moved` for the next run. A picture has moved if its content left one path and came to a new one.

        A copy that was there all along inherits nothing: dropping its twin must not drop it.
        """
        now = {picture.id for picture in pictures}
        left, came = defaultdict(list), defaultdict(list)
        for picture in sorted(self.pictures, key=lambda picture: picture.path):
            if picture.id not in now:
                left[_content(picture.id)].append(picture.id)
        for picture in sorted(pictures, key=lambda picture: picture.path):
            if picture.id not in self.by_id:
                came[_content(picture.id)].append(picture.id)
        moves = {
            old: new
            for content, ids in left.items()
            if len(ids) == len(came[content])
            for old, new in zip(ids, came[content], strict=True)
        }
        return {old: moves.get(new, new) for old, new in self.moved.items() if old not in now} | moves


def seen_from(folder: Path, path: Path | str) -> str:
    """A relative path with forward slashes, or an absolute one to another drive."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return Path(path).as_posix()
