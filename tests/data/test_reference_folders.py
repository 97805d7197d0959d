"""The folders of images among the reference layouts give what cases.json says."""

import json
import re

import pytest

from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError
from tests.support.image_sets import answers
from tests.support.studies import ROOT

LAYOUTS = ROOT.parent / "shared/inputs/layouts"


@pytest.mark.skipif(not LAYOUTS.is_dir(), reason="the layouts are not in ../shared/inputs")
def test_each_reference_folder_is_read_rightly_at_once_or_after_one_answer():
    cases = json.loads((LAYOUTS / "cases.json").read_text())
    folders = {name: case for name, case in cases.items() if case["as"] == "own-images"}
    assert folders
    for name, case in folders.items():
        settings = case.get("settings", {})
        options = {key.removeprefix("data."): value for key, value in settings.items()}
        options |= {"modality": "image", "decodes": False}
        question = None
        try:
            sets = read_data("own", LAYOUTS / name, **options)
        except CalibrantError as error:
            question = str(error).replace(str(LAYOUTS / name), "")
            sets = read_data("own", LAYOUTS / name, **options, **answers(error)[0])
        assert not question or (case["must"] != "read" and re.search(case["names"], question)), name
        found = {"classes": list(sets["train"].classes), "samples": sum(map(len, sets.values()))}
        assert {key: found[key] for key in case["right"]} == case["right"], name
