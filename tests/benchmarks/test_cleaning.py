"""What `clean` finds, beside cleanlab's Datalab and CleanVision on the same pictures and vectors.

The thresholds were chosen on half 0 of the crawl and on the even rows of ciFAIR's list. The figures come from the
others. The first run extracts the features, which takes minutes; pytest's cache keeps them.
"""

import csv
import tempfile
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import pytest
import xxhash
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

import weakbench
from benchmarks.planted_faults import crawl, pool
from pictures import encoded, write
from weakbench.data.neighbours import nearest
from weakbench.learning.review import review
from weakbench.learning.training_side import Training

HALF, SEEDS = 1, range(100, 105)
FAULTS = ("swap", "junk", "poor", "copy", "unfit")
POOR = ("dark", "light", "low_information", "blurry", "odd_size")
# With hindsight, each of the peers' four sorts of finding may flag this share of the good pictures.
ALLOWANCE = 0.01
MIN_INLIERS = 15


@pytest.fixture
def stored(request):
    def vectors(name, subject, compute):
        file = request.config.cache.mkdir("cleaning") / f"{name}-{xxhash.xxh3_64_hexdigest(subject)}.npy"
        if not file.exists():
            pytest.importorskip("transformers")
            with weakbench.atomic_write(file) as stream:
                np.save(stream, compute(weakbench.create("features", name)))
        return np.load(file)

    return vectors


@pytest.fixture
def web(real_data, stored):
    """The pool, its DINOv2 and SigLIP vectors, and the vectors of the categories' names."""
    pictures = pool(real_data, HALF)
    contents, names = [one.content for one in pictures], sorted(f.name for f in (real_data / "web").iterdir())
    X, seen = (
        stored(
            name, b"".join(contents), lambda model: model.transform(list(map(weakbench.read_image, contents)))
        )
        for name in ("dinov2", "siglip")
    )
    return (
        pictures,
        X,
        normalize(seen),
        stored("siglip", repr(names).encode(), lambda model: model.name_vectors(names)),
    )


def on_disk(folder, contents, folders, ending="jpg"):
    """The files, and the split that `clean` would read, in the same order."""
    ids = [f"{inner}/{row}.{ending}" for row, inner in enumerate(folders)]
    files = [write(folder / name, content) for name, content in zip(ids, contents, strict=True)]
    labels, _, bags = np.array([inner.partition("/") for inner in folders]).T
    return files, weakbench.Split(weakbench.open_images(files)[0], labels, subcategories=bags, ids=ids)


def classes_of(split):
    return np.unique(split.labels, return_inverse=True)[1]


def ours(split, X, name_scores=None):
    """Which pictures are flagged for their own sake, which as copies, and a name that copies share."""
    y, bags = (
        classes_of(split),
        np.unique([name.rpartition("/")[0] for name in split.ids], return_inverse=True)[1],
    )
    noise_filter = weakbench.create("noise_filter", "guided-belonging", random_state=0)
    found = review(split, Training(X, y, y, bags, name_scores=name_scores), noise_filter, {}, X)
    by_path = {verdict.path: verdict for verdict in found.verdicts}
    verdicts = [by_path[name] for name in split.ids]
    flagged = np.array([(v.wrong or v.junk or bool(v.poor), bool(v.copy_of)) for v in verdicts])
    return *flagged.T, np.array([v.copy_of or v.path for v in verdicts])


def datalab(X, y, pred_probs=None, kinds=("label", "outlier", "near_duplicate")):
    lab = pytest.importorskip("cleanlab.datalab.datalab").Datalab({"y": y}, label_name="y", verbosity=0)
    lab.find_issues(features=normalize(X), pred_probs=pred_probs, issue_types={kind: {} for kind in kinds})
    return lab.get_issues()


def cleanvision(files):
    lab = pytest.importorskip("cleanvision").Imagelab(filepaths=list(map(str, files)), verbose=False)
    kinds = (*POOR, "exact_duplicates", "near_duplicates")
    lab.find_issues({kind: {} for kind in kinds}, n_jobs=1, verbose=False)
    issues = lab.issues.loc[list(map(str, files))]
    return issues, raised(issues, *POOR), raised(issues, *kinds[-2:])


def raised(issues, *kinds):
    return issues[[f"is_{kind}_issue" for kind in kinds]].to_numpy().any(axis=1)


def below_the_good(issues, kinds, good):
    """The scores that are lower than all but `ALLOWANCE` of the good pictures', which `kinds` share."""
    scores = issues[[f"{kind}_score" for kind in kinds]].to_numpy()
    return (scores < np.quantile(scores[good], ALLOWANCE / len(kinds), axis=0, method="lower")).any(axis=1)


