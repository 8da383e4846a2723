"""Search structures."""

import weakbench


@weakbench.hookimpl
def weakbench_indexes() -> dict[str, str]:
    return {
        "exact": f"{__name__}.exact:ExactIndex",
        "hamming": f"{__name__}.hamming:HammingEmbedding",
        "inverted-file": f"{__name__}.tf_idf:TfIdfIndex",
        "ivf-pq": f"{__name__}.ivf_pq:IvfPq",
        "vocab-tree": f"{__name__}.vocabulary_tree:VocabularyTree",
    }
