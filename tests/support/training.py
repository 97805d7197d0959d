"""Plans and data for training in the test's own process."""

from functools import cache

from calibrant.data.digits import read_digits
from calibrant.data.preparation import prepare_sets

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
}


@cache
def digits():
    plan = {"held_out_classes": [], "validation_size": 200, "train_size": 320, "split_seed": 0}
    return prepare_sets(plan, read_digits("train"), read_digits("test"), {})


def make_plan(method="vanilla", model=None, **recipe):
    defaults = {"epochs": 6, "batch_size": 32, "learning_rate": 0.2, "milestones": [0.8]}
    return {
        "run": method,
        "model": model or {"name": "resnet", "settings": {"widths": [16, 32], "blocks": [1, 1]}},
        "parts": [{"name": method, "settings": METHODS[method]}],
        "recipe": {**defaults, "clip_norm": 1.0, "precision": "float32", **recipe},
    }
