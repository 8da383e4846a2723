"""`weakbench publish`: what it writes, what it merges, and what it refuses."""

import re
import zipfile
from html import unescape
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from published import AWKWARD, redefine, rewrite, rows
from published import cli as cli
from published import project as project
from weakbench import Results
from weakbench.base.archive import Archive, read_archive, write_archive
from weakbench.publishing.escaping import markdown
from weakbench.results.anonymous import anonymous
from weakbench.statistics import ties

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def contents(folder):
    return {
        str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }


def test_tables_hold_the_runs_scores_and_marks(project, cli):
    cli("publish", "out", "found", "--to", "site")
    table = {(row["suite"], row["dataset"], row["method"]): row for row in rows("site/table.csv")}
    assert {key[:2] for key in table} == {("suite", "own"), ("suite", "tags"), ("search", "folder")}
    cells = [c for c in project.cells() if (c["dataset"], c["method"]) == ("own", "means")]
    mean = fmean(cell["metrics"]["accuracy"] for cell in cells)
    assert float(table["suite", "own", "means"]["mean"]) == pytest.approx(mean)
    assert table["suite", "own", "backwards"]["tied_with_best"] == "False"
    assert (table["suite", "own", "broken"]["mean"], table["suite", "own", "broken"]["failures"]) == (
        "",
        "error",
    )
    tied = {
        key[2].lstrip("'")
        for key, row in table.items()
        if key[1] == "own" and row["tied_with_best"] == "True"
    }
    assert "means" in tied and ties(Results.load("out"))["own"] == tied
    for name in ("index.html", "README.md", "table.tex", "table.csv", "results.csv"):
        text = Path("site", name).read_text()
        assert "90 of 100 images" in text and "simulated symmetric noise" in text
        assert name.endswith("csv") or f"{100 * mean:.1f}" in text


def test_claims_get_verdicts_and_quoted_figures_stand_apart(project, cli):
    cli("publish", "out", "--to", "site")
    measured, quoted = Path("site/README.md").read_text().split("## Quoted")
    assert "| means beats backwards | held (" in measured
    assert "| backwards beats means | reversed (" in measured
    assert "| means beats broken | undecided (broken lacks a score)" in measured
    assert "| oracle | 98.7 |" in quoted and "oracle" not in measured + Path("site/table.csv").read_text()
    assert "2 data sets are too few" in measured and "only 3 seeds" in measured


@pytest.mark.parametrize("margin", [0.01, 0.4])
def test_only_the_best_is_bold_and_the_others_have_their_difference(project, cli, margin):
    redefine("out", margin=margin)
    cli("publish", "out", "--to", "site")
    ranked = [row for row in rows("site/table.csv") if row["rank"]]
    best = {row["dataset"]: float(row["mean"]) for row in ranked if row["rank"] == "1"}
    others = [row for row in ranked if row["difference"]]
    assert len(others) == len(ranked) - len(best)
    close = [row for row in others if row["within_margin"] == "True"]
    assert close == [row for row in others if -margin < float(row["low"]) and float(row["high"]) < margin]
    assert bool(close) == (margin > 0.01)
    for name, bold, mark in [
        ("README.md", r"\*\*([\d.]+)\*\*", "≈ "),
        ("table.tex", r"textbf\{([\d.]+)", r"$\approx$\,"),
        ("index.html", r"<b>([\d.]+)</b>", "≈</abbr>"),
    ]:
        text = Path("site", name).read_text().partition('<div class="scores" hidden')[0]
        text = re.split(r"## Sweeps|:costs}", text)[0]
        assert set(re.findall(bold, text)) == {f"{100 * mean:.1f}" for mean in best.values()}
        assert text.count(mark) == len(close)
        for row in others:
            difference, low, high = (float(row[key]) for key in ("difference", "low", "high"))
            assert low < difference == pytest.approx(float(row["mean"]) - best[row["dataset"]])
            assert f"{100 * high:.1f}".lstrip("-") in text


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_claims_are_pooled_and_follow_the_metrics_direction(project, cli, lower_is_better):
    rewrite("out", "both", change=lambda record: record.update(lower_is_better=lower_is_better))
    redefine("both", claims=[{"better": "means", "worse": ["backwards", "broken"]}])
    cli("publish", "both", "--to", "site")
    assert Path("site/claims.csv").read_text().startswith("better,worse,dataset,difference,low,high,verdict")
    own, tags, whole, *broken = rows("site/claims.csv")
    assert [row["dataset"] for row in (own, tags, whole)] == ["own", "tags", "(pooled)"]
    assert float(whole["difference"]) == pytest.approx(fmean(float(row["difference"]) for row in (own, tags)))
    assert whole["verdict"] == ("reversed" if lower_is_better else "held")
    assert (float(whole["high"]) < 0) if lower_is_better else (float(whole["low"]) > 0)
    assert {(row["verdict"], row["difference"]) for row in broken} == {("undecided", "")}
    for name in ("README.md", "index.html", "table.tex"):
        assert f"Pooled: 1 {whole['verdict']}, 1 undecided." in Path("site", name).read_text()


