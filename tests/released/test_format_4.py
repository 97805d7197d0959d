"""A table's export with a list of promises, as release 0.4.0 wrote it, must open in later ones."""

import json
from pathlib import Path

import numpy as np
import pytest

from calibrant.api import load_export
from calibrant.export.description import FORMAT
from calibrant.export.folder import read_description
from calibrant.io.storage.files import json_text

FOLDER = Path(__file__).parent / "format-4"


def test_its_export_gives_the_statuses_and_sets_that_it_gave():
    stored = json.loads((FOLDER / "export-answers.json").read_text())
    answers = load_export(FOLDER / "export", device="cpu").predict(stored["rows"])
    np.testing.assert_allclose(answers.probabilities, stored["probabilities"], atol=1e-4)
    assert (answers.status, answers.sets) == (stored["status"], stored["sets"])
    assert {*answers.status} == {"answer", "unsure", "unfamiliar"}
    assert ["a wild number in age"] in answers.causes


def test_its_description_is_written_again_with_every_key_and_value():
    stored = json.loads((FOLDER / "export/export.json").read_text())
    again = json.loads(json_text(read_description(FOLDER / "export").stored(), FORMAT))
    assert again.pop("origin").items() >= stored.pop("origin").items()
    assert again == stored


@pytest.mark.parametrize("name", ["trees", "logistic"])
def test_an_export_of_a_solved_model_gives_the_answers_that_it_gave(name):
    folder = FOLDER.with_name("format-4-solved")
    stored = json.loads((folder / f"{name}-answers.json").read_text())
    answers = load_export(folder / name).predict(stored["rows"])
    np.testing.assert_allclose(answers.probabilities, stored["probabilities"], atol=1e-5)
    assert answers.status == stored["status"]
