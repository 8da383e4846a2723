"""Boards side by side, their questions and answers, and the boards of earlier versions."""

import json
import shutil
from pathlib import Path

import pytest

import weakbench
from published import cli as cli
from published import project as project
from published import redefine, rewrite, rows
from published import site as site
from weakbench.publishing.merging import open_source
from weakbench.suite.suite_file import SuiteTable, checked, labelled_datasets, with_base

ROOT = Path(__file__).parents[3]
SUITES = ROOT / "plugins/weakbench_plugins/suites"


def answer_in(folder):
    return " ".join(json.loads(Path(folder, "answers.json").read_text())[0]["sentences"])


def only(*methods):
    return lambda record: record["method"] in methods and record["dataset"] == "own"


def test_the_answer_follows_the_results_and_the_index_follows_the_boards(project, cli):
    for name, lower in (("up", False), ("down", True)):
        rewrite(
            "out", name, only("means", "backwards"), lambda r, lower=lower: r.update(lower_is_better=lower)
        )
    cli("publish", "up", "--to", "site", "--board", "one")
    best = 100 * float(rows("site/one/table.csv")[0]["mean"])
    assert answer_in("site/one").startswith(
        f"means has the best mean on Own & <b>squares</b>, with {best:.1f}%"
    )
    assert "more than chance" in answer_in("site/one")
    cli("publish", "found", "--to", "site", "--board", "two")
    other = Path("site/two/index.html").read_bytes()
    cli("publish", "down", "--to", "site/one")
    index = Path("site/index.html").read_text()
    assert "backwards has the best mean" in index and "means has the best" not in index
    assert "two/index.html" in index and Path("site/two/index.html").read_bytes() == other
    shutil.rmtree("site/one")
    cli("publish", "site/two", "--to", "site", "--board", "two")
    assert "one/index.html" not in Path("site/index.html").read_text() + Path("site/boards.js").read_text()
    cli("verify", "site/two")


def test_an_index_replaces_nothing_of_the_users(project, cli):
    for name in ("..", "a/b", "", "index.html"):
        assert "--board can't be" in cli("publish", "found", "--to", "site", "--board", name, code=2)
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    assert "index.html" in cli("publish", "found", "--to", "site", "--board", "one", code=2)
    assert not Path("site/one").exists()
    cli("publish", "found", "--to", "site/one")
    assert Path("site/index.html").read_text() == "mine"
    assert "is one board" in cli("publish", "found", "--to", "site/one", "--board", "two", code=2)


def test_other_wording_makes_no_conflict(project, cli):
    rewrite("out", "a", only("means"))
    rewrite("out", "b", only("backwards"))
    redefine("b", question="Another?", titles={"own": "Other"})
    cli("publish", "a", "b", "--to", "site")
    assert [row["title"] for row in rows("site/table.csv")] == ["Own & <b>squares</b>"] * 2


@pytest.mark.parametrize("name", sorted(file.stem for file in SUITES.glob("*.toml")))
def test_a_built_in_suite_has_its_own_question_and_a_title_for_each_data_set(name):
    suite = checked(SuiteTable, with_base({"extends": name}, lambda base: SUITES / f"{base}.toml"))
    assert suite.question.endswith("?") and suite.question in (SUITES / f"{name}.toml").read_text()
    assert suite.titles.keys() == labelled_datasets(suite).keys()


def test_titles_are_not_inherited_by_other_data_sets():
    assert "titles" not in with_base(
        {"extends": "demo", "datasets": ["digits"]}, lambda name: SUITES / "demo.toml"
    )


@pytest.mark.parametrize(
    ("name", "title", "asked"),
    [("retrieval", "INRIA Holidays", "same scene"), ("dictionaries", "Scene15", "attributes")],
)
def test_a_shipped_board_is_published_again_in_place_with_the_same_scores(tmp_path, name, title, asked):
    board = shutil.copytree(ROOT / "leaderboards" / name, tmp_path / name)
    before = {row["method"]: row["mean"] for row in rows(board / "table.csv")}
    weakbench.publish(board, to=tmp_path, board=name)
    assert {row["method"]: row["mean"] for row in rows(board / "table.csv")} == before
    assert {row["title"] for row in rows(board / "table.csv")} == {title}
    assert asked in (tmp_path / "index.html").read_text() and not weakbench.verify(board).mismatches


def test_only_a_built_in_data_set_gives_its_ids(site, tmp_path):
    suite = {"seeds": 1, "features": "pixels", "methods": "nearest-neighbour"}
    suite["datasets"] = {"name": "digits", "train_per_class": 2}
    results = weakbench.run(suite, out=tmp_path / "out", in_process=True)
    weakbench.publish(results, to=tmp_path / "site")
    [[errors]] = open_source(tmp_path / "site").samples.values()
    truth = open_source(results.folder).truth(results.cells[0])
    for label, images in errors["rows"]:
        for _, position, name, _ in images:
            assert name == truth.meta["test_ids"][position]
            assert label.startswith(f"{truth.meta['classes'][truth.arrays['labels'][position]]} as")
    assert errors["rows"] and results.cells[0]["lowest_first"] == ["top5_error"]
    for board in ("squares", "a search #1"):
        private = (sample for own in open_source(site / board).samples.values() for sample in own)
        assert {image[2] for sample in private for _, images in sample["rows"] for image in images} == {""}


def test_pictures_need_the_data_and_go_when_they_are_not_asked_for(project, cli):
    assert "--images needs" in cli("publish", "found", "--to", "site", "--images", code=2)
    rewrite("out", "own", lambda record: record["dataset"] == "own")
    cli("publish", "own", "--to", "site", "--images", "--data", project.folder)
    assert len(list(Path("site/sheets").iterdir())) > 48
    cli("publish", "site", "--to", "site")
    assert not list(Path("site/sheets").iterdir())


def test_an_edited_sweep_is_caught(site, tmp_path):
    file = shutil.copytree(site / "squares", tmp_path / "copy") / "sweeps.csv"
    assert not weakbench.verify(file.parent).mismatches
    file.write_text(file.read_text().replace("accuracy,", "accuracy,9"))
    assert any(
        "sweeps.csv" in line and "mean is '9" in line for line in weakbench.verify(file.parent).mismatches
    )
