import pytest
import torch

from calibrant.errors import CalibrantError
from calibrant.machine.devices import detect_device
from calibrant.training.precision import resolve_precision

GPU = torch.device("cuda")


@pytest.mark.parametrize(
    ("capability", "expected"),
    [((7, 0), "float16"), ((7, 5), "float16"), ((8, 0), "bfloat16"), ((9, 0), "bfloat16")],
)
def test_cards_before_ampere_get_float16(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert resolve_precision("auto", GPU) == expected
    assert resolve_precision("float32", GPU) == "float32"


def test_bfloat16_is_refused_on_a_card_without_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    with pytest.raises(CalibrantError, match=r"recipe\.precision.*float16"):
        resolve_precision("bfloat16", GPU)


@pytest.mark.parametrize(("native", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_a_cpu_gets_bfloat16_only_in_hardware(monkeypatch, native, expected):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert resolve_precision("auto", torch.device("cpu")) == expected


def test_without_cuda_the_cpu_is_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert detect_device() == torch.device("cpu")


@pytest.mark.cuda
def test_a_gpu_is_detected_unless_the_cpu_is_asked_for(monkeypatch):
    assert detect_device().type == "cuda"
    monkeypatch.setenv("CALIBRANT_DEVICE", "cpu")
    assert detect_device() == torch.device("cpu")


@pytest.mark.parametrize(("name", "words"), [("gpu", "not a device"), ("cuda:99", "PyTorch sees")])
def test_a_device_that_is_not_there_is_named(monkeypatch, name, words):
    monkeypatch.setenv("CALIBRANT_DEVICE", name)
    with pytest.raises(CalibrantError, match=f"CALIBRANT_DEVICE={name}.*{words}"):
        detect_device()
