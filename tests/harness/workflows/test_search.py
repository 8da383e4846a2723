import csv
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import weakbench
from pictures import encoded, photograph, write
from weakbench.base.archive import Archive, read_archive, write_archive
from weakbench.base.ownership import OwnFiles, locked
from weakbench.cache.freezing import thaw
from weakbench.learning import index_folder
from weakbench.learning.index_folder import read_index, write_index
from weakbench.workflows import indexing
from workbench import wait_for

PLUGIN = """
import os, time
import numpy as np
import weakbench
from basics import Colours, note

class Learned(Colours):
    def fit(self, images):
        note("fit learned", len(images))
        self.centre_ = np.mean([image.mean(axis=(0, 1)) for image in images], axis=0) / 255
        return self

    def transform(self, images, attributes):
        if len(images) < 100 and os.environ.get("HOLD"):
            note("held")
            time.sleep(60)
        return np.hstack([super().transform(images) - self.centre_, attributes])

class Shade:
    data_independent = True

    def fit(self, images):
        return self

    def transform(self, images):
        return np.array([[image.std() / 255] for image in images])

class Pixels:
    def describe(self, image):
        note("pixels")
        return image.reshape(-1, 3)[:20], np.zeros((20, 4))

class Means:
    searches_descriptors = True

    def fit(self, database):
        note("fit means")
        return self.refill(database)

    def refill(self, database):
        assert isinstance(database, list)
        self.means_ = np.array([own.mean(axis=0) for own, _ in database])
        return self

    def search(self, queries):
        scores = -np.array([np.abs(self.means_ - own.mean(axis=0)).sum(axis=1) for own, _ in queries])
        return np.argsort(-scores)[:, :5], -np.sort(-scores)[:, :5]

class Opaque(Colours):
    def fit(self, images):
        self.function_ = lambda: 0

@weakbench.hookimpl
def weakbench_features():
    return {"learned": Learned, "shade": Shade, "opaque": Opaque}

@weakbench.hookimpl
def weakbench_descriptors():
    return {"first-pixels": Pixels}

@weakbench.hookimpl
def weakbench_indexes():
    return {"mean-pixels": Means}
"""
LEARNED = '{ name = "learned", attributes = "shade" }'
LOCAL = '{ name = "mean-pixels", descriptor = "first-pixels" }'


@pytest.fixture
def home(bench):
    bench.plugin("more.py", PLUGIN)
    return bench


def index(bench, *words, code=0):
    return bench.command("index", "images", "--out", "idx", "--jobs", 1, *words, code=code)


def found(bench, *words):
    rows = csv.DictReader(io.StringIO(bench.command("search", "idx", *words, "--csv")))
    return [(os.path.relpath(row["image"], bench.folder / "images"), float(row["score"])) for row in rows]


def described(bench):
    return sum(count for (count,) in bench.calls("colours"))


def photographs(folder, seeds):
    return [write(folder / f"{seed}.png", encoded(photograph(seed))) for seed in seeds]


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("made")
    photographs(root / "photos", range(20))
    weakbench.index(root / "photos", out=root / "idx", method="hog", jobs=1, cache=root / "cache")
    return root


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made / "idx", tmp_path / "idx")


def test_an_update_describes_only_new_content_with_the_same_dictionary_and_no_cache(home):
    images = home.folder / "images"
    write(images / "deep/er/broken.jpg", "<html>")
    printed = index(home, "--method", LEARNED)
    assert "30 indexed with learned: 30 new" in printed and "skipped deep/er/broken.jpg: HTML" in printed
    before = dict(found(home, "images/red/0.png", "--top", 99))

    shutil.rmtree(home.folder / "cache")
    (images / "red/1.png").rename(images / "deep/er/=moved.png")
    (images / "red/2.png").unlink()
    shutil.copy(images / "red/4.png", images / "copy.png")
    write(images / "red/3.png", encoded(photograph(1)))
    write(images / "new.png", encoded(photograph(2)))
    untouched = contents(images)
    assert "31 indexed with learned: 2 new, 1 changed, 1 renamed, 1 deleted" in index(home)
    assert described(home) == 2 and not home.calls("fit learned") and contents(images) == untouched

    shutil.rmtree(home.folder / "cache")
    after = dict(found(home, "images/red/0.png", "--top", 99))
    assert not home.calls()
    assert after.keys() == before.keys() - {"red/1.png", "red/2.png"} | {
        "deep/er/=moved.png",
        "copy.png",
        "new.png",
    }
    assert after["deep/er/=moved.png"] == pytest.approx(before["red/1.png"], abs=1e-5)
    assert after["copy.png"] == after["red/4.png"] == pytest.approx(before["red/4.png"], abs=1e-5)
    write(home.folder / "query.bmp", encoded(photograph(1), "BMP"))
    assert found(home, "query.bmp", "--top", 1) == [("red/3.png", pytest.approx(1))]
    assert not (home.folder / "cache").exists()

    assert "no change" in index(home) and not home.calls()
    photographs(images, range(10, 45))
    assert "rebuild is due, since its dictionary has seen only 43%" in index(home)
    assert "rebuild is due" not in index(home, "--rebuild") and home.calls("fit learned") == [[65]]


