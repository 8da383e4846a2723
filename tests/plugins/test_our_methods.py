import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import weakbench
from blobs import blobs, flipped
from weakbench_plugins.classifiers import kernel_ridge
from weakbench_plugins.solvers import label_noise, ridge
from weakbench_plugins.solvers.embedding import embed, similarities
from weakbench_plugins.solvers.one_hot import one_hot
from weakbench_plugins.solvers.ridge import Ridge

METHODS = [("noise_filter", "loo"), ("classifier", "robust"), ("classifier", "guided")]


def loo(**params):
    return weakbench.create("noise_filter", "loo", random_state=0, **params)


def robust(**params):
    return weakbench.create("classifier", "robust", random_state=0, **params)


@pytest.fixture(params=["held", "made again"])
def rows_of_the_ridge(request, monkeypatch):
    if request.param == "made again":
        monkeypatch.setattr(ridge, "HELD_BYTES", 0)
        monkeypatch.setattr("weakbench.base.disk_arrays.BLOCK_BYTES", 200)


@pytest.mark.usefixtures("rows_of_the_ridge")
@pytest.mark.parametrize("width", [4, 60])
def test_held_out_scores_equal_refitting(width):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(3, 1, (30, width)).astype(np.float32), rng.random((30, 3), dtype=np.float32)
    groups = [np.arange(3), np.arange(10, 22)]
    fit = Ridge(X, np.copy).fit(csr_array(Y), 2.0)
    scores = fit.held_out(slice(None))
    for rows in groups:
        scores[rows] = fit.without(rows)
    for rows in [*groups, [5], [29]]:
        reference = ReferenceRidge(2.0).fit(np.delete(X, rows, 0), np.delete(Y, rows, 0))
        np.testing.assert_allclose(scores[rows], reference.predict(X[rows]), atol=1e-3)
    weights, intercepts = fit.linear_map()
    np.testing.assert_allclose(X @ weights + intercepts, ReferenceRidge(2.0).fit(X, Y).predict(X), atol=1e-3)


def test_the_chosen_penalty_is_near_the_best_by_leave_one_out():
    X, truth = blobs([60] * 3, spread=6, width=80)
    regression, Y = Ridge(X.astype(np.float32), np.copy), one_hot(truth)
    errors = [
        np.mean((regression.fit(Y, penalty).held_out(slice(None)) - Y) ** 2)
        for penalty in (None, *np.logspace(0, 6, 25))
    ]
    assert errors[0] < 1.01 * min(errors)


@pytest.mark.usefixtures("rows_of_the_ridge")
def test_the_gaussian_kernel_agrees_with_kernel_ridge():
    (X, truth), (new, _) = blobs([40] * 3), blobs([5] * 3, seed=1)
    X, Y = X.astype(np.float32), np.eye(3, dtype=np.float32)[truth]
    embedding = embed(X, "rbf", 1.0, 500, np.random.default_rng(0))
    weights, intercepts = embedding.ridge.fit(one_hot(truth), 0.5).linear_map()
    ours = similarities((new - embedding.centre) * embedding.scale, embedding.landmarks, "rbf") @ weights
    reference = KernelRidge(0.5, kernel="rbf", gamma=0.5 / X.var(axis=0).sum()).fit(X, Y - intercepts)
    np.testing.assert_allclose(ours, reference.predict(new), atol=0.01)


@pytest.mark.parametrize(
    "params", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_landmarks": 40}, {"n_landmarks": 20}]
)
@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_wrong_labels_are_found_without_a_noise_rate(params, rate):
    X, truth = blobs([200, 100, 100, 60, 60])
    y = flipped(truth, rate)
    found = loo(**params).fit(X, y)
    assert np.mean(found.keep_ == (y == truth)) > 0.93
    changed = found.suggestions_ != y
    assert changed.sum() > 0.6 * np.sum(y != truth)
    assert np.mean((found.suggestions_ == truth)[changed]) > 0.95


@pytest.mark.parametrize("spread", [1, 1000])
def test_clean_labels_stay_whether_or_not_the_features_tell_them_apart(spread):
    X, y = blobs([150, 60, 20, 2, 1], spread)
    assert loo().fit(X, y).keep_.mean() > 0.97


