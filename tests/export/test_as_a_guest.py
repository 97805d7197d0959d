"""Inside someone else's program: its settings change no answer, and no answer changes them."""

from functools import partial

import numpy as np
import pytest
import torch

from calibrant import nn
from calibrant.api import load_export
from tests.support.exports import export, trained_study
from tests.support.studies import ROOT, run

BACKENDS = torch.backends
SWITCHES = BACKENDS.cuda.matmul, BACKENDS.cudnn.conv, BACKENDS.mkldnn.matmul, BACKENDS.mkldnn.conv


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("guest")
    _, images = trained_study(root, "mc_dropout")
    export(root, "mc_dropout+ts", root / "model", unfamiliar=0.1)
    return root / "model", images[:20]


def test_the_hosts_lower_precision_is_set_aside_and_given_back(
    exported, monkeypatch, request, device
):
    folder, images = exported
    model, seen = load_export(folder, device=device.type), set()
    expected = model.predict(images).probabilities
    hosts = ["tf32", "ieee", "bf16", "bf16"]
    for switch, value in zip(SWITCHES, hosts, strict=True):
        request.addfinalizer(partial(setattr, switch, "fp32_precision", switch.fp32_precision))
        switch.fp32_precision = value
    monkeypatch.setattr(BACKENDS.cudnn, "benchmark", True)
    backbone = model._network.members[0].model.backbone
    backbone.register_forward_pre_hook(lambda *_: seen.update(s.fp32_precision for s in SWITCHES))
    with torch.autocast(device.type, torch.bfloat16):
        np.testing.assert_array_equal(model.predict(images).probabilities, expected)
    assert seen == {"ieee"}
    assert [switch.fp32_precision for switch in SWITCHES] == hosts
    assert BACKENDS.cudnn.benchmark


@pytest.mark.slow
def test_switches_that_inherit_go_on_inheriting():
    script = (
        "import torch; from calibrant.machine.float32 import full_float32\n"
        "(b := torch.backends).fp32_precision = 'tf32'\n"
        "with full_float32(torch.device('cpu')): print(b.cudnn.conv.fp32_precision)\n"
        "for value in ('tf32', 'ieee'):\n"
        "    b.fp32_precision = value\n"
        "    print(*{s.fp32_precision for s in (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul)})"
    )
    assert run("python", "-c", script, cwd=ROOT).text.split() == ["ieee", "tf32", "ieee"]


def test_no_generator_of_the_hosts_is_seeded(exported, monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: pytest.fail("all were seeded"))
    before = torch.get_rng_state()
    load_export(exported[0]).predict(exported[1])
    assert torch.equal(torch.get_rng_state(), before)


def variance_by_the_formula(head, train, features):
    def phi(inputs):
        normal = torch.nn.functional.layer_norm(inputs.double(), inputs.shape[1:])
        return (normal @ head.frequencies.double().T + head.phases.double()).cos()

    precision = torch.eye(64, device=train.device) + phi(train).T @ phi(train)
    return (phi(features) @ precision.inverse() * phi(features)).sum(dim=1).float()


@pytest.mark.parametrize("use", ["float", "double", "autocast", "half and back"])
def test_the_gaussian_process_head_keeps_its_precision(use, device):
    torch.manual_seed(0)
    head = nn.GaussianProcessHead(8, 3, features=64, length_scale=0.3).to(device)
    train, features = torch.randn(2000, 8).to(device), torch.randn(10, 8).to(device)
    head = head.double() if use == "double" else head if use == "autocast" else head.float()
    with torch.autocast(device.type, torch.bfloat16, enabled=use == "autocast"):
        head.fit_precision(train.split(500))
        fitted = head.precision.clone()
        if use == "half and back":
            assert torch.equal(head.half().float().precision, fitted)
            head.fit_precision(train.split(500))
        found = head.variance(features)
    torch.testing.assert_close(
        found, variance_by_the_formula(head, train, features), rtol=1e-4, atol=0
    )
