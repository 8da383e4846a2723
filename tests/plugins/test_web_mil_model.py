from itertools import combinations, product

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import weakbench
from mil_reference import dual_optimum, primal_optimum
from weakbench_plugins.solvers import bag_spaces, bag_svm
from weakbench_plugins.solvers.bag_spaces import bag_space
from weakbench_plugins.solvers.bag_svm import solve_bag_svm
from weakbench_plugins.solvers.cutting_plane import Bags, classifier, most_violated, solve_mil

CATEGORIES = np.repeat([0, 1, 2], 3)
RIVALS = CATEGORIES[:, None] != CATEGORIES


def searches(size=20, noise=0.3, seed=0, spread=0.4):
    """Nine bags in three categories. The last images of each bag show another category."""
    rng = np.random.default_rng(seed)
    centres = np.eye(12)[:9] + np.eye(12)[9 + CATEGORIES]
    bags = np.repeat(np.arange(9), size)
    correct = np.tile(np.arange(size) < round((1 - noise) * size), 9)
    shown = np.where(correct, bags, (bags // 3 * 3 + rng.integers(3, 9, len(bags))) % 9)
    return centres[shown] + spread * rng.normal(size=(len(bags), 12)), CATEGORIES[bags], bags, correct


def small_bags(seed=0):
    X, _, bags, _ = searches(size=10, seed=seed, spread=1.0)
    return Bags(X, bags, np.full(9, 7))


def random_selection(bags, seed):
    return bags.select(np.random.default_rng(seed).random(len(bags.X)), np.ones(len(bags.X), bool))


@pytest.fixture(params=["kernels", "kernels and short lists", "points and short lists"])
def each_way_of_solving(request, monkeypatch):
    if "short" in request.param:
        monkeypatch.setattr(bag_svm, "LISTED_RIVALS", 2)
    if "points" in request.param:
        monkeypatch.setattr(bag_spaces, "MOST_BAGS_IN_KERNELS", 0)


@pytest.mark.usefixtures("each_way_of_solving")
@pytest.mark.parametrize("cost", [0.1, 1.0, 100.0, np.geomspace(0.1, 30, 9)])
def test_one_selection_reaches_the_primal_optimum(cost):
    bags = small_bags()
    means = bags.means(random_selection(bags, 0))
    ours = solve_bag_svm(bag_space([means]), CATEGORIES, 0.7, cost, tolerance=1e-9)
    optimum, W = primal_optimum(means, RIVALS, 0.7, cost)
    assert ours.converged
    assert ours.objective == pytest.approx(optimum, rel=1e-6)
    np.testing.assert_allclose(classifier(ours, [means]), W, atol=1e-3 * np.abs(W).max())


@pytest.mark.usefixtures("each_way_of_solving")
@pytest.mark.parametrize("cost", [0.1, 1.0, 100.0])
def test_several_selections_reach_the_multiple_kernel_optimum(cost):
    bags = small_bags()
    means = [bags.means(random_selection(bags, seed)) for seed in range(4)]
    kernels = np.array([selected @ selected.T for selected in means])
    ours = solve_bag_svm(bag_space(means), CATEGORIES, 0.7, cost, tolerance=1e-6)
    assert ours.converged
    assert ours.objective == pytest.approx(dual_optimum(kernels, RIVALS, 0.7, cost), rel=1e-5)


def test_the_objective_never_rises_and_every_selection_is_feasible():
    bags = small_bags()
    solution = solve_mil(bags, CATEGORIES, 0.7, 10.0)
    assert len(solution.objectives) > 2
    assert (np.diff(solution.objectives) <= 1e-3 * solution.objectives[0]).all()
    assert solution.objectives[-1] < solution.objectives[0]
    assert (solution.selections.reshape(-1, 9, 10).sum(axis=2) == 7).all()
    assert solution.weights.sum() == pytest.approx(1)
    assert solve_mil(bags, CATEGORIES, 0.7, 10.0, max_selections=2).stop_reason == "max_selections"


@pytest.mark.parametrize("seed", range(5))
def test_the_selection_step_never_descends(seed):
    bags = small_bags(seed)
    start = random_selection(bags, seed)
    B = solve_bag_svm(bag_space([bags.means(start)]), CATEGORIES, 0.7, 1.0).B
    end = most_violated(bags, B, start)
    assert np.linalg.norm(B.T @ bags.means(end)) > np.linalg.norm(B.T @ bags.means(start))
    assert np.array_equal(most_violated(bags, B, end), end)


def test_the_selection_step_finds_what_enumeration_finds_on_clear_data():
    X = np.array([[1, 0], [0.9, 0.2], [-1, 0.1], [-1, 0], [1, 0.3], [-0.8, 0.1]])
    bags, teams = Bags(X, np.repeat([0, 1], 3), np.array([2, 2])), np.arange(2)
    B = solve_bag_svm(bag_space([bags.means(np.ones(6, bool))]), teams, 0.7, 1.0).B
    feasible = [
        np.isin(range(6), a + b) for a, b in product(combinations(range(3), 2), combinations(range(3, 6), 2))
    ]
    best = max(feasible, key=lambda selection: np.linalg.norm(B.T @ bags.means(selection)))
    assert np.array_equal(solve_mil(bags, teams, 0.7, 1.0).selections[0], best)


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"), [(1, 0, np.float32), (1e3, 5e3, np.float64), (1e-3, 0, float)]
)
def test_planted_outliers_are_dropped_and_subcategories_named(scale, shift, dtype):
    X, y, bags, correct = searches(spread=0.2)
    model = weakbench.create("classifier", "web-mil").fit(
        (X * scale + shift).astype(dtype), y, bags=5 * bags + 2
    )
    assert model.converged_
    assert np.bincount(bags[model.keep_]).tolist() == [14] * 9
    assert correct[model.keep_].mean() > 0.97
    fresh, fresh_y, fresh_bags, _ = searches(noise=0, seed=1, spread=0.2)
    fresh = fresh * scale + shift
    found = (model.predict_subcategory(fresh) - 2) // 5
    assert model.score(fresh, fresh_y) > 0.97
    assert np.array_equal(CATEGORIES[found], model.predict(fresh))
    assert np.array_equal(model.decision_function(fresh).argmax(axis=1), model.predict(fresh))
    assert (found == fresh_bags).mean() > 0.6


def test_images_past_the_bag_fill_the_budget_but_never_teach():
    X, y, bags, correct = searches(size=60, spread=0.2)
    ranks = np.random.default_rng(0).permutation(60)[np.arange(540) % 60]
    side = {"bags": bags, "ranks": ranks, "budget": np.full(3, 120)}
    model = weakbench.create("noise_filter", "web-mil", bag_size=20).fit(X, y, **side)
    assert np.bincount(bags[model.keep_]).tolist() == [40] * 9
    assert correct[model.keep_].mean() > 0.95
    late = np.flatnonzero(ranks >= 20)
    X[late] = X[late[::-1]]
    twin = weakbench.create("classifier", "web-mil", bag_size=20).fit(X, y, **side)
    np.testing.assert_allclose(twin.coef_, model.coef_, atol=1e-9)


def test_every_image_can_teach_whatever_its_rank():
    X, y, bags, _ = searches(size=60)
    ranked = weakbench.create("classifier", "web-mil", bag_size="all").fit(
        X, y, bags, ranks=np.arange(540) % 60
    )
    np.testing.assert_array_equal(
        ranked.coef_, weakbench.create("classifier", "web-mil").fit(X, y, bags).coef_
    )


@pytest.mark.parametrize("budget", [None, np.full(3, 42)])
def test_selection_by_margin_takes_the_widest_whatever_their_bag(budget):
    X, y, bags, correct = searches(spread=0.2)
    model = weakbench.create("classifier", "web-mil", select_by="margin").fit(X, y, bags, budget=budget)
    scores = model.decision_function(X)
    rivals = [np.delete(row, label).max() for row, label in zip(scores, y, strict=True)]
    np.testing.assert_allclose(model.scores_, scores[np.arange(180), y] - rivals)
    assert np.bincount(y[model.keep_]).tolist() == [42] * 3 and correct[model.keep_].mean() > 0.95
    for label in range(3):
        own, kept = model.scores_[y == label], model.keep_[y == label]
        assert own[kept].min() > own[~kept].max()


@pytest.mark.parametrize("balanced", [False, True])
def test_a_balanced_model_ignores_how_many_images_a_class_has(balanced):
    X, y, bags, _ = searches(noise=0)
    model = weakbench.create("classifier", "web-mil", eta=1.0, balanced=balanced)
    once = model.fit(X, y, bags).decision_function(X)
    rows = np.repeat(np.arange(len(y)), np.where(y == 0, 5, 1))
    assert np.allclose(model.fit(X[rows], y[rows], bags[rows]).decision_function(X), once) == balanced


def test_siblings_compete_when_asked_or_when_there_is_one_category():
    X, categories, y, _ = searches(noise=0, spread=0.2)
    apart = weakbench.create("classifier", "web-mil", C1=10).fit(X, y, categories=categories)
    rivals = weakbench.create("classifier", "web-mil", C1=10, siblings_compete=True).fit(
        X, y, categories=categories
    )
    alone = weakbench.create("classifier", "web-mil", C1=10).fit(X, y, categories=np.zeros_like(y))

    def lead_over_siblings(model):
        scores = model.decision_function(X).reshape(9, 20, 9).mean(axis=1)
        return np.min(scores.diagonal()[:, None] - scores, where=~RIVALS & ~np.eye(9, dtype=bool), initial=9)

    assert rivals.score(X, y) > 0.97
    assert lead_over_siblings(rivals) > 0.8 > 0.6 > lead_over_siblings(apart)
    np.testing.assert_array_equal(alone.coef_, rivals.coef_)
    assert alone.notes and not rivals.notes


def test_the_background_is_kept_whole_and_bags_may_hold_one_image():
    X, y, bags, _ = searches(size=6, noise=0, spread=0.2)
    keep = weakbench.create("noise_filter", "web-mil").fit(X, y, bags=bags, background=2).keep_
    assert np.bincount(y[keep]).tolist() == [12, 12, 18]
    singles = weakbench.create("classifier", "web-mil").fit(X, y, bags=np.arange(54), budget=np.full(3, 10))
    assert np.bincount(y[singles.keep_]).tolist() == [10] * 3
    assert singles.score(X, y) > 0.95


def test_identical_images_give_finite_scores():
    model = weakbench.create("classifier", "web-mil").fit(
        np.ones((8, 3)), np.arange(8) % 2, bags=np.arange(8) % 4
    )
    assert np.isfinite(model.scores_).all() and np.isfinite(model.coef_).all()


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"eta": 1.5}, np.arange(4), "eta"),
        ({"C1": 0}, np.arange(4), "C1"),
        ({}, np.zeros(4), "two classes"),
        ({}, np.arange(300_003) // 3, "at most 100,000 bags"),
    ],
)
def test_bad_input_names_its_cause(params, y, message):
    with pytest.raises(weakbench.InputError, match=message):
        weakbench.create("classifier", "web-mil", **params).fit(np.zeros((len(y), 2)), y)


def test_it_follows_the_conventions_of_scikit_learn():
    check_estimator(weakbench.create("classifier", "web-mil"), on_skip=None)
