"""A model in the hub's cache loads without a word to the hub."""

import json
import socket
import sys

import numpy as np
import pytest
import timm
import torch
import transformers
from huggingface_hub import constants

from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.models import _hub
from calibrant.models._hub import cache_first
from calibrant.models._hugging_face import text_model
from calibrant.training.run import build_trainer
from tests.support.backbones import write_image_encoder
from tests.support.data_files import noise_images
from tests.support.studies import run
from tests.support.texts import corpus, write_encoder
from tests.support.training import make_plan

NAME, COMMIT = "lab/model", "0" * 40
VIT = {"width": 48, "depth": 1, "heads": 2, "mlp_ratio": 1, "patch": 4}


class Asked(BaseException):
    """No library catches it and tries again."""


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    def ask(*_, **__):
        raise Asked

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", ask)
    monkeypatch.setattr(socket.socket, "connect", ask)
    (folder := tmp_path / "models--lab--model/snapshots" / COMMIT).mkdir(parents=True)
    (folder.parents[1] / "refs").mkdir()
    (folder.parents[1] / "refs/main").write_text(COMMIT)
    return folder


def write_timm(folder):
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)


@pytest.mark.parametrize(
    ("model", "write", "settings"),
    [
        ("encoder", write_encoder, {"max_tokens": 12}),
        ("image_encoder", write_image_encoder, {}),
        ("vit", write_image_encoder, VIT),
        ("timm", write_timm, {}),
    ],
)
def test_it_is_the_model_of_its_folder(snapshot, model, write, settings):
    write(snapshot)
    images = Samples(noise_images(4, (8, 8, 3)), np.arange(4) % 2, ("a", "b"))

    def loaded(name):
        plan = make_plan(model={"name": model, "settings": settings | {"pretrained": name}})
        trainer = build_trainer(
            plan, 0, corpus(8) if model == "encoder" else images, torch.device("cpu")
        )
        return trainer.model.state_dict(), json.dumps(trainer.train.preprocessing)

    by_name, by_folder = loaded(NAME), loaded(str(snapshot))
    torch.testing.assert_close(by_name[0], by_folder[0], atol=0, rtol=0)
    assert by_name[1] == by_folder[1]


@pytest.mark.slow
def test_without_a_network_a_model_that_is_not_cached_is_refused_at_once(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}"
        hub = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        script = (
            "import time; time.sleep = lambda _: exit('it waited to try again')\n"
            "from calibrant.models._hugging_face import read_config\n"
            "try: read_config('lab/model')\n"
            "except Exception as error: print(error)"
        )
        done = run(sys.executable, "-c", script, cwd=tmp_path, env=hub)
    assert f"there is no network to {address}" in done.text
    assert "hf download lab/model" in done.text


def test_what_the_cache_lacks_is_asked_for(snapshot, monkeypatch):
    monkeypatch.setattr(_hub, "get_hf_file_metadata", lambda *_, **__: None)
    (snapshot / "config.json").write_text("{}")
    assert cache_first(NAME, lambda source: {NAME: "fetched"}[source]) == "fetched"


@pytest.mark.parametrize("cached", [[], ["tokenizer_config.json"], ["tokenizer.json"]])
def test_half_a_tokenizer_in_the_cache_is_not_used(snapshot, cached):
    transformers.DebertaV2Config().save_pretrained(snapshot)
    pieces = [
        (each, 0.0) for each in ("[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "▁cat", "▁dog")
    ]
    transformers.DebertaV2Tokenizer(vocab=pieces).save_pretrained(snapshot)
    assert "▁cat" in text_model(NAME)[1]["tokenizer"]
    for file in snapshot.iterdir():
        if file.name not in ("config.json", *cached):
            file.unlink()
    with pytest.raises(Asked):
        text_model(NAME)


def test_a_folder_without_a_vocabulary_is_refused(tmp_path):
    transformers.DebertaV2Config().save_pretrained(tmp_path)
    with pytest.raises(CalibrantError, match="has no tokenizer files"):
        text_model(str(tmp_path))
