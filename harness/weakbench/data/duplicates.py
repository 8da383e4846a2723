"""Finding images that are copies of one another.

Equal content always counts. Beyond that, coarse signatures propose a few candidates for each image, and
`likeness` judges those. With the vectors of pretrained features, `edited_copies` are found among the rest.
"""

from collections.abc import Iterator

import numpy as np

from weakbench.base.arrays import Array
from weakbench.base.disk_arrays import taken
from weakbench.data.edited_copies import edited_copies
from weakbench.data.images import Images
from weakbench.data.likeness import same_picture, signatures
from weakbench.data.neighbours import neighbourhoods

MIN_SIGNATURE_COSINE = 0.95
CANDIDATES = 3
BLOCK = 2048
EXACT_UP_TO = 40_000


def find_duplicates(train: Images, test: Images, vectors: Array | None = None) -> Array:
    """(train position, test position) for each training image that has a copy in `test`.

    `vectors` has a row for each training image and then for each test image.
    """
    if vectors is None:
        return _pairs(train, test, np.full(len(train), len(test)))
    pictures = picture_numbers(Images.join(train, test), vectors)
    tested = np.full(len(pictures), -1)
    tested[pictures[len(train) :]] = np.arange(len(test))
    rows = np.flatnonzero(tested[pictures[: len(train)]] >= 0)
    return np.column_stack([rows, tested[pictures[rows]]])


def picture_numbers(images: Images, vectors: Array | None = None, rows: Array | None = None) -> Array:
    """A number for each image, which its copies share. `rows` say where their vectors are, if not in order."""
    from scipy import sparse  # Slow to import, and most runs never get here.

    pairs = duplicates_within(images, vectors, rows)
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(images), len(images)))
    numbers: Array = sparse.csgraph.connected_components(links, directed=False)[1]
    return numbers


def duplicates_within(images: Images, vectors: Array | None = None, rows: Array | None = None) -> Array:
    """Pairs of a later position and an earlier one that link all copies of each picture."""
    plain = _pairs(images, images, np.arange(len(images)))
    if vectors is None:
        return plain
    rest = np.setdiff1d(np.arange(len(images)), plain[:, 0])
    vectors = taken(vectors, rest if rows is None else rows[rest])
    return np.vstack([plain, rest[edited_copies(images.take(rest), vectors)]])


def _pairs(images: Images, others: Images, limits: Array) -> Array:
    """Each image's copy, if it has one among the first `limits[position]` of `others`."""
    if not len(images) or not len(others):
        return np.zeros((0, 2), np.int64)
    distinct, firsts = np.unique(others.digests, return_index=True)
    places = distinct.searchsorted(images.digests).clip(max=len(distinct) - 1)
    equal = (distinct[places] == images.digests) & (firsts[places] < limits)
    partners = np.where(equal, firsts[places], -1)
    theirs = others.thumbnails(np.arange(len(others)))
    # Vectors and tiny images have blank thumbnails.
    if theirs.any():
        ours = theirs if images is others else images.thumbnails(np.arange(len(images)))
        _add_near_copies(partners, ours, theirs, limits)
    rows = np.flatnonzero(partners >= 0)
    return np.column_stack([rows, partners[rows]])


def _add_near_copies(partners: Array, ours: Array, theirs: Array, limits: Array) -> None:
    for rows, members, cosines in _likenesses(ours, theirs, np.where(partners < 0, limits, 0)):
        for _ in range(CANDIDATES):
            best = cosines.argmax(axis=1)
            close = (cosines[np.arange(len(rows)), best] >= MIN_SIGNATURE_COSINE) & (partners[rows] < 0)
            if not close.any():
                break
            rows, best, cosines = rows[close], best[close], cosines[close]
            same = same_picture(ours[rows], theirs[members[best]])
            partners[rows[same]] = members[best[same]]
            cosines[np.arange(len(rows)), best] = -1


def _likenesses(ours: Array, theirs: Array, limits: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Blocks of our rows, of their rows, and of the signatures' cosines, which are -1 past a row's limit."""
    their_signatures = signatures(theirs)
    our_signatures = their_signatures if ours is theirs else signatures(ours)
    is_open = (limits > 0) & our_signatures.any(axis=1)
    # A copy that is missed between two sets would leak, so every pair of those is compared.
    everyone = [(np.arange(len(ours)), np.arange(len(theirs)))]
    for near, members in neighbourhoods(our_signatures, EXACT_UP_TO) if ours is theirs else everyone:
        near = near[is_open[near] & (limits[near] > members[0])]
        candidates, step = their_signatures[members], int(np.clip(2**22 // len(members), 64, BLOCK))
        for start in range(0, len(near), step):
            rows = near[start : start + step]
            ends = members.searchsorted(limits[rows])
            cosines = our_signatures[rows] @ candidates[: ends.max()].T
            cosines[:, ends.min() :][np.arange(ends.min(), ends.max()) >= ends[:, None]] = -1
            yield rows, members, cosines
