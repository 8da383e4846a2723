"""The site in a real browser, opened from disk. All tests share one site and one Chromium."""

import csv
import io
import json
import shutil
from statistics import stdev

import numpy as np
import pytest
from PIL import Image

from browser import Browser, needs_chromium
from published import AWKWARD, finished_project
from published import site as site
from weakbench import Results, publish
from weakbench.results.stored_outcomes import FullFolder

pytestmark = needs_chromium
SQUARES, SEARCH = "squares/index.html", "a%20search%20%231/index.html"
MAIN, OWN = ".scores:not([hidden]) .main", "#data-1-own"


class Reader(Browser):
    def open(self, page):
        self.load("about:blank")
        self.load(f"{self.site.as_uri()}/{page}")
        self.settle()

    def settle(self):
        """The scripts unpack their data after loading, and panels report a moment after they open."""
        self.ask(
            "(async () => { for (const one of all('article')) await unpacked(one.dataset.view).json() })()"
        )
        self.ask("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def seen(self, selector, value="one.textContent.trim()"):
        return self.ask(
            f"all({json.dumps(selector)}).filter((one) => one.checkVisibility()).map((one) => {value})"
        )

    def methods(self, table=MAIN):
        return self.seen(f"{table} tbody tr", "one.dataset.method")

    def pick(self, selector, value):
        self.ask(f"""{{
            const menu = document.querySelector({json.dumps(selector)});
            menu.value = {json.dumps(value)};
            menu.dispatchEvent(new Event("change"));
        }}""")

    def follow(self, selector, ending):
        self._loaded = False
        self.click(selector)
        self.until(lambda: self.send("Page.getFrameTree") and self._loaded)
        assert self.ask("location.href").endswith(ending)

    def step(self, steps):
        self.ask(f"new Promise((done) => {{ onpopstate = () => done(); history.go({steps}) }})")
        self.settle()

    def saved(self, selector, name):
        shutil.rmtree(self.downloads, ignore_errors=True)
        self.click(selector)
        file = self.downloads / name
        # Chromium reserves the name with an empty file first.
        self.until(lambda: self.send("Page.getFrameTree") and file.exists() and file.stat().st_size)
        return file.read_bytes()

    def view(self):
        self.settle()
        menus = self.seen("select, input", "[one.value, one.checked]")
        return self.ask("document.body.innerText"), menus, self.paper()

    def paper(self):
        return self.ask("getComputedStyle(document.body).backgroundColor")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    yield (browser := Reader(tmp_path_factory.mktemp("browser")))
    browser.close()


@pytest.fixture
def reader(chromium, site):
    chromium.site, chromium.requests[:], chromium.errors[:] = site, [], []
    chromium.resize(1280, 800)
    chromium.open(SQUARES)
    yield chromium
    assert not chromium.errors
    assert all(url.startswith((site.as_uri(), "blob:", "data:", "about:")) for url in chromium.requests)


def cells_of(site, method):
    cells = Results.load(site / "squares").cells
    return [cell for cell in cells if (cell["dataset"], cell["method"]) == ("own", method)]


def test_the_index_gives_each_answer_and_the_boards_link_to_each_other(reader):
    reader.open("index.html")
    assert reader.texts(".board h2") == ["search", "Which is best at 5% of $x$?"]
    assert "Of 3 claims: 1 held, 1 reversed, 1 undecided." in reader.texts(".answer")[1]
    assert "heldmeans beats backwards" in reader.texts(".verdicts p")
    reader.click("#theme")
    dark = reader.paper()
    reader.follow(".board h2 a", f"{SEARCH}?theme=dark")
    reader.click("#boards summary")
    assert reader.seen("#boards a") == [AWKWARD]
    reader.follow("#boards a:not([hidden])", f"{SQUARES}?theme=dark")
    assert reader.paper() == dark
    reader.follow(".top > a", "site/index.html?theme=dark")


def test_a_copied_address_gives_the_same_view_and_back_undoes_each_step(reader):
    steps = [
        lambda: reader.click("#theme"),
        lambda: [reader.click(".choice summary"), reader.click("[value=broken]"), reader.click("h1")],
        lambda: [reader.click(".choice summary", 1), reader.click("[value=tags]"), reader.click("h1")],
        lambda: reader.pick(".metric", "top5_error"),
        lambda: reader.click(f"{MAIN} [data-key='(method)'] button"),
        lambda: reader.pick(".spread", "std"),
        lambda: reader.pick(".confusion select", "backwards"),
        lambda: reader.click(f"{MAIN} [href='#method-1-means']"),
    ]
    views = [reader.view()]
    for step in steps:
        step()
        views.append(reader.view())
        assert views[-1] != views[-2]
    assert reader.methods() == [AWKWARD, "backwards", "means"]
    assert reader.seen(f"{MAIN} [data-dataset] button") == ["Own & <b>squares</b>"]
    assert "broken" not in "".join(reader.seen("tbody th, summary b"))
    address = reader.ask("location.href")
    for view in views[-2::-1]:
        reader.step(-1)
        assert reader.view() == view
    reader.step(len(steps))
    assert reader.view() == views[-1]
    reader.open(address.removeprefix(f"{reader.site.as_uri()}/"))
    assert reader.view() == views[-1]


def test_an_address_that_names_nothing_on_the_board_shows_all_of_it(reader):
    whole = reader.view()
    reader.open(f"{SQUARES}?method=gone&dataset=gone&metric=x&sort=best:x&theme=pink&matrix.own=x#%zz")
    assert reader.view() == whole
    reader.open(f"{SQUARES}?method=")
    assert not reader.methods()
    reader.click(".partial button")
    assert reader.view() == whole


def test_each_suite_of_a_page_has_its_own_view(chromium, site, tmp_path):
    publish([site / "squares", site / "a search #1"], to=tmp_path)
    chromium.site = tmp_path
    chromium.open("index.html?method2=pixels")
    chromium.click(f"#suite-1 {MAIN} [data-key='(method)'] button")
    assert chromium.methods() == [AWKWARD, "backwards", "broken", "means", "pixels"]
    saved = chromium.saved("#suite-2 [value='table.csv']", "table.csv").decode()
    assert [row["method"] for row in csv.DictReader(io.StringIO(saved))] == ["pixels"] and not chromium.errors


def test_the_matrix_is_that_of_its_menu_after_a_visit_elsewhere(reader):
    reader.pick(".confusion select", "backwards")
    reader.follow(".top > a", "site/index.html")
    history = reader.send("Page.getNavigationHistory")
    reader.send("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])
    reader.until(lambda: "matrix" in reader.send("Page.getFrameTree")["frameTree"]["frame"]["url"])
    reader.until("document.querySelector('.matrix tbody tr') !== null")
    assert reader.seen(".confusion select", "one.value") == ["backwards"]
    matrix = reader.seen(".matrix tbody tr", "[...one.cells].map((cell) => cell.textContent)")
    assert "<i>&amp;" in [row[0] for row in matrix]
    for place, (_, *percents) in enumerate(matrix):
        assert sum(int(one or 0) for one in percents) == pytest.approx(100, abs=3) and not percents[place]
    reader.ask("pixelMatrix(add(document.body, 'p'), ['a', 'b'], Uint8Array.of(70, 30, 0, 100))")
    assert reader.seen("body > p output") == ["Most confused: a as b: 30%"]


def test_a_link_to_a_method_always_opens_its_panel(reader):
    link, panel = f"{MAIN} [href^='#method-1-%3D']", "[id^='method-1-%3D']"
    for _ in range(2):
        reader.click(link)
        reader.settle()
        assert reader.seen(f"{panel} cite") == [AWKWARD]
        reader.click(f"{panel} summary")
        reader.settle()
        assert not reader.seen(f"{panel} cite")
    reader.open(f"{SQUARES}?method=backwards&open=#method-1-means")
    reader.click("#method-1-means a[href='#seeds-1-own']")
    reader.settle()
    assert reader.methods("#seeds-1-own") == ["backwards"]
    assert reader.ask("all('a[href^=\"#\"]').every((one) => document.getElementById(one.hash.slice(1)))")


@pytest.mark.parametrize(
    ("key", "sign"), [("accuracy", -1), ("top1", -1), ("top5_error", 1), ("peak", 1), ("(time)", 1)]
)
def test_the_first_click_sorts_the_best_to_the_top(reader, key, sign):
    heading = f"{OWN} .metrics [data-key='{key}']"
    value = f"one.cells[document.querySelector({json.dumps(heading)}).cellIndex]"
    for direction in (sign, -sign):
        reader.click(f"{heading} button")
        *found, failed = reader.seen(
            f"{OWN} .metrics tbody tr", f"{value}.dataset.value ?? {value}.textContent"
        )
        assert not failed and list(map(float, found)) == sorted(
            map(float, found), key=lambda x: direction * x
        )
        assert reader.seen(heading, "one.ariaSort") == ["ascending" if direction > 0 else "descending"]


def test_each_seed_has_its_score_and_setting_and_the_spread_is_their_deviation(reader, site):
    cells = cells_of(site, "means")
    scores = [100 * cell["metrics"]["accuracy"] for cell in cells]
    reader.click("#seeds-1-own summary")
    assert reader.seen("#seeds-1-own [data-method=means] td") == [
        f"{score:.1f}power={seed + 5}" for seed, score in enumerate(scores)
    ]
    reader.pick(".spread", "std")
    assert reader.seen(f"{MAIN} [data-method=means] td small")[0] == f"±{stdev(scores):.1f}"
    assert "standard deviation over 3 seeds" in reader.seen(".scores p")[0] and not reader.seen(".gap")


def test_the_whole_view_downloads_as_the_published_files(reader, site):
    for name in ("table.tex", "table.csv", "claims.csv", "sweeps.csv"):
        assert reader.saved(f".downloads [value='{name}']", name) == (site / "squares" / name).read_bytes()
    reader.pick(".spread", "std")
    assert reader.saved("[value='table.tex']", "table.tex") == (site / "squares/table-std.tex").read_bytes()


def test_a_narrowed_view_downloads_as_it_is_shown(reader):
    reader.open(f"{SQUARES}?method=means&method=backwards&dataset=own&metric=top5_error&sort=worst:own")
    shown = reader.seen(f"{MAIN} tbody td", "parseFloat(one.textContent)")
    table = list(csv.DictReader(io.StringIO(reader.saved("[value='table.csv']", "table.csv").decode())))
    assert [row["method"] for row in table] == reader.methods() == ["backwards", "means"]
    assert [round(100 * float(row["mean"]), 1) for row in table] == shown
    latex = reader.saved("[value='table.tex']", "table.tex").decode()
    scores = latex.partition("\\midrule")[2].partition("\\bottomrule")[0].strip().splitlines()
    assert all(
        m in line and f"{s:.1f}" in line for line, m, s in zip(scores, reader.methods(), shown, strict=True)
    )
    assert "top-5 error" in latex and "Only some methods" in latex
    assert "{}broken" not in latex and "beats broken" not in latex and "{}tags" not in latex


def test_links_download_their_files_from_disk_too(reader, site):
    links = reader.seen("a[download]", "one.getAttribute('href')")
    assert all((site / "squares" / link).is_file() for link in links)
    for link in ("table.tex", "results.csv", "plots/curves-1-1.pdf", "plots/sweep-1-1.png"):
        saved = reader.saved(f"a[href='{link}']", link.removeprefix("plots/"))
        assert saved == (site / "squares" / link).read_bytes()


def test_errors_and_selections_are_counted_and_private_names_stay_private(reader, site):
    folder = FullFolder(Results.load(finished_project(site.parent).folder / "out"))
    outcome = folder.outcome(next(c for c in folder.results.cells if c["method"] == AWKWARD))
    reader.click("#images-1-own summary")
    reader.settle()
    reader.pick("#images-1-own select", AWKWARD)
    errors, kept, dropped = reader.seen("#images-1-own figcaption")
    wrong = outcome.true_labels != outcome.noisy_labels
    assert errors.startswith(f"{(outcome.predicted != outcome.labels).sum()} of 72 test images")
    assert kept.startswith(f"24 of 48 training images. {(wrong & outcome.keep).sum()} of them")
    assert dropped.startswith(f"24 of 48 training images. {(wrong & ~outcome.keep).sum()} of them")
    marked = {int(name.removeprefix("train #")) for name in reader.seen("#images-1-own code.wrong")}
    assert marked and marked <= set(np.flatnonzero(wrong)) and not reader.seen("#images-1-own img")


def test_every_query_is_shown_with_the_pictures_that_it_found(reader, site):
    reader.open(f"{SEARCH}?images.folder=colours#images-1-folder")
    lines = reader.seen(
        ".samples dd", "all('img', one).map((image) => [image.title, image.getAttribute('src')])"
    )
    assert [len(line) for line in lines] == [6] * 12
    for (query, _), *results in lines:
        for title, _ in results:
            assert title.endswith("(right)" if title.split("/")[0] == query.split("/")[0] else "(wrong)")
    title, file = lines[0][1]
    original = finished_project(site.parent).folder / "images" / title.rpartition(" (")[0]
    copy, original = (
        np.mean(Image.open(one), axis=(0, 1)) for one in (site / "a search #1" / file, original)
    )
    assert copy == pytest.approx(original, abs=3)


@pytest.mark.parametrize("page", ["index.html", SQUARES, SEARCH])
def test_nothing_is_cut_off_on_a_phone(reader, page):
    reader.resize(340, 700)
    reader.open(page)
    reader.ask("all('details').forEach((one) => one.open = true)")
    reader.settle()
    width = "document.documentElement.clientWidth"
    beyond = f"one.getBoundingClientRect().right > {width} ? one.outerHTML.slice(0, 80) : ''"
    assert not any(reader.seen("td, th, img, canvas, select, a, p, label", beyond))
    assert set(reader.seen("html, .scroll", "one.scrollWidth - one.clientWidth")) == {0}
    if page == SQUARES:
        label = "getComputedStyle(one, '::before').content"
        assert reader.seen(f"{MAIN} td", label)[0] == '"Own & <b>squares</b>"'
        reader.click("h1")
        reader.click(f"{MAIN} [data-key='(method)'] button")
        assert reader.methods() == [AWKWARD, "backwards", "broken", "means"]
