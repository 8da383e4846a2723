"""The attribute-guided dictionaries."""

from copy import deepcopy

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, ndtr, softmax

import weakbench
from weakbench_plugins.dictionaries import hmrf, word_costs
from weakbench_plugins.dictionaries.hmrf import attribute_mapping
from weakbench_plugins.solvers.kmeans import nearest_k

N_IMAGES, N_WORDS = 120, 48
RNG = np.random.default_rng(0)
SCENES = RNG.integers(4, size=N_IMAGES)
IMAGE_IDS = np.repeat(np.arange(N_IMAGES), 30)
X = RNG.gamma(0.6, size=(len(IMAGE_IDS), 16)) * RNG.uniform(0.5, 2, (4, 16))[SCENES[IMAGE_IDS]]
X /= np.linalg.norm(X, axis=1, keepdims=True)
LOGITS = RNG.normal(size=(4, 50))[SCENES] + RNG.normal(size=(N_IMAGES, 50))
ATTRIBUTES = {
    "softmax": softmax(3 * LOGITS, axis=1),
    "dense sigmoid": expit(LOGITS + 2),
    "rising together": expit(np.tile(LOGITS[:, :1], 50)),
    "nearly constant": 0.5 + 1e-4 * LOGITS,
    "constant": np.full(LOGITS.shape, 0.7),
    "zero": np.zeros(LOGITS.shape),
    "single": (SCENES == 0)[:, None],
}
both = pytest.mark.parametrize("name", ["hmrf", "hmrf-sparse", "approximate-hmrf"])


def fitted(name, attributes=None, **params):
    dictionary = weakbench.create("dictionary", name, n_words=N_WORDS, random_state=0, **params)
    return dictionary.fit(X, IMAGE_IDS, attributes)


def effective_words(codes):
    shares = codes.sum(axis=0) / codes.sum()
    return 1 / np.sum(shares**2)


def exact_costs(dictionary, row):
    costs = dictionary.alpha_ * np.exp(-dictionary.mapping_.astype(float) * row[:, None]).sum(axis=0)
    return costs - costs.min()


@both
@pytest.mark.parametrize("kind", ATTRIBUTES)
def test_the_default_never_collapses_the_dictionary(name, kind):
    dictionary = fitted(name, ATTRIBUTES[kind])
    codes = dictionary.transform(X, ATTRIBUTES[kind], IMAGE_IDS)
    assert dictionary.words_in_use_ == N_WORDS
    assert effective_words(codes) > 0.8 * effective_words(fitted(name, strength=0).transform(X))


def test_the_printed_mapping_collapses_where_the_conditional_one_holds():
    A = ATTRIBUTES["dense sigmoid"]
    printed, conditional = (
        effective_words(fitted("hmrf", A, strength=0.5, mapping=mapping).transform(X, A, IMAGE_IDS))
        for mapping in ("paper", "conditional")
    )
    assert printed < 0.5 * conditional


@both
def test_constant_attributes_give_the_control(name):
    guided, control = fitted(name, ATTRIBUTES["constant"]), fitted(name, strength=0)
    assert guided.components_ == pytest.approx(control.components_, abs=1e-4)


@pytest.mark.parametrize("name", ["hmrf", "approximate-hmrf"])
def test_hard_codes_minimise_distance_plus_cost(name):
    A = ATTRIBUTES["softmax"]
    dictionary = fitted(name, A, strength=0.3)
    distances = np.sum((X[:300, None] - dictionary.components_) ** 2, axis=2)
    words = dictionary.transform(X[:300], A[5]).argmax(axis=1)
    assert np.array_equal(words, np.argmin(distances + exact_costs(dictionary, A[5]), axis=1))
    assert not np.array_equal(words, distances.argmin(axis=1))


def test_a_large_vocabulary_gives_the_cheapest_word_of_the_nearest_cells_whatever_is_held_at_once(
    monkeypatch,
):
    rng, A = np.random.default_rng(1), ATTRIBUTES["dense sigmoid"]
    many, owners = rng.integers(256, size=(12_000, 8), dtype=np.uint8), rng.integers(N_IMAGES, size=12_000)
    dictionary = weakbench.create("dictionary", "approximate-hmrf", n_words=600, strength=0.3, random_state=0)
    whole = deepcopy(dictionary).fit(many, owners, A)
    for name, size in {"IMAGES_AT_ONCE": 50, "DESCRIPTORS_AT_ONCE": 3000, "ATTRIBUTES_AT_ONCE": 7}.items():
        monkeypatch.setattr(hmrf, name, size)
    monkeypatch.setattr(word_costs, "IMAGES_AT_ONCE", 50)
    monkeypatch.setattr(word_costs, "WORDS_AT_ONCE", 70)
    dictionary.fit(many, owners, A)
    assert dictionary.alpha_ == pytest.approx(whole.alpha_, rel=1e-4)
    assert np.median(np.abs(dictionary.mapping_ - whole.mapping_)) < 1e-4

    some, search = many[:1500].astype(np.float32), dictionary.search_
    cell_of_word = np.repeat(np.arange(len(search.cells_)), np.diff(search.starts_))
    is_met = (nearest_k(some, search.cells_, 8)[0][:, :, None] == cell_of_word).any(axis=1)
    costs = np.array([exact_costs(dictionary, row) for row in A])[owners[:1500]]
    totals = np.where(is_met, np.sum((some[:, None] - dictionary.components_) ** 2, axis=2) + costs, np.inf)
    words = dictionary.sparse_transform(some, A, owners[:1500]).indices
    assert totals[np.arange(1500), words] == pytest.approx(totals.min(axis=1), rel=1e-3)
    assert np.mean(words != search.predict(some)) > 0.05


