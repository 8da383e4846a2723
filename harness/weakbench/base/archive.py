"""The one file format of cache entries, predictions and models: a zip of `meta.json` and `.npy` arrays.

numpy reads it as an `.npz`. The zip's checksums catch truncation and corruption, and nothing in it is run.
"""

import json
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from weakbench.base.atomic import atomic_write

if TYPE_CHECKING:
    from weakbench.base.arrays import Array

META = "meta.json"
PIECE_BYTES = 32 << 20
DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Unreadable(Exception):
    """An archive is missing, truncated or corrupt."""


@dataclass(frozen=True)
class Archive:
    meta: dict[str, Any]
    arrays: Mapping[str, Array] = field(default_factory=dict)


def write_archive(path: Path, archive: Archive, compress: bool = False) -> None:
    with atomic_write(path) as file:
        _pack(file, archive, compress)


def archive_bytes(archive: Archive) -> bytes:
    _pack(file := BytesIO(), archive, compress=True)
    return file.getvalue()


def _pack(file: BinaryIO, archive: Archive, compress: bool) -> None:
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED

    def member(name: str) -> zipfile.ZipInfo:
        # A ZipInfo has a fixed date, so equal content gives equal bytes.
        info = zipfile.ZipInfo(name)
        info.compress_type = method
        return info

    with zipfile.ZipFile(file, "w") as bundle:
        bundle.comment = str(1 + len(archive.arrays)).encode()
        bundle.writestr(member(META), json.dumps(archive.meta, default=str))
        for name, array in archive.arrays.items():
            from numpy.lib.format import write_array

            with bundle.open(member(f"{name}.npy"), "w", force_zip64=array.nbytes > 1 << 30) as stream:
                write_array(stream, array, allow_pickle=False)


def _open(path: Path | BytesIO) -> zipfile.ZipFile:
    bundle = zipfile.ZipFile(path)
    # A zip's directory has no checksum, and damage to it can hide a member.
    if bundle.comment.isdigit() and int(bundle.comment) != len(bundle.namelist()):
        bundle.close()
        raise zipfile.BadZipFile("a member is missing")
    return bundle


def read_archive(path: Path, only: Collection[str] | None = None) -> Archive:
    """Read all arrays, or `only` those named. With none named, numpy is not imported."""
    try:
        with _open(path) as bundle:
            names = [name.removesuffix(".npy") for name in bundle.namelist() if name != META]
            arrays = {name: _array(bundle, name) for name in (names if only is None else only)}
            meta = json.loads(bundle.read(META))
    except DAMAGE as error:
        raise Unreadable(f"{path}: {error}") from error
    if not isinstance(meta, dict):
        raise Unreadable(f"{path}: {META} is not a table")
    return Archive(meta, arrays)


def is_damaged(path: Path) -> bool:
    """Raises `OSError` where the file can't be read at all, which zipfile would report as damage."""
    content = path.read_bytes()
    try:
        with _open(BytesIO(content)) as bundle:
            return bundle.testzip() is not None or not isinstance(json.loads(bundle.read(META)), dict)
    except DAMAGE:
        return True


def _array(bundle: zipfile.ZipFile, name: str) -> Array:
    from numpy.lib.format import read_array

    # Read to the end first: the checksum must pass before the header is believed.
    with bundle.open(f"{name}.npy") as stream:
        first = stream.read(PIECE_BYTES)
        if len(first) < PIECE_BYTES:
            return read_array(BytesIO(first), allow_pickle=False)
        # A large array is read twice, so as not to be held twice.
        while stream.read(PIECE_BYTES):
            pass
        stream.seek(0)
        return read_array(stream, allow_pickle=False)
