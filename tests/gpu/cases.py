"""What the checks of `make test-gpu` share. On the CPU, everything is tiny."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import torch

from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.machine.devices import use_device
from calibrant.machine.float32 import full_float32
from calibrant.training.prediction import Predictor
from calibrant.training.run import build_trainer, fit_and_record
from tests.support.data_files import noise_images
from tests.support.exports import SETTINGS
from tests.support.studies import ROOT
from tests.support.texts import write_encoder

CPU = torch.device("cpu")
DEVICE = use_device()
IS_TINY = DEVICE.type == "cpu"
# Dropout, directions and draws come from each device's own generator, so runs are only alike.
# An update in a wrong direction would have a cosine of about 0.
LOSS_TOLERANCE, LEAST_COSINE, PROBABILITY_TOLERANCE = 0.15, 0.2, 2e-3
# Each architecture's preset and its parts.
FULL_SIZE = {
    "resnet50": ("table1-resnet50-cifar100", ["vanilla"]),
    "vgg16": ("table1-vgg16-cifar100", ["vanilla"]),
    "wide resnet": ("tgp-table2-cifar100", ["vanilla"]),
    "whitened": ("cifar100-fast-full", ["vanilla"]),
    "vit-s": ("tgp-imagenet", ["vanilla"]),
    "tgp-s": ("tgp-imagenet", ["cobilir", "gp_head"]),
    "bert": ("table2-bert-20news", ["vanilla"]),
}
TINY = {
    "resnet": {"widths": [4], "blocks": [1]},
    "vgg": {"widths": [4], "blocks": [1]},
    "whitened": {"widths": [32], "blocks": [1]},
    "vit": {"width": 16, "depth": 1, "heads": 2, "patch": 8, "image_size": 16},
}
BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
BERT_BASE |= {"intermediate_size": 3072, "initializer_range": 0.02, "max_position_embeddings": 512}


def full_size(name, folder, count):
    """The preset's model and recipe with random weights, and `count` made-up samples for it."""
    preset, parts = FULL_SIZE[name]
    params = read_yaml(ROOT / f"presets/{preset}.yaml")
    settings = params["model"]
    kind, labels, classes = settings.pop("name"), np.arange(count) % 8, tuple(map(str, range(100)))
    if kind == "encoder":
        settings["pretrained"] = str(write_encoder(folder / "bert", **{} if IS_TINY else BERT_BASE))
        settings |= {"max_tokens": 12} if IS_TINY else {}
        samples = Samples.of_texts([f"{'the ' * 600}"] * count, labels, classes)
    else:
        settings |= TINY[kind] if IS_TINY else {}
        side = 224 if kind == "vit" and not IS_TINY else 16 if IS_TINY else 32
        samples = Samples(noise_images(count, (side, side, 3)), labels, classes)
    specs = [PartSpec(part, {"coefficient": 100} if part == "cobilir" else {}) for part in parts]
    recipe = {"accumulation": 1, **params["recipe"], "epochs": 1}
    return TrainingPlan(name, ModelSpec(kind, settings), specs, recipe), samples


def weights(model):
    return torch.cat([each.detach().cpu().double().flatten() for each in model.parameters()])


def assert_as_on_the_cpu(plan, samples, folder, record_property):
    """It trains there much as on the CPU, also in half precision, and its model predicts alike."""

    def trained(device, precision):
        own = replace(plan, recipe=plan.recipe | {"precision": precision})
        # Not around half precision: within it, autocast would keep the first step's weights.
        with full_float32(device) if precision == "float32" else nullcontext():
            trainer = build_trainer(own, 0, samples, device)
            before = weights(trainer.model)
            record = fit_and_record(trainer, own, samples, None)
        assert not record.diverged, record.diverged
        return trainer.model, record, weights(trainer.model) - before

    _, on_the_cpu, expected = trained(CPU, "float32")
    for precision in ("bfloat16" if IS_TINY else "auto", "float32"):
        model, record, update = trained(DEVICE, precision)
        gap = abs(record.history[0].train["loss"] / on_the_cpu.history[0].train["loss"] - 1)
        length = (update.norm() / expected.norm()).item()
        cosine = torch.cosine_similarity(update, expected, dim=0).item()
        figures = (
            f"loss {gap:.2%} off, update {length:.3f} times as long, at a cosine of {cosine:.3f}"
        )
        record_property(record.precision, figures)
        assert gap <= LOSS_TOLERANCE
        assert 0.5 < length < 2
    assert cosine > LEAST_COSINE

    save_model(folder, record, model)
    few = samples.take(np.arange(8))
    here, there = (Predictor(folder, SETTINGS, each)(few, True) for each in (CPU, DEVICE))
    scale = np.abs(here.features).max()
    np.testing.assert_allclose(there.features, here.features, atol=PROBABILITY_TOLERANCE * scale)
    if plan.run != "mc_dropout":
        ours, theirs = (torch.from_numpy(each.logits).softmax(1) for each in (here, there))
        record_property("probabilities off", f"{(ours - theirs).abs().max():.1e}")
        torch.testing.assert_close(theirs, ours, atol=PROBABILITY_TOLERANCE, rtol=0)