def test_an_index_over_descriptors_is_refilled(home):
    index(home, "--method", LOCAL)
    assert len(home.calls("fit means")) == 1
    (home.folder / "images/red/0.png").unlink()
    photographs(home.folder / "images", [1])
    index(home)
    assert home.calls() == ["pixels"]
    for name in ("1.png", "blue/3.png"):
        best = found(home, f"images/{name}")
        assert best[0] == (name, 0) and len(best) == 5

    home.edit("more.py", "[:20]", "[-20:]")
    assert "have changed since" in index(home, code=2)


def test_a_built_in_vocabulary_outlasts_an_update(tmp_path):
    files, out = photographs(tmp_path / "photos", range(12)), tmp_path / "idx"

    def vocabulary():
        return thaw(read_index(out).parts["index"], {"weakbench_plugins"}).vocabulary_.components_.copy()

    weakbench.index(tmp_path / "photos", out=out, method={"name": "hamming", "n_words": 8}, jobs=1)
    before = vocabulary()
    files[0].unlink()
    [new] = photographs(tmp_path / "photos", [99])
    weakbench.index(tmp_path / "photos", out=out, jobs=1)
    assert np.array_equal(vocabulary(), before) and "described descriptor" not in read_index(out).parts
    assert new in [match.image for match in weakbench.search(out, new, top=12).matches[str(new)]]


def test_a_large_collection_is_searched_approximately_unless_the_user_chose(tmp_path, monkeypatch):
    pytest.importorskip("faiss")
    rng, photos, out = np.random.default_rng(0), tmp_path / "photos", tmp_path / "idx"
    photos.mkdir()
    for number in range(1050):
        Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8)).save(photos / f"{number}.png")
    pixels = {"name": "pixels", "size": 4}

    def indexed(**options):
        note = weakbench.index(photos, out=out, jobs=1, **options).note
        index = thaw(read_index(out).parts["index"], {"weakbench_plugins"})
        return note, getattr(index, "efforts_", None), weakbench.search(out, photos / "7.png", top=3).csv()

    note, efforts, exact = indexed(method=pixels)
    assert (note, efforts) == ("", None)
    monkeypatch.setattr(indexing, "MANY", 1000)
    note, efforts, approximate = indexed()
    assert "approximate" in note and 10 in efforts and approximate.split()[:2] == exact.split()[:2]
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "faiss", None)
        with pytest.raises(weakbench.InputError, match=r'pip install ".\[faiss\]"'):
            weakbench.search(out, photos / "7.png")
        note, efforts, again = indexed()
        assert 'pip install ".[faiss]"' in note and (efforts, again) == (None, exact)
    assert indexed(method=pixels | {"index": "exact"}, rebuild=True) == ("", None, exact)


def test_a_killed_update_leaves_the_index_whole_and_resumes(home, monkeypatch):
    index(home, "--method", LEARNED)
    before = found(home, "images/red/0.png")
    for seed in range(130):
        write(home.folder / f"images/more/{seed}.png", encoded(photograph(seed, (8, 8))))
    monkeypatch.setenv("HOLD", "1")
    process = home.start("index", "images", "--out", "idx", "--jobs", 1)
    wait_for(lambda: home.calls("held"), 120)
    process.kill()
    process.communicate()
    wait_for(lambda: not home.processes())
    monkeypatch.delenv("HOLD")
    assert found(home, "images/red/0.png") == before
    assert "160 indexed" in index(home) and described(home) == 2