def test_folders_with_different_margins_do_not_merge(project, cli):
    rewrite("out", "theirs")
    redefine("theirs", margin=0.02)
    assert "different `margin`" in cli("publish", "out", "theirs", "--to", "site", code=2)


def test_tables_state_sizes_and_keep_the_features_time_apart(project, cli):
    rewrite("out", "timed", change=lambda record: record.update(seconds=243.0, feature_seconds=240.0))
    cli("publish", "timed", "found", "--to", "site")
    for name in ("README.md", "index.html", "table.tex"):
        text = Path("site", name).read_text()
        assert "48 training and 72 test images from a set of 120" in text
        assert "30 of 30 training and 60 of 60 test images" in text and "database and 12 query images" in text
        assert name == "table.tex" or ("3.0 s" in text and "4.0 min" in text)
    row = next(row for row in rows("site/table.csv") if row["rank"])
    assert [float(row[key]) for key in ("method_seconds", "feature_seconds", "train_total")] == [3, 240, 120]


def test_one_seed_decides_nothing_and_says_so(project, cli):
    rewrite("out", "one", lambda record: record["seed"] == 0)
    cli("publish", "one", "--to", "site")
    text = Path("site/README.md").read_text()
    assert "One seed gives no interval" in text and "held" not in text and "≈" not in text
    assert {(row["verdict"], row["low"]) for row in rows("site/claims.csv")} == {("undecided", "")}
    assert "weakbench run suite.toml --seeds 1 --plugin basics.py --plugin more.py" in text


def test_a_run_in_which_everything_failed_is_published(project, cli):
    rewrite("out", "failed", lambda record: record["status"] != "ok", lambda record: record.pop("data"))
    cli("publish", "failed", "--to", "site")
    assert (
        "| broken | error | Own &amp; &lt;b&gt;squares&lt;/b&gt;; tags |"
        in Path("site/README.md").read_text()
    )


def test_names_stay_text(project, cli):
    cli("publish", "out", "--to", "site")
    page = Path("site/index.html").read_text()
    assert page.count("<script") == 1 and "<i>&" not in page and "<b>can" not in page
    assert AWKWARD in unescape(page)
    rendered = GITHUB.render(Path("site/README.md").read_text())
    assert "<script" not in rendered and AWKWARD in map(unescape, re.findall(r"<td[^>]*>([^<]*)", rendered))
    assert f"'{AWKWARD}" in {row["method"] for row in rows("site/table.csv")}


@given(st.text("ab1.) -+=#*_`~[]()<>&;!|\\:\n", min_size=1))
def test_any_text_renders_as_itself_in_markdown(text):
    plain = " ".join(text.split())
    assert unescape(GITHUB.render(markdown(text))) == (f"<p>{plain}</p>\n" if plain else "")


def test_no_label_image_name_or_path_is_published(project, cli):
    cli("publish", "out", "found", "--to", "site")
    with zipfile.ZipFile("site/results.npz") as archive:
        everything = b"".join([*contents("site").values(), archive.read("meta.json")])
        kinds = {name.partition("-")[0] for name in archive.namelist()} - {"meta.json"}
    assert str(project.folder.parent).encode() not in everything and not re.search(rb"/\d+\.png", everything)
    assert kinds == {"predicted", "keep", "deviations", "positives", "hits", "first_results", "confusion"}


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("/home/some one/crawl/", ".../crawl"),
        ("No file '/home/some one/a.csv' or /tmp/b.csv.", "No file '.../a.csv' or .../b.csv."),
        ("cat/dog at https://example.org/a/b, 1/2", "cat/dog at https://example.org/a/b, 1/2"),
    ],
)
def test_only_absolute_paths_are_hidden(text, hidden):
    assert anonymous([text]) == [hidden]