def have_a_twin(pictures, X):
    """Which real pictures the crawl holds twice, by matching keypoints, which none of the tools uses."""
    real = np.flatnonzero([one.fault in ("", "unfit") for one in pictures])
    sift, twins = cv2.SIFT_create(), np.zeros(len(pictures), bool)
    found = [sift.detectAndCompute(weakbench.read_image(pictures[row].content), None) for row in real]
    for one, others in enumerate(nearest(X[real], 3)[0]):
        for other in others:
            (ours, our_patches), (theirs, their_patches) = found[one], found[other]
            if min(len(ours), len(theirs)) < MIN_INLIERS:
                continue
            matches = cv2.BFMatcher().knnMatch(our_patches, their_patches, 2)
            clear = [best for best, second in matches if best.distance < 0.7 * second.distance]
            if len(clear) >= MIN_INLIERS:
                points = np.float32([(ours[m.queryIdx].pt, theirs[m.trainIdx].pt) for m in clear])
                inliers = cv2.estimateAffine2D(points[:, 0].copy(), points[:, 1].copy())[1]
                twins[real[[one, other]]] |= inliers.sum() >= MIN_INLIERS
    return twins


def the_peers(files, X, seen, y, good, single):
    """Flags for a picture's own sake and as a copy, by tool. The labels' model learns from both networks."""
    both = np.hstack([normalize(X), seen])
    model = LogisticRegression(alpha=0.1, max_iter=1000)
    labels = datalab(both, y, cross_val_predict(model, both, y, cv=5, method="predict_proba"), ["label"])
    issues, (pixels, poor, repeated) = datalab(X, y), cleanvision(files)
    tuned = [(labels, ["label"]), (issues, ["outlier"]), (pixels, POOR)]
    return {
        "CleanVision": (poor, repeated),
        "Datalab with CleanVision": (
            raised(labels, "label") | raised(issues, "outlier") | poor,
            raised(issues, "near_duplicate") | repeated,
        ),
        "the same, tuned": (
            np.any([below_the_good(*table, good) for table in tuned], axis=0),
            below_the_good(issues, ["near_duplicate"], single) | repeated,
        ),
    }


def test_planted_faults(web, tmp_path, report):
    """A peer finds a copy if it calls it a duplicate of anything. `clean` must link it to its source."""
    pictures, all_X, all_seen, names = web
    twins, tallies = have_a_twin(pictures, all_X), defaultdict(lambda: defaultdict(list))
    for seed in SEEDS:
        drawn = crawl(pictures, seed)
        rows, (contents, folders, faults, _, sources) = list(drawn), zip(*drawn.values(), strict=True)
        files, split = on_disk(tmp_path / str(seed), contents, folders)
        X, seen, faults = all_X[rows], all_seen[rows], np.array(faults)
        good = faults == ""
        single = good & ~twins[rows] & ~np.isin(rows, sources)
        results = the_peers(files, X, seen, classes_of(split), good, single)
        for tool, name_scores in {"clean": seen @ names.T, "clean --no-names": None}.items():
            flagged, repeated, groups = ours(split, X, name_scores)
            linked = groups == groups[[rows.index(max(source, 0)) for source in sources]]
            results[tool] = flagged, np.where(faults == "copy", linked, repeated)
        for tool, (flagged, repeated) in results.items():
            for fault in FAULTS:
                tallies[tool][fault] += list((repeated if fault == "copy" else flagged)[faults == fault])
            tallies[tool]["good"] += list((flagged | (repeated & single))[good])
    shares = {tool: {name: np.mean(hits) for name, hits in tally.items()} for tool, tally in tallies.items()}
    report("of " + ", ".join(f"{len(hits)} {name}" for name, hits in tallies["clean"].items()))
    for tool, row in shares.items():
        report(f"{tool}: " + ", ".join(f"{name} {share:.1%}" for name, share in row.items()))
    for peer in ("CleanVision", "Datalab with CleanVision"):
        assert all(shares["clean"][fault] >= shares[peer][fault] for fault in FAULTS)
    assert shares["clean"]["good"] < min(0.01, shares["the same, tuned"]["good"])


@pytest.fixture
def cifair(real_data, stored):
    """The pairs that people judged, among the first 2,000 training images: pictures, labels, vectors, pairs."""
    dataset = weakbench.create("dataset", "cifar10").load(data=real_data, task="categorization")
    if len(dataset.train) < 50_000 or not (listed := real_data / "cifar10/duplicates_cifar10.csv").exists():
        pytest.skip("needs all of CIFAR-10, with ciFAIR's duplicates_cifar10.csv")
    rows = csv.DictReader(listed.read_text().splitlines())
    pairs = np.array(
        [(50_000 + int(row["TestID"]), int(row["TrainID"]), int(row["Judgment"])) for row in rows]
    )
    ids = np.union1d(pairs[:, :2], np.arange(2000))
    split = dataset.train.followed_by(dataset.test).take(ids)
    X = stored("dinov2", ids.tobytes(), lambda model: model.transform(split.images))
    return split, X, ids.searchsorted(pairs[:, :2]), pairs[:, 2] < 2


