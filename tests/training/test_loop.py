import importlib
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.utils._python_dispatch import TorchDispatchMode

from calibrant.io.storage.training_plan import PartSpec
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.declarations import Catalogue
from calibrant.training.loop import seed_epoch
from calibrant.training.precision import has_bfloat16
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer, train_run
from calibrant.training.statistics import EpochStatistics
from tests.support.studies import ROOT
from tests.support.training import (
    COMPOSED,
    EVERY_METHOD,
    METHODS,
    VIT,
    digits,
    easy_digits,
    make_plan,
)

CPU = torch.device("cpu")
PRECISIONS = ["float32", "bfloat16", "float16"]


def train(plan, seed=0, device=CPU):
    return train_run(plan, seed, digits()["train"], digits()["validation"], device)


def skip_unless_supported(precision, device):
    if precision == "bfloat16" and device.type == "cuda" and not has_bfloat16(device):
        pytest.skip("this GPU has no bfloat16")


def test_these_tests_cover_every_method():
    files = Catalogue(ImportGraph(ROOT), "methods")
    assert set(EVERY_METHOD) == files.names
    for name, parts in COMPOSED.items():
        assert [use.partition("=")[0] for use in files[name].uses] == parts


BACKBONE_CASES = [pytest.param(name, None, id=name) for name in EVERY_METHOD] + [
    pytest.param(name, VIT, id=f"{name}-vit") for name in ("vanilla", "sngp", "duq", "due")
]
ON_EACH_BACKBONE = pytest.mark.parametrize(("method", "model"), BACKBONE_CASES)


# These take seconds to learn. In the first tier, duq learns with Muon, and the parts of the others
# learn alone or in another method.
SLOW_LEARNERS = ("duq", "due", "cobilir", "sngp")


@pytest.mark.parametrize(
    ("method", "model"),
    [
        pytest.param(*case.values, id=case.id, marks=pytest.mark.slow)
        if case.values[0] in SLOW_LEARNERS
        else case
        for case in BACKBONE_CASES
    ],
)
def test_every_method_learns_an_easy_task(method, model, device):
    plan, sets = make_plan(method, model, precision="auto"), easy_digits()
    _, record = train_run(plan, 0, sets["train"], sets["validation"], device)
    assert record.history[-1].validation["accuracy"] > 0.85


@ON_EACH_BACKBONE
def test_every_trainable_tensor_gets_a_gradient(method, model, device):
    few = digits()["train"].take(np.arange(64))
    trainer = build_trainer(make_plan(method, model), 0, few, device)
    # gpytorch's posterior starts at its prior, where the features have no effect.
    trainer.run_epoch(1, Progress())
    batch = trainer.method.prepare(next(trainer.train.in_order(32)))
    trainer.method.objective(trainer.model(batch.inputs), batch).backward()
    without = [name for name, each in trainer.model.named_parameters() if not each.grad.any()]
    assert without == []


@pytest.mark.parametrize("method", ["l1", "l2", "sw1", "per"])
def test_every_penalty_shrinks_the_logits(method):
    def final_norm(coefficient):
        # Logits grow late: after three epochs there is little to shrink.
        parts = [PartSpec(method, {"coefficient": coefficient})]
        plan = replace(make_plan(method, epochs=5), parts=parts)
        return train(plan)[1].history[-1].validation["logit_norm"]

    assert final_norm(30 * METHODS[method]["coefficient"]) < 0.8 * final_norm(0)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_backbone_runs_in_the_precision_and_the_logits_in_float32(precision, device):
    skip_unless_supported(precision, device)
    plan = make_plan("per", precision=precision, batch_size=16, epochs=1)
    trainer = build_trainer(plan, 0, digits()["train"], device)
    seen = {}
    block = trainer.model.backbone.blocks[0]
    block.register_forward_hook(lambda _, __, output: seen.update(block=output))
    trainer.model.register_forward_hook(lambda _, __, output: seen.update(logits=output))
    first, second = (trainer.run_epoch(1, Progress())["nll"] for _ in range(2))

    assert second < first
    assert (seen["block"].dtype, seen["logits"].dtype) == (getattr(torch, precision), torch.float32)
    assert seen["block"].is_contiguous(memory_format=torch.channels_last)
    assert trainer.updater.scaler.is_enabled() == (precision == "float16")


@pytest.mark.parametrize(
    ("requested", "native", "expected"),
    [
        ("auto", True, "bfloat16"),
        ("auto", False, "float32"),
        ("float32", True, "float32"),
        ("bfloat16", False, "bfloat16"),
        ("float16", True, "float16"),
    ],
)
def test_a_run_computes_in_the_precision_that_it_records(monkeypatch, requested, native, expected):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    seen = set()

    def note(layer, _, output):
        if isinstance(layer, nn.Conv2d):
            seen.add((layer.training, output.dtype))

    with register_module_forward_hook(note):
        _, record = train(make_plan(precision=requested, epochs=1))
    assert record.precision == expected
    assert seen == {(training, getattr(torch, expected)) for training in (True, False)}


