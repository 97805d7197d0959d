"""What every calibrator and detector must do, and what a faulty calibrator gets."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp

from calibrant.analysis.calibration import Calibration, Model
from calibrant.errors import CalibrantError
from calibrant.metrics.detection import auroc
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc import calibrators
from calibrant.posthoc.calibrators import Fitted, Predictions
from calibrant.posthoc.detectors import detectors, with_ood_scores
from calibrant.report.findings import findings
from calibrant.report.first_screen import first_screen
from calibrant.report.tables.markdown import results_page
from tests.support.saved import evaluate, model, rows, save_study

# test_laplace.py has the contract of those that read features.
CALIBRATORS = [
    name
    for name in calibrators.calibrator_names()
    if not calibrators.find_calibrator(name).reads_features
]


def classes_for(name):
    return min(5, calibrators.find_calibrator(name).most_classes or 5)


def overconfident(seed, size=2000, classes=5):
    """Three times the calibrated logits. Of over two classes, the last is no label."""
    random = np.random.default_rng(seed)
    labels = random.integers(max(2, classes - 1), size=size)
    logits = 6 * (random.normal(size=(size, classes)) + 2 * np.eye(classes)[labels])
    return Predictions(np.float32(logits), labels=labels)


def nll(predictions):
    scaled = log_softmax(predictions.logits / predictions.temperature, axis=1)
    return -scaled[np.arange(len(scaled)), predictions.labels].mean()


@pytest.mark.parametrize("name", CALIBRATORS)
def test_a_calibrator_helps_and_works_from_its_saved_state(tmp_path, name):
    validation, test = (overconfident(seed, classes=classes_for(name)) for seed in (0, 1))
    study = save_study(tmp_path, {"vanilla": [{"validation": validation, "test": test}]})
    Calibration.fit(study, [name], []).save({})
    next(tmp_path.rglob("validation.npz")).unlink()
    fitted = Calibration.load(study).fitted(Model("vanilla", (0,)), name)
    assert nll(fitted(test)) < 0.7 * nll(test)
    alone = fitted(Predictions(test.logits[:1]))
    assert ScoredSet(alone).confidence == pytest.approx(ScoredSet(fitted(test)).confidence[:1])


AWKWARD = {
    "an absent class": lambda z, y: (z, np.where(y == 0, 1, y)),
    "one sample in a class": lambda z, y: (z, np.r_[0, np.where(y == 0, 1, y)[1:]]),
    "one sample": lambda z, y: (z[:1], y[:1]),
    "ties": lambda z, y: (np.sign(z), y),
    "all alike": lambda z, y: (0 * z, y),
    "exact zeros": lambda z, y: (np.where(z < z.max(1, keepdims=True) - 9, -np.inf, z), y),
    "all right": lambda z, y: (z, z.argmax(axis=1)),
    "all wrong": lambda z, y: (z, z.argmin(axis=1)),
    "huge logits": lambda z, y: (1e4 * z, y),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("name", CALIBRATORS)
def test_a_calibrator_copes_with_awkward_data(name, case):
    whole = overconfident(0, 300, classes_for(name))
    logits, labels = AWKWARD[case](whole.logits, whole.labels)
    single, double = (Predictions(logits.astype(t), labels=labels) for t in ("f4", "f8"))
    fitted = Fitted.on(single, name)
    assert "converge" not in (fitted.warning or "")
    found = np.exp(ScoredSet(fitted(single)).log_probabilities)
    assert found.sum(axis=1) == pytest.approx(1)
    again = np.exp(ScoredSet(Fitted.on(double, name)(double)).log_probabilities)
    np.testing.assert_allclose(found, again, atol=1e-5)
    if name != "ts":
        assert np.isfinite(ScoredSet(fitted(single)).losses).all()


def test_scores_that_need_a_scale_read_the_raw_logits():
    raw = overconfident(0)
    energy = with_ood_scores(raw, Fitted.on(raw, "sms")).ood_scores["energy"]
    assert energy == pytest.approx(-logsumexp(raw.logits.astype(float), axis=1))


@pytest.mark.parametrize("name", [k for k, v in detectors().items() if not v.needs_features])
def test_a_detector_scores_the_unfamiliar_higher(name):
    def scores(margin, spread, kind):
        logits = np.float32(margin * np.eye(3) - 8 * (kind == "log_kernels"))
        extra = dict.fromkeys(("variance", "mutual_information"), np.full(3, spread))
        return with_ood_scores(Predictions(logits, kind, **extra)).ood_scores.get(name)

    pairs = [(scores(8, 0.1, kind), scores(1, 0.9, kind)) for kind in ("logits", "log_kernels")]
    assert {auroc(*pair) for pair in pairs if pair[0] is not None} == {1}


@pytest.fixture
def write_calibrator(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrators, "__path__", [*calibrators.__path__, str(tmp_path)])

    def write(apply="predictions", fit="{}", declared="pass"):
        (tmp_path / "mine.py").write_text(
            "from dataclasses import replace\nimport numpy as np\nfrom . import *\n"
            f"class Mine(Calibrator):\n    {declared}\n"
            f"    def fit(self, validation): return {fit}\n"
            f"    def apply(self, state, predictions): return {apply}\n"
        )

    yield write
    sys.modules.pop("calibrant.posthoc.calibrators.mine", None)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"fit": "None"}, "dictionary of numbers or arrays"),
        ({"fit": "{'model': object()}"}, "dictionary of numbers or arrays"),
        ({"apply": "predictions.logits"}, "must return Predictions"),
        ({"apply": "Predictions(predictions.logits[:, 1:])"}, "of the same shape"),
        ({"apply": "Predictions(predictions.logits * np.nan)"}, "NaN or infinite"),
        ({"apply": "replace(predictions, temperature=0)"}, "a temperature of 0"),
        (
            {"apply": "Predictions(-predictions.logits)", "declared": "changes_class = False"},
            "True",
        ),
    ],
)
def test_a_faulty_calibrator_is_named_with_its_fault(write_calibrator, source, words):
    write_calibrator(**source)
    with pytest.raises(CalibrantError, match=rf"mine\.py, line [67]: .*{words}"):
        Fitted.on(overconfident(0), "mine")(overconfident(1))


def test_one_that_changes_the_class_is_judged_on_accuracy(write_calibrator, tmp_path):
    write_calibrator("Predictions(np.roll(predictions.logits, 1, axis=1))")
    study = save_study(tmp_path, {"vanilla": [model(2, 1600, total=2000)] * 2})
    evaluation = evaluate(study, ["mine", "ts"], ensembles=["vanilla"])
    assert rows(evaluation)["ensemble+mine"].mean["accuracy"] == pytest.approx(0.2)
    assert "The mine calibration of vanilla: worse on accuracy" in " ".join(findings(evaluation))
    assert evaluation.verdict.recommended == "vanilla+ts"


def test_one_that_takes_fewer_classes_is_left_out_with_a_note(write_calibrator, tmp_path):
    write_calibrator(declared="most_classes = 2")
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [model(2)]}), ["ts", "mine"])
    assert list(rows(evaluation)) == ["vanilla", "vanilla+ts"]
    assert "+mine is left out: it takes 2 classes at most." in evaluation.notes


def test_a_methods_own_ood_score_outlives_a_calibrator_that_drops_its_kind(write_calibrator):
    write_calibrator("Predictions(predictions.logits * 0)")
    kernels = replace(overconfident(0), kind="log_kernels", ood_score="max_kernel")
    scored = with_ood_scores(kernels, Fitted.on(kernels, "mine"))
    assert scored.ood_scores["max_kernel"] == pytest.approx(-kernels.logits.max(axis=1))


def test_without_calibrators_rows_are_compared_with_the_plain_baseline(tmp_path):
    runs = {
        name: [model(m, 1600, total=2000)] * 2 for name, m in {"vanilla": 6, "per=1": 2}.items()
    }
    evaluation = evaluate(save_study(tmp_path, runs), [])
    assert (
        first_screen(evaluation)
        .facts["Its lead"]
        .endswith("better than vanilla. With two seeds, that is provisional.")
    )
    assert "+ts" not in results_page(evaluation)