def test_copies_that_people_marked(cifair, tmp_path, report):
    """The other images hold unmarked copies too, so their share is an upper bound on false alarms."""
    split, X, pairs, same = cifair
    files, split = on_disk(tmp_path, list(map(encoded, split.images)), split.labels.tolist(), "png")
    others, issues = ~np.isin(np.arange(len(X)), pairs), datalab(X, classes_of(split))
    groups = np.unique(ours(split, X)[2], return_inverse=True)[1]
    repeated = {
        "CleanVision": (hashed := cleanvision(files)[2]),
        "Datalab with CleanVision": raised(issues, "near_duplicate") | hashed,
        "the same, tuned": below_the_good(issues, ["near_duplicate"], others) | hashed,
        "clean": np.bincount(groups)[groups] > 1,
    }
    pairs, same, found = pairs[HALF::2], same[HALF::2], {}
    for tool, flags in repeated.items():
        hits = np.equal(*groups[pairs].T) if tool == "clean" else flags[pairs].all(axis=1)
        found[tool] = hits[same].mean()
        report(
            f"{tool}: {found[tool]:.1%} of {same.sum()} copies, {hits[~same].sum()} of {(~same).sum()} look-alikes, "
            f"{flags[others].mean():.1%} of the others"
        )
    assert found["clean"] > max(0.85, found["CleanVision"], found["Datalab with CleanVision"])


@pytest.fixture
def one_crawl(web):
    """Contents, folders, which are misfiled, vectors and name scores."""
    pictures, X, seen, names = web
    drawn = crawl(pictures, SEEDS[0])
    contents, folders, faults, *_ = zip(*drawn.values(), strict=True)
    return contents, folders, np.array(faults) == "swap", X[list(drawn)], seen[list(drawn)] @ names.T


def test_speed_on_the_vectors_alone(one_crawl, compare):
    """Wrong labels, junk and candidates for copies, as Datalab finds them without the pictures."""
    _, folders, swapped, X, name_scores = one_crawl
    y = np.unique([folder.partition("/")[0] for folder in folders], return_inverse=True)[1]
    noise_filter = weakbench.create("noise_filter", "guided-belonging", random_state=0)
    (keep, _), issues = compare(
        lambda: (noise_filter.fit(X, y, name_scores=name_scores).keep_, nearest(X, 8)),
        lambda: datalab(X, y),
        peer_name="Datalab",
        goal=2,
    )
    assert np.mean(~keep[swapped]) >= raised(issues, "label", "outlier")[swapped].mean()


def test_speed_with_the_pictures(one_crawl, tmp_path, monkeypatch, compare):
    """Each round starts with an empty cache, so both sides decode every file."""
    contents, folders, swapped, X, name_scores = one_crawl
    files, split = on_disk(tmp_path, contents, folders)

    def from_scratch():
        monkeypatch.setenv("WEAKBENCH_CACHE", tempfile.mkdtemp(dir=tmp_path))
        return ours(replace(split, images=weakbench.open_images(files)[0]), X, name_scores)[0]

    monkeypatch.setattr("os.cpu_count", lambda: 1)
    flagged, (issues, _) = compare(
        from_scratch,
        lambda: (datalab(X, classes_of(split)), cleanvision(files)),
        peer_name="Datalab with CleanVision",
        goal=2,
    )
    assert flagged[swapped].mean() >= raised(issues, "label", "outlier")[swapped].mean()


def made_up(count):
    """100 categories of small pictures, of which a twentieth are mirrored copies and a tenth are misfiled."""
    rng = np.random.default_rng(0)
    truth, copies = rng.integers(100, size=count), count // 20
    X = rng.standard_normal((100, 384), np.float32)[truth] + rng.standard_normal((count, 384), np.float32)
    pixels = cv2.blur(rng.integers(256, size=(count * 32, 32, 3), dtype=np.uint8), (3, 3)).reshape(
        -1, 32, 32, 3
    )
    truth[-copies:], pixels[-copies:] = truth[:copies], pixels[:copies, :, ::-1]
    X[-copies:] = X[:copies] + 0.4 * rng.standard_normal((copies, 384), np.float32)
    y = np.where(rng.random(count) < 0.1, rng.integers(100, size=count), truth)
    ids = [f"{label}/{row}" for row, label in enumerate(y)]
    return weakbench.Split(pixels, y.astype(str), ids=ids), X, y != truth


def test_speed_beside_datalab_on_a_large_set(compare):
    """`clean` checks the pixels too, and Datalab gets only the vectors."""
    split, X, wrong = made_up(20_000)
    (flagged, *_), issues = compare(
        lambda: ours(split, X), lambda: datalab(X, classes_of(split)), peer_name="Datalab", goal=2, rounds=1
    )
    assert np.mean(flagged == wrong) >= np.mean(raised(issues, "label") == wrong) - 0.001


def test_ten_times_the_pictures(report):
    costs = []
    for count in (10_000, 100_000):
        split, X, wrong = made_up(count)
        tracemalloc.start()
        start = time.process_time()
        flagged, repeated, _ = ours(split, X)
        costs.append((time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        assert np.mean(flagged == wrong) > 0.99 and repeated.sum() > 0.97 * count / 20
    report(" and ".join(f"{seconds:.3g} s, {peak:.0f} MB" for seconds, peak in costs))
    assert costs[1][1] < 12 * costs[0][1]
