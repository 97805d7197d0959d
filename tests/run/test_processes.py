"""Machine settings that change how a run computes: DDP through torchrun and gloo, and compiling."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

from tests.support.studies import until

pytestmark = pytest.mark.slow
VIT = {"name": "vit", "width": 32, "depth": 1, "heads": 2, "patch": 4}


def test_two_processes_match_one(new_study, tmp_path):
    """With an odd batch, every augmentation, and the penalty that looks at the whole batch."""
    augmentation = {"crop_padding": 1, "mixup": 0.2, "cutmix": 1.0, "randaugment": 5}
    with new_study.params() as params:
        params["model"] = VIT
        params["recipe"] = {"epochs": 3, "batch_size": 31, "learning_rate": 0.05, **augmentation}
        # bfloat16 rounds each process's gradient on its own, by far more than the tolerance.
        params["recipe"]["precision"] = "float32"
        params["methods"]["mixed"] = {"use": ["sw1=0.02", "gp_head"], "features": 32}
        params["runs"] = ["mixed", "duq=0.1,accumulation=2"]
    one = new_study.copy(tmp_path / "one")
    one.run("calibrant", "run")
    new_study.run("calibrant", "run", "--processes", "2", env={"CALIBRANT_DEVICE": "cpu"})
    for run in params["runs"]:
        ours, theirs = (
            each.read_json(f"out/models/{run}/seed-0/model.json") for each in (new_study, one)
        )
        assert (ours["processes"], theirs["processes"]) == (2, 1)
        for split in ("train", "validation"):
            assert ours["history"][-1][split] == pytest.approx(
                theirs["history"][-1][split], abs=1e-4
            )
        weights = [load(each.weights(run)) for each in (new_study, one)]
        if run == "mixed":
            # A sum over the training set, whose rounding grows with it. Compare the mean.
            for each in weights:
                each["head.precision"] = each["head.precision"] / params["data"]["train_size"]
        torch.testing.assert_close(*weights, atol=1e-4, rtol=1e-4)


def test_the_processes_end_with_a_kill_and_resume(study):
    study.set("recipe.epochs", 100_000)
    two = {"CALIBRANT_PROCESSES": "2", "CALIBRANT_DEVICE": "cpu"}
    with study.started("dvc", "repro", "train@vanilla-0", env=two):
        (checkpoint,) = until(lambda: list(study.root.glob("out/scratch/**/checkpoint.pt")))

    def works_in_the_study(link):
        with suppress(OSError):
            return link.readlink() == study.root
        return False

    until(lambda: not any(works_in_the_study(each / "cwd") for each in Path("/proc").iterdir()), 30)
    done = len(torch.load(checkpoint)["history"])
    with study.started("dvc", "repro", "train@vanilla-0", env=two) as dvc:
        assert any(f"Resuming from epoch {done} " in line for line in islice(dvc.stdout, 30))


def test_without_a_compiler_training_goes_on_as_it_would_have(study, tmp_path):
    before = study.weights()
    asked = {"CALIBRANT_COMPILE": "1", "CALIBRANT_DEVICE": "cpu", "CXX": "/no/compiler"}
    asked["TORCHINDUCTOR_CACHE_DIR"] = str(tmp_path / "cache")
    done = study.repro("--force", "--single-item", "train@vanilla-0", env=asked)
    assert "goes on without compiling" in done.text
    assert study.weights() == before