@pytest.mark.parametrize("kind", ["softmax", "dense sigmoid", "nearly constant"])
def test_costs_are_the_sums_of_exponentials(kind):
    A, M = np.float32(ATTRIBUTES[kind]), np.random.default_rng(0).random((50, 600), np.float32)
    exact = np.exp(-A.astype(float)[:, :, None] * M).sum(axis=1)
    exact -= exact.min(axis=1, keepdims=True)
    costs = word_costs.WordCosts(A, M)
    assert np.abs(costs.whole() - exact).max() < 2e-3 * exact.std()
    assert costs.mean_spread() == pytest.approx(exact.std(axis=1).mean(), rel=1e-3)


def test_sparse_codes_are_optimal_within_their_bounds():
    A, long = ATTRIBUTES["softmax"], 4 * X[:100]
    dictionary = fitted("hmrf-sparse", A, strength=0.3)
    codes, words = dictionary.transform(long, A[5]), dictionary.components_
    slopes = (long - codes @ words) @ words.T - (0.3 + exact_costs(dictionary, A[5])) / 2
    assert codes == pytest.approx((codes + slopes).clip(0, 1), abs=1e-3)
    assert codes.max() == 1


@both
def test_a_batch_gives_each_image_its_own_codes(name):
    A = ATTRIBUTES["softmax"]
    dictionary = fitted(name, A)
    alone = [dictionary.transform(X[image == IMAGE_IDS], A[image]) for image in (2, 7)]
    rows = np.isin(IMAGE_IDS, (2, 7))
    assert dictionary.transform(X[rows], A, IMAGE_IDS[rows]) == pytest.approx(np.vstack(alone), abs=1e-4)


def test_strength_is_the_spread_of_costs_over_the_error_and_alpha_is_frozen():
    A = ATTRIBUTES["softmax"]
    dictionary = fitted("hmrf", A, strength=0.2, rounds=1)
    words = weakbench.create("dictionary", "kmeans", n_words=N_WORDS, random_state=0).fit(X).components_
    error = np.sum((X[:, None] - words) ** 2, axis=2).min(axis=1).mean()
    assert np.mean([exact_costs(dictionary, row).std() for row in A]) / error == pytest.approx(0.2, rel=1e-3)
    assert fitted("hmrf", A, strength=0.2).alpha_ == dictionary.alpha_


@both
def test_equalized_attributes_are_the_normal_ranks_of_their_logits(name):
    A, by_hand = expit(LOGITS - 5), ndtr((LOGITS - LOGITS.mean(axis=0)) / LOGITS.std(axis=0))
    equalizing, plain = fitted(name, A, equalize=True, rounds=1), fitted(name, by_hand, rounds=1)
    assert equalizing.mapping_ == pytest.approx(plain.mapping_, abs=1e-3)
    del plain.equalize  # As weakbench 0.1 saved it.
    assert equalizing.transform(X[:30], A[3]) == pytest.approx(plain.transform(X[:30], by_hand[3]), abs=1e-2)


def test_mappings_by_hand():
    A, frequencies = np.array([[1.0], [0.0]]), csr_array([[0.8, 0.2, 0, 0], [0.8, 0, 0.2, 0]])
    assert attribute_mapping(A, frequencies, "paper")[0] == pytest.approx([1, 0.25, 0, 0])
    assert attribute_mapping(A, frequencies, "conditional")[0] == pytest.approx([0.5, 1, 0, 0.5])
    costs = word_costs.WordCosts(np.float32([[1]]), np.float32([[0, 1]])).whole()
    assert costs[0] == pytest.approx([1 - np.exp(-1), 0], abs=1e-4)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [(None, "needs image attributes"), (LOGITS, r"\[0, 1\]"), (ATTRIBUTES["softmax"][:5], "image_ids")],
)
def test_bad_attributes_are_refused(attributes, message):
    with pytest.raises(weakbench.InputError, match=message):
        fitted("hmrf", attributes)
