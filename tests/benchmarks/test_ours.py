"""Our methods on the last 12,000 training images of CIFAR-10 and CIFAR-100, with their human labels.

10,000 are trained on and 2,000 are held out, or fewer with names. The first run extracts the features, which takes
half an hour; pytest's cache keeps them.
"""

import time
import tracemalloc

import numpy as np
import pytest
import xxhash
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import ParameterGrid, cross_val_predict
from sklearn.preprocessing import normalize

import weakbench
from blobs import flipped

TRAIN, HELD_OUT = 10_000, 2_000
FEATURES = {
    "hog": {},
    "dinov2": {"size": 112, "precision": "bfloat16"},
    "dinov2-base": {"model": "facebook/dinov2-base", "precision": "bfloat16"},
}
NAMED_SIZES = {"cifar10": (1400, 600), "cifar100": (4500, 1500)}
LABELS = {"cifar10": "worst", "cifar100": None}
SVM_COSTS = (0.01, 0.03, 0.1, 0.3, 1, 3)


def name_scores(images, names):
    siglip = weakbench.create("features", "siglip", precision="bfloat16")
    return (
        normalize(siglip.transform(images))
        @ siglip.name_vectors([name.replace("_", " ") for name in names]).T
    )


@pytest.fixture(params=list(LABELS))
def data_set(request):
    return request.param


@pytest.fixture
def cifar(request, data_set, real_data):
    """Features, or "names", and how many images -> (vectors, human labels, true labels)."""
    pool = weakbench.create("dataset", data_set).load(data=real_data, task="categorization").train
    if len(pool) < TRAIN + HELD_OUT or not pool.human_labels:
        pytest.skip(f"needs all of {data_set}, with its human labels")
    pool = pool.take(np.arange(len(pool))[-TRAIN - HELD_OUT :])
    human = weakbench.create("noise", "human", labels=LABELS[data_set]).corrupt(pool, None).labels
    names, truth = np.unique(pool.labels, return_inverse=True)

    def described_by(features, train=TRAIN, held_out=HELD_OUT):
        if features != "hog":
            pytest.importorskip("transformers")
        count, settings = train + held_out, FEATURES.get(features, {})
        images = pool.take(np.arange(count)).images
        key = xxhash.xxh3_64_hexdigest(images.digests.tobytes() + repr(settings).encode())
        file = request.config.cache.mkdir("ours") / f"{data_set}-{features}-{key}.npy"
        if not file.exists():
            if features == "names":
                vectors = name_scores(images, names)
            else:
                vectors = weakbench.create("features", features.split("-")[0], **settings).transform(images)
            with weakbench.atomic_write(file) as stream:
                np.save(stream, vectors)
        X = np.load(file)
        if features != "names":
            X -= X[:train].mean(axis=0)
            X /= np.linalg.norm(X, axis=1, keepdims=True)
        return X, names.searchsorted(human)[:count], truth[:count]

    return described_by


def test_loo_beside_cleanlab(cifar, compare, report):
    """The peer is cleanlab as its tutorial uses it, at the cost that gives it the best AUROC."""
    rank = pytest.importorskip("cleanlab.rank")
    X, y, truth = (array[:TRAIN] for array in cifar("dinov2"))

    def cleanlab(C):
        model = LogisticRegression(alpha=1 / C, max_iter=1000)
        return rank.get_label_quality_scores(y, cross_val_predict(model, X, y, cv=5, method="predict_proba"))

    best = max((0.3, 1, 3, 10), key=lambda C: roc_auc_score(y == truth, cleanlab(C)))
    scores = compare(
        lambda: weakbench.create("noise_filter", "loo").fit(X, y).scores_,
        lambda: cleanlab(best),
        peer_name=f"cleanlab on scikit-learn, C={best}",
        goal=20,
    )
    start = time.perf_counter()
    built_in = weakbench.create("noise_filter", "cleanlab", C=best, random_state=0).fit(X, y).scores_
    seconds = time.perf_counter() - start
    ours, peer, plugin = (roc_auc_score(y == truth, values) for values in (*scores, built_in))
    report(f"AUROC {ours:.3f}; cleanlab {peer:.3f}; the `cleanlab` filter {plugin:.3f} in {seconds:.3g} s")
    assert ours > max(peer, plugin)


@pytest.mark.parametrize("features", ["hog", "dinov2"])
def test_what_loo_drops(cifar, report, features):
    X, y, truth = (array[:TRAIN] for array in cifar(features))
    dropped, false_alarms = (
        ~weakbench.create("noise_filter", "loo").fit(X, given).keep_ for given in (y, truth)
    )
    wrong = y != truth
    report(
        f"{wrong.mean():.0%} wrong; drops {dropped.mean():.0%}, of which {wrong[dropped].mean():.0%} are wrong; "
        f"drops {false_alarms.mean():.0%} of clean labels"
    )
    assert wrong[dropped].mean() > 1.5 * wrong.mean()


