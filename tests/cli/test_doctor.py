"""`calibrant doctor`, against stand-ins for the programs, the disk and the hub."""

import errno
import fcntl
import os
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from calibrant.run.doctor import disk
from calibrant.run.doctor.slurm import check_slurm
from tests.support.machines import A100, NO_DRIVER, V100, failing, program, with_gpus
from tests.support.studies import run

needs_cuda_13 = pytest.mark.skipif(
    torch.cuda.is_available() or not (torch.version.cuda or "").startswith("13"),
    reason="the stand-ins need a CUDA 13 build of PyTorch, and no real GPU",
)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404 if "misspelt" in self.path else 200)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": '"1"', "Content-Length": "2"}
        for name, value in (headers | {"X-Error-Code": "RepoNotFound"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        program(tmp_path, monkeypatch, "sinfo", "print('short (null)\\nlong gpu:a100:4')")
        for name in ("sbatch", "squeue", "scancel"):
            program(tmp_path, monkeypatch, name, "")
        yield
        server.shutdown()


@pytest.fixture
def no_network(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        yield


def failures(folder):
    """Each failed check, with the indented lines that say how to fix it."""
    done = run("calibrant", "doctor", cwd=folder, check=False)
    found = re.findall(r"^FAILED.*(?:\n .*)*", done.text, re.MULTILINE)
    assert done.status == bool(found)
    return found


@pytest.mark.slow
def test_a_sound_machine_passes(tmp_path):
    text = run("calibrant", "doctor", cwd=tmp_path).text
    assert all(words in text for words in ("trains", "GB free", "Locks", "hub answers", "in long"))


@pytest.mark.slow
@needs_cuda_13
def test_no_driver_and_no_network(tmp_path, monkeypatch, no_network):
    failing(tmp_path, monkeypatch, "nvidia-smi", NO_DRIVER)
    driver, network = failures(tmp_path)
    assert all(words in driver for words in ("no working driver", "ubuntu-drivers install"))
    assert all(words in network for words in ("no network", "hf download NAME"))


@pytest.mark.slow
@needs_cuda_13
def test_an_unsupported_gpu_an_old_driver_and_a_misspelt_model(new_study, tmp_path, monkeypatch):
    with_gpus(tmp_path, monkeypatch, "535.183.01", V100, A100)
    new_study.set("model", {"name": "timm", "pretrained": "misspelt"})
    card, driver, model = failures(new_study.root)
    assert all(words in card for words in ("GPU 0", "V100", "compute capability 7.0", "cu126"))
    assert all(words in driver for words in ("GPU 1", "driver 535.183.01", "CUDA 13", "cu126"))
    assert "no model 'timm/misspelt'" in model


def test_a_hub_that_answers_with_an_error_is_no_missing_network(tmp_path):
    script = "from calibrant.run.doctor.hub import check_hub; print(check_hub(None))"
    wrong = {"HF_ENDPOINT": f"{os.environ['HF_ENDPOINT']}/misspelt"}
    text = run("python", "-c", script, cwd=tmp_path, env=wrong).text
    assert all(words in text for words in ("FAILED", "an error comes from", "HF_ENDPOINT"))


def test_a_study_that_needs_no_model_needs_no_network(new_study, no_network):
    script = (
        "from calibrant.run.doctor.hub import *; from calibrant.study.settings.study import *\n"
        "print(check_hub(load_study(Path())).level)"
    )
    assert new_study.run("python", "-c", script).text == "note\n"


@pytest.mark.parametrize(
    ("number", "words"), [(errno.ENOSPC, "the disk"), (errno.EDQUOT, "your quota")]
)
def test_a_full_disk(tmp_path, monkeypatch, number, words):
    def refuse(_):
        raise OSError(number, "refused")

    monkeypatch.setattr("os.fsync", refuse)
    monkeypatch.setenv("CALIBRANT_DOWNLOADS", str(tmp_path / "not/there/yet"))
    here, downloads, *_ = disk.check_room(disk.places(None))
    assert (here.level, f"{words} is full" in here.text, "du -h" in here.fix) == (
        "FAILED",
        True,
        True,
    )
    assert "export CALIBRANT_DOWNLOADS=" in downloads.fix


def test_a_file_system_without_locks_stops_a_run_too(new_study, monkeypatch):
    from calibrant.errors import CalibrantError
    from calibrant.run.repro import _check_the_disk

    assert disk.check_locks(disk.study_place(new_study.root)).level == "ok"

    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(CalibrantError, match=r"file locks do not work.*No locks available"):
        _check_the_disk(new_study.root)


def test_a_cluster_that_does_not_answer(tmp_path, monkeypatch):
    assert check_slurm().level == "ok"
    message = "Unable to contact slurm controller (connect failure)"
    failing(tmp_path, monkeypatch, "sinfo", message, "stderr")
    found = check_slurm()
    assert found.level == "FAILED"
    assert message in found.text
    assert "scontrol ping" in found.fix
