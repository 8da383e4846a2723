"""Reading stored features back, by image, from the shards that hold them."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash

from weakbench.base.archive import Archive
from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import IN_MEMORY_BYTES, row_blocks
from weakbench.base.errors import Stale, writing
from weakbench.base.keys import key_of
from weakbench.engine.context import Context
from weakbench.learning.database import Descriptors, Pair

# The next cell in this worker probably wants the same rows; a larger matrix would count against its memory.
KEPT_BYTES = 16 << 20


@dataclass(frozen=True)
class Vectors:
    """Where the store holds one fitted features' output for some images."""

    fitted: str
    shards: tuple[str, ...]


def needs_of(*stored: Vectors | None) -> tuple[str, ...]:
    return tuple(key for vectors in stored if vectors for key in (vectors.fitted, *vectors.shards))


class VectorReader:
    """Reads one features' vectors, and adds up what those that were read had cost to make."""

    def __init__(self, context: Context, vectors: Vectors) -> None:
        self.context, self.store, self.vectors = context, context.store, vectors
        fitted = context.need(vectors.fitted, only=()).meta
        self.notes: list[str] = fitted["notes"]
        self.seconds: float = fitted["seconds"]
        self.peak_memory: int = fitted["peak_memory"]
        self.identity = (vectors.fitted, fitted["identity"])
        self._rests_on: set[str] = set()
        self._digests: dict[str, str] = {}

    def _shards(self, digests: Array) -> Iterator[tuple[Archive, Array, Array]]:
        """Each shard that holds wanted images, with their places in `digests` and in the shard."""
        order = np.argsort(digests, kind="stable")
        ordered, missing = digests[order], np.ones(len(digests), dtype=bool)
        for key in self.vectors.shards:
            index = self.store.find(key, only=["digests"])
            if index is None or index.meta["identity"] != self.identity[1]:
                continue
            held = index.arrays["digests"]
            first, last = ordered.searchsorted(held, "left"), ordered.searchsorted(held, "right")
            # An image may be wanted more than once.
            rows = np.repeat(np.arange(len(held)), last - first)
            places = order[first[rows] + np.arange(len(rows)) - rows.searchsorted(rows)]
            if len(rows) and (shard := self.context.find(key)):
                self._rests_on.update(shard.meta["rests_on"])
                missing[places] = False
                self.seconds += shard.meta["seconds"] * len(rows) / len(held)
                self.peak_memory = max(self.peak_memory, shard.meta["peak_memory"])
                yield shard, places, rows
        # Only now, so that one pass has found and removed every damaged shard.
        if missing.any():
            raise Stale(self.vectors.fitted)

    def matrix(self, digests: Array) -> Array:
        """A row for each image, not to be changed. A large matrix stays on disk, mapped read-only."""
        before, images = self.seconds, key_of(digests)

        def read() -> tuple[Array, float, int, set[str], str]:
            matrix, digest = self._gather(digests), xxhash.xxh3_128()
            for _, block in row_blocks(matrix):
                digest.update(block.data)
            return matrix, self.seconds - before, self.peak_memory, self._rests_on, digest.hexdigest()

        matrix, seconds, peak, rests_on, self._digests[images] = self.context.kept(
            "matrices", (self.identity, images), read, 6
        )
        if matrix.nbytes > KEPT_BYTES:
            self.context.forget("matrices", (self.identity, images))
        self.seconds, self.peak_memory = before + seconds, max(self.peak_memory, peak)
        self.context.rests_on |= rests_on
        return matrix

    def digest(self, digests: Array) -> str | None:
        """Of the matrix of these images, if it has been read."""
        return self._digests.get(key_of(digests))

    def _gather(self, digests: Array) -> Array:
        held, shape, dtype = None, None, None
        with writing(self.store.folder), tempfile.TemporaryFile(dir=self.store.folder, buffering=0) as file:
            for shard, places, rows in self._shards(digests):
                block = shard.arrays["vectors"]
                if shape and shape[1:] != block.shape[1:]:
                    raise ValueError(
                        f"the features give vectors of different lengths: {shape[1]} and {block.shape[1]}"
                    )
                shape, dtype = (len(digests), *block.shape[1:]), block.dtype
                if block[0].nbytes * len(digests) <= IN_MEMORY_BYTES:
                    held = np.empty(shape, dtype) if held is None else held
                    held[places] = block[rows]
                    continue
                # Written, not mapped: a full disk is then an error and not a bus fault.
                for run in np.split(np.arange(len(rows)), 1 + np.flatnonzero(np.diff(places) != 1)):
                    file.seek(int(places[run[0]]) * block[0].nbytes)
                    block[rows[run]].tofile(file)
            assert shape and dtype
            return np.memmap(file, dtype, "r", shape=shape) if held is None else held

    def descriptors(self, digests: Array) -> Descriptors:
        """Copied shard by shard to a file of their own, from which they are read in any order."""
        order: list[int] = []

        def pairs() -> Iterator[Pair]:
            for shard, places, rows in self._shards(digests):
                order.extend(places.tolist())
                arrays = (shard.arrays[name] for name in ("descriptors", "positions", "counts"))
                yield from Descriptors.end_to_end(*arrays)[rows]

        return Descriptors.of(pairs())[np.argsort(order)]