@pytest.mark.parametrize("features", ["hog", "dinov2"])
def test_where_robust_gains(cifar, report, features):
    """Each step adds one thing. The SVM gets its best cost on the held-out images; `robust` is not tuned."""
    X, y, truth = cifar(features)

    def accuracy(model):
        return 100 * balanced_accuracy_score(truth[TRAIN:], model.predict(X[TRAIN:]))

    def robust(labels, **params):
        model = weakbench.create("classifier", "robust", random_state=0, **params)
        return accuracy(model.fit(X[:TRAIN], labels[:TRAIN]))

    def svm(labels):
        model = weakbench.create("classifier", "linear-svm", random_state=0)
        return max(map(accuracy, model.fit_path(X[:TRAIN], labels[:TRAIN], [{"C": C} for C in SVM_COSTS])))

    found = {
        "linear SVM": svm(y),
        "kernel ridge": robust(y, correct=False, balance=0),
        "balanced": robust(y, correct=False),
        "robust": robust(y),
        "robust, linear": robust(y, kernel="linear"),
        "clean: linear SVM": svm(truth),
        "clean: balanced": robust(truth, correct=False),
        "clean: robust": robust(truth),
    }
    report("; ".join(f"{name} {value:.1f}" for name, value in found.items()))
    assert found["robust"] > found["linear SVM"]


@pytest.mark.parametrize("rate", [0, 0.2, 0.5, 0.8])
def test_symmetric_noise(cifar, report, rate):
    """Each filter is followed by `multi-svm` at its best cost on the held-out images."""
    pytest.importorskip("cleanlab")
    X, _, truth = cifar("dinov2")
    (X, new), (truth, expected) = ((array[:2500], array[TRAIN:]) for array in (X, truth))
    y = flipped(truth, rate)

    def accuracy(model):
        return 100 * balanced_accuracy_score(expected, model.predict(new))

    def filtered(name, **params):
        keep = weakbench.create("noise_filter", name, random_state=0, **params).fit(X, y).keep_
        svm = weakbench.create("classifier", "multi-svm", random_state=0)
        return max(map(accuracy, svm.fit_path(X[keep], y[keep], [{"C": C} for C in (0.03, 0.3, 3)])))

    found = {
        "cleanlab": max(filtered("cleanlab", C=C) for C in (1, 10)),
        "loo": max(filtered("loo", kernel=kernel, cautious=False) for kernel in ("linear", "rbf")),
        "robust": accuracy(weakbench.create("classifier", "robust", random_state=0).fit(X, y)),
    }
    report("; ".join(f"{name} {value:.1f}" for name, value in found.items()))
    assert min(found["loo"], found["robust"]) > found["cleanlab"] - 0.5


def test_what_names_add(data_set, cifar, report):
    """The controls get their best setting on the held-out images; `robust` and `guided` are not tuned."""
    train, held_out = NAMED_SIZES[data_set]
    (X, y, truth), Z = cifar("dinov2-base", train, held_out), cifar("names", train, held_out)[0]
    y, wrong = y[:train], (y != truth)[:train]

    def result(name, labels=y, names=None, rows=slice(None), **params):
        model = weakbench.create("classifier", name, **params)
        model.random_state = 0
        fitting, asking = (
            {} if names is None else {"name_scores": part}
            for part in np.split(Z if names is None else names, [train])
        )
        model.fit(X[:train][rows], labels[rows], **fitting)
        accuracy = 100 * balanced_accuracy_score(truth[train:], model.predict(X[train:], **asking))
        flagged = ~getattr(model, "keep_", np.ones(train, bool))
        return accuracy, f1_score(wrong, flagged), flagged.mean()

    def tuned(name, **given):
        grid = ParameterGrid(weakbench.create("classifier", name).grid)
        return max(result(name, **given, **setting) for setting in grid)

    def cleaned(temperature):
        cleaner = weakbench.create("noise_filter", "clip-cleaner", temperature=temperature, random_state=0)
        keep = cleaner.fit(X[:train], y, Z[:train]).keep_
        return tuned("multi-svm", rows=keep)[0], f1_score(wrong, ~keep), 1 - keep.mean()

    found = {
        "zero-shot": tuned("zero-shot", names=Z),
        "logistic": tuned("logistic"),
        "kernel-ridge": tuned("kernel-ridge"),
        "clip-cleaner": max(map(cleaned, (7, 20))),
        "robust": result("robust"),
        "guided": result("guided", names=Z),
        "guided, shuffled names": result("guided", names=np.roll(Z, 1, axis=1)),
        "clean: logistic": tuned("logistic", labels=truth[:train]),
        "clean: guided": result("guided", labels=truth[:train], names=Z),
    }
    report("; ".join("{} {:.1f}, F1 {:.2f}, flags {:.0%}".format(name, *row) for name, row in found.items()))
    assert found["guided"][0] > max(found[name][0] for name in ("zero-shot", "kernel-ridge", "robust"))
    assert found["guided, shuffled names"][0] > found["robust"][0] - 0.5


def test_robust_at_ten_times_the_images(report):
    rng = np.random.default_rng(0)
    centres, costs = rng.standard_normal((100, 1500), dtype=np.float32), []
    for n in (10_000, 100_000):
        y = rng.integers(100, size=n)
        X = 0.2 * centres[y] + rng.standard_normal((n, 1500), dtype=np.float32)
        noisy = np.where(rng.random(n) < 0.4, rng.integers(100, size=n), y)
        tracemalloc.start()
        start = time.process_time()
        model = weakbench.create("classifier", "robust", random_state=0).fit(X, noisy)
        costs.append((time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        assert np.mean(model.keep_ == (noisy == y)) > 0.95
    report(" and ".join(f"{seconds:.3g} s, {peak:.0f} MB" for seconds, peak in costs))
    assert costs[1][1] < 12 * costs[0][1]
