import os
import re
import signal

import pytest

from tests.support.studies import ROOT, until

pytestmark = pytest.mark.slow
STAGE = "train@per=0.1-0"
LONG = {"epochs": 60, "batch_size": 16, "learning_rate": 0.2, "crop_padding": 1}


def killed_at(study, moment):
    faults = {"PYTHONPATH": str(ROOT / "tests/support/faults"), "KILL_AT": moment}
    with study.started("dvc", "repro", STAGE, env=faults) as dvc:
        text = dvc.communicate()[0]
    assert dvc.returncode == -signal.SIGKILL, text
    return text


def resumed_from(text):
    return int(found[1]) if (found := re.search(r"Resuming from epoch (\d+)", text)) else 0


def test_a_run_killed_again_and_again_ends_with_the_same_bits(study, tmp_path):
    study.set("recipe", LONG)
    reference = study.copy(tmp_path / "reference")
    reference.repro(STAGE)
    # An epoch has 23 passes. The last three kills fall after the last epoch.
    moments = ["checkpoint:1", "step:30", "checkpoint:2", "step:300", "result:1"]
    moments += ["delivery:2", "exit:1"]
    epochs = [resumed_from(killed_at(study, moment)) for moment in moments]
    assert epochs[:3] == [0, 0, 1]
    assert epochs[2] < epochs[3] < epochs[4] <= epochs[5]
    assert "epoch" not in study.repro(STAGE).text
    assert study.weights("per=0.1") == reference.weights("per=0.1")


def test_a_recorded_model_is_trained_again_when_that_is_forced(study):
    for _ in range(2):
        assert "epoch 1/5" in study.repro("--force", "--single-item", STAGE).text


def test_the_launcher_too_finds_a_model_that_dvc_did_not_get_to_record(study):
    study.set("recipe.epochs", 2)
    killed_at(study, "exit:1")
    study.run("calibrant", "run")
    assert "epoch" not in (study.root / "out/logs/per=0.1/seed-0.log").read_text()
    assert len(study.read_json("out/models/per=0.1/seed-0/model.json")["history"]) == 2


def test_a_checkpoint_of_other_settings_code_or_data_is_never_used(study):
    killed_at_the_start = "step:30"
    study.set("recipe", LONG)
    killed_at(study, killed_at_the_start)
    for edit in (
        lambda: study.set("methods.per.projections", 8),
        lambda: study.append(study.adopt("methods/per.py"), "# edited\n"),
        lambda: study.set("data.split_seed", 1),
    ):
        edit()
        assert resumed_from(killed_at(study, killed_at_the_start)) == 0
    study.set("evaluate.ece_bins", 7)
    assert resumed_from(study.repro(STAGE).text) == 1
    assert not list(study.root.glob("out/scratch/**/checkpoint.pt"))


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_a_trainer_that_outlives_dvc_is_waited_for_and_its_model_used(study, shell):
    study.set("recipe", {**LONG, "epochs": 200})
    with study.started("dvc", "repro", STAGE, env={"SHELL": shell}) as dvc:
        until(lambda: list(study.root.glob("out/scratch/**/checkpoint.pt")))
        os.kill(dvc.pid, signal.SIGKILL)
        dvc.wait()
        assert "epoch" not in study.repro(STAGE).text
    assert len(study.read_json("out/models/per=0.1/seed-0/model.json")["history"]) == 200
