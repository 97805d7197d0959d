"""What release 0.3.0 wrote must open in every later one. The samples are of the digits."""

import json
import shutil
from pathlib import Path

import numpy as np

from calibrant.api import load_export

FOLDER = Path(__file__).parent / "format-2"


def test_its_export_gives_its_studys_probabilities():
    stored = np.load(FOLDER / "export-answers.npz")
    answers = load_export(FOLDER / "export", device="cpu").predict(stored["images"])
    np.testing.assert_allclose(answers.probabilities, stored["probabilities"], atol=1e-4)


def test_the_seeds_that_until_decided_wrote_are_kept(new_study):
    shutil.copy(FOLDER / "params.yaml", new_study.root)
    plans = new_study.plans()
    seeds = [json.loads(plans[f"predict/per={each}"])["seeds"] for each in (0.03, 0.003, 0.3)]
    assert seeds == [[0], [0, 1, 2], [*range(8)]]
    assert json.loads(plans["evaluate"])["level"] == 0.025
