import json
import shutil
from contextlib import chdir

import numpy as np
import pytest
import torch

from calibrant.data.sources.moons import read_moons
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer, train_run
from tests.support.data_files import noise_images
from tests.support.hub import download_or_skip
from tests.support.studies import ROOT
from tests.support.texts import corpus

PRESETS = sorted(ROOT.glob("presets/*.yaml"))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_a_preset_passes_plan_and_explains_each_run(new_study, preset):
    shutil.copy(preset, new_study.root / "params.yaml")
    if preset.stem == "tgp-small-pretraining":
        # It starts from the model of another preset.
        earlier = new_study.root / "../tgp-small-cifar100/out/models/tgp=10/seed-0"
        shutil.copytree(ROOT / "tests/released/format-1/model", earlier)
    plans = {name: json.loads(text) for name, text in new_study.plans().items()}
    # An entry inherits more than it may seem to, and two rows could then be one model.
    trained = [repr(plan | {"run": ""}) for name, plan in plans.items() if "train/" in name]
    assert len(set(trained)) == len(trained)
    rows = plans["runs"]["rows"]
    assert {row["baseline"] for row in rows} <= {row["name"] for row in rows}
    assert all("#" in line for line in preset.read_text().splitlines() if line.startswith("  - "))


def distinct_runs(study, preset):
    """One plan for each architecture, optimiser and kind of head or backbone in the preset."""
    shutil.copy(preset, study.root / "params.yaml")
    plans = [json.loads(text) for name, text in study.plans().items() if "train/" in name]
    structural = {"cobilir", "gp_head", "duq", "variational_gp", "spectral_norm"}
    return {
        (json.dumps(plan["model"]), *sorted(structural & {p["name"] for p in plan["parts"]})): plan
        for plan in plans
        if "solver" not in plan
    }.values()


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset",
    [p for p in PRESETS if "small" not in p.stem and "\nrecipe:" in p.read_text()],
    ids=lambda p: p.stem,
)
def test_a_presets_architectures_and_recipes_take_real_steps(new_study, preset, device):
    """At a batch of 2. ViTs start from random weights: loading has tests of its own."""
    for plan in distinct_runs(new_study, preset):
        plan["recipe"] |= {"batch_size": 2}
        for part in plan["parts"]:
            if "inducing_points" in part["settings"]:
                part["settings"]["inducing_points"] = 2
        model = plan["model"]
        train = Samples(noise_images(4), np.arange(4), tuple("abcd"))
        if model["name"] == "encoder":
            train = corpus(4)
            download_or_skip(model["settings"]["pretrained"])
        elif model["name"] in ("timm", "image_encoder"):
            download_or_skip(model["settings"]["pretrained"])
        elif model["name"] == "vit":
            model["settings"]["image_size"] = 224
            model["settings"]["pretrained"] = None
        elif preset.stem in ("two-moons", "own-table"):
            train = read_moons("train").take(np.arange(4))
        if model.get("frozen"):
            plan["recipe"]["epochs"] = 1
            with chdir(new_study.root):
                _, record = train_run(TrainingPlan.from_json(plan), 0, train, train, device)
            assert 0 < record.history[0].train["loss"] < 1000, plan["run"]
            continue
        trainer = build_trainer(TrainingPlan.from_json(plan), 0, train, device)
        first, last = (trainer.updater.parameters[index] for index in (0, -1))
        before = first.clone(), last.clone()
        assert 0 < trainer.run_epoch(1, Progress())["loss"] < 1000, plan["run"]
        assert not torch.equal(first, before[0]), plan["run"]
        assert not torch.equal(last, before[1]), plan["run"]
