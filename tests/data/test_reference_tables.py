"""The shared layouts of tables give what their `cases.json` says, however they are saved."""

import json
import re

import numpy as np
import pytest

from calibrant.data.point_inputs import encode, fit_columns
from calibrant.data.reading import like, read_data, read_labelled
from calibrant.errors import CalibrantError
from tests.support.studies import ROOT

LAYOUTS = ROOT.parent / "shared/inputs/layouts"
if not LAYOUTS.is_dir():
    pytest.skip(f"{LAYOUTS} is absent", allow_module_level=True)
CASES = json.loads((LAYOUTS / "cases.json").read_text())
VARIANTS = {
    "as it is": lambda text: text,
    "from Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")),
    "tabs": lambda text: re.sub(", ?", "\t", text),
    "empty rows": lambda text: text.replace("\n", "\n\n", 3) + "\n\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["as"] == "own-table"])
def test_a_case(tmp_path, name, variant):
    case, path = CASES[name], tmp_path / name
    if name.endswith(".arff") and variant in ("semicolons", "tabs"):
        pytest.skip("ARFF has commas")
    is_a_folder = (LAYOUTS / name).is_dir()
    if is_a_folder:
        path.mkdir()
    for file in (LAYOUTS / name).iterdir() if is_a_folder else [LAYOUTS / name]:
        copy = path / file.name if is_a_folder else path
        copy.write_bytes(VARIANTS[variant](file.read_text()).encode())
    keys = {key.removeprefix("data."): value for key, value in case.get("settings", {}).items()}
    try:
        sets = read_data("own", path, modality="point", **keys)
    except CalibrantError as error:
        question = str(error).replace(str(tmp_path), "")
    else:
        found = {"classes": list(sets["test"].classes), "samples": sum(map(len, sets.values()))}
        assert {key: found[key] for key in case["right"]} == case["right"]
        return
    assert case["must"] != "read", question
    assert re.search(case["names"], question, re.IGNORECASE)


def test_true_saved_as_one_is_the_same_input():
    folder = LAYOUTS / "true-as-one"
    train = read_data("own", folder / "study.csv", modality="point")["train"]
    inputs = [
        encode(read_labelled("new", folder / name, "shift.new", **like(train)), fit_columns(train))
        for name in ("new-one-zero.csv", "new-true-false.csv")
    ]
    np.testing.assert_array_equal(*inputs)
