from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from filelock import FileLock

from calibrant.errors import CalibrantError
from calibrant.io.storage.model_folder import read_weights, save_model
from calibrant.io.storage.predictions import Predictions
from calibrant.training.prediction import save_predictions
from calibrant.training.pretrained import feature_cache
from calibrant.training.pretrained.feature_cache import FeatureCache
from calibrant.training.pretrained.frozen import FrozenBackbone, size_warning
from calibrant.training.pretrained.starting_weights import fit_preprocessing
from calibrant.training.run import train_run
from tests.support.backbones import features_by_hand, write_image_encoder
from tests.support.texts import corpus, write_encoder
from tests.support.training import RESNET, VIT, easy_digits, make_plan

CPU = torch.device("cpu")
ENCODER = {"name": "image_encoder", "settings": {"pretrained": "vit"}}


@pytest.fixture(autouse=True)
def encoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(feature_cache, "SAMPLES_A_PIECE", 50)
    return write_image_encoder(tmp_path / "vit")


@pytest.fixture
def embedded(monkeypatch):
    """The size of each piece that goes through a backbone."""
    sizes, batches = [], FrozenBackbone.embed
    monkeypatch.setattr(
        FrozenBackbone, "embed", lambda *given: sizes.append(len(given[1])) or batches(*given)
    )
    return sizes


def frozen_plan(method="vanilla", model=ENCODER):
    plan = make_plan(method, model | {"frozen": True}, optimizer="adam", learning_rate=0.02)
    plan.recipe["epochs"] = 20
    return replace(plan, embedding="code")


def cache_for(samples, model=ENCODER, device=CPU):
    plan = frozen_plan(model=model)
    return FeatureCache(plan, fit_preprocessing(plan, samples), device)


def test_the_features_are_those_of_transformers(encoder, device):
    samples = easy_digits()["train"]
    found = cache_for(samples, device=device).embed(samples, "train")
    np.testing.assert_allclose(found.inputs, features_by_hand(encoder, samples.inputs), atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_a_texts_features_are_the_mean_of_its_own_tokens(tmp_path, kind):
    folder, texts = write_encoder(tmp_path / kind, kind), corpus(12)
    model = {"name": "encoder", "settings": {"pretrained": kind, "max_tokens": 16}}
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    plain = transformers.AutoModel.from_pretrained(folder).requires_grad_(False)
    alone = [plain(torch.tensor([tokenizer.encode(text)]))[0][0].mean(0) for text in texts.inputs]
    found = cache_for(texts, model).embed(texts, "train")
    np.testing.assert_allclose(found.inputs, torch.stack(alone), atol=1e-4)


@pytest.mark.parametrize("method", ["vanilla", "per", "gp_head", "duq", "variational_gp"])
def test_a_head_learns_and_is_saved_without_the_backbone(tmp_path, method, device):
    sets = easy_digits()
    model, record = train_run(frozen_plan(method), 0, sets["train"], sets["validation"], device)
    save_model(tmp_path / "model", record, model)
    assert "transformers" in record.libraries
    assert all(name.startswith("head.") for name in read_weights(tmp_path / "model"))
    save_predictions(tmp_path / "model", {}, {"test": sets["test"]}, device, tmp_path)
    found = Predictions.load(tmp_path / "test.npz")
    assert (found.logits.argmax(axis=1) == sets["test"].labels).mean() > 0.6


def test_each_sample_is_embedded_once_for_all_runs_and_seeds(embedded):
    sets = easy_digits()
    for seed, method in enumerate(["vanilla", "l2"]):
        train_run(frozen_plan(method), seed, sets["train"], sets["validation"], CPU)
    assert sum(embedded) == 256 + 100


def test_an_interrupt_keeps_the_finished_pieces(encoder, embedded, monkeypatch, capsys):
    samples, write = easy_digits()["train"], feature_cache.write_arrays

    def interrupted(path, arrays):
        if len(embedded) == 3:
            raise KeyboardInterrupt
        write(path, arrays)

    monkeypatch.setattr(feature_cache, "write_arrays", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cache_for(samples).embed(samples, "train")
    found = cache_for(samples).embed(samples, "train")
    assert embedded == [50] * 6 + [6]
    assert "Resuming: 100 of 256" in capsys.readouterr().out
    np.testing.assert_allclose(found.inputs, features_by_hand(encoder, samples.inputs), atol=1e-4)


def test_a_piece_that_another_job_holds_is_left_for_last(embedded, monkeypatch):
    samples = easy_digits()["validation"].take(np.arange(70))
    cache, write = cache_for(samples), feature_cache.write_arrays
    first = feature_cache._piece_digest(samples.take(np.arange(50)))
    (other := FileLock(cache.folder / f"{first}.lock")).acquire()
    monkeypatch.setattr(feature_cache, "write_arrays", lambda *a: write(*a) or other.release())
    cache.embed(samples, "validation")
    assert embedded == [20, 50]


def test_a_backbone_that_changed_at_its_source_is_refused(tmp_path):
    sets = easy_digits()
    _, record = train_run(frozen_plan(), 0, sets["train"], sets["validation"], CPU)
    (tmp_path / "out").rename(tmp_path / "not in a clone")
    assert FeatureCache.of_model(record, CPU).digest == record.frozen.backbone
    (tmp_path / "out").rename(tmp_path / "nor in this one")
    write_image_encoder(tmp_path / "vit", seed=1)
    with pytest.raises(CalibrantError, match="other weights of its frozen backbone"):
        FeatureCache.of_model(record, CPU)


def test_another_studys_backbone_is_frozen_whole_or_not_at_all(tmp_path):
    train, validation = easy_digits()["train"], easy_digits()["validation"]
    model, record = train_run(make_plan(epochs=1), 0, train, validation, CPU)
    save_model(tmp_path / "plain", record, model)
    mean, std = (record.preprocessing[key][0] for key in ("mean", "std"))
    pixels = (torch.tensor(validation.inputs).permute(0, 3, 1, 2) / 255 - mean) / std
    found = cache_for(validation, RESNET | {"weights": "plain"}).embed(validation, "validation")
    np.testing.assert_allclose(found.inputs, model.backbone.eval()(pixels).detach(), atol=1e-4)
    model, record = train_run(make_plan("cobilir", epochs=1), 0, train, validation, CPU)
    save_model(tmp_path / "cobilir", record, model)
    with pytest.raises(CalibrantError, match="another architecture"):
        cache_for(train, VIT | {"weights": "cobilir"})


@pytest.mark.parametrize(
    ("stored", "side", "words"),
    [(224, 112, "model.image_size"), (32, None, "model.image_size"), (32, 224, "data.image_size")],
)
def test_small_images_get_a_warning_with_the_key_that_mends_it(stored, side, words):
    assert words in size_warning({"shape": [stored, stored, 3], "side": side, "own_side": 224})
    assert size_warning({"shape": [200, 300, 3], "side": 224, "own_side": 224}) is None
