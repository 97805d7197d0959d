"""Models trained in this process, laid out as a study, exported, and loaded elsewhere."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.api import CalibrantError, load_export
from calibrant.cli.deploy import export_row
from calibrant.export.checksums import write_checksums
from calibrant.export.writing import write_export
from calibrant.io.storage.atomic import atomically
from calibrant.posthoc.decisions.abstention import choose_threshold
from tests.support.exports import export, trained_study
from tests.support.studies import ROOT
from tests.support.training import EVERY_METHOD, digits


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
    assert made.description.validation.coverage == 0.7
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
    write_checksums(folder)
    with pytest.raises(CalibrantError, match=r"code/methods/flat\.py.*--trust-code"):
        load_export(folder)
    assert load_export(folder, trust_code=True).predict(images).confidence == pytest.approx(0.1)
    assert "calibrant.methods.flat" not in sys.modules


def test_an_exports_own_detector_still_scores_once_it_is_loaded(tmp_path):
    _, images = trained_study(tmp_path, "vanilla")
    export(tmp_path, "vanilla+ts", folder := tmp_path / "model", None, "entropy", unfamiliar=0.1)
    description = folder / "export.json"
    description.write_text(description.read_text().replace('"entropy"', '"wary"'))
    (folder / "code/posthoc/detectors").mkdir(parents=True, exist_ok=True)
    (folder / "code/posthoc/detectors/wary.py").write_text(
        "from calibrant.posthoc.detectors import Detector\n"
        "class Wary(Detector):\n"
        "    def score(self, state, scored):\n"
        "        return scored.confidence + 1000\n"
    )
    write_checksums(folder)
    assert {*load_export(folder, trust_code=True).predict(images).status} == {"unfamiliar"}


@pytest.mark.parametrize("name", ["export.json", "seed-0/model.json", "seed-0/weights.safetensors"])
def test_a_damaged_export_is_not_sent_to_dvc(tmp_path, name):
    shutil.copytree(ROOT / "tests/released/format-1/export", folder := tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(CalibrantError, match=f"{name} cannot be .*Copy the export again"):
        load_export(folder)


def test_export_repeats_the_warning_of_a_doubtful_fit(tmp_path, capsys):
    study, _ = trained_study(tmp_path, "vanilla")
    saved = study.predictions("vanilla", 0, "validation")
    flawless = replace(saved, labels=saved.logits.argmax(axis=1))
    flawless.save(tmp_path / "out/predictions/vanilla/seed-0/validation.npz")
    Calibration.fit(PredictedStudy(tmp_path / "out"), ["ts"], []).save({})
    export_row(tmp_path, "vanilla+ts", tmp_path / "model", None, None, None)
    assert "warning: every validation sample is right" in capsys.readouterr().err


def test_weights_that_are_cut_short_are_not_exported(tmp_path):
    trained_study(tmp_path, "vanilla")
    weights = tmp_path / "out/models/vanilla/seed-0/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(CalibrantError, match=r"out/models.*cannot be loaded.*calibrant run"):
        write_export(tmp_path, "vanilla", tmp_path / "to/model", None, 0.9, None)
    assert not list((tmp_path / "to").iterdir())


@pytest.mark.parametrize("method", ["vanilla", "mc_dropout"])
def test_weights_that_do_not_give_the_studys_predictions_are_not_exported(tmp_path, method):
    trained_study(tmp_path, method, seeds=(0, 1))
    models = tmp_path / "out/models" / method
    shutil.copy(models / "seed-1/weights.safetensors", models / "seed-0")
    with pytest.raises(CalibrantError, match="does not repeat the study's test predictions"):
        write_export(tmp_path, method, tmp_path / "model", 0, 0.9, None)
    assert not (tmp_path / "model").exists()


def test_without_the_test_samples_the_export_says_that_it_is_unchecked(tmp_path, capsys):
    trained_study(tmp_path, "vanilla")
    shutil.rmtree(tmp_path / "data")
    export_row(tmp_path, "vanilla+ts", tmp_path / "model", None, None, None)
    assert "its answers are unchecked" in capsys.readouterr().err


def test_sampling_goes_on_from_piece_to_piece_as_in_the_study(tmp_path, monkeypatch):
    study, images = trained_study(tmp_path, "mc_dropout")
    write_export(tmp_path, "mc_dropout", tmp_path / "model", None, 0.9, None)
    monkeypatch.setattr("calibrant.export.model.INPUTS_AT_A_TIME", 20)
    pieces = list(load_export(tmp_path / "model", device="cpu").stream(iter(images)))
    assert [len(each.labels) for each in pieces] == [32, 32, 32, 4]
    found = np.concatenate([each.probabilities for each in pieces])
    np.testing.assert_allclose(
        found, np.exp(study.predictions("mc_dropout", 0, "test").logits), atol=1e-5
    )


def test_what_a_killed_export_left_is_removed_and_a_running_ones_is_not(tmp_path):
    script = (
        "import os, sys, pathlib, calibrant.io.storage.atomic as w\n"
        "with w.atomically(pathlib.Path(sys.argv[1])) as partial:\n"
        "    partial.mkdir(); print(flush=True); input(); os._exit(1)"
    )
    command = [sys.executable, "-c", script, tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with atomically(tmp_path / "model") as partial:
            partial.mkdir()
        assert len(list(tmp_path.iterdir())) == 2
        other.communicate(b"\n")
    with atomically(tmp_path / "model") as partial:
        partial.mkdir()
    assert [each.name for each in tmp_path.iterdir()] == ["model"]
