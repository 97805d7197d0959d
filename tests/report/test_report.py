"""The report, the LaTeX tables, and users' text in every format."""

import base64
import csv
import io
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.report.figures.saving import save_figures
from calibrant.report.page.gallery import gallery
from calibrant.report.page.render import gallery_page, report_page
from calibrant.report.tables.classes import class_tables
from calibrant.report.tables.csv_files import table_files
from calibrant.report.tables.latex import latex_files
from tests.support.hostile import NAMES, hostile_evaluation
from tests.support.saved import DIVERGED, confident, evaluate, model, save_study

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    return hostile_evaluation(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def folder(evaluation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    save_figures(evaluation, folder, ["png"], 60, {})
    page = report_page(evaluation, folder, {"Commit": ["<i>abc</i>"]})
    (folder / "report.html").write_text(page, encoding="utf-8")
    return folder


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run installs it")


def pdf_text(path):
    command = [program("pdftotext"), "-layout", path, "-"]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def compiled(evaluation, folder):
    for name, text in latex_files(evaluation).items():
        (folder / name).write_text(text, encoding="utf-8")
    command = [program("pdflatex"), "-no-shell-escape", "-halt-on-error", "results.tex"]
    done = subprocess.run(command, cwd=folder, input=b"", capture_output=True, timeout=300)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    return pdf_text(folder / "results.pdf")


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.addresses = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_is_self_contained_and_class_names_are_text(folder):
    page = Parsed((folder / "report.html").read_text(encoding="utf-8"))
    assert set(NAMES) <= set(page.texts)
    assert not page.tags & {"b", "i", "script", "link"}
    assert all(address.startswith(("#", "data:image/png")) for address in page.addresses)


def test_a_study_in_which_everything_diverged_still_has_a_report(tmp_path):
    nothing = evaluate(save_study(tmp_path, {"vanilla": [DIVERGED]}))
    assert "every one of its runs diverged" in report_page(nothing, tmp_path, {})


def test_a_spreadsheet_would_run_no_class_name(evaluation):
    lines = csv.DictReader(io.StringIO(table_files(evaluation)["classes.csv"]))
    found = [line["class"] for line in lines if line["row"] == "vanilla"]
    assert found == [f"'{name}" if name[0] in "=@" else name for name in NAMES]


def test_the_confusions_and_the_gallery_show_what_went_wrong(tmp_path):
    labels, predicted = np.array([0, 1, 2, 2, 2, 0]), [0, 1, 0, 2, 0, 1]
    sets = Predictions(np.float32(np.eye(3)[predicted] * np.c_[[9, 9, 2, 9, 5, 3]]), labels=labels)
    study = save_study(tmp_path, {"vanilla": [{"validation": sets, "test": sets}]}, (), [*"abc"])
    evaluation = evaluate(study, [])
    assert class_tables(evaluation)[-1].lines == [["c", "a", "2.0"], ["a", "b", "1.0"]]
    images = np.arange(6, dtype=np.uint8).reshape(6, 1, 1, 1).repeat(4, 1).repeat(4, 2)
    shown = gallery(evaluation, Samples(images, labels, ("a", "b", "c"), "image"))
    shades = [Image.open(io.BytesIO(base64.b64decode(each.png))).getpixel((0, 0)) for each in shown]
    assert shades == [4, 5, 2]
    assert "c, taken for a at 98.7%" in gallery_page(evaluation, shown)
    report = report_page(evaluation, tmp_path, {}, has_gallery=True)
    assert 'href="gallery.html"' in report
    assert "data:image" not in report


def test_the_papers_table_has_the_best_set_in_bold_marks_intervals_and_display_names(evaluation):
    names = {"vanilla": "Plain & simple", "ts": "TS", "ensemble+ts": "Ours", "far_set": "Far"}
    lines = latex_files(replace(evaluation, display_names=names))["summary.tex"].splitlines()
    titles = [line for line in lines if line.startswith("Model")]
    assert "AUROC Far $\\uparrow$" in titles[-1]
    first = {}
    for line in lines:
        first.setdefault(line.split(" & ")[0], line.split(" & "))
    at = next(at for at, title in enumerate(first["Model"]) if "NLL" in title)
    assert [name for name in first if "textbf" in name] == [r"\textbf{Ours}"]
    for name in (r"Plain \& simple + TS", r"\textbf{Ours}"):
        assert re.search(r"\$\^\{\*\}_\{\\pm [\d.]+\}\$", first[name][at])
    assert "*" not in first[r"Plain \& simple"][at] + first[r"label\_smoothing + TS"][at]


@pytest.mark.slow
def test_class_names_are_text_in_a_figure(evaluation, tmp_path):
    save_figures(evaluation, tmp_path, ["pdf"], 60, {})
    text = pdf_text(tmp_path / "classes.pdf")
    assert [name for name in NAMES if name[:20] not in text] == []


@pytest.mark.slow
def test_the_latex_compiles_and_class_names_are_text(evaluation, tmp_path):
    shown = r"50% \input{more}"
    text = compiled(replace(evaluation, display_names={"vanilla": shown}), tmp_path)
    text = text.replace("’", "'")
    assert [name for name in [*NAMES, "label_smoothing+ts", shown] if name not in text] == []


@pytest.mark.slow
def test_the_latex_compiles_with_letters_that_it_has_no_font_for(tmp_path):
    text = compiled(hostile_evaluation(tmp_path, ["猫", "Łódź", "a\nb", "×°µ"]), tmp_path)
    assert "[U+732B]" in text
    assert "Łódź" in text


@pytest.mark.slow
@pytest.mark.parametrize(("methods", "ood"), [(2, 0), (12, 1), (12, 4)])
def test_the_papers_table_fits_a_page_of_an_article(tmp_path, methods, ood):
    sets = [f"outside_{n}" for n in range(ood)]
    one = model(2, 80, total=100) | {f"ood-{name}": confident(1, 0) for name in sets}
    runs = {"vanilla": [one] * 2} | {f"method{n}=0.003": [one] * 2 for n in range(methods - 1)}
    found = evaluate(save_study(tmp_path, runs, sets), ["ts", "isotonic"])
    names = {"vanilla": "Cross-entropy with a long name", "ts": "Temperature"}
    (tmp_path / "summary.tex").write_text(
        latex_files(replace(found, display_names=names))["summary.tex"]
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\begin{table}\centering\input{summary}\end{table}\end{document}"
    )
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, input=b"", capture_output=True, check=True)
    assert not re.findall(rb"Overfull.*|Float too large.*", done.stdout)
    assert f"method{methods - 2}" in pdf_text(tmp_path / "paper.pdf")


@pytest.mark.slow
@pytest.mark.parametrize("width", [1400, 360])
def test_in_a_browser(folder, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 740})
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((folder / "report.html").as_uri())

        assert page.locator(".verdict").inner_text().startswith("Use ensemble+ts, ")
        # On a phone, the words come first, and the plot follows them.
        for part in (".verdict", ".step", *["#forest"] * (width > 1000)):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] < 740
        assert "cannot tell" not in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 7
        assert min(widths) > 100
        assert set(page.locator("#table-classes tbody th").all_inner_texts()) == set(NAMES)
        assert page.title() == "Calibration on toy"
        page.get_by_role("link", name="Provenance").click()
        assert page.get_by_text("<i>abc</i>").bounding_box()["y"] < 740
        assert len(requests) == 1
        assert complaints == []
