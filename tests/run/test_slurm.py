"""A real Slurm: `make test-slurm` starts one, with the partitions `main` and `urgent`."""

import os
import shutil
import signal

import pytest

from calibrant.run.doctor.slurm import check_slurm
from tests.support.studies import until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.slurm,
    pytest.mark.skipif("SLURM_SANDBOX" not in os.environ, reason="run it by `make test-slurm`"),
]
LAUNCHER = ("calibrant", "run", "--slurm", "--slurm-gpus", "0", "--slurm-partition", "main")
# It trains as `vanilla` does, but stands still in its second epoch until it has been requeued.
STALLS = """
import os, pathlib, time
from calibrant.methods import Part

class Stalls(Part):
    steps = 0

    def after_step(self, model, batch):
        self.steps += 1
        attempt = int(os.environ.get("SLURM_RESTART_COUNT", 0))
        if self.steps == 15 and attempt < 2:
            pathlib.Path(f"stalled-{attempt}").touch()
            time.sleep(600)
"""
GATED = """
import pathlib, time
from calibrant.methods import Part

class Gated(Part):
    def before_training(self, model, train):
        pathlib.Path("started").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.1)
"""


@pytest.fixture(autouse=True)
def _without_a_trial(monkeypatch):
    """These methods wait for the test, and must do so within their jobs."""
    monkeypatch.setenv("CALIBRANT_TRIAL", "0")


def queue(study):
    return study.run("squeue", "--noheader", "--format=%j").text.split()


def test_a_study_survives_a_preemption_and_a_time_limit(study):
    study.add_method("stalls", STALLS)
    study.set("runs", ["vanilla", "stalls", "l1=0.01"])
    with study.started(*LAUNCHER, "--slurm-time", "1") as launcher:
        until((study.root / "stalled-0").exists)
        study.run("srun", "--partition=urgent", "--cpus-per-task=2", "true")
        text = launcher.communicate(timeout=400)[0]
    assert launcher.returncode == 0, text
    log = (study.root / "out/logs/stalls/seed-0.log").read_text()
    assert "Resuming from epoch 1 " in log
    assert "Resuming from epoch 2 " in log
    assert study.weights("stalls") == study.weights("vanilla")
    assert "l1" in study.metrics()
    assert study.is_clean()


def test_an_interrupt_cancels_the_launchers_own_jobs_only(study):
    study.add_method("stalls", STALLS)
    study.set("runs", ["stalls", "stalls,epochs=6"])
    study.run("sbatch", "--job-name=other", "--output=/dev/null", "--wrap=sleep 300")
    with study.started(*LAUNCHER) as launcher:
        until(lambda: len(queue(study)) == 3)
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait(60) == 130
    until(lambda: queue(study) == ["other"], 60)
    study.run("scancel", "--name=other")


def test_the_job_of_a_killed_launcher_is_waited_for_in_the_queue_and_its_model_used(study):
    study.add_method("gated", GATED)
    study.set("runs", ["gated"])
    with study.started(*LAUNCHER):
        until((study.root / "started").exists)
    with study.started(*LAUNCHER) as second:
        until(lambda: "Dependency" in study.run("squeue", "--format=%r").text)
        (study.root / "go").touch()
        text = second.communicate(timeout=200)[0]
    assert second.returncode == 0, text
    assert "waits for an earlier launcher's job" in text
    assert (study.root / "out/logs/gated/seed-0.log").read_text().count("epoch 5/5") == 1
    assert "gated" in study.metrics()


def test_jobs_that_the_user_names_alike_do_not_wait_for_each_other(study):
    study.add_method("gated", GATED)
    study.set("runs", ["gated", "gated,epochs=6"])
    with study.started(*LAUNCHER, "--slurm-option", "job-name=mine") as launcher:
        running = ("squeue", "--noheader", "--states=running", "--format=%j")
        until(lambda: study.run(*running).text.split() == ["mine", "mine"])
        launcher.send_signal(signal.SIGINT)
        launcher.wait(60)
    until(lambda: not queue(study), 60)


def test_a_passing_refusal_cancels_nothing(study, tmp_path):
    (tmp_path / "sbatch").write_text(
        f"#!/bin/sh\necho >> {tmp_path}/calls\n[ $(wc -l < {tmp_path}/calls) = 2 ] && exit 1\n"
        f'exec {shutil.which("sbatch")} "$@"\n'
    )
    (tmp_path / "sbatch").chmod(0o755)
    study.set("runs", ["l1=0.01", "l2=0.01"])
    done = study.run(*LAUNCHER, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "refused l2=0.01 seed 0 for now" in done.text
    assert {"l1", "l2"} <= study.metrics().keys()


def test_until_decided_adds_its_seeds_as_jobs(study):
    study.set("evaluate.margin", 10)
    assert "At most 14 more models" in study.run(*LAUNCHER, "--until-decided").text
    assert len(list(study.root.glob("out/models/*/*/weights.safetensors"))) == 2 * 3
    assert study.read_json("results/verdict.json")["level"] == 0.025
    assert study.is_clean()


def test_a_job_that_sbatch_refuses_is_explained(study):
    study.set("runs", ["l1=0.01"])
    done = study.run(*LAUNCHER[:-1], "nowhere", check=False)
    assert done.status == 1
    assert done.text.lower().count("invalid partition name") == 1


def test_from_inside_an_allocation_its_settings_are_not_handed_on(study):
    study.set("runs", ["l1=0.01"])
    # With these, a job's srun asks for a CPU and for memory that the job does not have.
    allocation = {"SLURM_JOB_ID": "999", "SLURM_CPU_BIND": "mask_cpu:0xf0", "SLURM_NTASKS": "8"}
    allocation |= {"SLURM_MEM_PER_CPU": "64000", "SLURM_MEM_PER_NODE": "64000"}
    done = study.run(*LAUNCHER[:-2], env=allocation | {"SBATCH_PARTITION": "main"})
    assert done.trained == {"l1=0.01-0"}


def test_the_doctor_tries_the_cluster_and_leaves_no_job(study):
    found = check_slurm()
    assert (found.level, found.fix.split()[-2:]) == ("note", ["--slurm-gpus", "0"])
    assert queue(study) == []
