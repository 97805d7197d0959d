import shutil

import numpy as np
import pytest
import torch
import transformers

from calibrant.batches.text import TextBatches
from calibrant.config.recipe import Recipe
from calibrant.errors import CalibrantError
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.models import fixed_preprocessing
from calibrant.training.prediction import Predictor
from calibrant.training.run import build_trainer, train_run
from tests.support.texts import corpus, write_encoder
from tests.support.training import METHODS, make_plan, quick_only

CPU = torch.device("cpu")
FOR_TEXTS = sorted(set(METHODS) - {"mixup", "cobilir", "duq"})
TEXTS = ["the cat", "", "moon " * 100, "Soup, AND naïve rice!", "   "]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("bert"))


def spec(folder, max_tokens=12):
    return ModelSpec("encoder", {"pretrained": str(folder), "max_tokens": max_tokens})


def plan(folder, method="vanilla", **recipe):
    return make_plan(
        method,
        spec(folder).to_json(),
        optimizer="adam",
        learning_rate=0.01,
        batch_size=16,
        **recipe,
    )


def test_batches_equal_the_tokenizers_own_truncated_and_padded(folder, device):
    source = TextBatches(Samples.of_texts(TEXTS), fixed_preprocessing(spec(folder)), device)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batches = list(source.in_order(2))
    assert [batch.inputs["input_ids"].shape for batch in batches] == [(2, 4), (2, 12), (1, 2)]
    for start, batch in zip((0, 2, 4), batches, strict=True):
        expected = tokenizer(TEXTS[start : start + 2], truncation=True, max_length=12, padding=True)
        for name, values in batch.inputs.items():
            assert values.tolist() == expected[name]


def test_shuffled_texts_keep_their_labels(folder):
    samples = Samples.of_texts(["cat " * n for n in range(10)], np.arange(10))
    source = TextBatches(samples, fixed_preprocessing(spec(folder)), CPU)
    batches = list(
        source.shuffled(Recipe(epochs=1, batch_size=3), torch.Generator().manual_seed(0))
    )
    assert len({label for batch in batches for label in batch.labels.tolist()}) == 9
    for batch in batches:
        assert torch.equal(batch.inputs["attention_mask"].sum(dim=1), batch.labels + 2)
        assert batch.inputs["input_ids"].shape[1] == batch.labels.max() + 2


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
def test_training_starts_from_the_pretrained_features(tmp_path, kind):
    trainer = build_trainer(plan(write_encoder(tmp_path, kind)), 7, corpus(6), CPU)
    inputs = next(trainer.train.in_order(6)).inputs
    theirs = transformers.AutoModel.from_pretrained(tmp_path)(**inputs)
    expected = theirs.pooler_output if kind == "bert" else theirs.last_hidden_state[:, 0]
    torch.testing.assert_close(trainer.model.eval().backbone(inputs), expected)


@pytest.mark.parametrize("method", quick_only(FOR_TEXTS, ("vanilla", "per", "mc_dropout")))
def test_every_method_learns_an_easy_text_task(folder, method, device):
    # DUE's head, with three inducing points, can merge two classes: it did at one seed of twelve.
    seeds, sets = range(3 if method == "variational_gp" else 1), (corpus(160), corpus(60, 1))
    records = [
        train_run(plan(folder, method, precision="auto"), s, *sets, device)[1] for s in seeds
    ]
    assert np.median([each.history[-1].validation["accuracy"] for each in records]) > 0.9


def test_a_saved_model_needs_no_hub_and_ignores_padding(folder, tmp_path):
    source = shutil.copytree(folder, tmp_path / "source")
    model, record = train_run(plan(source, epochs=1), 0, corpus(32), corpus(6), CPU)
    save_model(tmp_path / "saved", record, model)
    assert record.libraries.keys() == {"torch", "transformers", "tokenizers"}
    shutil.rmtree(source)
    found = Predictor(tmp_path / "saved", {}, CPU)(Samples.of_texts(TEXTS)).logits
    one_by_one = TextBatches(Samples.of_texts(TEXTS), record.preprocessing, CPU).in_order(1)
    expected = torch.cat([model.eval()(batch.inputs) for batch in one_by_one]).detach()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_limit_beyond_the_models_is_refused(folder):
    with pytest.raises(CalibrantError, match=r"model\.max_tokens: 33 is more than the 32"):
        fixed_preprocessing(spec(folder, 33))


def test_a_model_that_is_no_encoder_is_refused(tmp_path):
    with pytest.raises(CalibrantError, match="is a gpt2, not an encoder"):
        fixed_preprocessing(spec(write_encoder(tmp_path, "gpt2")))


@pytest.mark.parametrize("missing", ["tokenizer*", "model.safetensors", "config.json"])
def test_an_incomplete_folder_is_named(folder, tmp_path, missing):
    source = shutil.copytree(folder, tmp_path / "source", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(CalibrantError, match=r"model\.pretrained: '.*source'"):
        build_trainer(plan(source), 0, corpus(6), CPU)


@pytest.mark.parametrize(("rate", "repeats"), [(None, False), (0, True)])
def test_inner_dropout_replaces_the_encoders_own(folder, rate, repeats):
    changed = plan(folder)
    changed.model.settings.update(dropout=0, inner_dropout=rate)
    trainer = build_trainer(changed, 0, corpus(6), CPU)
    inputs = next(trainer.train.in_order(6)).inputs
    assert torch.equal(trainer.model.train()(inputs), trainer.model(inputs)) == repeats
