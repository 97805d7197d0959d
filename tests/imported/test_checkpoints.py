"""An import gives the logits that its checkpoint gives in plain PyTorch."""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
import yaml
from safetensors.torch import save_file

from calibrant.errors import CalibrantError
from calibrant.io.output_order import better_order, is_near_chance, output_order
from calibrant.io.storage.import_plans import CheckpointPlan
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.training.imported.checkpoint_files import saved_classes
from calibrant.training.imported.checkpoints import import_checkpoint
from calibrant.training.prediction import Predictor
from tests.support.backbones import write_image_encoder
from tests.support.outside_models import (
    ARCHITECTURE,
    IMAGENET,
    fitted,
    logits_of,
    pixels,
    trained_timm,
)
from tests.support.texts import corpus, write_encoder

CLASSES = ("cat", "dog", "owl")
TIMM = {"name": "timm", "architecture": ARCHITECTURE}


@pytest.fixture(scope="module")
def photos():
    """Each class is brighter in one colour."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=120)
    images = random.integers(150, size=(120, 16, 16, 3)) + 100 * np.eye(3)[labels, None, None]
    return Samples(images.astype(np.uint8), labels, CLASSES)


@pytest.fixture(scope="module")
def network(photos):
    return trained_timm(photos.inputs, photos.labels)


@pytest.fixture(scope="module")
def plans():
    """Planning takes longer than importing, so each entry is planned once."""
    return {}


@pytest.fixture
def imported(new_study, photos, plans, monkeypatch):
    monkeypatch.chdir(new_study.root)

    def logits(samples=photos, **entry):
        key = samples.modality, json.dumps(entry)
        if key not in plans:
            new_study.set("imports", {"old": entry})
            plans[key] = new_study.plans()["imports"]
        (plan,) = json.loads(plans[key])["rows"]["old"]
        model, record = import_checkpoint(
            CheckpointPlan.from_json(plan), 0, samples, torch.device("cpu")
        )
        save_model(folder := new_study.root / "made", record, model)
        return Predictor(folder, {}, torch.device("cpu"))(samples).logits

    return logits


def prefixed(state, prefix):
    return {prefix + name: tensor for name, tensor in state.items()}


FORMS = {
    "plain": lambda state: state,
    "parallel and compiled": lambda state: prefixed(state, "module._orig_mod."),
    "a training script's": lambda state: {
        "epoch": 3,
        "args": argparse.Namespace(rate=0.1),
        "model_state_dict": state,
        "optimizer": {"state": {0: {"step": torch.ones(1)}}},
    },
    "Lightning's": lambda state: {
        "state_dict": prefixed(state, "net.")
        | {"loss.weight": torch.ones(3), "val_acc.tp": torch.ones(1), "f1.fn": torch.ones(3)},
        "callbacks": {"ModelCheckpoint": {"best_model_score": torch.tensor(0.3)}},
    },
    "with NumPy's numbers": lambda state: {
        "net": state,
        "best_acc": np.float64(0.8),
        "losses": np.arange(3, dtype=np.float32),
        "history": {"loss": [np.float32(1)]},
        "classes": np.array(CLASSES),
        "folder": Path("runs"),
        "rng_state": torch.get_rng_state(),
    },
    "with the aids of training": lambda state: (
        state
        | {"criterion.pos_weight": torch.ones(3), "n_averaged": torch.tensor(4)}
        | {"conv1.total_ops": torch.zeros(1), "AuxLogits.fc.weight": state["fc.weight"] + 1}
    ),
    "with one layer compiled": lambda state: {
        name.replace("layer1.", "layer1._orig_mod."): each for name, each in state.items()
    },
    "with dropout before the head": lambda state: {
        name.replace("fc.", "fc.1."): each for name, each in state.items()
    },
}


@pytest.mark.parametrize("form", [*FORMS, "safetensors", "folder"])
def test_a_timm_network_however_it_was_saved(imported, network, photos, form):
    entry = {"checkpoint": "best", "model": TIMM, **IMAGENET}
    if form == "folder":
        timm.models.save_for_hf(network, "best", safe_serialization=True)
        config = json.loads(Path("best/config.json").read_text())
        entry = {"checkpoint": "best", "image_size": 16}
        standardised = {key: config["pretrained_cfg"][key] for key in IMAGENET}
        entry |= {} if standardised == IMAGENET else IMAGENET
    elif form == "safetensors":
        save_file(network.state_dict(), "best")
    else:
        torch.save(FORMS[form](network.state_dict()), "best")
    expected = network(pixels(photos.inputs, **IMAGENET))
    np.testing.assert_allclose(imported(**entry), expected, atol=1e-4)


def test_what_is_not_declared_comes_from_the_architecture_or_is_asked_for(imported, photos):
    torch.manual_seed(0)
    torch.save((model := timm.create_model("resnet18", num_classes=3).eval()).state_dict(), "a.pt")
    entry = {"checkpoint": "a.pt", "allow_chance": True}
    found = imported(**entry, model={"name": "timm", "architecture": "resnet18"})
    np.testing.assert_allclose(found, model(pixels(photos.inputs, **IMAGENET)).detach(), atol=1e-4)
    with pytest.raises(CalibrantError, match="Declare `mean` and `std`"):
        imported(**entry, model={"name": "resnet"})


def test_the_class_order_is_read_or_declared_and_a_wrong_one_stops(imported, network, photos):
    state, entry = network.state_dict(), {"checkpoint": "a.pt", "model": TIMM, **IMAGENET}
    expected = network(pixels(photos.inputs, **IMAGENET))
    state = state | {key: state[key][[0, 2, 1]] for key in ("fc.weight", "fc.bias")}
    torch.save(state, "a.pt")
    with pytest.raises(
        CalibrantError, match=r"(?s)preprocessing.*classes: \['cat', 'owl', 'dog'\]"
    ):
        imported(**entry)
    np.testing.assert_allclose(
        imported(**entry, classes=["cat", "Owl", "dog"]), expected, atol=1e-4
    )
    torch.save({"model": state, "class_to_idx": {"dog": 2, "cat": 0, "owl": 1}}, "a.pt")
    np.testing.assert_allclose(imported(**entry), expected, atol=1e-4)
    with pytest.raises(CalibrantError, match="the data has no class 'fox'"):
        imported(**entry, classes=["cat", "fox", "dog"])
    with pytest.raises(CalibrantError, match="3 outputs, and the data 4"):
        imported(replace(photos, classes=(*CLASSES, "yak")), **entry)


def test_an_accuracy_near_chance_stops_with_both_likely_causes(imported, network):
    torch.save(network.state_dict(), "a.pt")
    with pytest.raises(CalibrantError, match=r"near chance.*preprocessing .*255.*class order"):
        imported(checkpoint="a.pt", model=TIMM, mean=0.5, std=255)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_files_that_do_not_fit_are_refused_by_their_cause(imported, network):
    state, entry = network.state_dict(), {"checkpoint": "a.pt", "model": TIMM, **IMAGENET}
    faults = {
        "loading that could run code": state | {"trap": Trap()},
        "holds an object of timm": network,
        "not just tensors and plain values": state | {"objects": np.array([Trap()])},
        "would not use.*layer9.norm.bias": state | {"layer9.norm.bias": torch.ones(3)},
        "lacks bn1.weight": {k: v for k, v in state.items() if k != "bn1.weight"},
        "one linear layer.*nothing": {k: v for k, v in state.items() if k[:3] != "fc."},
        "one linear layer.*extra.weight": state | {"extra.weight": torch.eye(3)},
        "bn1.bias has the shape": state | {"bn1.bias": torch.ones(1)},
        "(?s)entry: 'model'.*entry: 'ema'": {"model": state, "ema": state},
    }
    for cause, content in faults.items():
        torch.save(content, "a.pt")
        with pytest.raises(CalibrantError, match=cause):
            imported(**entry)
    assert not Path("sprung").exists()
    assert imported(**entry, entry="ema").shape == (120, 3)
    os.truncate("a.pt", 5000)
    with pytest.raises(CalibrantError, match="is corrupt"):
        imported(**entry)


ENTRY = {"checkpoint": "a.pt", "model": TIMM, **IMAGENET}


def answers(imported, content, **entry):
    """The keys that the question on a checkpoint offers, each as it is to be copied."""
    torch.save(content, "a.pt")
    with pytest.raises(CalibrantError) as question:
        imported(**ENTRY | entry)
    return [yaml.safe_load(line) for line in str(question.value).splitlines() if line[:2] == "  "]


def test_a_learned_temperature_is_asked_about_and_then_applied(imported, network, photos):
    state, plain = network.state_dict(), network(pixels(photos.inputs, **IMAGENET))
    wrapped = {"temperature": torch.tensor([2.5])} | prefixed(state, "model.")
    apply, drop = answers(imported, wrapped)
    np.testing.assert_allclose(imported(**ENTRY, **apply), plain / 2.5, atol=1e-4)
    np.testing.assert_allclose(imported(**ENTRY, **drop), plain, atol=1e-4)
    assert answers(imported, {"state_dict": state, "temperature": 2.5}) == [apply, drop]
    apart = {"model": state, "scaler": {"temperature": torch.tensor([2.5])}}
    assert answers(imported, apart) == [apply, {"ignore_tensors": ["scaler.temperature"]}]
    nested = {"model": state, "calibration": {"temperature": 2.5}, "loss": {"temperature": 4.0}}
    offered, left_out = answers(imported, nested)
    assert (offered, left_out) == (apply, {"ignore_tensors": ["calibration.temperature"]})
    np.testing.assert_allclose(imported(**ENTRY, **left_out), plain, atol=1e-4)
    among_arguments = wrapped | {"args": argparse.Namespace(temperature=1.5)}
    assert answers(imported, among_arguments)[:2] == [apply, {"temperature": 1.5}]
    assert answers(imported, state | {"log_temp": torch.tensor(2.5).log()})[0] == apply
    assert apply in answers(imported, state | {"scale": torch.tensor(0.4)})
    more = wrapped | {"logit_adjustment": torch.ones(3)}
    assert answers(imported, more, **apply) == [{"ignore_tensors": ["logit_adjustment"]}]
    torch.save(state, "a.pt")
    with pytest.raises(CalibrantError, match="'temperature' matches no"):
        imported(**ENTRY, **drop)


def test_renamed_layers_are_matched_by_order_if_the_user_says_so(imported, network, photos):
    state = network.state_dict()
    layers = list(dict.fromkeys(name.partition(".")[0] for name in state))
    renamed = {
        f"{layers.index(name.partition('.')[0])}.{name.partition('.')[2]}": each
        for name, each in state.items()
    }
    (answer,) = answers(imported, renamed)
    expected = network(pixels(photos.inputs, **IMAGENET))
    np.testing.assert_allclose(imported(**ENTRY, **answer), expected, atol=1e-4)
    assert answers(imported, renamed | {"0.weight": torch.ones(2, 2)}, **answer) == []


def test_of_a_model_and_its_average_either_is_imported(imported, network, photos):
    state, plain = network.state_dict(), network(pixels(photos.inputs, **IMAGENET))
    apart = {("head" if k[:3] == "fc." else "body") + f".{k}": v for k, v in state.items()}
    doubled = {name: 2 * each if name[:4] == "head" else each for name, each in apart.items()}
    first, second = answers(imported, apart | prefixed(doubled, "averaged."))
    np.testing.assert_allclose(imported(**ENTRY, **first), plain, atol=1e-4)
    np.testing.assert_allclose(imported(**ENTRY, **second), 2 * plain, atol=1e-4)


def test_a_head_beside_the_backbones_own_is_asked_about(imported, network, photos):
    state = network.state_dict()
    own = {f"head.{kind}": 2 * state[f"fc.{kind}"] for kind in ("weight", "bias")}
    _, second = answers(imported, prefixed(state, "backbone.") | own)
    expected = 2 * network(pixels(photos.inputs, **IMAGENET))
    np.testing.assert_allclose(imported(**ENTRY, **second), expected, atol=1e-4)


def test_a_layer_that_standardises_gives_the_mean_and_std(imported, network, photos):
    own = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3]}
    layer = {f"0.{key}": torch.tensor(each).view(3, 1, 1) for key, each in own.items()}
    mean, std, _ = answers(imported, layer | prefixed(network.state_dict(), "1."))
    assert mean | std == own
    expected = network(pixels(photos.inputs, **own))
    np.testing.assert_allclose(imported(checkpoint="a.pt", model=TIMM), expected, atol=1e-4)
    for beside in (own, {"args": argparse.Namespace(**own)}):
        torch.save({"model": network.state_dict(), **beside}, "a.pt")
        np.testing.assert_allclose(imported(checkpoint="a.pt", model=TIMM), expected, atol=1e-4)


def test_names_of_classes_are_ordered_by_their_numbers():
    assert saved_classes({"classes": {1: "cat", 0: "dog"}}) == ["dog", "cat"]
    assert saved_classes({"id2label": {"10": "ant", "2": "bee"}}) == ["bee", "ant"]


def test_a_single_output_is_the_second_classs_logit(imported, network, photos):
    state = network.state_dict()
    torch.save(state | {key: state[key][1:2] for key in ("fc.weight", "fc.bias")}, "a.pt")
    two = replace(photos, labels=(photos.labels == 1) * 1, classes=("cat", "dog"))
    found = imported(two, checkpoint="a.pt", model=TIMM, **IMAGENET)
    expected = network(pixels(photos.inputs, **IMAGENET))[:, 1]
    np.testing.assert_allclose(found[:, 1] - found[:, 0], expected, atol=1e-4)


def test_an_image_classifier_of_transformers(imported, photos, new_study):
    write_image_encoder(new_study.root / "vit", side=16)
    with pytest.raises(CalibrantError, match="no trained classifier"):
        imported(checkpoint="vit")
    names = dict(enumerate(["owl", "cat", "dog"]))
    model = transformers.AutoModelForImageClassification.from_pretrained("vit", id2label=names)
    processor = transformers.ViTImageProcessor(size=16, image_mean=[0.2] * 3, image_std=[0.3] * 3)
    inputs = dict(processor(list(photos.inputs), return_tensors="pt"))
    fitted(model, inputs, (photos.labels + 1) % 3, steps=15)
    for part in (model, processor):
        part.save_pretrained("tuned")
    expected = logits_of(model, inputs)[:, [1, 2, 0]]
    np.testing.assert_allclose(imported(checkpoint="tuned"), expected, atol=1e-4)
    model.temperature = torch.nn.Parameter(torch.tensor(2.0))
    model.save_pretrained("tuned")
    with pytest.raises(CalibrantError, match="temperature: 2 "):
        imported(checkpoint="tuned")


@pytest.mark.parametrize("kind", ["bert", pytest.param("distilbert", marks=pytest.mark.slow)])
def test_a_text_classifier_of_transformers(imported, new_study, kind):
    write_encoder(new_study.root / "start", kind)
    texts = corpus(60)
    tokenizer = transformers.AutoTokenizer.from_pretrained("start")
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        "start", num_labels=len(texts.classes)
    )
    encoded = tokenizer(list(texts.inputs), padding=True, return_tensors="pt")
    inputs = {key: encoded[key] for key in ("input_ids", "attention_mask")}
    expected = logits_of(fitted(model, inputs, texts.labels, rate=0.003), inputs)
    for part in (model, tokenizer):
        part.save_pretrained("tuned")
    np.testing.assert_allclose(imported(texts, checkpoint="tuned"), expected, atol=1e-4)
    torch.save(model.state_dict(), "a.pt")
    entry = {"checkpoint": "a.pt", "model": {"name": "encoder", "pretrained": "start"}}
    if kind == "bert":
        np.testing.assert_allclose(imported(texts, **entry, max_tokens=32), expected, atol=1e-4)
    else:
        with pytest.raises(CalibrantError, match="pre_classifier"):
            imported(texts, **entry, max_tokens=32)


def test_numbered_classes_are_matched_by_number_and_else_by_position():
    as_text = sorted(map(str, range(12)))
    assert output_order(as_text, 12, list(map(str, range(12)))) == [0, 1, *range(4, 12), 2, 3]
    assert output_order(["NEGATIVE", "POSITIVE"], 2, ["0", "1"]) == [0, 1]


def test_a_weak_or_a_lopsided_model_is_not_taken_for_a_misread_one():
    random = np.random.default_rng(0)
    for shares, skill in (([0.01] * 100, 0.2), ([0.95, 0.05], 0.9), ([0.2] * 5, 0.3)):
        for _ in range(20):
            labels = random.choice(len(shares), 1000, p=shares)
            guesses = random.integers(len(shares), size=1000)
            predicted = np.where(random.random(1000) < skill, labels, guesses)
            assert not is_near_chance(predicted, labels)
            assert better_order(predicted, labels, [*range(len(shares))]) is None
            assert is_near_chance(0 * labels, labels)