@pytest.mark.parametrize("writes", range(4))
def test_storing_can_stop_anywhere(copy, monkeypatch, writes):
    def vectors():
        return np.array(read_index(copy).parts["described features"].arrays["vectors"])

    stored, old, write_files = read_index(copy), vectors(), OwnFiles._save
    stored.parts["described features"].arrays["vectors"] = old + 1

    def dying(self, receipt, left=iter(range(writes + 1))):  # noqa: B008
        next(left)
        write_files(self, receipt)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(OwnFiles, "_save", dying)
        write_index(copy, stored)
    assert np.array_equal(vectors(), old + (writes >= 2))
    stored.parts["described features"].arrays["vectors"] = stored.parts["index"].arrays["state0"] = old + 2
    write_index(copy, stored)
    assert np.array_equal(vectors(), old + 2) and len(list(copy.glob("*.npy"))) == 1


@pytest.mark.parametrize(
    "method",
    [
        {"name": "hog", "normalize": True},
        {"name": "hmrf", "n_words": 16, "n_samples": 2000, "attributes": {"name": "pixels", "size": 2}},
        {"name": "hamming-wgc", "n_words": 16},
    ],
    ids=lambda method: method["name"],
)
def test_a_search_ranks_as_the_benchmark_does(tmp_path, method):
    for group in range(6):
        whole = photograph(group, (128, 96))
        for number in range(3):
            write(tmp_path / f"database/{group}/{number}.png", encoded(whole[:, 8 * number :][:, :96]))
        write(tmp_path / f"queries/{group}/0.png", encoded(whole[9:, 29:]))
    sets = [{"name": "folder", "path": str(tmp_path / side)} for side in ("database", "queries")]
    suite = {
        "task": "retrieval",
        "seeds": [0],
        "methods": [method],
        "datasets": [sets[0] | {"test": sets[1]}],
    }
    [cell] = weakbench.run(suite, out=tmp_path / "results", jobs=1).cells
    assert cell["status"] == "ok", cell
    [top] = [np.load(file)["top"] for file in weakbench.cache_folder().glob("*/predictions/*")]
    [names] = [read_archive(file).meta["train_ids"] for file in weakbench.cache_folder().glob("*/truths/*")]

    weakbench.index(
        tmp_path / "database", out=tmp_path / "idx", method=method, jobs=1, cache=tmp_path / "other"
    )
    matches = weakbench.search(tmp_path / "idx", tmp_path / "queries").matches.values()
    ranked = [[match.image.relative_to(tmp_path / "database").as_posix() for match in own] for own in matches]
    assert ranked == np.array(names)[top].tolist()


