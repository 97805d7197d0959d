"""Models trained in this process, laid out as a study, exported, and loaded elsewhere."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.selection import select_rows
from calibrant.api import CalibrantError, load_export
from calibrant.cli.deploy import export_row
from calibrant.export.writing import write_export
from calibrant.inference.prediction import save_predictions
from calibrant.posthoc.decisions.abstention import choose_threshold
from calibrant.storage.dataclass_files import write_dataclass
from calibrant.storage.files import write_json
from calibrant.storage.model_folder import save_model
from calibrant.training.run import train_run
from tests.support.studies import ROOT
from tests.support.training import EVERY_METHOD, digits, make_plan

CPU = torch.device("cpu")
SETTINGS = {"mc_dropout": {"passes": 3}, "gp_head": {"factors": [5]}}


def trained_study(root, method, seeds=(0,)):
    sets = {name: each.take(np.arange(100)) for name, each in digits().items()}
    plan = {**make_plan(method, epochs=2), "code": {}}
    settings = {part["name"]: SETTINGS.get(part["name"], {}) for part in plan["parts"]}
    for seed in seeds:
        model, record = train_run(plan, seed, sets["train"], sets["validation"], CPU)
        save_model(folder := root / f"out/models/{method}/seed-{seed}", record, model)
        save_predictions(
            folder, settings, sets, CPU, root / f"out/predictions/{method}/seed-{seed}"
        )
    row = {"name": method, "method": method, "baseline": "vanilla", "overrides": {}}
    rows = [row | {"runs": [{"name": method, "coefficient": None}]}]
    write_json(root / "out/plan/runs.json", {"seeds": list(seeds), "ood": [], "rows": rows})
    calibration = Calibration.fit(study := PredictedStudy(root / "out"), ["ts"], [])
    calibration.save({})
    write_dataclass(root / "out/selection.json", select_rows(calibration, "nll", None))
    return study, sets["test"].inputs


def mean_field_logits(saved):
    shrink = 1 if saved.variance is None else np.sqrt(1 + 5 * saved.variance)[:, None]
    return saved.logits.astype(float) / shrink


def best_temperature(validation):
    """By SciPy, within the documented bounds."""
    logits, rows = mean_field_logits(validation), np.arange(len(validation.labels))

    def loss(log_temperature):
        return -log_softmax(logits / np.exp(log_temperature), 1)[rows, validation.labels].mean()

    return np.exp(minimize_scalar(loss, bounds=np.log([0.01, 100]), options={"xatol": 1e-9}).x)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_every_method_reproduces_its_test_probabilities_without_the_study(tmp_path, method):
    study, images = trained_study(tmp_path / "study", method)
    logits = mean_field_logits(study.predictions(method, 0, "test"))
    temperature = best_temperature(study.predictions(method, 0, "validation"))
    write_export(tmp_path / "study", f"{method}+ts", tmp_path / "model", None, 0.9, None)
    shutil.rmtree(tmp_path / "study")
    state = torch.get_rng_state()
    answers = load_export(tmp_path / "model", device="cpu").predict(images)
    np.testing.assert_allclose(answers.probabilities, softmax(logits / temperature, 1), atol=1e-4)
    assert torch.equal(torch.get_rng_state(), state)


def test_an_ensemble_averages_its_members_and_abstains_as_promised(tmp_path):
    study, images = trained_study(tmp_path, "vanilla", seeds=(0, 1))
    made = write_export(tmp_path, "ensemble", tmp_path / "model", None, 0.7, None)
    model = load_export(tmp_path / "model", device="cpu")
    members = [softmax(study.predictions("vanilla", seed, "test").logits, 1) for seed in (0, 1)]
    np.testing.assert_allclose(model.predict(images).probabilities, np.mean(members, 0), atol=1e-6)
    assert model.predict(digits()["validation"].inputs[:100]).abstain.sum() == 30
    assert made["validation"].coverage == 0.7
    for row, folder, words in (
        ("vanilla+ts_test", "new", r"Export vanilla\+ts,"),
        ("vanila", "new", "Did you mean"),
        ("vanilla", "model", "empty"),
    ):
        with pytest.raises(CalibrantError, match=words):
            write_export(tmp_path, row, tmp_path / folder, None, 0.9, None)


def test_a_target_accuracy_answers_as_many_as_it_can():
    confidence = np.array([0.95, 0.9, 0.8, 0.7, 0.6])
    correct = np.array([False, True, True, True, False])
    assert choose_threshold(confidence, correct, 0.9, accuracy=0.75) == pytest.approx(0.7, abs=1e-5)
    with pytest.raises(CalibrantError, match=r"The best is 0\.750"):
        choose_threshold(confidence, correct, 0.9, accuracy=0.8)


def test_an_exports_own_code_runs_only_when_trusted(tmp_path):
    _, images = trained_study(tmp_path, "vanilla")
    write_export(tmp_path, "vanilla", folder := tmp_path / "model", None, 0.9, None)
    record = folder / "seed-0/model.json"
    record.write_text(record.read_text().replace('"name": "vanilla"', '"name": "flat"'))
    (folder / "code/methods").mkdir(parents=True)
    (folder / "code/methods/flat.py").write_text(
        "from calibrant.methods import Output, Part\n"
        "class Flat(Part):\n"
        "    def predict(self, model, inputs, settings):\n"
        "        return Output(0 * model(inputs))\n"
    )
    with pytest.raises(CalibrantError, match=r"code/methods/flat\.py.*--trust-code"):
        load_export(folder)
    assert load_export(folder, trust_code=True).predict(images).confidence == pytest.approx(0.1)
    assert "calibrant.methods.flat" not in sys.modules


@pytest.mark.parametrize("name", ["export.json", "seed-0/model.json", "seed-0/weights.safetensors"])
def test_a_damaged_export_is_not_sent_to_dvc(tmp_path, name):
    shutil.copytree(ROOT / "tests/released/format-1/export", folder := tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(CalibrantError, match=f"{name} cannot be .*Copy the export again"):
        load_export(folder)


@pytest.mark.slow
def test_an_edit_that_the_export_cannot_carry_is_reported(study, tmp_path):
    assert "your edits" not in study.run("calibrant", "export", "per+ts", tmp_path / "a").text
    study.append("pipeline/calibrant/inference/prediction.py", "# edited\n")
    study.repro("select")
    done = study.run("calibrant", "export", "per+ts", tmp_path / "b")
    assert "does not hold your edits of pipeline/calibrant/inference/prediction.py" in done.text


def test_export_repeats_the_warning_of_a_doubtful_fit(tmp_path, capsys):
    study, _ = trained_study(tmp_path, "vanilla")
    saved = study.predictions("vanilla", 0, "validation")
    flawless = replace(saved, labels=saved.logits.argmax(axis=1))
    flawless.save(tmp_path / "out/predictions/vanilla/seed-0/validation.npz")
    Calibration.fit(PredictedStudy(tmp_path / "out"), ["ts"], []).save({})
    write_json(tmp_path / "out/plan/predict/vanilla.json", {"code": {}})
    export_row(tmp_path, "vanilla+ts", tmp_path / "model", None, None, None)
    assert "warning: every validation sample is right" in capsys.readouterr().err
