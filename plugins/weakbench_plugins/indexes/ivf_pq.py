"""Approximate search by cosine, for databases too large to scan for each query."""

from typing import Any, Self

import numpy as np

from weakbench import Array, ArrayWriter, InputError, check_annotations, release_pages, row_blocks
from weakbench_plugins.indexes.exact import ExactIndex, as_vectors, scaled, unit_scales
from weakbench_plugins.parameters import PositiveShare, Seed
from weakbench_plugins.solvers.kmeans import kmeans, nearest

# Numbers of results for which the search is calibrated.
DEPTHS = (10, 100)
LEAST_IMAGES = 1000
SAMPLES_PER_CELL = 40
CODEBOOK_SAMPLES = 2048
TRIAL_QUERIES = 500
LEAST_PROBES = 8
# For each result. Where more would be needed, the codes say too little and the scan is exact.
MOST_CANDIDATES = 64
QUERIES_AT_ONCE = 256
# The only width that faiss scans in the processor's registers.
BITS = 4


class IvfPq:
    """Searches the nearest cells by short codes, and ranks the best candidates by their true cosine.

    k-means cuts the unit vectors into sqrt(n) cells. A vector's residual from its centre is coded with 4 bits
    for each pair of numbers, and faiss scans those codes.

    `fit` searches exactly for some of the database's own vectors. It then chooses how many cells to visit, and
    how many candidates to rank, so that such queries find a share `recall` of their true neighbours.
    """

    citation = "Jegou, Douze and Schmid, Product Quantization for Nearest Neighbor Search, IEEE TPAMI 2011"
    requires = {"faiss": 'pip install ".[faiss]"'}
    notes = [f"only the best {DEPTHS[-1]} images are listed, and the others tie for last"]
    _scanner: Any = None

    def __init__(self, recall: PositiveShare = 0.97, random_state: Seed = None) -> None:
        self.recall = recall
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        """Without faiss's own object, which is made again from the arrays."""
        return vars(self) | {"_scanner": None}

    def fit(self, database: Array, learn_from: Array | None = None) -> Self:
        check_annotations(self)
        self.exact_, self._scanner = ExactIndex().fit(database), None
        self.efforts_: dict[int, tuple[int, int]] = {}
        """For each number of results: the cells to visit, and the candidates to rank."""
        n = len(self.exact_.database_)
        rng = np.random.default_rng(self.random_state)
        rows = rng.permutation(np.arange(n)[slice(None) if learn_from is None else np.asarray(learn_from)])
        if len(rows) >= LEAST_IMAGES and self.recall < 1:
            trials, n_cells = np.sort(rows[:TRIAL_QUERIES]), round(len(rows) ** 0.5)
            self._learn(self._units(rows[TRIAL_QUERIES:][: SAMPLES_PER_CELL * n_cells]), n_cells, rng)
            self._encode()
            self._calibrate(trials)
        return self

    def search(self, queries: Array, top: int | None = None) -> tuple[Array, Array]:
        """Exact where no effort was found for so many results."""
        top = DEPTHS[-1] if top is None else top
        effort = next((effort for depth, effort in self.efforts_.items() if 0 < top <= depth), None)
        if effort is None:
            return self.exact_.search(queries, top)
        queries = as_vectors(queries, self.centres_.shape[1])
        return self._search(scaled(queries, unit_scales(queries, "l2")), top, *effort)

    def _units(self, rows: Array) -> Array:
        database, units = (
            self.exact_.database_,
            np.empty((len(rows), self.exact_.database_.shape[1]), np.float32),
        )
        for unit, row in zip(units, rows, strict=True):
            unit[:] = database[row] * self.exact_.scales_[row]
            release_pages(database[row])
        return units

    def _learn(self, sample: Array, n_cells: int, rng: np.random.Generator) -> None:
        import faiss

        self.centres_ = kmeans(sample, n_cells, int(rng.integers(2**31)))
        few = sample[-CODEBOOK_SAMPLES:]
        residuals = _padded(few - self.centres_[nearest(few, self.centres_)])
        coder = faiss.ProductQuantizer(width := residuals.shape[1], width // 2, BITS)
        coder.cp.seed, coder.cp.min_points_per_centroid = int(rng.integers(2**31)), 1
        coder.train(residuals)
        self.codebooks_ = faiss.vector_to_array(coder.centroids).reshape(width // 2, 1 << BITS, 2)

    def _coder(self) -> Any:
        import faiss

        pairs = _padded(self.centres_[:0]).shape[1] // 2
        coder = faiss.ProductQuantizer(2 * pairs, pairs, BITS)
        faiss.copy_array_to_vector(self.codebooks_.reshape(2 * pairs << BITS), coder.centroids)
        return coder

    def _encode(self) -> None:
        coder, codes, database = self._coder(), ArrayWriter(), self.exact_.database_
        self.cells_ = np.empty(len(database), np.int32)
        for rows, block in row_blocks(database):
            units = scaled(block, self.exact_.scales_[rows])
            self.cells_[rows] = nearest(units, self.centres_)
            units -= self.centres_[self.cells_[rows]]
            codes.append(coder.compute_codes(_padded(units)))
        self.codes_ = codes.finish()

    def _load(self) -> Any:
        import faiss

        coder, n_cells, metric = self._coder(), len(self.centres_), faiss.METRIC_INNER_PRODUCT
        # faiss reads through bare pointers, so a damaged file must not reach it.
        if self.codes_.shape != (len(self.cells_), coder.code_size) or self.codes_.dtype != np.uint8:
            raise InputError("The index's codes don't fit its codebooks. Make it again.")
        centres = faiss.IndexFlatIP(coder.d)
        centres.add(_padded(self.centres_))
        lists = faiss.IndexIVFPQ(centres, coder.d, n_cells, coder.M, BITS, metric)
        lists.pq, lists.is_trained, lists.ntotal = coder, True, len(self.cells_)
        order = np.argsort(self.cells_.astype(np.min_scalar_type(n_cells)), kind="stable")
        for cell, members in enumerate(
            np.split(order, self.cells_[order].searchsorted(np.arange(1, n_cells)))
        ):
            codes = self.codes_.take(members, axis=0)
            lists.invlists.add_entries(cell, len(members), faiss.swig_ptr(members), faiss.swig_ptr(codes))
        release_pages(self.codes_)
        scanner = faiss.IndexIVFPQFastScan(lists)
        # It points into both.
        scanner.referenced_objects = [centres, lists]
        return scanner

    def _closeness(self, units: Array) -> tuple[Array, Array]:
        """Each query's product with each centre, and a number that is lower the nearer the centre is."""
        products = units @ self.centres_.T
        return products, np.vecdot(self.centres_, self.centres_) / 2 - products

    def _search(self, units: Array, top: int, n_probes: int, n_candidates: int) -> tuple[Array, Array]:
        self._scanner = self._scanner or self._load()
        self._scanner.nprobe, database, scales = n_probes, self.exact_.database_, self.exact_.scales_
        positions, scores = np.empty((len(units), top), np.int32), np.empty((len(units), top), np.float32)
        for first in range(0, len(units), QUERIES_AT_ONCE):
            products, distances = self._closeness(batch := units[first : first + QUERIES_AT_ONCE])
            # Nearest first, so that the scan soon knows which codes to pass over.
            cells = distances.argsort()[:, :n_probes].copy()
            offsets = np.take_along_axis(products, cells, axis=1)
            _, candidates = self._scanner.search_preassigned(_padded(batch), n_candidates, cells, offsets)
            for query, found in enumerate(candidates, first):
                if len(found := np.sort(found[found >= 0])) < top:
                    positions[query], scores[query] = self.exact_.search(units[query : query + 1], top)
                    continue
                cosines = database[found] @ units[query] * scales[found]
                best = np.argsort(-cosines, kind="stable")[:top]
                positions[query], scores[query] = found[best], cosines[best]
        return positions, scores

    def _calibrate(self, trials: Array) -> None:
        """Three quarters of the misses that `recall` allows may lie in cells that aren't visited."""
        units = self._units(trials)
        neighbours, true_scores = (part[:, 1:] for part in self.exact_.search(units, DEPTHS[-1] + 1))
        turns = self._closeness(units)[1].argsort().argsort()
        needed = np.take_along_axis(turns, self.cells_[neighbours], axis=1) + 1
        for depth in DEPTHS:
            enough = np.quantile(needed[:, :depth], 1 - 0.75 * (1 - self.recall), method="higher")
            n_probes, n_candidates = int(max(enough, LEAST_PROBES)), 4 * depth
            while n_candidates <= MOST_CANDIDATES * depth:
                # A query's best result is itself. By score, since any of several copies will do.
                scores = self._search(units, depth + 1, n_probes, n_candidates)[1][:, 1:]
                if np.mean(scores >= true_scores[:, depth - 1 : depth] - 1e-6) >= self.recall:
                    self.efforts_[depth] = n_probes, n_candidates
                    break
                n_candidates *= 2


def _padded(vectors: Array) -> Array:
    """With zeros, to fill a whole number of bytes of code."""
    return np.pad(vectors, [(0, 0), (0, extra)]) if (extra := -vectors.shape[1] % 4) else vectors
