"""What the first release wrote must open in every later one. The samples are of the digits."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from calibrant.api import load_export
from calibrant.errors import CalibrantError
from calibrant.io.storage.files import read_json
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.training.prediction import Predictor

FOLDER = Path(__file__).parent / "format-1"


def test_its_params_resolve_to_the_same_settings(new_study):
    shutil.copy(FOLDER / "params.yaml", new_study.root)
    now = json.loads(new_study.plans()["train/per=0.1"])
    then = json.loads((FOLDER / "model/model.json").read_text())["plan"]
    assert then["recipe"].items() <= now["recipe"].items()
    assert then["model"]["settings"].items() <= now["model"]["settings"].items()
    assert then["parts"][0]["settings"].items() <= now["parts"][0]["settings"].items()


def test_its_model_gives_its_predictions():
    stored = Predictions.load(FOLDER / "predictions.npz")
    again = Predictor(FOLDER / "model", {}, torch.device("cpu"))(
        Samples.load(FOLDER / "samples.npz")
    )
    np.testing.assert_allclose(again.logits, stored.logits, atol=1e-5)
    assert (stored.kind, stored.ood_score) == ("logits", "entropy")
    assert np.array_equal(again.labels, stored.labels)


def test_its_export_gives_its_studys_probabilities():
    """The export is kept without its folder `code`, which built-in methods do not need."""
    stored = np.load(FOLDER / "export-answers.npz")
    answers = load_export(FOLDER / "export", device="cpu").predict(stored["images"])
    np.testing.assert_allclose(answers.probabilities, stored["probabilities"], atol=1e-4)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(CalibrantError, match=r"model\.json has format 99"):
        read_json(tmp_path / "model.json")


def test_a_pickle_in_a_stored_file_is_never_loaded(tmp_path):
    np.savez(tmp_path / "test.npz", format_version=1, logits=np.array([object()]))
    with pytest.raises(CalibrantError, match=r"test\.npz cannot be read"):
        Predictions.load(tmp_path / "test.npz")
