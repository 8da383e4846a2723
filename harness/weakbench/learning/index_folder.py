"""An index of a user's pictures on disk.

The head is an archive. Each large array lies beside it as a `.npy` file that is named by its content, so that it is
stored once, mapped instead of read, and never changed. Replacing the head is the one moment at which an update counts.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from weakbench.base.archive import DAMAGE, Archive, Unreadable, archive_bytes, read_archive
from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import row_blocks
from weakbench.base.errors import InputError
from weakbench.base.keys import key_of
from weakbench.base.ownership import OwnFiles
from weakbench.base.version import VERSION

FORMAT = 1
HEAD = "index.npz"
LARGE = re.compile(r"index-[0-9a-f]{32}\.npy")
LARGE_BYTES = 1 << 16


@dataclass(frozen=True)
class StoredIndex:
    about: dict[str, Any]
    parts: dict[str, Archive]
    """A picture is a distinct content, and has the same row in every part.

    "files": their `names` in the folder, the `rows` of their pictures, ascending, and all rows `by_digest`.
    "pictures": their `digests`, and whether the fitted components `learned` from each.
    "fitted ROLE": frozen features or a descriptor. "described ROLE": what they made of the pictures; no
    descriptors are kept for an index with `keep_and_add`.
    "index": the frozen index, and the `mean` if vectors are centred.
    """

    @property
    def digests(self) -> Array:
        return self.parts["pictures"].arrays["digests"]

    @property
    def roles(self) -> list[str]:
        return [name.removeprefix("fitted ") for name in self.parts if name.startswith("fitted ")]


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"The index {folder} is damaged ({cause}). Delete it, and index the pictures again.")


def read_index(folder: Path) -> StoredIndex:
    if not (folder / HEAD).is_file():
        raise InputError(f"{folder} is not an index. Make one with: weakbench index FOLDER --out INDEX")

    def array(where: str, writeable: bool) -> Array:
        """As it was when stored, since compiled code takes a read-only array for another type."""
        if not LARGE.fullmatch(where):
            return head.arrays[where]
        return np.asarray(np.load(folder / where, "c" if writeable else "r"))

    try:
        head = read_archive(folder / HEAD)
        if (version := head.meta["weakbench_index"]) <= FORMAT:
            parts = {
                name: Archive(meta, {key: array(*place) for key, place in places.items()})
                for name, (meta, places) in head.meta["parts"].items()
            }
            return StoredIndex(head.meta["about"], parts)
    except (Unreadable, TypeError, *DAMAGE) as error:
        raise damaged(folder, error) from None
    raise InputError(
        f"{folder} has index format {version}, and this weakbench reads up to {FORMAT}. Upgrade it."
    )


def _npy_pieces(array: Array) -> Iterator[bytes]:
    about = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), about)
    yield header.getvalue()
    yield from (block.tobytes() for _, block in row_blocks(np.atleast_1d(array)))


def write_index(folder: Path, stored: StoredIndex) -> None:
    """The caller holds the folder's lock."""
    own, small, large = OwnFiles(folder, "--out"), {}, set()

    def place(array: Array) -> str:
        if array.nbytes < LARGE_BYTES:
            small[where := key_of(array)] = array
            return where
        digest = xxhash.xxh3_128()
        for piece in _npy_pieces(array):
            digest.update(piece)
        if (where := f"index-{digest.hexdigest()}.npy") not in large and not own.is_ours(where):
            own.write({where: partial(_npy_pieces, array)})
        large.add(where)
        return where

    parts = {
        name: (part.meta, {key: (place(array), array.flags.writeable) for key, array in part.arrays.items()})
        for name, part in stored.parts.items()
    }
    head = {"weakbench_index": FORMAT, "weakbench": VERSION, "about": stored.about, "parts": parts}
    own.write({HEAD: archive_bytes(Archive(head, small))})
    own.write({}, obsolete=[name for name in own.names if LARGE.fullmatch(name) and name not in large])
