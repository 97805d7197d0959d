"""The typed records of plans and models, against what each release wrote."""

import sys

import pytest

from calibrant.io.storage.files import read_json
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.training_plan import ModelSpec
from tests.support.studies import ROOT, run

RELEASED = sorted((ROOT / "tests/released").glob("format-*/**/model.json"))
PLAN = {
    "run": "mine",
    "model": {"name": "timm", "settings": {"pretrained": "resnet18"}},
    "parts": [{"name": "vanilla", "settings": {}}],
    "recipe": {"batch_size": 32},
    "outside": {},
    "code": {},
}
RECORD = {"plan": PLAN, "seed": 0, "classes": ["a", "b"], "modality": "image"}
RECORD |= {"preprocessing": {"mean": [0.5]}, "diverged": None, "history": []}


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: "/".join(file.parts[-4:-1]))
def test_a_released_record_loads_and_keeps_its_keys(file):
    stored = read_json(file)
    record = ModelRecord.from_json(stored)
    assert [each.epoch for each in record.history] == [*range(1, len(stored["history"]) + 1)]
    assert record.calibrant == stored.get("calibrant")
    stored["plan"].pop("libraries", None)
    stored["plan"].setdefault("outside", {})
    assert record.to_json() == stored


def test_an_imported_model_has_no_facts_of_training():
    stored = RECORD | {"imported": {"from": {"mine.pt": "0" * 64}, "notes": []}}
    record = ModelRecord.from_json(stored)
    assert (record.seconds, record.libraries, record.frozen) == (None, None, None)
    assert record.to_json() == stored


def test_a_frozen_backbone_is_stored_beside_its_features_scale():
    plan = PLAN | {"model": PLAN["model"] | {"frozen": True}, "embedding": "1"}
    frozen = {"width": 8, "scale": 2.0, "backbone": "0" * 64, "warning": None}
    stored = RECORD | {"plan": plan, "frozen": frozen, "calibrant": "0.4.0"}
    record = ModelRecord.from_json(stored)
    assert record.plan.model == ModelSpec("timm", {"pretrained": "resnet18"}, frozen=True)
    assert record.frozen.preprocessing == {"width": 8, "scale": 2.0}
    assert record.to_json() == stored


def test_the_records_import_no_large_library():
    code = "import sys, calibrant.io.storage.model_record; "
    code += "assert not {'torch', 'numpy', 'pydantic'} & sys.modules.keys()"
    run(sys.executable, "-c", code, cwd=ROOT / "pipeline")
