"""Answering queries from a stored index. Each query thaws and reads only the parts that it needs."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import row_blocks
from weakbench.base.errors import InputError
from weakbench.base.side_information import call
from weakbench.cache.freezing import thaw
from weakbench.components.description import describe
from weakbench.data.images import Images
from weakbench.learning.database import Descriptors, pairs_for
from weakbench.learning.extraction import descriptors_of, vectors_of
from weakbench.learning.index_folder import StoredIndex
from weakbench.learning.inputs import SMALLEST, Inputs, centred, unit_rows
from weakbench.learning.model_file import outside_state
from weakbench.metrics.relevance import ranked_lists


class Searcher:
    """Its searches yield, for each query, the rows of pictures and their scores: the best `top` at least."""

    def __init__(self, stored: StoredIndex, packages: Collection[str], top: int) -> None:
        self._stored, self._packages, self._top = stored, packages, top

    def _thawed(self, part: str) -> Any:
        component, made_with = thaw(self._stored.parts[part], self._packages), self._stored.about["outside"]
        found = outside_state([("model", component)])
        if part in made_with and found != made_with[part]:
            raise InputError(
                f"The index was made with other weights or files: {made_with[part]}, and here they are {found}. "
                "Restore those, or run `weakbench index FOLDER --out INDEX --rebuild`."
            )
        return component

    @cached_property
    def _describers(self) -> dict[str, Any]:
        return {role: self._thawed(f"fitted {role}") for role in self._stored.roles if role != "names"}

    @cached_property
    def _index(self) -> Any:
        return self._thawed("index")

    def _vectors(self, images: Images) -> Array:
        describers, held = self._describers, self._stored.digests
        order = self._stored.parts["files"].arrays["by_digest"]
        rows = order[held.searchsorted(images.digests, sorter=order) % len(order)]
        new = np.flatnonzero(held[rows] != images.digests)
        # An indexed picture has its vector already, so no network need be loaded for it.
        vectors, fresh, attributes = {}, images.take(new), None
        if len(new) and "attributes" in describers:
            attributes = vectors_of(describers["attributes"], fresh, None)
        for role in (role for role in describers if role != "attributes"):
            vectors[role] = self._stored.parts[f"described {role}"].arrays["vectors"][rows]
            if len(new):
                vectors[role][new] = vectors_of(describers[role], fresh, attributes)
        X, mean = Inputs.of(vectors, None).X, self._stored.parts["index"].arrays.get("mean")
        return X if mean is None else centred(X, mean)

    def by_pictures(self, images: Images) -> Iterator[tuple[Array, Array]]:
        queries: Any
        if "descriptor" in self._describers:
            described = descriptors_of(self._describers["descriptor"], images)
            queries = pairs_for(self._index, Descriptors.end_to_end(**described))
        else:
            queries = self._vectors(images)
        return zip(*ranked_lists(call(self._index.search, queries, top=self._top), len(images)), strict=True)

    def by_words(self, texts: Sequence[str]) -> Iterator[tuple[Array, Array]]:
        """Always a whole scan: words lie far from all pictures, where an approximate index loses its way."""
        embed = describe(self._thawed("fitted names")).name_vectors
        assert embed
        units = unit_rows(np.asarray(embed(texts), np.float32))
        cosines = np.empty((len(texts), len(self._stored.digests)), np.float32)
        for rows, block in row_blocks(self._stored.parts["described names"].arrays["vectors"]):
            cosines[:, rows] = units @ block.T / np.maximum(np.sqrt(np.vecdot(block, block)), SMALLEST)
        last = -min(self._top, cosines.shape[1])
        for own in cosines:
            best = np.flatnonzero(own >= np.partition(own, last)[last])
            yield (order := best[np.argsort(-own[best], kind="stable")]), own[order]
