"""web-mil's solver beside cvxpy, its cost at scale, and how well `relevance` finds off-topic bags."""

import time
import tracemalloc
from functools import cache

import numpy as np
import pytest

import weakbench
from mil_reference import dual_optimum
from weakbench_plugins.solvers.bag_spaces import bag_space
from weakbench_plugins.solvers.bag_svm import solve_bag_svm
from weakbench_plugins.solvers.cutting_plane import Bags, solve_mil


def normalized(X):
    centred = X - X.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


@cache
def searches(n_images, n_bags, width=1984):
    """Ten categories of equal bags, in which 30% of the images belong elsewhere."""
    rng = np.random.default_rng(0)
    bags = np.arange(n_images) * n_bags // n_images
    owners = np.arange(n_bags) * 10 // n_bags
    centres = (rng.normal(size=(10, 60))[owners] + rng.normal(size=(n_bags, 60))).astype(np.float32)
    shown = np.where(rng.random(n_images) < 0.3, rng.permutation(bags), bags)
    latent = centres[shown] + 3 * rng.standard_normal((n_images, 60), dtype=np.float32)
    X = latent @ rng.standard_normal((60, width), dtype=np.float32)
    X += 30 * rng.standard_normal(X.shape, dtype=np.float32)
    return normalized(X), owners[bags], bags


def cifar_searches():
    """HOG of 2,000 CIFAR-10 images in four bags a class, 30% of them shuffled among the bags."""
    pool, rng = training_images("cifar10"), np.random.default_rng(0)
    rows = np.concatenate([np.flatnonzero(pool.labels == name)[:200] for name in np.unique(pool.labels)])
    moved = rng.random(2000) < 0.3
    rows[moved] = rng.permutation(rows[moved])
    return described(pool.images.take(rows), "hog"), np.arange(2000) // 200, np.arange(2000) // 50


# With two kernels SCS stops short of the optimum at its default accuracy, so it is no peer there.
@pytest.mark.parametrize(
    ("solver", "selections", "C1"),
    [*((solver, 1, C1) for solver in ("CLARABEL", "SCS") for C1 in (0.1, 100.0)), ("CLARABEL", 2, 100.0)],
)
def test_solver_beside_cvxpy(compare, real_data, monkeypatch, solver, selections, C1):
    monkeypatch.setenv("WEAKBENCH_DATA", str(real_data))
    X, y, bag_of = cifar_searches()
    bags, teams = Bags(X, bag_of, np.full(40, 35)), y[::50]
    found = solve_mil(bags, teams, 0.7, C1, max_selections=selections).selections
    means = [bags.means(selection).astype(float) for selection in found]
    space, kernels, rivals = (
        bag_space(means),
        np.array([one @ one.T for one in means]),
        teams[:, None] != teams,
    )
    assert len(kernels) == selections
    ours, optimum = compare(
        lambda: solve_bag_svm(space, teams, 0.7, C1, tolerance=1e-5),
        lambda: dual_optimum(kernels, rivals, 0.7, C1, solver=solver),
        peer_name=f"cvxpy with {solver}",
        goal=20,
        rounds=2,
    )
    assert ours.converged
    assert ours.objective == pytest.approx(optimum, rel=1e-4)


def cost_of(fit):
    """CPU seconds, and then the peak of traced megabytes in a second run."""
    start = time.process_time()
    fit()
    seconds = time.process_time() - start
    tracemalloc.start()
    fitted = fit()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, megabytes, fitted


