"""Search with a hierarchical vocabulary."""

from collections import deque

import numpy as np

from weakbench import Array
from weakbench_plugins.checks import as_rows
from weakbench_plugins.compiling import njit
from weakbench_plugins.dictionaries.approximate_kmeans import grouped
from weakbench_plugins.indexes.exact import Norm
from weakbench_plugins.indexes.inverted_file import InvertedFile
from weakbench_plugins.indexes.postings import Block
from weakbench_plugins.parameters import (
    Amount,
    Count,
    Seed,
    Several,
)
from weakbench_plugins.solvers.kmeans import kmeans, nearest

# k-means holds two float32 copies of its rows, and a few centres need no more than these.
MOST_ROWS = 1 << 20


class VocabularyTree(InvertedFile):
    """Searches an inverted file over the nodes of a k-means tree.

    Recursive k-means with at most `n_words` leaves. A descriptor descends to the nearest child at each
    level, and counts for every node on its way.

    Nodes are numbered breadth first. Node i has the centre `centres_[i]`, and its children run from
    `children_[i]` up to `children_[i + 1]`.
    """

    citation = "Nister and Stewenius, Scalable Recognition with a Vocabulary Tree, CVPR 2006"

    def __init__(
        self,
        n_words: Count = 20_000,
        branching: Several = 10,
        norm: Norm = "l1",
        random_state: Seed = None,
        square_root: bool = False,
        floor: Amount = 0.5,
    ) -> None:
        self.n_words = n_words
        self.branching = branching
        self.norm = norm
        self.random_state = random_state
        self.square_root = square_root
        self.floor = floor

    def _learn(self, sample: Array) -> None:
        rng = np.random.default_rng(self.random_state)
        centres, children = [np.zeros((1, sample.shape[1]), np.float32)], [1]
        waiting = deque([(np.arange(len(sample)), self.n_words)])
        while waiting:
            rows, leaves = waiting.popleft()
            k = min(_n_children(leaves, self.branching), len(rows))
            if k < 2:
                children.append(children[-1])
                continue
            members = sample[rows] if len(rows) < len(sample) else sample
            centres.append(
                kmeans(as_rows(members[:: -(-len(rows) // MOST_ROWS)]), k, int(rng.integers(2**31)))
            )
            children.append(children[-1] + k)
            order, starts = grouped(nearest(members, centres[-1]), k)
            waiting.extend((rows[order[starts[i] : starts[i + 1]]], (leaves + i) // k) for i in range(k))
        self.centres_, self.children_ = np.concatenate(centres), np.array(children)

    def _encode(self, descriptors: Array, positions: Array, images: Array) -> Block:
        path = [(_descend(as_rows(descriptors, self.width_), self.centres_, self.children_), images)]
        while (below_root := path[-1][0] > 0).any():
            nodes, owners = (column[below_root] for column in path[-1])
            path.append((self.children_.searchsorted(nodes, "right") - 1, owners))
        return self._counted(*map(np.concatenate, zip(*path, strict=True)))

    @property
    def _n_lists(self) -> int:
        return len(self.centres_)


def _n_children(leaves: int, branching: int) -> int:
    """`branching`, or fewer where that lets the levels below branch fully: 20,000 leaves are 2 x 10^4."""
    while leaves > branching:
        leaves = -(-leaves // branching)
    return leaves


@njit(cache=True, nogil=True, fastmath=True)
def _descend(X: Array, centres: Array, children: Array) -> Array:
    leaves = np.zeros(len(X), np.int32)
    for i in range(len(X)):
        node = 0
        while children[node] < children[node + 1]:
            first, last, least = children[node], children[node + 1], np.float32(0)
            for child in range(first, last):
                distance = np.float32(0)
                for j in range(X.shape[1]):
                    distance += (X[i, j] - centres[child, j]) ** 2
                if child == first or distance < least:
                    node, least = child, distance
        leaves[i] = node
    return leaves