@ON_EACH_BACKBONE
def test_every_method_keeps_the_backbone_in_bfloat16(method, model, device):
    skip_unless_supported("bfloat16", device)
    plan = make_plan(method, model, precision="bfloat16")
    trainer = build_trainer(plan, 0, digits()["train"].take(np.arange(32)), device)
    backbone, logits = set(), set()
    for layer in trainer.model.backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(lambda _, __, output: backbone.add(output.dtype))
    trainer.model.register_forward_hook(lambda _, __, output: logits.add(output.dtype))
    trainer.run_epoch(1, Progress())
    trainer.validate(trainer.train)
    assert (backbone, logits) == ({torch.bfloat16}, {torch.float32})


class NoHostReads(TorchDispatchMode):
    """Fails on what makes the host wait for a GPU: a value, or a shape that depends on values."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert torch.Tag.data_dependent_output not in operator.tags, operator
        assert operator.overloadpacket not in (torch.ops.aten.nonzero, torch.ops.aten.masked_select)
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("method", "precision", "optimizer"),
    # gpytorch reads the outcome of each Cholesky factorisation.
    [(name, "auto", "sgd") for name in METHODS if name != "variational_gp"]
    + [("per", "float16", "sgd"), ("per", "float16", "adam"), ("per", "float32", "adam")]
    + [("per", "float32", "muon")],
)
def test_a_step_never_waits_for_the_device(method, precision, optimizer, device):
    plan = make_plan(method, precision=precision, optimizer=optimizer, crop_padding=1, flip=True)
    trainer = build_trainer(plan, 0, digits()["train"], device)
    statistics = EpochStatistics(device)
    batches = trainer.train.shuffled(trainer.recipe, seed_epoch(0, 1))
    first = trainer.step(next(batches), 0.01, statistics)
    if device.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        with NoHostReads():
            second = trainer.step(next(batches), 0.01, statistics)
    finally:
        if device.type == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    assert second.isfinite()
    assert second != first


def test_a_seed_decides_the_weights_bit_for_bit():
    plan = make_plan("sw1", epochs=2, crop_padding=1)
    first, again, other = (train(plan, seed)[0].state_dict() for seed in (0, 0, 1))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["head.weight"], other["head.weight"])


def test_at_one_seed_every_method_starts_alike_and_sees_the_same_batches():
    plan = make_plan("per", epochs=2, crop_padding=1)
    plan = replace(plan, parts=[PartSpec("per", {"coefficient": 0})])
    vanilla = train(make_plan(epochs=2, crop_padding=1))[0]
    torch.testing.assert_close(train(plan)[0].state_dict(), vanilla.state_dict(), rtol=0, atol=0)


def test_each_seed_and_epoch_has_its_own_random_state():
    draws = {seed_epoch(seed, epoch).initial_seed() for seed in range(20) for epoch in range(20)}
    assert len(draws) == 400


def test_statistics_are_means_over_samples_not_batches():
    statistics = EpochStatistics(CPU)
    probabilities = torch.tensor([[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]])
    statistics.add(probabilities[:2].log(), torch.tensor([0, 0]))
    statistics.add(probabilities[2:].log(), torch.tensor([0]))
    assert statistics.read() == pytest.approx(
        {
            "nll": -torch.tensor([0.8, 0.4, 0.5]).log().mean().item(),
            "accuracy": 2 / 3,
            "max_log_probability": torch.tensor([0.8, 0.6, 0.5]).log().mean().item(),
            "logit_norm": (probabilities.log().square().sum().item() / 3) ** 0.5,
        }
    )


def test_a_run_that_stops_being_finite_ends_at_once():
    _, record = train(make_plan(learning_rate=1e20, clip_norm=None))
    assert record.diverged == "in epoch 1, the loss or the logits stopped being finite"
    assert record.history == []


def test_a_run_that_clipping_keeps_finite_has_diverged_all_the_same():
    _, record = train(make_plan(learning_rate=1e3, epochs=1))
    assert "the training NLL ended at" in record.diverged


@pytest.mark.parametrize(
    ("method", "model", "recipe", "expected"),
    [
        ("vanilla", None, {}, set()),
        ("vanilla", VIT, {}, {"timm"}),
        ("variational_gp", None, {}, {"gpytorch"}),
        ("vanilla", None, {"optimizer": "lamb", "mixup": 0.1}, {"timm", "torchvision"}),
    ],
)
def test_a_record_names_the_libraries_that_its_own_run_used(method, model, recipe, expected):
    for loaded_for_another_run in ("models.timm", "models.encoder", "methods.variational_gp"):
        importlib.import_module(f"calibrant.{loaded_for_another_run}")
    few = digits()["train"].take(np.arange(32))
    _, record = train_run(make_plan(method, model, epochs=1, **recipe), 0, few, few, CPU)
    assert record.libraries == {name: version(name) for name in {"torch", *expected}}


def test_a_log_gets_plain_lines(capsys):
    train(make_plan(epochs=2))
    lines = capsys.readouterr().out.splitlines()
    assert lines[-1].startswith("vanilla seed 0 (cpu, float32): epoch 2/2, loss ")
    assert all(line.isprintable() and line.endswith(" left") for line in lines)


def test_a_terminal_gets_a_bar_with_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    train(make_plan(epochs=2))
    shown = capsys.readouterr().out
    assert all(piece in shown for piece in ("━", "epoch 2/2", "0:00:00", "left"))
