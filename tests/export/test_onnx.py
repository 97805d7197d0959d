"""The graph against the export that it was made from."""

import pickle
import sys
import venv
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from calibrant.api import CalibrantError, load_export
from calibrant.export.onnx import require_convertible
from calibrant.export.onnx.module import TensorScorer
from calibrant.export.scoring import Scorer
from calibrant.io.storage.predictions import Head, Predictions
from calibrant.io.storage.training_plan import ModelSpec, PartSpec, TrainingPlan
from calibrant.posthoc.calibrators import Fitted, calibrator_names
from calibrant.posthoc.calibrators.ts import TemperatureScaling
from calibrant.posthoc.detectors import detectors
from calibrant.posthoc.detectors.knn import NearestNeighbours
from calibrant.posthoc.onnx_form import TensorPredictions
from tests.support.backbones import write_image_encoder
from tests.support.exports import MLP, export, patients, study_of, trained_study
from tests.support.studies import run
from tests.support.texts import corpus, write_encoder
from tests.support.training import ADAM, VIT, easy_digits, quick_only

SCRIPT = """
import importlib.util, pickle, sys, numpy, onnxruntime
assert not (importlib.util.find_spec("torch") or importlib.util.find_spec("calibrant"))
feed = pickle.load(open("feed", "rb"))
if isinstance(feed, list):
    import tokenizers
    found = tokenizers.Tokenizer.from_file("tokenizer.json").encode_batch(feed)
    feed = {"input_ids": numpy.array([e.ids for e in found])}
    feed["attention_mask"] = numpy.array([e.attention_mask for e in found])
session = onnxruntime.InferenceSession("model.onnx")
names = [each.name for each in session.get_outputs()]
first = session.run(None, {name: each[:1] for name, each in feed.items()})
results = [dict(zip(names, each)) for each in (session.run(None, feed), first)]
pickle.dump(results, open("out", "wb"))
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """An environment with ONNX Runtime, NumPy and the tokenizer, and nothing else."""
    venv.create(folder := tmp_path_factory.mktemp("bare"), symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name in ("onnxruntime", "numpy", "tokenizers"):
        for source in Path(find_spec(name).origin).parents[1].glob(f"{name}*"):
            (site / source.name).symlink_to(source)
    return folder / "bin/python"


def assert_same(python, folder, feed, inputs):
    (folder / "feed").write_bytes(pickle.dumps(feed))
    run(python, "-I", "-c", SCRIPT, cwd=folder)
    model = load_export(folder, device="cpu")
    found, first = pickle.loads((folder / "out").read_bytes())
    expected = model.predict(inputs)
    np.testing.assert_allclose(found["probabilities"], expected.probabilities, atol=1e-4)
    np.testing.assert_allclose(first["confidence"], expected.confidence[:1], atol=1e-4)
    assert (found["status"].tolist(), found["predicted"].tolist()) == (
        expected.status,
        expected.labels,
    )
    assert len({*expected.status}) > 1
    if "sets" in found:
        assert [{*np.array(model.classes)[each]} for each in found["sets"]] == [
            *map(set, expected.sets)
        ]
    assert sys.prefix.encode() not in (folder / "model.onnx").read_bytes()


def predictions(seed, kind):
    random = np.random.default_rng(seed)
    features = random.normal(size=(200, 6)).astype(np.float32)
    labels = (features[:, 0] + random.normal(size=200) > 0).astype(np.int64)
    variance, information = random.random((2, 200), np.float32)
    plain = Predictions(3 * features[:, :2], kind, "entropy", labels, variance, information)
    return replace(plain, features=features, head=Head(3 * np.eye(2, 6), np.zeros(2), 200))


@pytest.mark.parametrize("calibrator", [None, *calibrator_names()])
@pytest.mark.parametrize("detector", detectors())
def test_every_calibrator_and_detector_agrees_with_its_onnx_form(calibrator, detector):
    kind = "log_kernels" if detector == "max_kernel" else "logits"
    train, validation, new = (predictions(seed, kind) for seed in range(3))
    fitted = calibrator and Fitted.on(validation, calibrator, train)
    assert detectors()[detector].has_onnx_form
    assert not fitted or fitted.calibrator.has_onnx_form
    scorer = Scorer(fitted, detector, detectors()[detector].fit(train, validation))
    rest = map(torch.from_numpy, (new.features, new.variance, new.mutual_information))
    raw = TensorPredictions(torch.from_numpy(new.logits).double(), kind, *rest)
    found, expected = TensorScorer(scorer)(raw), scorer(new)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-6)
    np.testing.assert_allclose(found.strangeness, expected.strangeness, atol=1e-5)


def test_a_file_without_an_onnx_form_is_refused_by_onnx_alone(clinic, tmp_path, monkeypatch):
    """As a user's edited copies of the files of 0.3.0 are."""
    monkeypatch.delattr(TemperatureScaling, "apply_in_onnx")
    monkeypatch.delattr(NearestNeighbours, "score_units_in_onnx")
    export(clinic, "vanilla+ts", tmp_path / "plain", unfamiliar=0.1)
    monkeypatch.setattr("calibrant.export.writing.Certifier", None)
    with pytest.raises(
        CalibrantError, match=r"calibrator ts, .*`apply_in_onnx`.*detector combined_centres"
    ):
        export(clinic, "vanilla+ts", tmp_path / "graph", onnx=True, unfamiliar=0.1)
    assert [each.name for each in tmp_path.iterdir()] == ["plain"]


