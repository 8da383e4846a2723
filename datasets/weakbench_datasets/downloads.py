"""Fetching and unpacking a data set, so that its folder never holds a half-written file."""

import filecmp
import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath

from weakbench import InputError
from weakbench_datasets.archives import DAMAGE, members

# Hears a description, the bytes done and the bytes in all, which are 0 if unknown.
type Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None
    """As "sha256:..." or "md5:..."; None where none is published."""
    makes: str
    """A path in the set's folder that shows that this download is in place."""
    into: str = ""
    inner: str = ""
    """An archive inside the archive, which holds the data."""
    optional: bool = False

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches(self, file: Path) -> bool:
        algorithm, _, expected = (self.checksum or "").partition(":")
        if not expected:
            return True
        with file.open("rb") as content:
            # A system in FIPS mode has MD5 only on these terms.
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            return hashlib.file_digest(content, lambda: hasher).hexdigest() == expected.lower()


def install(downloads: Sequence[Download], folder: Path, mirror: str | None, progress: Progress) -> None:
    """Put `downloads` into `folder`. Those that it has as archives already are not fetched."""
    from filelock import FileLock

    work = folder.with_name(f".{folder.name}.partial")
    staged = work / "unpacked"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            _clear(work, keep=[download.name for download in downloads])
            try:
                for download in downloads:
                    if not (folder / download.makes).exists():
                        file = _obtain(download, folder, work, mirror, progress)
                        progress(f"unpacking {download.name}", 0, 0)
                        _place(download, file, staged)
                for source, target in list(_moves(staged, folder)):
                    source.rename(target)
            finally:
                # Downloads, whole or begun, outlast a failure, so that the next try needn't repeat them.
                _clear(work, keep=[download.name for download in downloads])
            _clear(work, keep=[])
    except OSError as error:
        raise InputError(
            f"Can't write to {folder.parent}: {error.strerror or error}. Choose another folder with --data."
        ) from None


def _clear(work: Path, keep: list[str]) -> None:
    for path in work.glob("*"):
        if path.is_dir():
            shutil.rmtree(path)
        elif not path.name.startswith(tuple(keep)):
            path.unlink()
    if work.exists() and not any(work.iterdir()):
        work.rmdir()


def _obtain(download: Download, folder: Path, work: Path, mirror: str | None, progress: Progress) -> Path:
    from weakbench_datasets.transfers import TransferFailed, fetch  # It loads requests.

    by_hand, file = folder / download.name, work / download.name
    if by_hand.exists():
        if not download.matches(by_hand):
            raise InputError(
                f"{by_hand} is not the official file ({download.checksum}). Delete it and retry."
            )
        return by_hand
    url = f"{mirror.rstrip('/')}/{download.name}" if mirror else download.url
    if not url.startswith(("http://", "https://", "ftp://")):
        raise InputError(f"A mirror's address starts with https://, http:// or ftp://; got {mirror!r}.")
    progress(download.name, 0, 0)
    try:
        if not file.exists():
            fetch(url, file, partial(progress, download.name))
        if download.matches(file):
            return file
        file.unlink()
        fault = f"gave a file that fails its checksum, {download.checksum}."
    except TransferFailed as error:
        fault = str(error)
    raise InputError(
        f"{url} {fault} Name another server with --mirror, or save {download.name} into {folder} yourself "
        "and repeat the command."
    )


def _place(download: Download, file: Path, staged: Path) -> None:
    target = staged / download.into
    target.mkdir(parents=True, exist_ok=True)
    try:
        if download.inner:
            _unpack(file, staged.with_name("outer"))
            file = staged.with_name("outer") / download.inner
        if file.name.endswith((".zip", ".tar", ".tar.gz")):
            _unpack(file, target)
        else:
            shutil.copyfile(file, target / file.name)
    except DAMAGE as error:
        raise InputError(f"{file} is damaged ({error}). Delete it and retry.") from None
    if not (staged / download.makes).exists():
        raise InputError(
            f"{file} lacks {download.makes}, so it is not the official file. Delete it and retry."
        )


def _unpack(archive: Path, folder: Path) -> None:
    for name, _, content in members(archive):
        # Windows' rules are the stricter ones: either slash separates, and a drive is an anchor.
        path = PureWindowsPath(name)
        if content is None or path.anchor or ".." in path.parts:
            raise InputError(f"{archive} holds {name!r}, which is a link or lies outside its folder.")
        target = folder.joinpath(*path.parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with content, target.open("wb") as file:
            shutil.copyfileobj(content, file)


def _moves(source: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    """The fewest renames that add `source` to `target` without replacing anything."""
    if not source.exists():
        return
    if not target.exists():
        yield source, target
    elif source.is_dir() and target.is_dir():
        for path in source.iterdir():
            yield from _moves(path, target / path.name)
    elif not filecmp.cmp(source, target, shallow=False):
        raise InputError(f"{target} differs from the official file. Move that copy away and retry.")
