"""The one guard on writing into users' folders: only what a receipt proves to be ours is replaced or deleted."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath

from weakbench.base.atomic import atomic_write
from weakbench.base.errors import InputError, writing

RECEIPT = ".weakbench-files.json"
# A published folder's receipt is part of its format, and gives all receipts their key.
WRITTEN, UNDER_WAY = "weakbench published", "under way"
PIECE_BYTES = 1 << 20
Content = bytes | Callable[[], Iterable[bytes]]
"""A file's bytes or, for a large file, a function that yields them in pieces each time that it is called."""


def _pieces(content: Content) -> Iterable[bytes]:
    return content() if callable(content) else [content]


def _digest(content: Content) -> str:
    digest, held = hashlib.sha256(), b""
    for piece in _pieces(content):
        # git may change line ends on checkout, and one of those may span two pieces.
        text = held + piece
        held = b"\r" * text.endswith(b"\r")
        digest.update(text.removesuffix(held).replace(b"\r\n", b"\n"))
    digest.update(held)
    return digest.hexdigest()


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Make the folder, and keep other weakbench processes out of it."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".weakbench.lock", timeout=-1 if wait else 0)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another process is writing into {folder}.") from None
    try:
        yield
    finally:
        lock.release()


class OwnFiles:
    """The files that weakbench wrote into a folder and that nobody has edited. `option` chose the folder."""

    def __init__(self, folder: Path, option: str, receipt: str = RECEIPT) -> None:
        if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
            raise InputError(f"Can't write to {folder}: {file} is a file. Choose another {option}.")
        self.folder, self._option, self._receipt = folder, option, folder / receipt
        try:
            stored = json.loads(self._receipt.read_bytes())
            self._under_way, self.has_receipt = dict(stored.get(UNDER_WAY, {})), True
            self._written = {
                name: digest
                for name, digest in stored[WRITTEN].items()
                if not PurePath(name).is_absolute() and ".." not in PurePath(name).parts
            }
        except OSError, ValueError, LookupError, TypeError, AttributeError:
            self._written, self._under_way, self.has_receipt = {}, {}, False

    @property
    def names(self) -> list[str]:
        return list(self._written)

    def adopt(self, files: Mapping[str, bytes]) -> None:
        """Count these files as ours where they hold this content, which the caller can account for."""
        self._adopt({name: _digest(content) for name, content in files.items()})

    def _adopt(self, digests: Mapping[str, str]) -> None:
        self._written |= {name: digest for name, digest in digests.items() if self._found(name) == digest}

    def _found(self, name: str) -> str:
        if not (path := self.folder / name).is_file() or path.is_symlink():
            return ""
        with path.open("rb") as file:
            return _digest(lambda: iter(partial(file.read, PIECE_BYTES), b""))

    def is_ours(self, name: str) -> bool:
        return self._found(name) in (self._written.get(name), self._under_way.get(name))

    def check(self, names: Iterable[str]) -> None:
        """Stop unless each of these files is absent or ours."""
        paths = {name: self.folder / name for name in names}
        in_the_way = [
            f"{name} (edited since weakbench wrote it)" if name in self._written else name
            for name, path in paths.items()
            if (path.exists() or path.is_symlink()) and not self.is_ours(name)
        ]
        in_the_way += [self._receipt.name] * (self._receipt.exists() and not self.has_receipt)
        if in_the_way:
            raise InputError(
                f"This would overwrite what weakbench didn't write in {self.folder}: {', '.join(in_the_way)}. "
                f"Move that away, or choose another {self._option}."
            )

    def write(self, files: Mapping[str, Content], obsolete: Iterable[str] = ()) -> None:
        """All of the files, or none if one is in the way. Of the `obsolete` ones, those that are ours go."""
        with writing(self.folder):
            self._adopt(digests := {name: _digest(content) for name, content in files.items()})
            self.check(files)
            # So that a process that is killed half-way leaves no file that looks like the user's.
            self._written |= {name: self._found(name) for name in self._under_way if self.is_ours(name)}
            self._save({WRITTEN: self._written, UNDER_WAY: digests})
            for name in set(obsolete) - files.keys():
                if self.is_ours(name):
                    (self.folder / name).unlink()
                self._written.pop(name, None)
            for name, content in files.items():
                with atomic_write(self.folder / name) as file:
                    file.writelines(_pieces(content))
            self._written, self._under_way = self._written | digests, {}
            self._save({WRITTEN: dict(sorted(self._written.items()))})

    def _save(self, receipt: dict[str, dict[str, str]]) -> None:
        with atomic_write(self._receipt) as file:
            file.write(json.dumps(receipt, indent=1).encode() + b"\n")
        self.has_receipt = True
