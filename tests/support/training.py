"""Plans and data for training in the test's own process."""

from functools import cache

import pytest

from calibrant.data.plans import SplitPlan
from calibrant.data.preparation import prepare_sets
from calibrant.data.sources.digits import read_digits
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan

METHODS = {
    "vanilla": {},
    "l1": {"coefficient": 0.003},
    "l2": {"coefficient": 0.003},
    "sw1": {"coefficient": 0.001},
    "per": {"coefficient": 0.03},
    "mc_dropout": {"coefficient": 0.1},
    "label_smoothing": {"coefficient": 0.1},
    "mixup": {"coefficient": 0.2},
    "focal": {"coefficient": 2},
    "logit_norm": {"coefficient": 0.2},
    "cobilir": {"coefficient": 10},
    "gp_head": {"features": 128},
    "spectral_norm": {"coefficient": 3},
    "spectral_batch_norm": {"coefficient": 3},
    "duq": {"coefficient": 0.01, "gamma": 0.9},
    "variational_gp": {},
    "swag": {"passes": 3, "norm_samples": 128},
    "evidential": {"coefficient": 0.1},
    "batch_ensemble": {},
}
COMPOSED = {
    "tgp": ["cobilir", "gp_head"],
    "sngp": ["spectral_norm", "gp_head"],
    "due": ["spectral_norm", "spectral_batch_norm", "variational_gp"],
}
SOLVERS = ["trees", "logistic", "discriminant"]
EVERY_METHOD = [*METHODS, *COMPOSED]
RESNET = {"name": "resnet", "settings": {"widths": [16, 32], "blocks": [1, 1]}}
VIT = {"name": "vit", "settings": {"width": 32, "depth": 2, "heads": 2, "patch": 4}}
WHITENED = {
    "name": "whitened",
    "settings": {"widths": [16, 32], "blocks": [1, 1], "stem_stride": 1},
}
MUON = {"optimizer": "muon", "learning_rate": 0.12, "momentum": 0.8, "schedule": "linear"}
MUON |= {"head_learning_rate": 0.1, "vector_learning_rate": 0.5, "epochs": 10}
ADAM = {"optimizer": "adam", "learning_rate": 0.005, "epochs": 20}


def split_digits(**plan):
    return prepare_sets(
        SplitPlan(**plan, split_seed=0), read_digits("train"), read_digits("test"), {}
    )


@cache
def digits():
    return split_digits(held_out_classes=[], validation_size=200, train_size=320)


@cache
def easy_digits():
    """0, 3, 4 and 7, for thresholds on accuracy. Guessing scores 0.25.

    On all ten digits the same small models can end below 0.85, as seed and rounding decide.
    """
    return split_digits(held_out_classes=[1, 2, 5, 6, 8, 9], validation_size=100, train_size=256)


def make_plan(method="vanilla", model=None, **recipe):
    if method in SOLVERS:
        spec = ModelSpec(**model) if model and model.get("frozen") else ModelSpec(method)
        return TrainingPlan(method, spec, parts=[], recipe={}, solver=PartSpec(method))
    defaults = {"epochs": 6, "batch_size": 32, "learning_rate": 0.2, "milestones": [0.8]}
    parts = COMPOSED.get(method, [method])
    model = model or (VIT if "cobilir" in parts else RESNET)
    if model["name"] == "vit" or parts[-1] in ("gp_head", "duq", "variational_gp"):
        defaults |= ADAM
    if parts[-1] == "variational_gp":
        # Its logits grow only as fast as Adam moves one parameter.
        defaults |= {"learning_rate": 0.01 if model["name"] == "vit" else 0.02, "warmup": 0.1}
    return TrainingPlan(
        run=method,
        model=ModelSpec(**model),
        parts=[PartSpec(part, METHODS[part]) for part in parts],
        recipe={**defaults, "clip_norm": 1.0, "precision": "float32", **recipe},
    )


def quick_only(names, quick):
    """Parameters for a test, of which all but those in `quick` are in the second tier."""
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


def descend(updater, loss, rate):
    updater.backward(loss)
    updater.step(rate)
