import math
import re
import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from calibrant.io.storage.predictions import Predictions
from calibrant.report.figures import saving, sweep
from calibrant.report.figures.fonts import drawable
from calibrant.report.figures.looks import looks_of
from calibrant.report.figures.saving import FIGURES, save_figures
from calibrant.report.page.render import report_page
from calibrant.study.settings.defaults import defaults
from tests.support.linear_models import TRAIN, saved_sets
from tests.support.saved import confident, evaluate, model, save_study


def evaluation_of(folder, names, right=80):
    sets = {**model(2, right, total=100), "ood-far": confident(1, 0)}
    return evaluate(save_study(folder, {name: [sets] for name in names}, ood=["far"]))


def looks(evaluation):
    return looks_of(evaluation.rows, defaults().looks)


def draw(name, evaluation):
    return FIGURES[name](evaluation, looks(evaluation))


QUICK_AND_ALL = [
    ["classes"],
    pytest.param([name for name in FIGURES if name != "forest"], marks=pytest.mark.slow),
]


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "forest"])
def test_a_figure_takes_methods_with_different_calibrators(tmp_path, name):
    headless = saved_sets(1) | {"train": replace(TRAIN, head=None)}
    study = save_study(tmp_path, {"swag": [headless] * 2, "vanilla": [saved_sets(1)] * 2}, ["far"])
    evaluation = evaluate(study, ["laplace", "ts"], ensembles=["vanilla"])
    assert draw(name, evaluation).axes


def save_only(monkeypatch, names):
    """Each figure that `save_figures` is spared makes a test quicker."""
    every = saving._figures
    monkeypatch.setattr(
        saving,
        "_figures",
        lambda evaluation: [each for each in every(evaluation) if each[0].startswith(tuple(names))],
    )


def test_a_reliability_diagram_plots_accuracy_against_confidence(tmp_path):
    diagram = draw("reliability", evaluation_of(tmp_path, ["vanilla"], right=60)).axes[0]
    points = [line.get_xydata()[0] for line in diagram.lines if len(line.get_xydata()) == 1]
    assert np.allclose(points, [[math.exp(2) / (math.exp(2) + 2), 0.6], [0.6, 0.6]])


def test_entropy_densities_have_an_area_of_one(tmp_path):
    panel = draw("entropy", evaluation_of(tmp_path, ["vanilla"])).axes[0]
    areas = [np.trapezoid(line.get_ydata(), line.get_xdata()) for line in panel.lines]
    assert areas == pytest.approx([1, 1])


@pytest.mark.parametrize(
    "name", [name for name in FIGURES if name not in ("forest", "class-curves")]
)
def test_a_method_has_one_colour_in_every_figure(tmp_path, name):
    """Okabe and Ito's vermillion and blue."""

    def colours(*runs):
        figure = draw(name, evaluation_of(tmp_path / str(len(runs)), runs))
        return {line.get_color() for axes in figure.axes for line in axes.lines} - {"#BBBBBB"}

    assert colours("per=1") == {"#D55E00"}
    assert colours("l1=1", "per=1") == {"#D55E00", "#0072B2"}


@pytest.mark.parametrize("names", QUICK_AND_ALL)
def test_files_are_reproducible_and_leave_matplotlib_alone(tmp_path, monkeypatch, names):
    save_only(monkeypatch, names)
    evaluation = evaluation_of(tmp_path, ["vanilla"], right=100)
    before = dict(matplotlib.rcParams.copy())
    saved = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        save_figures(evaluation, folder, ["png", "pdf", "svg"], 50, {})
        saved.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert saved[0] == saved[1]
    assert len(saved[0]) == len(names) * 3
    assert [name for name in names if b"/Type3" in saved[0][f"{name}.pdf"]] == []
    assert matplotlib.rcParams["font.size"] == before["font.size"]


def test_many_rows_wrap_onto_further_lines(tmp_path):
    figure = draw("reliability", evaluation_of(tmp_path, "abcdefg"))
    assert len(figure.axes) == 2 * 7
    assert figure.axes[0].get_subplotspec().get_gridspec().get_geometry() == (4, 4)


def test_a_sweep_plots_each_metric_at_its_value_and_the_scaled_norm(tmp_path):
    runs = {
        "vanilla": [model(2, 8)],
        "vanilla,epochs=3": [model(2, 6)],
        "vanilla,epochs=90": [model(2, 9)],
    }
    evaluation = evaluate(save_study(tmp_path, runs))
    accuracy = sweep.draw_metrics(evaluation, looks(evaluation), "epochs").axes[0]
    assert np.allclose(accuracy.lines[0].get_xydata(), [[3, 0.6], [30, 0.8], [90, 0.9]])
    target = sweep.draw_norms(evaluation, looks(evaluation), "epochs").axes[0].lines[-1]
    assert target.get_ydata()[0] == pytest.approx(math.log(8))