def test_a_published_folder_republishes_to_the_same_bytes(project, cli):
    cli("publish", "out", "found", "--to", "site")
    before = contents("site")
    cli("publish", "site", "--to", "copy")
    cli("publish", "site", "--to", "site")
    assert contents("copy") == before == contents("site")


@pytest.mark.parametrize("key", ["seed", "method"])
def test_parts_merge_into_the_whole_whether_published_or_not(project, cli, key):
    rewrite("out", "a", lambda record: record[key] in (0, "means"))
    rewrite("out", "b", lambda record: record[key] not in (0, "means"))
    cli("publish", "a", "--to", "published-a")
    cli("publish", "published-a", "b", "b", "--to", "merged")
    cli("publish", "out", "--to", "whole")
    assert sorted(map(str, rows("merged/table.csv"))) == sorted(map(str, rows("whole/table.csv")))


@pytest.mark.parametrize(
    ("named", "seeds", "change"),
    [
        ("copies of the data", [2], lambda record: record["data"].update(deviation="half of it")),
        ("data fingerprints", [2], lambda record: record["data"].update(fingerprint="other")),
        ("protocols", [2], lambda record: record["data"]["protocol"].update(train_per_class=9)),
        ("splits", [1], lambda record: record["data"].update(split="other")),
        ("code", [2], lambda record: record.update(code="other")),
        ("parameters", [2], lambda record: record["parameters"]["classifier"].update(power=5)),
        ("scores", [1], lambda record: record["metrics"].update(accuracy=0.123)),
    ],
)
def test_a_conflict_is_refused_by_name(project, cli, named, seeds, change):
    rewrite("out", "ours", lambda record: record["seed"] < 2)
    rewrite(
        "out",
        "theirs",
        lambda r: (r["dataset"], r["method"]) == ("own", "means") and r["seed"] in seeds,
        change,
    )
    printed = cli("publish", "ours", "theirs", "--to", "site", code=2)
    assert all(word in printed for word in (f"different {named}", "'own'", "'means'", "ours", "theirs"))
    assert not Path("site").exists()


def test_seeds_may_differ_in_what_tuning_chose(project, cli):
    def tune(record):
        record["chosen"] = {"classifier.power": record["seed"]}
        record["parameters"]["classifier"]["power"] = record["seed"]

    rewrite("out", "tuned", lambda record: record["method"] == "means", tune)
    cli("publish", "tuned", "--to", "site")
    assert "<em>power=2</em>" in Path("site/index.html").read_text()


def test_suites_of_one_name_must_set_the_same_terms(project, cli):
    rewrite("out", "theirs", change=lambda record: record["terms"].update(tune=True))
    assert "suite 'suite': different `tune`" in cli("publish", "out", "theirs", "--to", "site", code=2)


def test_an_edited_score_is_not_published(project, cli):
    rewrite("found", "edited", change=lambda record: record["metrics"].update(map=0.999))
    assert "doesn't follow from its predictions" in cli("publish", "edited", "--to", "site", code=2)


def test_only_its_own_files_are_replaced(project, cli):
    Path("site").mkdir()
    Path("site/README.md").write_text("mine")
    assert "README.md" in cli("publish", "out", "--to", "site", code=2)
    assert contents("site") == {"README.md": b"mine"}
    Path("site/README.md").rename("site/notes.md")
    cli("publish", "out", "--to", "site")
    cli("publish", "found", "--to", "site")
    assert Path("site/notes.md").exists() and not list(Path("site").glob("plots/sweep*"))
    Path("site/README.md").write_text("mine again")
    assert "edited since" in cli("publish", "out", "--to", "site", code=2)


def test_publishing_into_the_results_folder_loses_nothing(project, cli):
    before = contents("found")
    assert "holds a run's results" in cli("publish", "out", "--to", "found", code=2)
    cli("publish", "found", "--to", "found")
    assert before.items() < contents("found").items()
    cli("verify", "found")


def test_bad_folders_get_a_clear_error(project, cli):
    assert "not a results folder" in cli("publish", "nowhere", "--to", "site", code=2)
    assert "is a file" in cli("publish", "found", "--to", "out/results.csv", code=2)
    cli("publish", "found", "--to", "site")
    file = Path("site/results.npz")
    archive = read_archive(file)
    write_archive(file, Archive(archive.meta | {"format": 99}, archive.arrays))
    assert "format 99" in cli("publish", "site", "--to", "other", code=2)
    write_archive(file, Archive(archive.meta))
    assert "damaged" in cli("publish", "site", "--to", "other", code=2)
