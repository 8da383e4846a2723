"""The plain visual vocabulary."""

from typing import Self

from scipy.sparse import csr_array

from weakbench import Array, check_annotations
from weakbench_plugins.checks import as_rows, as_sample
from weakbench_plugins.parameters import (
    Count,
    Seed,
)
from weakbench_plugins.solvers.kmeans import kmeans, nearest
from weakbench_plugins.solvers.one_hot import one_hot


class KMeansDictionary:
    """Codes each descriptor by the nearest of the words that k-means finds."""

    citation = "Csurka, Dance, Fan, Willamowski and Bray, Visual Categorization with Bags of Keypoints, 2004"
    codes_batches = True

    def __init__(self, n_words: Count = 1024, random_state: Seed = None) -> None:
        self.n_words = n_words
        self.random_state = random_state

    def fit(self, descriptors: Array) -> Self:
        check_annotations(self)
        self.components_ = kmeans(as_sample(descriptors, self.n_words), self.n_words, self.random_state)
        return self

    def transform(self, descriptors: Array) -> Array:
        return self.sparse_transform(descriptors).toarray()

    def sparse_transform(self, descriptors: Array) -> csr_array:
        words = nearest(as_rows(descriptors, self.components_.shape[1]), self.components_)
        return one_hot(words, len(self.components_))
