"""Against a stand-in for nvidia-smi, which prints what the real one documents."""

import os
import signal

import pytest

from calibrant.errors import CalibrantError
from calibrant.run.gpus import named_gpus, visible_gpus
from calibrant.run.jobs import Job
from calibrant.run.local import LocalMachine
from tests.support import stand_in_job
from tests.support.machines import A100, V100, with_gpus


@pytest.fixture(autouse=True)
def four_gpus(tmp_path, monkeypatch):
    """0 has another user's process, 1 has ours, 2 is free, and 3 is full of something unseen."""
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\ncase $1 in\n"
        "--query-gpu=*) printf '0, GPU-a, 99\\n1, GPU-b, 9000\\n2, GPU-c, 3\\n"
        "3, GPU-d, 9000\\n';;\n"
        f"*) printf 'GPU-a, 99999999\\nGPU-b, {os.getpid()}\\n';;\nesac\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("calibrant.run.local._work", stand_in_job.work)


def placed(count, jobs, gpus=None, processes=1):
    """What CUDA_VISIBLE_DEVICES each job really gets."""
    machine = LocalMachine(jobs, gpus, processes)
    started = [job for seed in range(count) if machine.start(job := Job("run", seed, True))]
    while any(job.state == "started" for job in started):
        machine.wait()
    return [job.last_lines()[-1] for job in started]


def test_other_users_gpus_are_avoided():
    assert placed(4, jobs=3) == ["GPU-c", "GPU-b"]
    assert placed(5, jobs=8) == ["GPU-c", "GPU-b"] * 2
    assert placed(2, jobs=None, processes=2) == ["GPU-c,GPU-b"]


def test_named_gpus_are_used_whoever_is_on_them():
    assert placed(3, jobs=None, gpus="3,0") == ["GPU-d", "GPU-a"]


def test_with_every_gpu_taken_it_waits(monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,3")
    assert placed(1, jobs=1) == []
    assert "Waiting for a GPU" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("allowed", "names"), [("2,0", ["2", "0"]), ("GPU-d", ["3"]), ("", []), ("1,-1,2", ["1"])]
)
def test_cuda_visible_devices_is_honoured(monkeypatch, allowed, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert [gpu.name for gpu in visible_gpus()] == names
    with pytest.raises(CalibrantError, match="within CUDA_VISIBLE_DEVICES"):
        named_gpus("1,3")


def test_an_interrupt_does_not_reach_a_job_that_is_starting():
    placed(1, jobs=1)
    machine, job = LocalMachine(1, None, 1), Job("run", 1, True)
    machine.start(job)
    for process in machine._running:
        os.kill(process.pid, signal.SIGINT)
    while job.state == "started":
        machine.wait()
    assert job.state == "done"


def test_a_number_in_cuda_visible_devices_gets_the_card_that_was_looked_at(monkeypatch):
    """To CUDA, which by default counts the fastest first, 2 could be the other user's."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,2")
    assert placed(1, jobs=1) == ["GPU-c"]


def test_numbers_in_an_order_that_nvidia_smi_cannot_show_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "FASTEST_FIRST")
    with_gpus(tmp_path, monkeypatch, "580.65.06", A100, A100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert [gpu.token for gpu in visible_gpus()] == ["GPU-1f"]
    with_gpus(tmp_path, monkeypatch, "580.65.06", V100, A100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(CalibrantError, match="list the UUIDs"):
        visible_gpus()
