"""A study keeps a model unless a part that trained it declares a new version.

So whatever declares none must train to the same bits as under the last release.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers

from calibrant.io.storage.samples import Samples
from calibrant.study.releases import LOOP, is_later, part_version
from tests.support.releases import LAST_RELEASE, Release
from tests.support.studies import ROOT
from tests.support.texts import corpus, write_encoder
from tests.support.training import EVERY_METHOD, VIT, WHITENED, digits, make_plan

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("same weights")]
SCRIPT = ROOT / "tests/support/train_cases.py"
RECIPES = {
    "crops": {"crop_padding": 1, "flip": True, "warmup": 0.2, "schedule": "cosine"},
    "decay": {"weight_decay": 0.01, "decay_mode": "decoupled", "decay_vectors": False},
    "accumulation": {"accumulation": 2, "base_batch_size": 64, "weight_decay": 0.01},
    "bfloat16": {"precision": "bfloat16"},
    "a3": {"optimizer": "lamb", "learning_rate": 0.01, "loss": "binary_cross_entropy"}
    | {"randaugment": 6, "mixup": 0.1, "cutmix": 1.0, "crop_scale": 0.5},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("same-weights")


@pytest.fixture(scope="module")
def release(folder):
    return Release.unpack(LAST_RELEASE, folder / "release")


@pytest.fixture(scope="module")
def cases(folder, release):
    """Each method, model and kind of recipe that the release had: a plan and its data's file."""
    images = digits()["train"].take(np.arange(96))
    points = np.float32(images.inputs.reshape(96, -1)[:, 20:24])
    sets = {"image": images, "text": corpus(96)}
    sets["point"] = Samples(points, images.labels, images.classes, "point")
    for modality, samples in sets.items():
        samples.save(folder / f"{modality}.npz")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=8, patch_size=4, intermediate_size=16, **sizes)
    transformers.ViTModel(config).save_pretrained(folder / "vit")
    (folder / "vit/preprocessor_config.json").write_text('{"size": 8}')
    models = {
        "resnet": ("image", {"widths": [4], "blocks": [2], "block": "bottleneck"}),
        "vgg": ("image", {"widths": [4, 8], "blocks": [1, 1]}),
        "vit": ("image", {**VIT["settings"], "drop_path": 0.1}),
        "whitened": ("image", WHITENED["settings"]),
        "timm": ("image", {"architecture": "test_resnet"}),
        "image_encoder": ("image", {"pretrained": str(folder / "vit")}),
        "encoder": ("text", {"pretrained": str(write_encoder(folder / "bert")), "max_tokens": 12}),
        "mlp": ("point", {"width": 8}),
        "point_vit": ("point", {"width": 8, "depth": 1, "heads": 2}),
    }

    def released(package):
        return {file.stem for file in release.root.glob(f"pipeline/calibrant/{package}/[a-z]*.py")}

    plans = {name: (make_plan(name, epochs=2), "image") for name in released("methods")}
    assert plans.keys() <= set(EVERY_METHOD)
    for name in released("models"):
        modality, settings = models[name]
        model = {"name": name, "settings": settings}
        plans[name] = make_plan(model=model, epochs=2, learning_rate=0.01), modality
    plans |= {name: (make_plan(epochs=2, **recipe), "image") for name, recipe in RECIPES.items()}
    return {name: (plan.to_json(), f"{folder}/{data}.npz") for name, (plan, data) in plans.items()}


def weights(code, cases, folder):
    (folder / "cases.json").write_text(json.dumps(cases))
    code.python(SCRIPT, "cases.json", "weights.json", cwd=folder)
    return json.loads((folder / "weights.json").read_text())


@pytest.fixture(scope="module")
def released_weights(release, cases, folder):
    return weights(release, cases, folder)


def changed_in_silence(now, then, cases):
    """The cases whose weights differ, though no part of theirs has a version after the release."""

    def is_declared(plan, data):
        parts = [LOOP, f"models/{plan['model']['name']}", f"batches/{Path(data).stem}"]
        parts += [f"methods/{part['name']}" for part in plan["parts"]]
        return any(is_later(part_version(part), LAST_RELEASE) for part in parts)

    return {name for name in now if now[name] != then[name] and not is_declared(*cases[name])}


def test_what_the_release_does_not_name_trains_to_the_same_bits(cases, released_weights, folder):
    now = weights(Release(ROOT), cases, folder)
    assert changed_in_silence(now, released_weights, cases) == set()


def test_a_planted_change_is_found(cases, released_weights, tmp_path):
    shutil.copytree(ROOT / "pipeline", tmp_path / "pipeline")
    file = tmp_path / "pipeline/calibrant/methods/per.py"
    file.write_text(file.read_text().replace("distances.mean()", "distances.mean() * 1.001"))
    now = weights(Release(tmp_path), {name: cases[name] for name in ("vanilla", "per")}, tmp_path)
    assert changed_in_silence(now, released_weights, cases) == {"per"}
