import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest
from filelock import FileLock

from tests.support.studies import until

FAILS_AT_SEED_1 = """
from calibrant.methods import Part

class Fragile(Part):
    def before_training(self, model, train):
        if self.loop.seed == 1:
            raise RuntimeError("it broke")
"""


def test_a_parallel_run_gives_the_serial_ones_results(new_study, finished_study):
    new_study.run("calibrant", "run", "--jobs", "2")
    assert new_study.metrics() == finished_study.metrics()
    assert new_study.weights("per=0.1") == finished_study.weights("per=0.1")
    assert new_study.is_clean()
    assert "epoch 5/5" in (new_study.root / "out/logs/per=0.1/seed-0.log").read_text()
    assert not list(new_study.root.glob("out/scratch/*/*/*/*/*"))
    machine = {"CALIBRANT_DEVICE": "cpu", "CALIBRANT_PROCESSES": "2", "CALIBRANT_SET_MEMORY": "0"}
    assert new_study.run("calibrant", "run", "--jobs", "3", env=machine).ran == set()


@pytest.mark.slow
def test_a_job_starts_afresh_if_a_library_has_started_cuda(checkout, tmp_path):
    """The stand-in for such a library opens a file of the driver's name, and counts its imports."""
    study = checkout
    (tmp_path / "nvidia-uvm").touch()
    (tmp_path / "eager.py").write_text(
        "from pathlib import Path\n"
        "device = Path(__file__).with_name('nvidia-uvm').open('a')\n"
        "print('imported', file=device, flush=True)\n"
    )
    source = "import eager\nfrom calibrant.methods import Part\nclass Mine(Part): pass\n"
    study.add_method("mine", source)
    study.set("runs", ["vanilla", "mine"])
    libraries = study.root / "pipeline/calibrant/run/local.py"
    study.replace(libraries, 'SHARED_LIBRARIES = ["', 'SHARED_LIBRARIES = ["eager", "')
    study.run("calibrant", "run", env={"PYTHONPATH": str(tmp_path), "CALIBRANT_TRIAL": "0"})
    assert (tmp_path / "nvidia-uvm").read_text().count("imported") == 2
    assert "mine" in study.means()


@pytest.mark.slow
def test_one_failure_stops_no_other_run(study, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    study.add_method("fragile", FAILS_AT_SEED_1)
    study.set("runs", ["fragile", "vanilla"])
    study.set("seeds", [0, 1])
    done = study.run("calibrant", "run", "--jobs", "2", check=False)
    assert done.status == 1
    assert "1 of 4 jobs failed" in done.text
    assert (
        "seed 1: pipeline/calibrant/methods/fragile.py, line 7: RuntimeError: it broke" in done.text
    )
    assert study.dry_run() == {"fragile-1"}
    threads = study.read_json("out/models/vanilla/seed-1/model.json")["threads"]
    assert threads == max(1, len(os.sched_getaffinity(0)) // 2)


@pytest.mark.slow
def test_two_launchers_and_dvc_in_one_study_corrupt_nothing(new_study, finished_study):
    launcher = ("calibrant", "run", "--jobs", "2")
    with new_study.started(*launcher) as first, new_study.started(*launcher) as second:
        until(lambda: list(new_study.root.glob("out/logs/*/*.log")))
        # It may be refused a stage that a launcher is at.
        new_study.run("dvc", "--wait-for-lock", "repro", check=False)
        outputs = [each.communicate()[0] for each in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert "Waiting for the other" in "".join(outputs)
    assert new_study.metrics() == finished_study.metrics()
    assert new_study.is_clean()


@pytest.mark.slow
def test_a_terminal_shows_each_run_and_an_interrupt_ends_them(study):
    study.set("recipe.epochs", 100_000)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "160"}
    command = ["calibrant", "run", "--jobs", "2"]
    options = {"stdout": theirs, "stderr": theirs, "start_new_session": True}
    launcher = subprocess.Popen(command, cwd=study.root, env=environment, **options)
    try:
        shown = bytearray()
        until(lambda: shown.extend(os.read(ours, 65536)) or shown.count(b"epoch 1/100000") > 3)
        assert b"per=0.1 seed 0" in shown
        launcher.send_signal(signal.SIGINT)
        until(lambda: shown.extend(os.read(ours, 65536)) or b"Interrupted" in shown)
        assert launcher.wait(30) == 130
        # A job holds its lock for as long as it lives.
        for lock in study.root.glob("out/scratch/train/*/*/*.lock"):
            FileLock(lock).acquire(timeout=0)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(launcher.pid, signal.SIGKILL)