def test_a_subclass_with_another_formula_does_not_inherit_the_onnx_form():
    class Renamed(NearestNeighbours):
        pass

    class Negated(NearestNeighbours):
        def score_units(self, state, units):
            return -super().score_units(state, units)

    assert Renamed().has_onnx_form
    assert not Negated().has_onnx_form


def test_what_a_graph_cannot_hold_is_named(monkeypatch):
    monkeypatch.delattr(TemperatureScaling, "apply_in_onnx")

    def plan(*parts):
        return TrainingPlan("row", ModelSpec("mlp"), [PartSpec(name) for name in parts], {})

    for given, calibrator, words in (
        (plan("mc_dropout"), "svs", "mc_dropout"),
        (plan("spectral_norm", "variational_gp"), "ts", "due.*the calibrator ts"),
        (None, "ts", "the calibrator ts"),
    ):
        with pytest.raises(CalibrantError, match=f"--onnx: a graph cannot hold .*{words}"):
            require_convertible(given, calibrator)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "detector"),
    [
        ("vanilla+ts", "combined_centres"),
        ("vanilla+sms", "max_probability"),
        ("vanilla+platt", "mahalanobis"),
        ("vanilla+isotonic", "dempster_shafer"),
        ("ensemble+svs", "mutual_information"),
    ],
)
def test_a_table_model_reads_raw_columns(clinic, tmp_path, bare_python, row, detector):
    by_class = {"recall": {"ill": 0.9}, "precision": {"well": 0.9}} if row == "vanilla+ts" else {}
    asked = {"guarantee": 0.9, "unfamiliar": 0.1, "sets": 0.95, **by_class}
    export(clinic, row, tmp_path, None, detector, True, **asked)
    rows = patients(500, seed=1)
    for at, spelling in enumerate([" hs-GRAD", "İZMIR STRASSE", "01", "1", "new", "NA", "11"]):
        rows[at]["status"] = spelling
    rows[9]["dose"] = "1e300"
    feed = {name: np.array([float(row[name] or "nan") for row in rows]) for name in ("dose", "age")}
    feed["status_column"] = np.array([row["status"] for row in rows], object)
    assert_same(bare_python, tmp_path, feed, rows)


def shop_rows(count, seed):
    """Three classes, decided by a number with gaps and by a category with 150 values."""
    random = np.random.default_rng(seed)
    shop, amount = random.integers(150, size=count), random.normal(size=count).round(2)
    label = (shop % 3 + (amount + random.normal(0, 0.3, count) > 1)) % 3
    amount[random.random(count) < 0.1] = np.nan
    shops = np.where(random.random(count) < 0.05, "", np.char.add("shop ", shop.astype(str)))
    return pd.DataFrame(
        {"amount": amount, "shop": shops, "size": random.random(count), "label": label}
    )