def test_a_wrong_label_is_found_among_a_dozen():
    X, truth = blobs([4] * 3, spread=0.3)
    y = np.r_[1, truth[1:]]
    assert loo().fit(X, y).keep_.tolist() == (y == truth).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_signal_under_heavy_noise_still_ranks_the_labels(seed):
    X, truth = blobs([12] * 40, spread=2, width=200, seed=seed)
    y = flipped(truth, 0.8)
    for method in (loo(), robust()):
        assert roc_auc_score(y == truth, method.fit(X, y).scores_) > 0.6
    assert 0.1 < loo(cautious=False).fit(X, y).keep_.mean() < 0.4


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
def test_both_lead_cleanlab_on_digits(rate):
    pytest.importorskip("cleanlab")
    X, truth = load_digits(return_X_y=True)
    X = (X - X.mean(axis=0)) / 35
    (X, new), (truth, expected) = np.split(X, [1000]), np.split(truth, [1000])
    y = flipped(truth, rate)

    def quality(found):
        svm = weakbench.create("classifier", "multi-svm", random_state=0).fit(X[found.keep_], y[found.keep_])
        return np.array([svm.score(new, expected), roc_auc_score(y == truth, found.scores_)])

    rival = quality(weakbench.create("noise_filter", "cleanlab", random_state=0).fit(X, y))
    assert (quality(loo().fit(X, y)) > rival).all()
    model = robust(n_landmarks=300).fit(X, y)
    assert ([model.score(new, expected), roc_auc_score(y == truth, model.scores_)] > rival).all()


@pytest.mark.parametrize("name", ["robust", "guided"])
@pytest.mark.parametrize("spread", [1.5, 3])
def test_shortlists_of_classes_judge_as_all_classes_do(monkeypatch, name, spread):
    X, truth = blobs([20] * 120, spread, width=40)
    y, bags = flipped(truth, 0.4), np.arange(len(truth)) % 3
    named = 3 * np.eye(120)[truth] + np.random.default_rng(0).normal(size=(len(y), 120))

    def fitted():
        model = weakbench.create("classifier", name, n_landmarks=200, random_state=0)
        return weakbench.call(model.fit, X, y, bags=bags, name_scores=named)

    short = fitted()
    monkeypatch.setattr(label_noise, "LONGEST_LIST", 120)
    whole = fitted()
    assert np.mean(short.keep_ == whole.keep_) > 0.97
    assert roc_auc_score(y == truth, short.scores_) > roc_auc_score(y == truth, whole.scores_) - 0.005
    right = [np.mean(weakbench.call(one.predict, X, name_scores=named) == truth) for one in (short, whole)]
    assert right[0] > right[1] - 0.01


def test_more_dimensions_than_images():
    X, truth = blobs([25] * 4, spread=3, width=3000)
    y = flipped(truth, 0.2)
    assert roc_auc_score(y == truth, loo().fit(X, y).scores_) > 0.98


def test_a_bag_that_only_vouches_for_itself_is_dropped():
    X, truth = blobs([120, 120, 120, 30])
    y, bags = np.where(truth == 3, 0, truth), np.arange(len(truth)) // 30
    assert loo().fit(X, y).keep_[truth == 3].mean() > 0.8
    kept = loo().fit(X, y, bags=bags).keep_
    assert kept[truth == 3].mean() < 0.1
    assert kept[truth < 3].all()


def test_subcategories_that_all_differ_are_not_blamed():
    X, bags = blobs([30] * 12)
    y = bags // 4
    kinship = np.random.default_rng(3).standard_normal((3, X.shape[1]))[y]
    for weight in (0, 0.5, 1, 2):
        assert loo().fit(X + weight * kinship, y, bags=bags).keep_.mean() > 0.97


def test_ranks_help_when_they_mean_something_and_do_no_harm_otherwise():
    X, truth = blobs([300] * 4, spread=4)
    ranks, rng = np.arange(len(truth)) % 300, np.random.default_rng(0)
    y = np.where(rng.random(len(truth)) < ranks / 400, flipped(truth, 1), truth)
    without, true, shuffled = (
        roc_auc_score(y == truth, loo().fit(X, y, ranks=given).scores_)
        for given in (None, ranks, rng.permutation(ranks))
    )
    assert true > without + 0.015
    assert shuffled > without - 0.005


@pytest.mark.parametrize(("kind", "name"), METHODS)
def test_the_budget_is_met_exactly_and_the_background_is_believed(kind, name):
    X, truth = blobs([50] * 3)
    y = 2 * flipped(truth, 0.2)
    budget = np.array([10, 0, 45, 0, np.sum(y == 4)])
    kept = weakbench.create(kind, name).fit(X, y, budget=budget, background=4).keep_
    assert np.bincount(y[kept]).tolist() == budget.tolist()
    assert (truth[kept & (y == 0)] == 0).all()
    assert weakbench.create(kind, name).fit(X, y, background=4).keep_[y == 4].all()


@pytest.mark.parametrize(("kind", "name"), METHODS)
def test_scale_and_offset_change_nothing_and_inputs_stay(kind, name):
    X, truth = blobs([40] * 3, spread=2)
    X, y = X.astype(np.float32), flipped(truth, 0.2)
    X.flags.writeable = y.flags.writeable = False
    plain = weakbench.create(kind, name).fit(X, y).scores_
    for moved in (1e4 * X + 1e5, 1e11 * X, 1e-12 * X):
        np.testing.assert_allclose(weakbench.create(kind, name).fit(moved, y).scores_, plain, atol=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "name"), METHODS)
