import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import weakbench
from pictures import photograph
from weakbench.base import disk_arrays
from weakbench_plugins.indexes import inverted_file, postings, vocabulary_tree
from weakbench_plugins.solvers.kmeans import nearest

NAMES = ["inverted-file", "vocab-tree", "hamming"]
EMPTY = np.zeros((0, 64), np.uint8), np.zeros((0, 4), np.float32)
BIN = 2 * np.pi / 64


def image(rng, n=40):
    sizes, angles = 2 ** rng.uniform(2, 5, n), (rng.integers(64, size=n) + 0.5) * BIN
    positions = np.column_stack([rng.uniform(0, 100, (n, 2)), sizes, angles]).astype(np.float32)
    return rng.integers(0, 256, (n, 64), dtype=np.uint8), positions


@pytest.fixture(scope="module")
def database():
    rng = np.random.default_rng(0)
    return [image(rng, rng.integers(30, 60)) for _ in range(80)]


def fitted(name, database, learn_from=None, **params):
    index = weakbench.create("index", name, **{"n_words": 64, "random_state": 0} | params)
    return index.fit(database, learn_from)


def scores_of(index, queries):
    positions, scores = index.search(queries)
    assert (np.diff(scores) <= 0).all()
    return np.take_along_axis(scores, np.argsort(positions), axis=1)


def tf_idf(counts):
    return counts * np.log(len(counts) / np.maximum((counts > 0).sum(axis=0), 1))


def moved(pair, turn=0.0, zoom=1.0):
    return pair[0], pair[1] * np.column_stack(np.broadcast_arrays(1, 1, zoom, 1)) + np.outer(
        turn, [0, 0, 0, 1]
    )


def test_the_inverted_file_gives_the_cosine_of_dense_tf_idf_vectors(database, monkeypatch):
    monkeypatch.setattr(inverted_file, "BATCH_DESCRIPTORS", 500)
    index = fitted("inverted-file", database, floor=0)
    words = index.vocabulary_.components_
    vectors = tf_idf(np.array([np.bincount(nearest(found, words), minlength=64) for found, _ in database]))
    np.testing.assert_allclose(scores_of(index, database), cosine_similarity(vectors), atol=1e-5)


def tree_path(tree, descriptor):
    path = [0]
    while len(children := np.arange(*tree.children_[path[-1] : path[-1] + 2])):
        path.append(children[np.linalg.norm(tree.centres_[children] - descriptor, axis=1).argmin()])
    return path


def test_the_tree_counts_every_node_on_a_path_and_scores_by_l1_distance(database):
    tree = fitted("vocab-tree", database, branching=4)
    counts = np.zeros((len(database), len(tree.centres_)))
    for row, (descriptors, _) in zip(counts, database, strict=True):
        for descriptor in descriptors:
            row[tree_path(tree, descriptor)] += 1
    vectors = tf_idf(counts)
    vectors /= vectors.sum(axis=1, keepdims=True)
    distances = np.abs(vectors[:5, None] - vectors).sum(axis=2)
    np.testing.assert_allclose(scores_of(tree, database[:5]), 1 - distances / 2, atol=1e-5)
    assert len(tree.centres_) == 1 + 4 + 16 + 64
    assert tree.idf_[0] == 0


def test_the_tree_is_not_flat_k_means(database):
    tree = fitted("vocab-tree", database, n_words=50, branching=4)
    leaves, descriptors = np.flatnonzero(np.diff(tree.children_) == 0), database[0][0]
    reached = np.array([tree_path(tree, descriptor)[-1] for descriptor in descriptors])
    assert len(leaves) == 50
    assert np.diff(tree.children_).max() == 4
    assert (reached != leaves[nearest(descriptors, tree.centres_[leaves])]).any()


def test_each_bit_halves_each_word(database):
    index = fitted("hamming", database)
    bits = np.unpackbits(index.lists_.entries["signature"].copy().view(np.uint8)).reshape(-1, 64)
    for word in np.split(bits, index.lists_.starts[1:-1]):
        assert np.abs(word.sum(axis=0) - len(word) / 2).max() <= 0.5
    np.testing.assert_allclose(index.projection_ @ index.projection_.T, np.eye(64), atol=1e-5)


