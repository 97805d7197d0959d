import numpy as np
import pytest
import torch

from calibrant.batches.image import ImageBatches
from calibrant.data.preparation import conform
from calibrant.errors import CalibrantError
from calibrant.io.storage.files import read_json
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.samples import Samples
from calibrant.training.prediction import Predictor, save_predictions, weight_norm
from calibrant.training.progress import Progress
from calibrant.training.run import build_trainer, train_run
from tests.support.studies import ROOT
from tests.support.training import EVERY_METHOD, digits, make_plan

CPU = torch.device("cpu")


def saved_model(folder, method="vanilla", device=CPU, **recipe):
    plan = make_plan(method, epochs=1, **recipe)
    model, record = train_run(plan, 0, digits()["train"], digits()["validation"], device)
    save_model(folder, record, model)
    return model, record


def test_a_reloaded_model_predicts_in_float32_what_the_trained_one_does(tmp_path, device):
    model, record = saved_model(tmp_path, device=device, precision="auto")
    (batch,) = ImageBatches(digits()["test"], record.preprocessing, CPU).in_order(1000)
    exact = model.cpu().double().eval()
    expected = exact.head(exact.backbone(batch.inputs.double())).detach().numpy()
    found = Predictor(tmp_path, {}, device)(digits()["test"])
    assert found.logits.dtype == np.float32
    np.testing.assert_allclose(found.logits, expected, atol=2e-5)
    assert np.array_equal(found.labels, digits()["test"].labels)


@pytest.mark.parametrize("method", sorted(set(EVERY_METHOD) - {"mc_dropout"}))
def test_a_prediction_does_not_depend_on_the_rest_of_its_batch(tmp_path, method, device):
    saved_model(tmp_path, method)
    predict = Predictor(tmp_path, {}, device)
    alone, together = (predict(digits()["test"].take(np.arange(n))) for n in (1, 32))
    np.testing.assert_allclose(alone.logits[0], together.logits[0], atol=1e-5, rtol=1e-5)
    if alone.variance is not None:
        np.testing.assert_allclose(alone.variance[0], together.variance[0], rtol=1e-4)


@pytest.mark.parametrize("method", ["mc_dropout", "tgp", "duq"])
def test_features_are_the_backbones_and_change_no_prediction(tmp_path, method):
    model, record = saved_model(tmp_path, method)
    predict = Predictor(tmp_path, {"mc_dropout": {"passes": 3}}, CPU)
    test = digits()["test"].take(np.arange(200))
    found = predict(test, with_features=True)
    (batch,) = ImageBatches(test, record.preprocessing, CPU).in_order(200)
    np.testing.assert_allclose(
        found.features, model.eval().backbone(batch.inputs).detach(), atol=1e-4
    )
    assert np.array_equal(found.logits, predict(test).logits)


def test_a_large_training_set_gives_features_of_every_class_in_turn(tmp_path, monkeypatch):
    saved_model(tmp_path)
    monkeypatch.setattr("calibrant.training.prediction_files.MOST_TRAINING_FEATURES", 20)
    save_predictions(tmp_path, {}, {"train": digits()["train"]}, CPU, tmp_path / "out")
    assert np.bincount(np.load(tmp_path / "out/train.npz")["labels"]).tolist() == [2] * 10


@pytest.mark.parametrize("method", ["tgp", "sngp", "duq", "due"])
def test_a_reloaded_model_gives_the_same_logits_and_variance(tmp_path, method):
    trainer = build_trainer(make_plan(method, epochs=1), 0, digits()["train"], CPU)
    test = ImageBatches(digits()["test"].take(np.arange(32)), trainer.train.preprocessing, CPU)
    trainer.fit(test, Progress())
    with torch.no_grad():
        expected = trainer.method.predictor(trainer.model.eval(), {})(
            next(test.in_order(32)).inputs
        )
    save_model(tmp_path, saved_model(tmp_path, method)[1], trainer.model)
    torch.manual_seed(123)
    found = Predictor(tmp_path, {}, CPU)(digits()["test"].take(np.arange(32)))
    assert np.array_equal(found.logits, expected.logits)
    assert (found.variance is not None) == method.endswith("gp")
    assert np.array_equal(found.variance, expected.variance)
    assert np.array_equal(found.mutual_information, expected.mutual_information)


def test_the_test_path_and_the_ood_path_give_the_same_tensor(tmp_path):
    saved_model(tmp_path, crop_padding=2, flip=True)
    predict, seen = Predictor(tmp_path, {}, CPU), []
    predict.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    test = digits()["test"].take(np.arange(4))
    # The OOD set has other statistics, which must play no part.
    ood = Samples(np.concatenate([test.inputs[:1], np.full((3, 8, 8, 1), 255, np.uint8)]))
    predict(test)
    predict(conform(ood, digits()["train"]))
    assert torch.equal(*seen)


def test_a_method_that_samples_gives_the_same_answer_each_time(tmp_path):
    saved_model(tmp_path, "mc_dropout")
    predict = Predictor(tmp_path, {"mc_dropout": {"passes": 3}}, CPU)
    first, second = (predict(digits()["validation"]) for _ in range(2))
    assert np.array_equal(first.logits, second.logits)
    assert first.mutual_information.shape == (200,)


def test_a_diverged_model_has_no_weights_and_no_predictions(tmp_path):
    saved_model(tmp_path / "model", learning_rate=1e20, clip_norm=None)
    save_predictions(tmp_path / "model", {}, digits(), CPU, tmp_path / "out")
    assert sorted(file.name for file in tmp_path.glob("*/*")) == ["model.json", "training.json"]


def test_logits_that_are_not_finite_count_as_divergence(tmp_path):
    model, record = saved_model(tmp_path / "model")
    model.head.bias.data[0] = torch.nan
    save_model(tmp_path / "model", record, model)
    save_predictions(tmp_path / "model", {}, digits(), CPU, tmp_path / "out")
    assert "not finite" in read_json(tmp_path / "out/training.json")["diverged"]
    assert not list(tmp_path.glob("out/*.npz"))


def test_an_old_models_plan_is_copied_to_its_predictions_as_it_was_stored(tmp_path):
    model = ROOT / "tests/released/format-2/export/seed-2"
    save_predictions(model, {}, {}, CPU, tmp_path)
    assert read_json(tmp_path / "training.json")["plan"] == read_json(model / "model.json")["plan"]


def test_damaged_weights_are_named(tmp_path):
    saved_model(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"damaged")
    with pytest.raises(CalibrantError, match=r"weights\.safetensors cannot be loaded"):
        Predictor(tmp_path, {}, CPU)


def test_the_weight_norm_sums_the_frobenius_norms_of_the_weights():
    model = torch.nn.Sequential(
        torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2), torch.nn.Conv2d(1, 1, 3)
    )
    for layer in (model[0], model[2]):
        torch.nn.init.ones_(layer.weight)
    assert weight_norm(model) == pytest.approx(2 + 3)