@pytest.mark.parametrize(
    "X", [np.eye(2), np.ones((8, 3)), np.arange(8.0)[:, None], np.tile(np.eye(2), (20, 1))]
)
def test_degenerate_data_gives_finite_scores(kind, name, X):
    y = np.arange(len(X)) % 2
    fitted = weakbench.create(kind, name).fit(X, y, bags=np.arange(len(X)) // 10, ranks=np.zeros(len(X), int))
    assert np.isfinite(fitted.scores_).all()
    assert set(y[fitted.keep_]) == {0, 1}


@pytest.mark.parametrize(("kind", "name"), METHODS)
def test_bad_input_is_named(kind, name):
    X, y = blobs([5, 5])
    for params in ({"kernel": "poly"}, {"gamma": 0}, {"n_landmarks": 0}, {"sharpness": -1}):
        with pytest.raises(weakbench.InputError, match=next(iter(params))):
            weakbench.create(kind, name, **params).fit(X, y)
    with pytest.raises(weakbench.Skip if name == "loo" else weakbench.InputError, match="two"):
        weakbench.create(kind, name).fit(X, 0 * y)


def test_correcting_labels_beats_the_same_classifier_without():
    (X, truth), (new, expected) = blobs([60] * 8, spread=1.8), blobs([200] * 8, spread=1.8, seed=1)
    y = flipped(truth, 0.5)
    assert (
        robust().fit(X, y).score(new, expected) > robust(correct=False).fit(X, y).score(new, expected) + 0.02
    )


def test_small_classes_count_as_much_as_large_ones():
    (X, y), (new, expected) = blobs([400, 400, 15], spread=2.5), blobs([200] * 3, spread=2.5, seed=1)
    balanced, plain = (robust(balance=power, n_landmarks=200).fit(X, y).predict(new) for power in (0.75, 0))
    assert balanced_accuracy_score(expected, balanced) > balanced_accuracy_score(expected, plain) + 0.1


def test_two_classes_have_one_score_for_the_second():
    X, truth = blobs([30, 30])
    y = np.array(["cat", "dog"])[truth]
    model = robust().fit(X, y)
    assert ((model.decision_function(X) > 0) == (y == "dog")).all()
    assert (model.predict(X) == y).all()


@pytest.mark.parametrize("name", ["robust", "guided", "kernel-ridge", "logistic"])
def test_scikit_learn_accepts_the_classifier(name):
    check_estimator(weakbench.create("classifier", name), on_skip=None)


def test_kernel_ridge_is_robust_without_correction():
    X, truth = blobs([60, 30, 10], spread=3)
    y = flipped(truth, 0.3)
    control = weakbench.create("classifier", "kernel-ridge", random_state=0).fit(X, y)
    expected = robust(correct=False).fit(X, y).decision_function(X)
    np.testing.assert_allclose(control.decision_function(X), expected, atol=1e-5)
    assert not hasattr(control, "keep_")


@pytest.mark.parametrize("C", [0.01, 1])
def test_logistic_reaches_the_optimum_of_scikit_learn(C):
    X, truth = blobs([60, 30, 30, 10], spread=3)
    X, y = X + 5, flipped(truth, 0.3)
    ours = weakbench.create("classifier", "logistic", C=C).fit(X, y)
    reference = LogisticRegression(alpha=1 / C, tol=1e-10, solver="newton-cg").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), reference.predict_proba(X), atol=0.01)


def test_the_presets_run_tuned_in_a_suite(tmp_path):
    dataset = {"name": "digits", "train_per_class": 30, "noise": {"name": "symmetric", "rate": 0.4}}
    suite = {"datasets": [dataset], "features": "pixels", "methods": ["loo", "robust"], "seeds": [0]}
    frame = weakbench.run(suite | {"tune": True, "normalize": True}, out=tmp_path, in_process=True).frame
    values = frame.pivot(index="method", columns="metric", values="value")
    assert (values.loc[["loo", "robust"], ["accuracy", "selection_auroc"]] > 0.75).all(axis=None)


@pytest.mark.parametrize("name", ["kernel-ridge", "robust"])
def test_a_path_equals_separate_fits_and_decomposes_each_kernel_once(name, monkeypatch):
    X, y = load_digits(return_X_y=True)
    X, y, side = X[:300], y[:300], {"bags": np.arange(300) % 3} if name == "robust" else {}
    settings = [{"gamma": gamma, "penalty_share": share} for share in (0.3, 3.0) for gamma in (1.0, 2.0)]
    model = weakbench.create("classifier", name, n_landmarks=50, random_state=0)
    alone = [clone(model).set_params(**setting).fit(X, y, **side) for setting in settings]
    gammas = []
    monkeypatch.setattr(kernel_ridge, "embed", lambda *args: gammas.append(args[2]) or embed(*args))
    for on_path, other in zip(model.fit_path(X, y, settings, **side), alone, strict=True):
        assert vars(on_path).keys() == vars(other).keys()
        np.testing.assert_array_equal(on_path.decision_function(X), other.decision_function(X))
    assert gammas == [1.0, 2.0]
