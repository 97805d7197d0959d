"""The checkpoints among the reference layouts give their known figures, or a question."""

import json
import re
from pathlib import Path

import pytest
import torch
import yaml
from torch.nn.functional import cross_entropy

from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError
from calibrant.io.storage.import_plans import CheckpointPlan
from calibrant.io.storage.model_folder import save_model
from calibrant.training.imported.checkpoints import import_checkpoint
from calibrant.training.prediction import Predictor
from tests.support.studies import ROOT

LAYOUTS = ROOT.parent / "shared/inputs/layouts"
CPU = torch.device("cpu")


@pytest.mark.skipif(not LAYOUTS.is_dir(), reason="the layouts are not in ../shared/inputs")
@pytest.mark.parametrize("name", ["temperature", "renamed", "extras"])
def test_a_reference_checkpoint_gives_its_figures(name, new_study, monkeypatch):
    case = json.loads((LAYOUTS / "cases.json").read_text())[f"checkpoints/{name}.pt"]
    entry = yaml.safe_load((LAYOUTS / case["params"]).read_text())["imports"]["mine"]
    entry["checkpoint"] = str(LAYOUTS / f"checkpoints/{name}.pt")
    data = read_data("own", LAYOUTS / "checkpoints/data.npz")
    monkeypatch.chdir(new_study.root)

    def imported(**answer):
        new_study.set("imports", {"mine": entry | answer})
        (plan,) = json.loads(new_study.plans()["imports"])["rows"]["mine"]
        return import_checkpoint(CheckpointPlan.from_json(plan), 0, data["train"], CPU)

    answer = {}
    if case["must"] != "read":
        with pytest.raises(CalibrantError, match=re.compile(case["names"])) as question:
            imported()
        answer = yaml.safe_load(str(question.value).splitlines()[1])
    model, record = imported(**answer)
    save_model(Path("made"), record, model)
    logits = torch.tensor(Predictor(Path("made"), {}, CPU)(data["test"]).logits)
    labels = torch.tensor(data["test"].labels)
    figures = {
        "accuracy": float((logits.argmax(dim=1) == labels).float().mean()),
        "nll": float(cross_entropy(logits, labels)),
    }
    assert figures == pytest.approx(case["right"], abs=1e-3)
