"""The number of threads follows the cores that are allowed and free, and stays with a run."""

import os
import subprocess
import sys

import pytest
import torch

from calibrant.machine import cores
from calibrant.training.checkpoints import Checkpoints


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """On a machine of 64 cores."""
    monkeypatch.setattr(cores, "_allowed", lambda: {*range(64)})
    monkeypatch.setattr(cores, "GROUPS", tmp_path)
    monkeypatch.setattr(cores, "OWN_GROUPS", tmp_path / "own")
    return tmp_path


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000\n"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000\n", "a/cpu.max": "400000 100000\n"}, 4),
        ("0::/", {"cpu.max": "20000 100000\n"}, 1),
        ("3:cpu,cpuacct:/gone\n2:memory:/", {"cpu,cpuacct/cpu.cfs_quota_us": "300000\n"}, 3),
        ("3:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, 64),
    ],
)
def test_a_quota_limits_the_cores(groups, own, files, expected):
    for name, text in {"own": own, "cpu,cpuacct/cpu.cfs_period_us": "100000\n", **files}.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(text)
    assert cores.usable_cores() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it sets the affinity")
def test_a_core_that_another_process_uses_is_not_free():
    pair = sorted(os.sched_getaffinity(0))[:2]
    pin = "import os; os.sched_setaffinity(0, {})\n".format
    script = (
        pin(pair)
        + "from calibrant.machine.cores import *\n"
        + "time.sleep(1); print(SINCE_THE_START.free_cores())"
    )
    with subprocess.Popen([sys.executable, "-c", pin(pair[:1]) + "while True: pass"]) as busy:
        found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        busy.kill()
    assert found.stdout == "1\n"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [({}, 3), ({cores.THREADS: "2", cores.CHOSEN: "1"}, 3), ({cores.THREADS: "2"}, 2)],
    ids=["alone", "as a job", "the user's"],
)
def test_a_resumed_run_keeps_its_threads(tmp_path, monkeypatch, request, environment, expected):
    request.addfinalizer(lambda before=torch.get_num_threads(): torch.set_num_threads(before))  # noqa: B008
    monkeypatch.delenv(cores.THREADS, raising=False)
    monkeypatch.delenv(cores.CHOSEN, raising=False)
    for free in (1, 3):
        # Before its first checkpoint, a run chooses anew.
        torch.set_num_threads(4)
        monkeypatch.setattr(cores.SINCE_THE_START, "free_cores", lambda free=free: free)
        Checkpoints(tmp_path).keep_threads()
        assert torch.get_num_threads() == free
    Checkpoints(tmp_path).save_if_due(dict)
    torch.set_num_threads(2)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    Checkpoints(tmp_path).keep_threads()
    assert torch.get_num_threads() == expected
