import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download

from calibrant.storage.samples import Samples
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer
from tests.support.data_files import noise_images
from tests.support.studies import ROOT
from tests.support.texts import corpus

PRESETS = sorted(ROOT.glob("presets/*.yaml"))


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_a_preset_passes_plan_and_explains_each_run(new_study, preset):
    shutil.copy(preset, new_study.root / "params.yaml")
    rows = json.loads(new_study.plans()["runs"])["rows"]
    assert rows[0]["name"] == "vanilla"
    assert all("#" in line for line in preset.read_text().splitlines() if line.startswith("  - "))


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset", [p for p in PRESETS if "small" not in p.stem], ids=lambda p: p.stem
)
def test_a_presets_architecture_and_recipe_take_real_steps(new_study, preset, device):
    """The last run of each preset, at a batch of 2."""
    shutil.copy(preset, new_study.root / "params.yaml")
    plan = [json.loads(text) for name, text in new_study.plans().items() if "train/" in name][-1]
    plan["recipe"]["batch_size"] = 2
    train = Samples(noise_images(4), np.arange(4), tuple("abcd"))
    if plan["model"]["name"] == "encoder":
        train = corpus(4)
        try:
            hf_hub_download(plan["model"]["settings"]["pretrained"], "model.safetensors")
        except OSError as error:
            pytest.skip(f"the pretrained model cannot be downloaded: {error}")
    trainer = build_trainer(plan, 0, train, device)
    first, last = (list(trainer.model.parameters())[index] for index in (0, -1))
    before = first.clone(), last.clone()
    assert 0 < trainer.run_epoch(1, Progress())["loss"] < 100
    assert not torch.equal(first, before[0])
    assert not torch.equal(last, before[1])
