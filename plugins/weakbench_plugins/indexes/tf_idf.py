"""Plain bag-of-words search."""

from weakbench import Array
from weakbench_plugins.dictionaries.approximate_kmeans import ApproximateKMeans
from weakbench_plugins.indexes.exact import Norm
from weakbench_plugins.indexes.inverted_file import InvertedFile
from weakbench_plugins.indexes.postings import Block
from weakbench_plugins.parameters import Amount, Count, Seed


class TfIdfIndex(InvertedFile):
    """Searches an inverted file by the tf-idf vectors of a flat vocabulary.

    The vocabulary comes from approximate k-means.
    """

    citation = (
        "Sivic and Zisserman, Video Google: A Text Retrieval Approach to Object Matching in Videos, ICCV 2003"
    )

    def __init__(
        self,
        n_words: Count = 20_000,
        norm: Norm = "l2",
        n_probes: Count = 8,
        random_state: Seed = None,
        square_root: bool = False,
        floor: Amount = 0.5,
    ) -> None:
        self.n_words = n_words
        self.norm = norm
        self.n_probes = n_probes
        self.random_state = random_state
        self.square_root = square_root
        self.floor = floor

    def _learn(self, sample: Array) -> None:
        vocabulary = ApproximateKMeans(self.n_words, self.n_probes, random_state=self.random_state)
        self.vocabulary_ = vocabulary.fit(sample)

    def _encode(self, descriptors: Array, positions: Array, images: Array) -> Block:
        return self._counted(self.vocabulary_.predict(descriptors), images)