def test_the_widest_threshold_is_tf_idf_on_the_same_vocabulary(database):
    plain, hamming = fitted("inverted-file", database), fitted("hamming", database, threshold=64)
    np.testing.assert_array_equal(plain.vocabulary_.components_, hamming.vocabulary_.components_)
    np.testing.assert_allclose(scores_of(hamming, database), scores_of(plain, database), atol=1e-5)


def test_only_close_signatures_vote(database):
    index = fitted("hamming", database, threshold=26)
    images, signatures = index.lists_.entries["image"], index.lists_.entries["signature"]
    words, own = np.repeat(np.arange(64), np.diff(index.lists_.starts)), images == 0
    close = np.bitwise_count(signatures[own, None] ^ signatures) <= 26
    votes = (close & (words[own, None] == words)).sum(axis=0) * index.idf_[words] ** 2
    expected = np.bincount(images, votes) * index.scales_ * index.scales_[0]
    np.testing.assert_allclose(scores_of(index, database[:1])[0], expected, atol=1e-5)


def test_wgc_rewards_one_rotation_and_one_zoom(database):
    rng, query = np.random.default_rng(1), database[0]
    n = len(query[0])
    queries = [
        query,
        moved(query, turn=37 * BIN),
        moved(query, zoom=2),
        moved(query, turn=rng.uniform(0, 7, n)),
        moved(query, zoom=2 ** rng.uniform(-1, 4, n)),
    ]
    plain, wgc = (scores_of(fitted("hamming", database, wgc=on), queries) for on in (False, True))
    np.testing.assert_allclose(wgc[1:3], wgc[[0, 0]], atol=1e-6)
    assert wgc[0, 0] > 0.8 * plain[0, 0]
    assert (wgc[3:, 0] < wgc[0, 0] / 2).all()
    assert (wgc <= plain + 1e-6).all()


def test_the_prior_prefers_quarter_turns(database):
    index = fitted("hamming", database, wgc=True, prior="quarter-turns", threshold=0)
    upright, quarter, eighth = scores_of(index, [moved(database[0], turn=n * BIN) for n in (0, 16, 8)])[:, 0]
    assert quarter == pytest.approx(upright)
    assert eighth < 0.6 * upright


@pytest.mark.parametrize("name", NAMES)
def test_nothing_is_learned_from_the_queries(name, database):
    learn_from = np.arange(len(database)) >= 5
    others = [image(np.random.default_rng(seed)) for seed in range(1, 6)] + database[5:]
    first, second = fitted(name, database, learn_from), fitted(name, others, learn_from)
    if name == "vocab-tree":
        np.testing.assert_array_equal(first.centres_, second.centres_)
    else:
        np.testing.assert_array_equal(first.vocabulary_.components_, second.vocabulary_.components_)
    if name == "hamming":
        np.testing.assert_array_equal(first.medians_, second.medians_)


@pytest.mark.parametrize("name", NAMES)
def test_images_without_keypoints_match_nothing(name, database):
    index = fitted(name, [EMPTY, *database, EMPTY])
    scores = scores_of(index, [EMPTY, database[3]])
    assert not scores[0].any()
    assert not scores[1, [0, -1]].any()
    assert scores[1].argmax() == 4
    assert not scores_of(index, [EMPTY]).any()


@pytest.mark.parametrize("name", NAMES)
def test_a_starved_vocabulary_is_skipped_and_vectors_are_refused(name, database):
    total = sum(len(descriptors) for descriptors, _ in database)
    with pytest.raises(weakbench.Skip, match=f"200 words need 4,000 .* there are {total:,}"):
        fitted(name, database, n_words=200)
    with pytest.raises(weakbench.InputError, match="descriptor"):
        fitted(name, np.ones((5, 2)))


VARIANTS = pytest.mark.parametrize(
    ("name", "params"), [*((name, {}) for name in NAMES), ("hamming", {"wgc": True, "square_root": True})]
)


