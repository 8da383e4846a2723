"""What goes into a paper: LaTeX tables, sweeps and plots."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import weakbench
from published import AWKWARD, rows
from published import site as site
from weakbench.publishing.charts import Chart, Series, charts_of
from weakbench.publishing.latex_tables import table_tex
from weakbench.publishing.leaderboard import Leaderboard
from weakbench.publishing.merging import merge, open_source
from weakbench.publishing.plots import drawn, fitted, look
from weakbench.publishing.spreadsheet import sweep_sheet
from workbench import COMMAND, write_images

SHIPPED = Path(__file__).parents[3] / "leaderboards"
TABLES = r"\begin{document}Text\input{table}\clearpage\input{table-std}\typeout{AFTER}\end{document}"


def compiled(folder, document):
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", document], cwd=folder, capture_output=True, input=b""
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-1000:]
    assert not re.findall(r"Overfull.*|Float too large.*", log)
    return log


def boards_in(folder):
    compact = merge([open_source(folder)])
    return compact, [Leaderboard(compact, name) for name in compact.suites]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    "preamble",
    [
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}",
        r"\documentclass[twocolumn,12pt]{article}\usepackage{booktabs,graphicx}",
        r"\documentclass{article}\usepackage{booktabs,graphicx}",
    ],
)
def test_the_tables_fit_a_paper_and_have_labels(site, tmp_path, preamble):
    compact, _ = boards_in(SHIPPED / "web-categorization")
    for cell in compact.cells:
        cell["method"] = cell["method"].replace("cleanlab", "AVeryLongNameWithoutAnyPlaceToBreakIt")
    compact.deviations = lambda record: None
    boards = [Leaderboard(compact, "web-categorization"), *boards_in(site / "squares")[1]]
    for name, spread in (("table", "interval"), ("table-std", "std")):
        (tmp_path / f"{name}.tex").write_bytes(table_tex(boards, spread))
    (tmp_path / "paper.tex").write_text(preamble + TABLES)
    assert "AFTER" in compiled(tmp_path, "paper.tex")
    text = (tmp_path / "table.tex").read_text() + (tmp_path / "table-std.tex").read_text()
    labels = re.findall(r"\\label\{(.*?)\}", text)
    assert len(set(labels)) == text.count("\\caption") and {"tab:suite", "tab:suite:sweep-1"} < set(labels)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_table_compiles_alone(site, tmp_path):
    shutil.copy(site / "squares/table.tex", tmp_path)
    assert "Output written" in compiled(tmp_path, "table.tex")


def test_a_sweep_stands_at_the_sizes_that_were_used(bench, tmp_path, monkeypatch):
    suite = {
        "seeds": 2,
        "features": "pixels",
        "methods": ["nearest-neighbour"],
        "datasets": [
            {"name": "folder", "path": "images", "test_path": "tests", "classes": "red", "negatives": 8}
        ],
        "sweeps": {"parameter": "train_per_class", "values": [4, 40, 80]},
    }
    write_images(bench.folder / "tests", seed=1)
    monkeypatch.chdir(bench.folder)
    [board] = boards_in(weakbench.run(suite, out=tmp_path / "out", in_process=True).folder)[1]
    assert charts_of([board])["sweep-1-1"].ticks == ((4, "4"), (10, "10"))
    assert [(row["value"], row["used"]) for row in sweep_sheet([board]).rows] == [(4, 4), (40, 10), (80, 10)]
    assert b"asked for 40 or 80 a class" in table_tex([board], "std")


def test_a_sweep_is_a_table_in_every_format(site):
    found = rows(site / "squares/sweeps.csv")
    assert [(row["dataset"], row["parameter"], row["used"]) for row in found] == [
        ("own", "power", v) for v in "13"
    ]
    for name, start in (
        ("README.md", "## Sweeps"),
        ("table.tex", ":sweep-1}"),
        ("index.html", 'id="sweeps-1"'),
    ):
        text = (site / "squares" / name).read_text().partition(start)[2]
        assert all(f"{100 * float(row['mean']):.1f}" in text for row in found)


def test_every_plot_is_a_pdf_and_a_png_of_a_columns_width(site):
    plots = site / "squares/plots"
    names = {
        "cost-1-1",
        "cost-1-2",
        "curves-1-1",
        "curves-1-2",
        "memorised-1-1",
        "memorised-1-2",
        "ranks-1",
        "sweep-1-1",
    }
    assert {file.name for file in plots.iterdir()} == {
        f"{name}.{kind}" for name in names for kind in ("pdf", "png")
    }
    for name in names:
        pdf, png = (plots / f"{name}.pdf").read_bytes(), Image.open(plots / f"{name}.png")
        assert b"/MediaBox [ 0 0 234 " in pdf and b"/Type3" not in pdf
        assert png.width / png.info["dpi"][0] == pytest.approx(3.25, abs=0.01)
        grey = np.asarray(png.convert("L"))
        assert min(grey[[0, -1]].min(), grey[:, [0, -1]].min()) > 240, f"{name} is cut off"
    curve = charts_of(boards_in(site / "squares")[1])["curves-1-1"].series
    assert [(one.name, one.spots) for one in curve] == [("means", ((1, 50, 0), (2, pytest.approx(70), 0)))]


def test_names_are_drawn_whole_and_as_text_and_no_two_curves_look_alike():
    names = [r"$\frac$ 5% _x", "_hidden", "猫", *(f"web-mil-{'long-' * 9}{end}-refit" for end in "ab")]
    assert ["".join(fitted(name, 80).split()) for name in names[2:]] == ["[U+732B]", *names[3:]]
    assert len({str(look(number)["color"]) for number in range(60)}) == 60
    assert len({(look(n)["marker"], look(n)["linestyle"]) for n in range(30)}) == 30

    def png(name):
        series = [Series(one, n, ((0, n, 1), (1, 2, 1))) for n, one in enumerate([*names, name])]
        return drawn(Chart(AWKWARD, AWKWARD, tuple(series), ticks=((0, "$a"), (1, AWKWARD)))).png

    assert png("_a") != png("_b")


def test_another_process_with_other_settings_writes_the_same_bytes(site, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.size: 30\nsavefig.bbox: tight\n")
    command = [*COMMAND, "publish", site / "a search #1", "--to", "copy"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"SOURCE_DATE_EPOCH": "1"}, check=True)
    for name in ("plots/cost-1-1.pdf", "plots/cost-1-1.png", "results.npz"):
        assert (tmp_path / "copy" / name).read_bytes() == (site / "a search #1" / name).read_bytes()


def test_what_draws_nothing_does_not_import_matplotlib(site):
    script = (
        "import sys, weakbench as w; w.verify(sys.argv[1]); w.Results.load(sys.argv[1])._repr_html_(); w.join"
    )
    script += "; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, site / "a search #1"], check=True)