@pytest.mark.parametrize(("name", "params"), [("web-mil", {}), ("web-mil", {"C1": 100}), ("relevance", {})])
@pytest.mark.parametrize("more_bags", [100, 1000])
def test_ten_times_the_images(report, name, params, more_bags):
    def fit(X, y, bags):
        return weakbench.create("noise_filter", name, **params).fit(X, y, bags=bags)

    fit(*searches(2000, 40))
    usual, tenfold = searches(5000, 100), searches(50_000, more_bags)
    costs = [cost_of(lambda data=data: fit(*data)) for data in (usual, tenfold)]
    svm_seconds = cost_of(lambda: weakbench.create("classifier", "multi-svm").fit(*usual[:2]))[0]
    report(
        f"5,000 images in 100 bags: {costs[0][0]:.2f} s ({costs[0][0] / svm_seconds:.2f}x multi-svm's time),"
        f" {costs[0][1]:.0f} MB; 50,000 in {more_bags}: {costs[1][0]:.2f} s, {costs[1][1]:.0f} MB"
    )
    for _, _, fitted in costs:
        assert fitted.keep_.mean() == pytest.approx(0.7 if name == "web-mil" else 1, abs=0.02)
        assert getattr(fitted, "converged_", True)


def training_images(name, task="categorization", **params):
    return weakbench.load_dataset({"name": name, **params}, task).train


def described(images, features):
    return normalized(weakbench.part("features", features).fit([]).transform(images))


@pytest.mark.parametrize("scaling", ["overall", "category"])
def test_relevance_on_planted_bags(report, real_data, monkeypatch, scaling):
    """CIFAR-10's queries are the bags. Each category gains three bags that show a class of CIFAR-100."""
    monkeypatch.setenv("WEAKBENCH_DATA", str(real_data))
    hosts, guests = (training_images(name).take(np.arange(3000)) for name in ("cifar10", "cifar100"))
    X = described([*hosts.images, *guests.images], "hog")
    labels = np.unique(hosts.labels, return_inverse=True)[1]
    queries = np.unique(np.char.add(hosts.labels, hosts.subcategories), return_inverse=True)[1]
    sizes = np.bincount(queries)
    caught = wrongly_dropped = 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        planted = [
            3000 + np.flatnonzero(guests.labels == kind)[: rng.choice(sizes[sizes >= 5])]
            for kind in rng.choice(np.unique(guests.labels), 30, replace=False)
        ]
        numbers = np.repeat(np.arange(30), list(map(len, planted)))
        relevance = weakbench.create("noise_filter", "relevance", scaling=scaling, random_state=seed)
        relevance.fit(
            X[np.concatenate([np.arange(3000), *planted])],
            np.append(labels, numbers % 10),
            bags=np.append(queries, len(sizes) + numbers),
        )
        caught += np.sum(relevance.dropped_ >= len(sizes))
        wrongly_dropped += np.sum(relevance.dropped_ < len(sizes))
    precision, judged = caught / (caught + wrongly_dropped), np.sum(sizes >= 5)
    report(
        f"precision {precision:.2f}, recall {caught / 150:.2f}; 30 planted among {judged} real bags, 5 seeds"
    )
    assert precision > 2 * 30 / (30 + judged)


@pytest.mark.parametrize("features", ["hog", {"name": "dinov2", "size": 112}], ids=["hog", "dinov2"])
def test_relevance_on_real_off_topic_searches(report, real_data, features):
    """Each search of web-offtopic joins each category of web in turn. Bags are cut to 30 images."""
    if features != "hog":
        pytest.importorskip("transformers")
    web, strays = (training_images("folder", path=real_data / name) for name in ("web", "web-offtopic"))
    web, strays = (split.take(np.flatnonzero(split.ranks < 30)) for split in (web, strays))
    X = described([*web.images, *strays.images], features)

    def judged(stray, host):
        extra = np.flatnonzero(strays.labels == stray)
        return weakbench.create("noise_filter", "relevance", random_state=0).fit(
            X[np.append(np.arange(len(web)), len(web) + extra)],
            np.append(web.labels, [host] * len(extra)),
            bags=np.append(web.subcategories, strays.labels[extra]),
        )

    untouched = judged("", "")
    report(f"web alone loses {untouched.dropped_.tolist()}")
    assert untouched.keep_.all()
    for stray in np.unique(strays.labels):
        verdicts = {host: judged(stray, host).dropped_.tolist() for host in np.unique(web.labels).tolist()}
        report(f"with {stray}, dropped: { {host: bags for host, bags in verdicts.items() if bags} }")
