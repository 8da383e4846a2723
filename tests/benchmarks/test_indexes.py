"""Search at scale: growth at ten times the database, and the approximate index beside the exact scan."""

import subprocess
import sys
import time
from collections.abc import Sequence
from copy import copy
from functools import cache

import numpy as np
import pytest
from PIL import Image

import weakbench
from benchmarks.cifar_vectors import cifar_vectors
from weakbench.base.usage import peak_memory, reset_peak_memory
from weakbench_plugins.dictionaries import approximate_kmeans
from weakbench_plugins.indexes import inverted_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reset a peak of memory")

WORDS, KEYPOINTS = 200_000, 1000
# A process starts with its parent's peak, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "weakbench", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def measured(function, *arguments, **options):
    """CPU seconds, this process's peak in MB with mapped pages, and the result."""
    reset_peak_memory()
    start, result = time.process_time(), function(*arguments, **options)
    return time.process_time() - start, peak_memory() / 2**20, result


def command(*words):
    """CPU seconds of all its processes, and the largest peak among them in MB."""
    printed = subprocess.check_output([sys.executable, "-c", LAUNCHER, *map(str, words)])
    return tuple(map(float, printed.split()))


def report_growth(report, small, large):
    for job in small:
        (seconds, memory, *_), (more_seconds, more_memory, *_) = small[job], large[job]
        report(
            f"{job}: {seconds:.3g} s -> {more_seconds:.3g} s ({more_seconds / seconds:.1f}x), "
            f"{memory:.0f} MB -> {more_memory:.0f} MB ({more_memory / memory:.2f}x)"
        )


@cache
def holidays(real_data):
    return [weakbench.read_image(file) for file in weakbench.list_images(real_data / "holidays" / "jpg")[:40]]


def test_commands_from_1000_to_10000_pictures(report, real_data, tmp_path):
    """Crops of 80 pixels with 289 dense SIFT descriptors each: 1.5 GB of them at 10,000."""
    method = '{ name = "hamming", n_words = 256, descriptor = { name = "dense-sift", step = 4 } }'
    rng, photos = np.random.default_rng(0), holidays(real_data)

    def add_crops(folder, count):
        for number in range(count):
            photo = photos[group := number % len(photos)]
            y, x = (rng.integers(side - 80) for side in photo.shape[:2])
            (folder / str(group)).mkdir(parents=True, exist_ok=True)
            crop = Image.fromarray(photo[y : y + 80, x : x + 80]).convert("L")
            crop.save(file := folder / str(group) / f"{number}-of-{count}.bmp")
        return file

    def jobs(count):
        folder, out, suite = (tmp_path / f"{count}{ending}" for ending in ("", "-index", ".toml"))
        add_crops(folder, count)
        suite.write_text(
            f'task = "retrieval"\nseeds = [0]\nmethods = [{method}]\n'
            f'datasets = [{{ name = "folder", path = "{folder.name}" }}]'
        )
        used = {"run": command("run", suite, "--out", tmp_path / f"{count}-results", "--jobs", 1)}
        used["index, descriptors cached"] = command(
            "index", folder, "--out", out, "--method", method, "--jobs", 1
        )
        new = add_crops(folder, 10)
        used["adding ten"] = command("index", folder, "--out", out, "--jobs", 1)
        used["search"] = command("search", out, new, "--out", found := tmp_path / f"{count}.csv")
        assert new.name in found.read_text().splitlines()[1].split(",")[2]
        report(
            f"{count} pictures: {sum(file.stat().st_size for file in out.iterdir()) / 2**20:.0f} MB on disk"
        )
        return used

    report_growth(report, jobs(1000), jobs(10_000))


@cache
def keypoints(real_data):
    sift = weakbench.create("descriptor", "sift", square_root=True)
    return tuple(map(np.concatenate, zip(*map(sift.describe, holidays(real_data)), strict=True)))


class Spliced(Sequence):
    """Simulated images, made on demand. Each descriptor joins the halves of two real ones."""

    def __init__(self, real_data, count):
        self.real, self.count = keypoints(real_data), count

    def __len__(self):
        return self.count

    def __getitem__(self, image):
        descriptors, positions = self.real
        rng = np.random.default_rng(range(self.count)[image])
        left, right = rng.integers(len(descriptors), size=(2, KEYPOINTS))
        return np.hstack([descriptors[left, :64], descriptors[right, 64:]]), positions[left]


@pytest.fixture
def rough_words(monkeypatch):
    """Learning words costs the same for any database, so here they learn from few descriptors."""
    monkeypatch.setattr(approximate_kmeans, "LEAST_DESCRIPTORS_PER_WORD", 1)
    monkeypatch.setattr(inverted_file, "SAMPLES_PER_WORD", 1)
    monkeypatch.setattr(inverted_file, "LEAST_SAMPLES", 300_000)