@VARIANTS
def test_lists_sorted_on_disk_give_the_same_results(name, params, database, monkeypatch):
    in_memory = fitted(name, database, **params)
    expected = in_memory.search(database)
    monkeypatch.setattr(disk_arrays, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(postings, "BLOCK_ENTRIES", 300)
    monkeypatch.setattr(inverted_file, "BATCH_DESCRIPTORS", 100)
    index = fitted(name, database, **params)
    assert isinstance(index.lists_.entries, np.memmap)
    np.testing.assert_array_equal(index.lists_.entries, in_memory.lists_.entries)
    for found, whole in zip(index.search(database, top=5), expected, strict=True):
        np.testing.assert_allclose(found, whole[:, :5], atol=1e-6)


@VARIANTS
@pytest.mark.parametrize(("kept", "added"), [(range(0, 60, 3), 20), ([], 9), (range(7, 60), 0)])
def test_keeping_and_adding_is_refilling(name, params, database, kept, added, monkeypatch):
    monkeypatch.setattr(postings, "BLOCK_ENTRIES", 300)
    index, new = fitted(name, database[:60], **params), database[60 : 60 + added]
    updated = scores_of(index.keep_and_add(np.array(kept, int), new), database[:9])
    refilled = scores_of(index.refill([database[row] for row in kept] + new), database[:9])
    np.testing.assert_array_equal(updated, refilled)


def test_a_tree_that_learns_its_top_from_some_rows_keeps_all_its_leaves(database, monkeypatch):
    monkeypatch.setattr(vocabulary_tree, "MOST_ROWS", 50)
    tree = fitted("vocab-tree", database, branching=4)
    assert len(tree.centres_) > 80 and tree.search(database[:5], top=1)[0].ravel().tolist() == [0, 1, 2, 3, 4]


def test_the_training_sample_is_uniform_and_bounded(monkeypatch):
    monkeypatch.setattr(inverted_file, "BATCH_DESCRIPTORS", 100)
    images = [(np.arange(start, start + 50)[:, None], np.zeros((50, 4))) for start in range(0, 10_000, 50)]
    sample = inverted_file._sample(images, np.arange(200), 1000, np.random.default_rng(0))
    assert len(sample) == len(np.unique(sample)) == 1000
    assert np.bincount(sample.ravel() // 2500).min() > 210


def test_hamming_beats_tf_idf_on_holidays(real_data):
    paths = weakbench.list_images(real_data / "holidays" / "jpg")[:60]
    sift = weakbench.create("descriptor", "sift")
    database = [sift.describe(weakbench.read_image(path)) for path in paths]
    groups, places = np.divmod([int(path.stem) for path in paths], 100)
    queries = np.flatnonzero(places == 0)

    def reciprocal_rank(name):
        positions, _ = fitted(name, database, places > 0, n_words=1000).search([database[q] for q in queries])
        others = positions[positions != queries[:, None]].reshape(len(queries), -1)
        return np.mean(1 / (1 + (groups[others] == groups[queries, None]).argmax(axis=1)))

    assert reciprocal_rank("hamming") > reciprocal_rank("inverted-file")


@pytest.mark.parametrize("name", NAMES)
def test_one_chance_match_in_a_tiny_image_does_not_outrank_a_true_one(name, database):
    query, other = database[0], image(np.random.default_rng(9), 200)
    seen_again = tuple(np.vstack([own[:12], rest]) for own, rest in zip(query, other, strict=True))
    images = [seen_again, tuple(part[:1] for part in query), *database[1:]]
    plain, floored = (scores_of(fitted(name, images, floor=floor), [query])[0] for floor in (0, 0.5))
    assert floored[1] < plain[1] / 2 and floored[1] < floored[0]
    np.testing.assert_array_equal(floored[2:], plain[2:])
    if name == "hamming":
        assert plain[1] > plain[0]


@pytest.mark.parametrize(("name", "params"), [("inverted-file", {}), ("hamming", {"threshold": 64})])
def test_square_roots_are_taken_of_the_counts(name, params, database):
    index = fitted(name, database, square_root=True, floor=0, **params)
    words = index.vocabulary_.components_
    counts = np.array([np.bincount(nearest(found, words), minlength=64) for found, _ in database])
    expected = cosine_similarity(tf_idf(np.sqrt(counts)))
    np.testing.assert_allclose(scores_of(index, database), expected, atol=1e-5)


def test_root_sift_turns_the_dot_product_into_the_hellinger_kernel():
    picture = photograph(0)
    plain, rooted = (
        weakbench.create("descriptor", "sift", square_root=on).describe(picture)[0] for on in (False, True)
    )
    assert len(plain) and rooted.dtype == np.uint8
    np.testing.assert_allclose(rooted / 512, np.sqrt(plain / plain.sum(axis=1, keepdims=True)), atol=2e-3)
