"""Every method, model, detector and export on a second device, against the same on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from calibrant.api import load_export
from calibrant.batches import Batch
from calibrant.export import torch_network
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.methods import gp_head, per
from calibrant.posthoc.detectors import detectors
from calibrant.run.doctor.training_step import compare
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.prediction import Predictor
from calibrant.training.pretrained.frozen import BATCH_SIZES
from calibrant.training.run import train_run
from tests.support.backbones import write_image_encoder
from tests.support.exports import SETTINGS, export, trained_study
from tests.support.second_device import MixedDevicesError, OnSecond, second_device
from tests.support.studies import ROOT
from tests.support.texts import corpus, write_encoder
from tests.support.training import EVERY_METHOD, MUON, VIT, WHITENED, digits, easy_digits, make_plan

CPU = torch.device("cpu")
MODELS = {
    "resnet": {"widths": [4], "blocks": [1], "block": "bottleneck"},
    "vgg": {"widths": [4, 8], "blocks": [1, 1]},
    "vit": {**VIT["settings"], "image_size": 12, "drop_path": 0.1},
    "whitened": WHITENED["settings"],
    "timm": {"architecture": "test_resnet"},
    "image_encoder": {},
    "encoder": {"max_tokens": 12},
    "mlp": {"width": 8},
    "point_vit": {"width": 8, "depth": 1, "heads": 2},
}
RECIPES = {
    "muon": MUON | {"flip": "alternating", "crop_padding": 1},
    "accumulation": {"accumulation": 2, "weight_decay": 0.01, "decay_mode": "decoupled"},
    "a3": {"optimizer": "lamb", "learning_rate": 0.01, "loss": "binary_cross_entropy"}
    | {"randaugment": 6, "mixup": 0.1, "cutmix": 1.0, "crop_scale": 0.5},
}


def images():
    return digits()["train"].take(np.arange(32))


def assert_works(plan, samples, folder):
    """It trains, resumes, is saved and predicts there, and the CPU predicts the same."""
    plan.recipe.update(epochs=1, batch_size=16)
    with second_device() as device:
        train_run(plan, 0, samples, samples, device, Checkpoints(folder))
        plan.recipe["epochs"] = 2
        model, record = train_run(plan, 0, samples, samples, device, Checkpoints(folder))
        assert all(isinstance(each, OnSecond) for each in model.parameters())
        assert not record.diverged
        save_model(folder, record, model)
        there = Predictor(folder, SETTINGS, device)(samples, with_features=True)
    here = Predictor(folder, SETTINGS, CPU)(samples, with_features=True)
    np.testing.assert_allclose(there.features, here.features, atol=1e-4)
    np.testing.assert_allclose(there.logits, here.logits, atol=1e-4)


def test_nothing_is_left_out():
    for package, tried in (("methods", EVERY_METHOD), ("models", MODELS)):
        assert {f.stem for f in ROOT.glob(f"pipeline/calibrant/{package}/[a-z]*.py")} == {*tried}


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_each_method(tmp_path, method):
    assert_works(make_plan(method, crop_padding=1, flip=True), images(), tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_each_model(tmp_path, name):
    settings, samples = MODELS[name], images()
    if name == "encoder":
        settings, samples = settings | {"pretrained": str(write_encoder(tmp_path))}, corpus(32)
    elif name == "image_encoder":
        write_image_encoder(tmp_path)
        settings = {"pretrained": str(tmp_path)}
    elif name in ("mlp", "point_vit"):
        points = np.float32(samples.inputs.reshape(32, -1)[:, 20:24])
        samples = Samples(points, samples.labels, samples.classes, "point")
    plan = make_plan(model={"name": name, "settings": settings}, learning_rate=0.01)
    assert_works(plan, samples, tmp_path / "model")


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_kind_of_recipe(tmp_path, recipe):
    assert_works(make_plan("sw1", **RECIPES[recipe]), images(), tmp_path)


def assert_exported(root, row, inputs, monkeypatch, **promises):
    export(root, row, folder := root / f"export-{promises.get('detector')}", **promises)
    here = load_export(folder, device="cpu").predict(inputs)
    with second_device() as device, monkeypatch.context() as patch:
        patch.setattr(torch_network, "detect_device", lambda _: device)
        model = load_export(folder)
        there = model.predict(inputs)
    assert isinstance(next(model._network.members[0].model.parameters()), OnSecond)
    np.testing.assert_allclose(there.probabilities, here.probabilities, atol=1e-4)
    assert [*there.status] == [*here.status]


def test_an_export_with_each_detector(tmp_path, monkeypatch):
    own = {"variance": "sngp", "mutual_information": "mc_dropout", "max_kernel": "duq"}
    inputs = {
        method: trained_study(tmp_path / method, method, sets=easy_digits(), epochs=4)[1]
        for method in ("vanilla", *own.values())
    }
    for name in detectors():
        method = own.get(name, "vanilla")
        promises = {"detector": name, "unfamiliar": 0.2, "sets": 0.8}
        assert_exported(
            tmp_path / method, f"{method}+ts", inputs[method][:20], monkeypatch, **promises
        )


def test_a_frozen_backbone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(BATCH_SIZES, "meta", BATCH_SIZES["cuda"])
    write_image_encoder(tmp_path / "vit")
    model = {"name": "image_encoder", "settings": {"pretrained": "vit"}, "frozen": True}
    plan = make_plan(model=model, epochs=1, learning_rate=0.01)
    with second_device() as device:
        there = train_run(replace(plan, embedding="a"), 0, images(), images(), device)[1]
    here = train_run(replace(plan, embedding="b"), 0, images(), images(), CPU)[1]
    assert there.history[0].validation == pytest.approx(here.history[0].validation, 1e-4)


def classes_on_the_cpu(batch, classes):
    return (batch.labels[:, None] == torch.arange(classes)).float()


def directions_on_the_cpu(logits, count):
    return torch.randn(count, logits.shape[1]) @ logits.T


def directions_from_a_generator(logits, count):
    shape = count, logits.shape[1]
    return torch.randn(shape, device=logits.device, generator=torch.Generator()) @ logits.T


def prior_on_the_cpu(head, batches):
    head._prior().addmm_(phi := head.random_features(next(batches)).double().T, phi.T)


@pytest.mark.parametrize(
    ("method", "owner", "name", "fault"),
    [
        ("duq", Batch, "probabilities", classes_on_the_cpu),
        ("per", per, "project", directions_on_the_cpu),
        ("per", per, "project", directions_from_a_generator),
        ("gp_head", gp_head.GaussianProcessHead, "fit_precision", prior_on_the_cpu),
    ],
)
def test_a_planted_fault_is_found(tmp_path, monkeypatch, method, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    train_run(make_plan(method, epochs=1), 0, images(), images(), CPU)
    with pytest.raises(MixedDevicesError):
        assert_works(make_plan(method), images(), tmp_path)


def test_the_doctor_tells_a_device_that_computes_wrongly(monkeypatch):
    with second_device() as device:
        assert compare(device)[0] == "ok"
        gelu = torch.nn.functional.gelu
        monkeypatch.setattr(torch.nn.functional, "gelu", lambda x, **_: gelu(x + 0.3 * x.is_meta))
        level, text, _ = compare(device)
    assert (level, "off the CPU's" in text) == ("FAILED", True)
