"""An export with promises, as release 0.3.0 wrote it, must open in every later one."""

from pathlib import Path

import numpy as np

from calibrant.api import load_export

FOLDER = Path(__file__).parent / "format-3"


def test_its_export_gives_the_statuses_and_sets_that_it_gave():
    stored = np.load(FOLDER / "export-answers.npz")
    answers = load_export(FOLDER / "export", device="cpu").predict(stored["images"])
    np.testing.assert_allclose(answers.probabilities, stored["probabilities"], atol=1e-4)
    assert answers.status == stored["status"].tolist()
    assert ["|".join(each) for each in answers.sets] == stored["sets"].tolist()
    assert {*answers.status} == {"answer", "unsure", "unfamiliar"}