def test_words_find_pictures_and_other_weights_are_refused(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    import tiny_networks

    model = {"name": "siglip", "model": str(tmp_path / "model")}
    tiny_networks.save(tmp_path / "model", "Siglip")
    tiny_networks.save_tokenizer(tmp_path / "model", "Siglip")
    files, out = photographs(tmp_path / "photos", range(6)), tmp_path / "idx"
    assert weakbench.index(tmp_path / "photos", out=out, names=model, jobs=1).words

    siglip = weakbench.create("features", "siglip", model=model["model"])
    X, texts = (
        siglip.transform(list(map(weakbench.read_image, files))),
        siglip.name_vectors(["red fox", "sea"]),
    )
    cosines = texts @ X.T / np.outer(np.linalg.norm(texts, axis=1), np.linalg.norm(X, axis=1))
    matches = weakbench.search(out, text=["red fox", "sea"], top=4).matches
    for own, row in zip(matches.values(), cosines, strict=True):
        assert own == [(files[place], pytest.approx(row[place], abs=1e-3)) for place in np.argsort(-row)[:4]]

    script = "import sys, weakbench; weakbench.search(*sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, out, files[0]], check=True)

    tiny_networks.save(tmp_path / "model", "Siglip", seed=1)
    for query in ({"text": "sea"}, {"images": files[0]}):
        with pytest.raises(weakbench.InputError, match="other weights"):
            weakbench.search(out, **query)
    with pytest.raises(weakbench.InputError, match="have changed since"):
        weakbench.index(tmp_path / "photos", out=out, jobs=1)


def test_without_the_extra_pictures_are_searched_and_words_give_the_install_command(tmp_path, monkeypatch):
    [file, *_] = photographs(tmp_path / "photos", range(4))
    monkeypatch.setitem(sys.modules, "torch", None)
    done = weakbench.index(tmp_path / "photos", out=tmp_path / "idx", jobs=1)
    assert not done.words and not done.rebuild
    assert weakbench.search(tmp_path / "idx", file).matches[str(file)][0].image == file
    with pytest.raises(weakbench.InputError, match=r'--text.*pip install ".\[deep\]"'):
        weakbench.search(tmp_path / "idx", text="horse")


def test_results_are_a_table_or_csv_and_unreadable_queries_are_listed(bench, made, copy):
    query = made / "photos/3.png"
    printed = bench.command("search", copy, query, "suite.toml", "--top", 2, code=1).splitlines()
    assert [line.split() for line in printed[1:3]] == [["rank", "score", "image"], ["1", "1.000", str(query)]]
    assert printed[4:] == ["warning: skipped suite.toml: not an image in a known format"]
    bench.command("search", copy, made / "photos", "--top", 3, "--out", "found.csv")
    assert len((bench.folder / "found.csv").read_text().splitlines()) == 1 + 20 * 3
    assert "would overwrite" in bench.command("search", copy, query, "--out", "suite.toml", code=2)
    assert "Words go after --text" in bench.command("search", copy, "horse", code=2)


def test_a_moved_folder_and_odd_names_are_followed(made, copy, tmp_path):
    moved = shutil.copytree(made / "photos", tmp_path / "moved")
    odd = (moved / "0.png").rename(moved / ("caf\udce9\n.png" if sys.platform == "linux" else "café.png"))
    done = weakbench.index(moved, out=copy, jobs=1)
    assert done.counts == {"indexed": 20, "new": 0, "changed": 0, "renamed": 1, "deleted": 0}
    assert weakbench.search(copy, made / "photos/0.png", top=1).matches.popitem()[1][0].image == odd


def test_what_would_lose_work_or_files_is_refused(made, copy, tmp_path):
    photographs(tmp_path / "others", [99])
    write(tmp_path / "mine/index.npz", "mine")
    write(tmp_path / "empty/broken.png", "")
    before = contents(copy)
    for folder, options, message in [
        (made / "photos", {"out": made / "photos/idx"}, "is inside"),
        (made / "photos", {"out": tmp_path / "mine"}, "would overwrite"),
        (made / "photos", {"method": "pixels"}, "made with hog.*--rebuild"),
        (made / "photos", {"method": "{ name = "}, "not a TOML table"),
        (made / "photos", {"method": "linear-svm", "rebuild": True}, "learns from labels"),
        (made / "photos", {"names": "hog", "rebuild": True}, "image-text model"),
        (tmp_path / "absent", {}, "not a folder"),
        (tmp_path / "empty", {}, "no readable picture. broken.png: the file is empty"),
        (tmp_path / "others", {}, "indexes .*photos"),
    ]:
        with pytest.raises(weakbench.InputError, match=message):
            weakbench.index(folder, **{"out": copy, "jobs": 1} | options)
    with locked(copy), pytest.raises(weakbench.InputError, match="Another process"):
        weakbench.index(made / "photos", out=copy)
    assert not (made / "photos/idx").exists()
    assert all(now == before[path] for path, now in contents(copy).items() if path.suffix != ".lock")


def test_features_that_would_need_a_pickle_are_refused(home):
    assert "only arrays and JSON" in index(home, "--method", "opaque", code=2)


@pytest.mark.parametrize("pattern", ["*.npy", "*.npz"])
def test_damage_is_named(made, copy, pattern):
    [file] = copy.glob(pattern)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(weakbench.InputError, match="is damaged"):
        weakbench.search(copy, made / "photos/0.png")
    with pytest.raises(weakbench.InputError, match=file.name):
        weakbench.index(made / "photos", out=copy)


def test_a_later_format_is_refused(made, copy):
    write_archive(copy / "index.npz", Archive({"weakbench_index": index_folder.FORMAT + 1}))
    with pytest.raises(weakbench.InputError, match="Upgrade"):
        weakbench.search(copy, made / "photos/0.png")
    with pytest.raises(weakbench.InputError, match="not an index"):
        weakbench.search(made / "photos", made / "photos/0.png")
