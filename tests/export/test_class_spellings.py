"""An export of saved predictions matches classes by the rule that `audit` uses."""

import numpy as np
import pandas as pd

from calibrant import api
from tests.support.exports import rows_of
from tests.support.spellings import CLASSES, LOGITS, ORDER, SPELLINGS, save, write


def test_an_export_takes_another_spelling_in_a_file_and_in_a_frame(tmp_path, calibrant):
    calibrant("audit", save(tmp_path / "a.csv"), "--save", tmp_path / "m")
    columns = {f"score_{SPELLINGS[0][k]}": LOGITS[:, k] for k in ORDER if k < 2}
    columns["7"] = LOGITS[:, 2]
    expected = [CLASSES[k] for k in LOGITS.argmax(1)]
    assert api.load_export(tmp_path / "m").predict(pd.DataFrame(columns)).labels == expected
    new = save(tmp_path / "b.csv", SPELLINGS[0], ORDER)
    rows = rows_of(calibrant("predict", tmp_path / "m", new)[1])
    assert [row["predicted"] for row in rows] == expected


def test_a_single_column_keeps_its_class_where_the_classes_are_numbers(tmp_path, calibrant):
    chances = np.linspace(0.01, 0.99, 200)
    labels = (np.random.default_rng(0).random(200) > chances).astype(int)
    audited = write(tmp_path / "a.csv", {"label": labels, "p_0": chances})
    calibrant("audit", audited, "--save", tmp_path / "m")
    new = write(tmp_path / "b.csv", {"id": ["a", "b"], "p_0": [0.99, 0.02]})
    rows = rows_of(calibrant("predict", tmp_path / "m", new)[1])
    assert [row["predicted"] for row in rows] == ["0", "1"]
