"""A GPU that this PyTorch cannot use. The stand-ins say what NVIDIA's and PyTorch's programs do."""

from types import SimpleNamespace

import pytest
import torch

from calibrant.errors import CalibrantError
from calibrant.machine import devices, nvidia
from calibrant.machine.torch_builds import Build, build_fault, install_command
from calibrant.run.gpus import Gpu, faults_of
from tests.support.machines import A100, K80, NO_DRIVER, RTX_5090, V100, failing, with_gpus
from tests.support.studies import ROOT, run

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or not (torch.version.cuda or "").startswith("13"),
    reason="the stand-ins need a CUDA 13 build of PyTorch, and no real GPU",
)


TOO_OLD = (
    "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU "
    "driver by downloading and installing a new version."
)


def fail_to_start_cuda(monkeypatch, message):
    def init():
        raise RuntimeError(message)

    monkeypatch.setattr(torch.cuda, "init", init)


@pytest.fixture(autouse=True)
def _warn_each_time():
    devices._warn_once.cache_clear()


@pytest.mark.parametrize(
    ("driver", "card", "cause", "fix"),
    [
        ("535.183.01", A100, "driver 535.183.01 is too old", "cu126"),
        ("580.65.06", V100, "compute capability 7.0", "cu126"),
        ("470.256.02", A100, "driver 470.256.02 is too old", "ubuntu-drivers install"),
        ("570.86.15", RTX_5090, "driver 570.86.15 is too old", "ubuntu-drivers install"),
        ("515.65.01", V100, "compute capability 7.0", "cu126"),
        ("580.65.06", K80, "compute capability 3.7", "use another GPU"),
        ("580.65.06", A100, "CUDA does not start", "dmesg"),
    ],
)
def test_auto_says_why_and_cuda_is_refused(tmp_path, monkeypatch, capsys, driver, card, cause, fix):
    with_gpus(tmp_path, monkeypatch, driver, card)
    if driver < "580":
        fail_to_start_cuda(monkeypatch, TOO_OLD)
    # As under `calibrant run`, where PyTorch asks only whether there is a card.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert devices.detect_device() == torch.device("cpu")
    warning = capsys.readouterr().err
    assert (cause in warning, fix in warning) == (True, True)
    with pytest.raises(CalibrantError, match=f"(?s){cause}.*{fix}"):
        devices.detect_device("cuda")


