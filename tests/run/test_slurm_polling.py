"""What a cluster of one node cannot show: a result that NFS hides, on a clock that is wound on."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from calibrant.run import slurm
from calibrant.run.jobs import Job
from tests.support.machines import program


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("sbatch", "squeue", "scancel", "srun"):
        program(tmp_path, monkeypatch, name, "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return slurm.SlurmMachine(None, slurm.SlurmOptions(), 1)


def ending(machine, monkeypatch, is_seen):
    """Of a job that has left the queue at second 0: its state, and the second."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(slurm, "time", clock)
    (slurm.LOGS / "slurm").mkdir(parents=True)
    (job := Job("run", 0, True)).begin("Slurm")
    result = SimpleNamespace(exists=lambda: is_seen(clock.now))
    paths = SimpleNamespace(result_pickle=result, stderr="its log")
    machine._running["1"] = job, SimpleNamespace(paths=paths, result=lambda: 0)
    while job.state == "started":
        machine.wait()
    return job.state, clock.now


def test_an_imported_checkpoint_has_a_name_though_it_has_no_training_plan(machine):
    Path("out/plan").mkdir(parents=True)
    Path("out/plan/imports.json").write_text("{}")
    assert slurm._name(Job("theirs", 0, trains=False, is_import=True)).startswith("theirs-0-")


def test_a_result_that_nfs_hides_for_a_minute_is_waited_for(machine, monkeypatch):
    assert ending(machine, monkeypatch, lambda second: second >= 60) == ("done", 60)


def test_the_folders_are_refreshed_so_that_it_need_not_be(machine, monkeypatch):
    (result := Path("out/scratch/train/run/seed-0/key")).mkdir(parents=True)
    refreshed = []
    monkeypatch.setattr(Path, "chmod", lambda folder, _: refreshed.append(folder))
    assert ending(machine, monkeypatch, lambda _: slurm.LOGS / "slurm" in refreshed) == ("done", 1)
    assert refreshed[1:] == [*reversed(result.parents[:4]), result]


def test_a_job_that_left_none_fails_in_the_end(machine, monkeypatch):
    state, second = ending(machine, monkeypatch, lambda _: False)
    assert (state, 60 < second < 120) == ("failed", True)


def test_only_what_says_how_to_submit_is_handed_on(machine):
    kept = {"SLURM_CONF": "/etc/other.conf", "SBATCH_ACCOUNT": "lab"}
    dropped = {"SLURM_JOB_ID": "1", "SLURM_CPU_BIND": "quiet", "CUDA_VISIBLE_DEVICES": "3"}
    os.environ.update(kept | dropped)
    machine.prepare([])
    assert {name: os.environ[name] for name in kept | dropped if name in os.environ} == kept
