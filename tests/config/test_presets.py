import json
import shutil

import pytest

from tests.support.studies import ROOT

PRESETS = sorted(ROOT.glob("presets/*.yaml"))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_a_preset_passes_plan_and_explains_each_run(new_study, preset):
    shutil.copy(preset, new_study.root / "params.yaml")
    rows = json.loads(new_study.plans()["runs"])["rows"]
    assert rows[0]["name"] == "vanilla"
    assert all("#" in line for line in preset.read_text().splitlines() if line.startswith("  - "))