@pytest.mark.parametrize(
    "override", ["optimizer=adam", "weight_decay=0.01", "clip_norm=1", "flip=true"]
)
def test_a_sweep_of_any_kind_of_setting_gets_its_figures(tmp_path, override):
    evaluation = evaluation_of(tmp_path, ["vanilla", f"vanilla,{override}"])
    key = override.partition("=")[0]
    axes = sweep.draw_metrics(evaluation, looks(evaluation), key).axes[0]
    assert override.partition("=")[2] in [label.get_text() for label in axes.get_xticklabels()]
    assert len(sweep.draw_norms(evaluation, looks(evaluation), key).axes[0].lines) == 3


def test_rows_beyond_a_page_go_on_in_a_second_file_and_in_the_report(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "ROWS_A_PAGE", 2)
    save_only(monkeypatch, ["reliability", "entropy"])
    names = ["vanilla", "alpha", "omega"]
    evaluation = evaluation_of(tmp_path, names)
    save_figures(evaluation, tmp_path, ["png", "svg"], 30, {})
    for figure in ("reliability", "entropy"):
        pages = [file.read_text() for file in sorted(tmp_path.glob(f"{figure}*.svg"), reverse=True)]
        shown = [[name for name in names if f"<!-- {name} -->" in page] for page in pages]
        assert shown == [["vanilla", "alpha"], ["omega"]]
    assert 'id="entropy-2"' in report_page(evaluation, tmp_path, {})


def test_the_forest_has_the_tables_sign_and_fills_only_real_ones(tmp_path):
    margins = {"vanilla": 6, "per=1": 2, "l1=1": 6}
    runs = {name: [model(margin, 800, total=1000)] * 3 for name, margin in margins.items()}
    axes = draw("forest", evaluate(save_study(tmp_path, runs), [])).axes[0]
    nll = [math.log(math.exp(margin) + 2) - 0.8 * margin for margin in (6, 2)]
    per, l1 = axes.lines[2::2]
    assert [label.get_text() for label in axes.get_yticklabels()][1:] == ["per", "l1"]
    assert [*per.get_xdata(), *l1.get_xdata()] == pytest.approx([nll[1] - nll[0], 0])
    assert (per.get_markerfacecolor(), l1.get_markerfacecolor()) == ("#D55E00", "white")


def test_a_reliability_panel_shows_one_coefficient(tmp_path):
    """The first is better as it is, and the second after a temperature."""
    runs = {"per=1": [model(2, 80, total=100)], "per=2": [model(20, 90, total=100)]}
    titles = [a.get_title() for a in draw("reliability", evaluate(save_study(tmp_path, runs))).axes]
    assert [title.split("=")[1][0] for title in titles if title] == ["1", "2"]


def test_class_names_in_any_script_are_drawn_without_a_warning(tmp_path, monkeypatch):
    save_only(monkeypatch, ["classes"])
    evaluation = replace(
        evaluation_of(tmp_path, ["vanilla"]), class_names=["猫", "кіт", "\U00010900"]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        save_figures(evaluation, tmp_path, ["png", "pdf"], 30, {})
    assert (tmp_path / "classes.pdf").is_file()


@pytest.mark.slow
def test_a_script_that_matplotlib_lacks_gets_an_installed_font():
    if not any("wqy" in file for file in matplotlib.font_manager.findSystemFonts()):
        pytest.skip("fonts-wqy-microhei is not installed; .ci/run installs it")
    names, fonts = drawable(["猫", "cat"])
    assert (names, len(fonts)) == (["猫", "cat"], 2)


def test_the_classes_drawn_are_the_recommended_rows(tmp_path):
    labels = np.arange(300) % 3

    def sure_of(weak, margin):
        logits = np.float32(np.eye(3)[labels] * np.where(labels == weak, margin, 9)[:, None])
        return [dict.fromkeys(("validation", "test"), Predictions(logits, labels=labels))]

    study = save_study(tmp_path, {"vanilla": sure_of(0, 1), "per=1": sure_of(2, 3)})
    assert draw("classes", evaluate(study, [])).axes[0].get_yticklabels()[0].get_text() == "2"


def test_every_figure_has_the_display_names_and_percentages(tmp_path):
    names = {"vanilla": "Plain", "per": "Projected", "ts": "Scaled", "far": "Distant"}
    evaluation = evaluation_of(tmp_path, ["vanilla", "per=1"])
    evaluation = replace(evaluation, display_names=names, percentages=True)
    texts = {}
    for name in FIGURES:
        figure = draw(name, evaluation)
        figure.draw_without_rendering()
        texts[name] = [each.get_text() for each in figure.findobj(matplotlib.text.Text)]
        assert not re.search(r"\b(vanilla|per|ts|far)\b", " ".join(texts[name])), name
    assert {"Accuracy (%)", "100"} <= set(texts["reliability"])
    assert {"Accuracy (%) ↑", "NLL ↓"} <= set(texts["training"])