def test_200000_words_from_1_to_10_million_descriptors(report, real_data, rough_words):
    index = weakbench.create("index", "hamming", n_words=WORDS, wgc=True, n_probes=2, random_state=0)
    queries = list(Spliced(real_data, 50))
    index.fit(Spliced(real_data, 300)).search(queries[:1])

    def jobs(count):
        used = {"filling": measured(index.refill, Spliced(real_data, count))}
        used["50 queries"] = measured(index.search, queries, top=10)
        assert used["50 queries"][2][0][:, 0].tolist() == list(range(50))
        return used

    report_growth(report, jobs(1000), jobs(10_000))


def test_hmrf_with_200000_words_from_100_to_1000_images(report, real_data, rough_words):
    attributes = np.random.default_rng(0).random((1000, 1000), np.float32)
    X = np.concatenate([descriptors for descriptors, _ in Spliced(real_data, 1000)])
    owners = np.arange(len(X)) // KEYPOINTS
    hmrf = weakbench.create("dictionary", "approximate-hmrf", n_words=WORDS, rounds=1, random_state=0)
    seconds, memory, _ = measured(hmrf.fit, X[:220_000], owners[:220_000], attributes)
    report(f"one round on 220 images: {seconds:.3g} s, {memory:.0f} MB")

    def jobs(count):
        rows = slice(count * KEYPOINTS)
        return {"coding": measured(hmrf.sparse_transform, X[rows], attributes, owners[rows])}

    report_growth(report, small := jobs(100), large := jobs(1000))
    words = small["coding"][2].indices
    assert np.mean(words == large["coding"][2].indices[: len(words)]) > 0.999
    report(f"100 images without attributes: {measured(hmrf.search_.predict, X[: len(words)])[0]:.3g} s")


def test_histograms_of_200000_words_from_300_to_3000_images(report):
    """What `hmrf-search` ranks: 2.4 GB of simulated histograms at 3,000."""
    rng = np.random.default_rng(0)

    def jobs(count):
        writer = weakbench.ArrayWriter()
        for _ in range(count):
            writer.append(
                np.bincount(rng.integers(WORDS, size=KEYPOINTS), minlength=WORDS)[None].astype("f4")
            )
        index, histograms = weakbench.create("index", "exact", norm="l1"), writer.finish()
        used = {"filling": measured(index.fit, histograms)}
        index.search(histograms[:1])
        used["100 queries"] = measured(index.search, histograms[:100], top=10)
        assert used["100 queries"][2][0][:, 0].tolist() == list(range(100))
        return used

    report_growth(report, jobs(300), jobs(3000))


def cifar(request, real_data):
    """100,000 training vectors, their 110 classes, and 1,000 test vectors."""
    ten, hundred = (cifar_vectors(request, real_data, name) for name in ("cifar10", "cifar100"))
    classes = np.append(ten[2], 10 + hundred[2])
    return np.vstack([ten[0], hundred[0]]), classes, np.vstack([ten[3][:500], hundred[3][:500]])


def ten_times(real, classes):
    """With nine more for each, drawn afresh from a Gaussian with its class's mean and full covariance."""
    rng, filled = np.random.default_rng(0), len(real)
    vectors = np.empty((10 * len(real), real.shape[1]), np.float32)
    vectors[:filled] = real
    for members in (real[classes == label] for label in np.unique(classes)):
        root = np.linalg.cholesky(np.cov(members.T) + 1e-6 * np.eye(real.shape[1])).astype(np.float32)
        drawn = vectors[filled : (filled := filled + 9 * len(members))]
        drawn[:] = rng.standard_normal(drawn.shape, np.float32) @ root.T + members.mean(axis=0)
    return vectors


@pytest.mark.parametrize("size", [100_000, 1_000_000])
def test_ivf_pq_beside_the_exact_scan(compare, report, request, real_data, size):
    pytest.importorskip("faiss")
    database, classes, queries = cifar(request, real_data)
    database = database if size == len(database) else ten_times(database, classes)
    seconds, memory, index = measured(weakbench.create("index", "ivf-pq", random_state=0).fit, database)
    report(f"fitting: {seconds:.3g} s, {memory:.0f} MB with {database.nbytes / 2**20:.0f} MB of vectors")
    report(f"cells and candidates for each number of results: {index.efforts_}")
    exact = weakbench.create("index", "exact").fit(database)
    (found, _), (true, cosines) = compare(
        lambda: index.search(queries, top=10),
        lambda: exact.search(queries, top=10),
        peer_name="the exact scan, 1,000 queries at once",
        goal=20 if size == 1_000_000 else 1,
        rounds=2,
    )
    recall = np.mean([np.isin(*pair) for pair in zip(true, found, strict=True)])
    report(f"recall {recall:.3f}; median cosine of the first and tenth: {np.median(cosines, axis=0)[[0, 9]]}")
    assert recall >= 0.95

    def one_by_one(searcher, count):
        return (
            measured(lambda: [searcher.search(query[None], top=10) for query in queries[:count]])[0] / count
        )

    ours, peer = one_by_one(index, 200), one_by_one(exact, 10)
    report(f"one query at a time: {peer / ours:.0f}x ({1000 * ours:.3g} ms, {1000 * peer:.3g} ms)")
    report(f"the first query after loading: {measured(copy(index).search, queries[:1], top=10)[0]:.3g} s")