def test_an_old_driver_rules_out_every_gpu_and_an_unknown_failure_none(tmp_path, monkeypatch):
    with_gpus(tmp_path, monkeypatch, "535.183.01", A100, A100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    gpus = [Gpu("0", "GPU-0f"), Gpu("1", "GPU-1f")]
    fail_to_start_cuda(monkeypatch, TOO_OLD)
    faults, unknown = faults_of(gpus)
    assert (list(faults), unknown) == (["0", "1"], None)
    assert "535.183.01 is too old" in faults["1"].cause
    fail_to_start_cuda(monkeypatch, "CUDA unknown error")
    faults, unknown = faults_of(gpus)
    assert faults == {}
    assert all(words in unknown.cause for words in ("535.183.01", "CUDA 13", "CUDA unknown error"))


def test_nothing_is_said_where_the_user_wants_no_gpu(tmp_path, monkeypatch, capsys):
    failing(tmp_path, monkeypatch, "nvidia-smi", NO_DRIVER)
    devices.detect_device("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    devices.detect_device()
    failing(tmp_path, monkeypatch, "nvidia-smi", "No devices were found")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    devices.detect_device()
    assert capsys.readouterr().err == ""
    monkeypatch.delenv("SLURM_JOB_ID")
    devices.detect_device()
    assert "no working driver" in capsys.readouterr().err


def test_a_card_on_the_bus_without_any_driver_is_seen(tmp_path, monkeypatch):
    (card := tmp_path / "0000:3b:00.0").mkdir()
    (card / "vendor").write_text("0x10de\n")
    (card / "class").write_text("0x030200\n")
    monkeypatch.setattr(nvidia, "BUS", tmp_path)
    with pytest.raises(CalibrantError, match="no working driver"):
        devices.detect_device("cuda")


@pytest.fixture
def v100_and_a100(tmp_path, monkeypatch):
    """CUDA starts, as it does on an old driver with NVIDIA's compatibility package."""
    with_gpus(tmp_path, monkeypatch, "535.183.01", V100, A100)
    cards = [SimpleNamespace(name=n, major=int(c[0]), minor=0) for n, c in (V100, A100)]
    stand_ins = {"init": lambda: None, "device_count": lambda: 2, "current_device": lambda: 0}
    for name, stand_in in (stand_ins | {"get_device_properties": cards.__getitem__}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(
        torch.cuda, "set_device", lambda _: pytest.fail("the host's device changed")
    )


@pytest.mark.usefixtures("v100_and_a100")
def test_where_cuda_starts_only_the_card_counts(capsys, monkeypatch):
    assert devices.detect_device("cuda:1") == torch.device("cuda", 1)
    assert devices.detect_device() == torch.device("cpu")
    assert "Tesla V100 has compute capability 7.0" in capsys.readouterr().err
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    faults, unknown = faults_of([Gpu("0", "GPU-0f"), Gpu("1", "GPU-1f")])
    assert ([*faults], unknown) == (["0"], None)


def test_which_cards_a_build_serves_agrees_with_pytorchs_own_table():
    table = getattr(torch.cuda, "PYTORCH_RELEASES_CODE_CC", None) or pytest.skip("it has none")
    for cuda in ("12.6", "13.0"):
        codes = table[cuda]["x86_64"]
        build = Build(cuda, tuple(f"sm_{code}" for code in codes))
        for card in (37, 50, 52, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120):
            theirs = any(torch.cuda._code_compatible_with_device(card, code) for code in codes)
            assert build.runs_on(divmod(card, 10)) == theirs, (build, card)
    assert Build("12.6", ("sm_80", "compute_90")).runs_on((12, 0))


def test_a_build_for_the_cpu_beside_a_gpu_is_named(monkeypatch):
    monkeypatch.setattr("sys.prefix", "/elsewhere")
    fault = build_fault(Build(None), "A100", (8, 0))
    assert "without CUDA" in fault.cause
    assert fault.fix.endswith(install_command("auto"))
    assert "--torch-backend=auto --reinstall-package=torch torch==2." in fault.fix


def test_make_takes_the_choice_and_keeps_it(tmp_path):
    def commands(*words):
        return run("make", "--dry-run", "setup", f"VENV={tmp_path}", *words, cwd=ROOT).text

    assert "--torch-backend" not in commands()
    assert "--torch-backend=cu126" in commands("TORCH=cu126")
    (tmp_path / ".installed").write_text("cu126\n")
    assert "install" not in commands()
    assert "--clear" in commands("TORCH=cpu")


@pytest.mark.slow
def test_run_says_why_before_it_trains_on_the_cpu(study, tmp_path, monkeypatch):
    study.set("runs", ["l1=0.01"])
    failing(tmp_path, monkeypatch, "nvidia-smi", NO_DRIVER)
    assert "no working driver" in study.run("calibrant", "run", "--gpus", "0", check=False).text
    with_gpus(tmp_path, monkeypatch, "580.65.06", V100)
    refused = study.run("calibrant", "run", "--gpus", "0", check=False)
    assert (refused.status, "no kernels" in refused.text, "cu126" in refused.text) == (
        1,
        True,
        True,
    )
    assert not any(study.root.glob("out/logs/*/seed-*.log"))
    text = study.run("calibrant", "run").text
    assert text.index("compute capability 7.0") < text.index("started on the CPU")
    assert "warning" not in (study.root / "out/logs/l1=0.01/seed-0.log").read_text()
    assert "l1" in study.metrics()
