"""The methods of the training loop: each is its paper's algorithm, and no look-alike."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.utils.estimator_checks import check_estimator

import weakbench
from blobs import blobs, flipped
from weakbench_plugins.training.dividemix import mixmatch_gradient
from weakbench_plugins.training.head import Head
from weakbench_plugins.training.learner import softmax
from weakbench_plugins.training.loop import Run

CLASSIFIERS = ("ce", "gce", "sce", "elr", "co-teaching", "dividemix")
RNG = np.random.default_rng(0)
LOGITS, LABELS, ROWS = 2 * RNG.standard_normal((12, 5), np.float32), RNG.integers(5, size=12), np.arange(12)


def create(name, **params):
    return weakbench.create("noise_filter" if name == "aum" else "classifier", name, random_state=0, **params)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def plain(torch):
    import plain_torch

    return plain_torch


@pytest.fixture(scope="module")
def noisy():
    """More dimensions than images, so a head can memorise. 40% of the labels are wrong."""
    X, truth = blobs([100] * 5, spread=5, width=600)
    return X, flipped(truth, 0.4), truth, *blobs([200] * 5, spread=5, width=600, seed=1)


def run_of(method, learners=(), X=LOGITS, epochs=20):
    run = Run(X, LABELS, 5, np.ones(12, np.float32), list(learners), epochs, rng=np.random.default_rng(0))
    method.begin(run)
    return run


def loss_of(name, **params):
    method = create(name, **params)
    return method.loss_and_gradient(run_of(method), ROWS, LOGITS)


class Fixed:
    """A learner whose logits are given, and that notes what it is told. Its batches are the rows."""

    def __init__(self, logits):
        self.logits, self.told, self.batches = logits, [], []

    def batch(self, X, rows, rng=None):
        return rows

    def infer(self, batch):
        return self.logits[batch]

    forward = infer

    def forward_mixed(self, batch, inferred, share, partners):
        self.batches.append((batch, share, partners))
        return self.logits[batch]

    def learn(self, gradient, *_):
        self.told.append(gradient)


@pytest.mark.parametrize("name", CLASSIFIERS[:4])
def test_a_loss_and_its_gradient_are_those_of_the_papers_formula(torch, plain, name):
    method, targets = create(name), torch.zeros(12, 5)
    run = run_of(method)
    for logits in (LOGITS, LOGITS[::-1].copy(), 3 * LOGITS):
        tracked = torch.tensor(logits, requires_grad=True)
        expected = plain.LOSSES[name](method, tracked, torch.tensor(LABELS), rows=ROWS, targets=targets)
        expected.backward()
        losses, gradient = method.loss_and_gradient(run, ROWS, logits)
        assert losses.mean() == pytest.approx(expected.item(), rel=1e-4)
        np.testing.assert_allclose(gradient / 12, tracked.grad, atol=1e-5)


def test_gce_runs_from_cross_entropy_to_absolute_error():
    own = softmax(LOGITS)[ROWS, LABELS]
    np.testing.assert_allclose(loss_of("gce", q=1e-6)[0], loss_of("ce")[0], rtol=1e-3)
    np.testing.assert_allclose(loss_of("gce", q=1)[0], 1 - own, atol=1e-6)
    np.testing.assert_allclose(loss_of("sce", alpha=0, beta=1)[0], 4 * (1 - own), atol=1e-6)


def test_a_head_steps_as_torch_does_on_mixed_inputs_too(torch):
    head, X = Head(7, 5, 10.0, "none", 0), RNG.standard_normal((12, 7), np.float32)
    layer, partners = torch.nn.Linear(7, 5), RNG.permutation(12)
    layer.load_state_dict({name: torch.tensor(head.weights()[name]) for name in ("weight", "bias")})
    optimiser = torch.optim.SGD(layer.parameters(), lr=0.1, momentum=0.9, weight_decay=0.01)
    for share in (None, 0.7, None, 0.6):
        ours = head.forward(X) if share is None else head.forward_mixed(X, head.infer(X), share, partners)
        theirs = layer(torch.tensor(X if share is None else share * X + (1 - share) * X[partners]))
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
        optimiser.zero_grad()
        theirs.backward(torch.tensor(LOGITS))
        optimiser.step()
        head.learn(LOGITS, 0.1, 0.01)
    np.testing.assert_allclose(head.weights()["weight"], layer.weight.detach(), atol=1e-4)


def test_ce_reaches_the_optimum_of_logistic_regression(plain):
    from sklearn.linear_model import LogisticRegression

    X, truth = blobs([80] * 3, spread=3, width=5)
    X = (X - X.mean(axis=0)) * 5 / plain.spread(X)
    ours = create("ce", augment="none", epochs=400, batch_size=240, learning_rate=0.1, weight_decay=0.01)
    # A column of ones, since the bias decays too.
    padded = np.column_stack([X, np.ones(240)])
    theirs = LogisticRegression(alpha=240 * 0.01, fit_intercept=False, tol=1e-8).fit(padded, truth)
    np.testing.assert_allclose(ours.fit(X, truth).predict_proba(X), theirs.predict_proba(padded), atol=1e-3)


@pytest.mark.parametrize(("epoch", "count"), [(0, 12), (5, 9), (10, 6), (19, 6)])
def test_co_teaching_learns_from_the_others_small_losses(epoch, count):
    method, learners = create("co-teaching", forget_rate=0.5), [Fixed(LOGITS), Fixed(-LOGITS)]
    run = run_of(method, learners)
    run.epoch = epoch
    method.step(run, ROWS, ROWS)
    for learner, other in (learners, learners[::-1]):
        easiest = np.argsort(-softmax(other.logits)[ROWS, LABELS])[:count]
        assert set(np.flatnonzero(learner.told[0].any(axis=1))) == set(easiest)


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_co_teaching_estimates_the_noise_that_it_is_not_told(rate):
    X, truth = blobs([300] * 5, spread=1.5)
    model = create("co-teaching").fit(X, y := flipped(truth, rate))
    assert model.forget_rate_ == pytest.approx(rate, abs=0.06)
    assert f1_score(y != truth, ~model.keep_) > 0.85


def test_dividemix_has_the_gradient_of_its_three_terms(torch, plain):
    targets, tracked = softmax(LOGITS[::-1].copy()), torch.tensor(LOGITS, requires_grad=True)
    (expected := plain.mixmatch_loss(tracked, torch.tensor(targets), 4, 25)).backward()
    loss, gradient = mixmatch_gradient(p := softmax(LOGITS), targets, 4, 25.0)
    np.testing.assert_allclose(gradient, tracked.grad, atol=1e-5)
    assert loss - (targets * np.log(p))[:4].sum() / 4 == pytest.approx(expected.item(), rel=1e-4)


def test_dividemix_divides_for_the_other_then_refines_guesses_sharpens_and_mixes():
    method = create("dividemix", batch_size=12, strength=25.0)
    # Each network is sure of another half of the labels.
    sure = [np.where((half == ROWS % 2)[:, None], 6, -2) * np.eye(5)[LABELS] for half in (0, 1)]
    first, second = learners = [Fixed((logits + 0.1 * LOGITS).astype("f4")) for logits in sure]
    run = run_of(method, learners)
    run.epoch = 19
    method.train_epoch(run)
    assert set(first.batches[0][0][:12]) == set(ROWS[1::2]) and set(second.batches[0][0][:12]) == set(
        ROWS[::2]
    )

    clean = np.where(ROWS % 2, 0.8, 0.1).astype("f4")
    method.mixmatch(run, first, second, clean)
    (rows, share, partners), p, q = first.batches[-1], softmax(first.logits), softmax(second.logits)
    targets = np.where((ROWS % 2 == 1)[:, None], 0.8 * np.eye(5)[LABELS] + 0.2 * p, (p + q) / 2)[rows] ** 2
    targets /= targets.sum(axis=1, keepdims=True)
    targets = (share * targets + (1 - share) * targets[partners]).astype("f4")
    assert 0.5 <= share < 1 and sorted(partners) == list(range(24))
    np.testing.assert_allclose(first.told[-1], mixmatch_gradient(p[rows], targets, 12, 25.0)[1], atol=1e-6)


def test_aum_judges_the_images_that_it_moved_by_its_other_run():
    X, truth = blobs([300] * 3, spread=0.3)
    y = flipped(truth, 0.2)
    found = create("aum").fit(X, y)
    # A quarter of the images are moved in each run. Judged there, 99% of them would be dropped.
    assert found.keep_[y == truth].mean() > 0.9 and found.keep_[y != truth].mean() < 0.03
    assert create("aum", percentile=1).fit(X, y).keep_.sum() > found.keep_.sum()


@pytest.mark.parametrize("name", ["gce", "elr", "co-teaching", "dividemix"])
def test_it_resists_the_noise_that_ce_memorises(noisy, name):
    X, y, truth, X_new, new = noisy
    ce, model = (create(one, epochs=40, batch_size=32, length=10.0).fit(X, y) for one in ("ce", name))
    memorised = [np.mean((one.predict(X) == y)[y != truth]) for one in (ce, model)]
    assert memorised[0] > 0.99 and memorised[1] < 0.9
    assert model.score(X_new, new) > ce.score(X_new, new) + 0.04


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_it_scores_as_a_plain_torch_loop_does(plain, name):
    (X, truth), (X_new, new) = blobs([150] * 8, spread=3), blobs([400] * 8, spread=3, seed=1)
    model, y = (
        create(name, epochs=15, **plain.STATED.get(name, {})),
        flipped(truth, 0.4),
    )
    theirs = np.mean(plain.fit(name, model, X, y).predict(X_new) == new)
    assert model.fit(X, y).score(X_new, new) == pytest.approx(theirs, abs=0.03)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_it_is_a_scikit_learn_classifier(name):
    check_estimator(create(name, epochs=20, batch_size=32), on_skip=None)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_scale_of_the_features_does_not_matter(name):
    X, y = blobs([40] * 3)
    found = [
        create(name, epochs=5).fit(X * scale, y).decision_function(X * scale) for scale in (2.0**-20, 2.0**20)
    ]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_balancing_serves_a_rare_class():
    (X, y), (X_new, new) = blobs([1000, 1000, 20], spread=3), blobs([300] * 3, spread=3, seed=1)
    plain, balanced = (create("ce", balanced=flag).fit(X, y).score(X_new, new) for flag in (False, True))
    assert balanced > plain + 0.03


def test_divergence_names_its_cause():
    with pytest.raises(weakbench.InputError, match="Lower learning_rate"):
        create("ce", learning_rate=1e6, weight_decay=1).fit(*blobs([40] * 3))