@pytest.mark.parametrize(
    "row", quick_only(["trees+ts", "trees+ensemble", "logistic+sms", "discriminant"], ["trees+ts"])
)
def test_a_solved_model_reads_raw_columns(tmp_path, bare_python, row):
    shop_rows(4000, 0).to_csv(tmp_path / "a.csv", index=False)
    reading, seeds = (
        {"category_columns": ["shop"], "independent": True},
        (0, 1) if "ensemble" in row else (0,),
    )
    study_of(tmp_path, tmp_path / "a.csv", reading, row.split("+")[0], ("ts", "sms"), seeds)
    export(tmp_path, row, tmp_path / "m", onnx=True, unfamiliar=0.1, sets=0.9)
    rows = shop_rows(400, 1)
    rare = [f"shop {at}" for at in range(150)]
    assert (
        load_export(tmp_path / "m").predict(rows[:150].assign(shop=rare, amount=-1)).labels
        == (np.arange(150) % 3).astype(str)
    ).mean() > 0.95
    rows.loc[:4, "shop"] = ["new", "SHOP 7", "NA", "shop 149", "shop 0"]
    rows.loc[5:8, "amount"], rows.loc[9, "size"] = [np.inf, -np.inf, 1e300, 0], np.nan
    feed = {name: rows[name].to_numpy(copy=True) for name in ("amount", "size")}
    feed["shop"] = np.array(rows.shop.tolist(), object)
    assert_same(bare_python, tmp_path / "m", feed, rows)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["trees", "discriminant"])
def test_a_solved_head_holds_its_backbone(tmp_path, monkeypatch, bare_python, method):
    monkeypatch.chdir(tmp_path)
    write_image_encoder(tmp_path / "vit")
    model = {"name": "image_encoder", "settings": {"pretrained": "vit"}, "frozen": True}
    _, images = trained_study(tmp_path, method, sets=easy_digits(), model=model)
    export(tmp_path, f"{method}+ts", tmp_path / "m", onnx=True, unfamiliar=0.2)
    assert_same(bare_python, tmp_path / "m", {"pixels": images}, images)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "side", "detector"),
    [
        ("vanilla", 0, None),
        ("sngp", 0, "variance"),
        ("duq", 0, "max_kernel"),
        ("tgp", 12, "entropy"),
        ("l2", 4, "energy"),
        ("swag", 0, "mutual_information"),
        ("evidential", 0, "vacuity"),
        ("batch_ensemble", 0, "rmds"),
    ],
)
def test_an_image_model_reads_pixels(tmp_path, bare_python, method, side, detector):
    model = {"name": "vit", "settings": VIT["settings"] | {"image_size": side, "patch": 2}}
    _, images = trained_study(tmp_path, method, sets=easy_digits(), model=model if side else None)
    export(tmp_path, f"{method}+ts", tmp_path / "m", None, detector, True, unfamiliar=0.1)
    assert_same(bare_python, tmp_path / "m", {"pixels": images}, images)


@pytest.mark.slow
def test_a_calibrator_and_a_detector_that_read_the_head(tmp_path, bare_python):
    _, images = trained_study(tmp_path, "vanilla", sets=easy_digits(), calibrators=["laplace"])
    export(tmp_path, "vanilla+laplace", tmp_path / "m", None, "vim", True, unfamiliar=0.1)
    assert_same(bare_python, tmp_path / "m", {"pixels": images}, images)


@pytest.mark.slow
def test_a_model_of_feature_vectors_reads_those(tmp_path, bare_python):
    sets = {
        name: replace(each, inputs=each.inputs.reshape(-1, 64).astype(np.float32), modality="point")
        for name, each in easy_digits().items()
    }
    _, points = trained_study(tmp_path, "vanilla", sets=sets, model=MLP, **ADAM)
    export(tmp_path, "vanilla", tmp_path / "m", onnx=True)
    assert_same(bare_python, tmp_path / "m", {"points": points}, points)


@pytest.mark.slow
def test_a_text_model_reads_token_ids(tmp_path, bare_python):
    settings = {"pretrained": str(write_encoder(tmp_path / "bert")), "max_tokens": 16}
    sets = {name: corpus(120, seed) for seed, name in enumerate(["train", "validation", "test"])}
    trained_study(
        tmp_path, "vanilla", sets=sets, model={"name": "encoder", "settings": settings}, **ADAM
    )
    export(tmp_path, "vanilla+ts", tmp_path / "m", onnx=True, unfamiliar=0.1, sets=0.9)
    texts = [*corpus(100, 5).inputs, "", "moon cat " * 50, "unknown words"]
    assert_same(bare_python, tmp_path / "m", texts, texts)
