"""From a user's files, through the pipeline and an export, back to the same files."""

import csv
import io
import shutil

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.storage.samples import Samples
from tests.support.data_files import noise_images
from tests.support.own_files import save_image, write_photos
from tests.support.studies import run
from tests.support.texts import corpus, write_encoder

pytestmark = pytest.mark.slow


def assert_export_reproduces_the_test_set(study, elsewhere, inputs):
    """`inputs` is given as in the study's `data.path`, but from its parent folder."""
    names = Samples.load(study.root / "data/raw/test.npz").names
    logits = np.load(study.root / "out/predictions/vanilla/seed-0/test.npz")["logits"]
    temperature = np.load(study.root / "out/calibration.npz")["vanilla/seed-0/ts/temperature"]
    study.run("calibrant", "export", "vanilla+ts", elsewhere / "model")
    shutil.rmtree(study.root)
    options = ["--probabilities", "--output", "found.csv"]
    run(
        "calibrant",
        "predict",
        "model",
        inputs,
        *options,
        cwd=elsewhere,
        env={"HF_HUB_OFFLINE": "1"},
    )
    _, *rows = csv.reader(io.StringIO((elsewhere / "found.csv").read_text()))
    found = {row[0].removeprefix(f"{inputs}/"): list(map(float, row[4:])) for row in rows}
    expected = softmax(logits / temperature, axis=1)
    np.testing.assert_allclose([found[name] for name in names], expected, atol=1e-4)


def test_a_folder_of_images(new_study, tmp_path):
    photos = write_photos(tmp_path / "photos", 12)
    new_study.set("data", {"name": "mine", "path": str(photos), "image_size": 16})
    new_study.set("model", {"name": "timm", "architecture": "test_resnet"})
    new_study.set("runs", ["vanilla"])
    new_study.repro(env={"CALIBRANT_SET_MEMORY": "0"})

    (photos / "red/<notes>.txt").write_text("no image")
    assert new_study.repro().ran >= {"download"}
    assert "&lt;notes&gt;.txt" in (new_study.root / "results/report.html").read_text()
    assert new_study.dry_run() == set()
    added = save_image(photos / "red/new.png", noise_images(1)[0])
    assert new_study.dry_run() == {"vanilla-0"}
    added.unlink()
    assert_export_reproduces_the_test_set(new_study, tmp_path, "photos")


def test_a_table_of_texts(new_study, tmp_path):
    texts = corpus(90)
    lines = [f"{t};{texts.classes[y]}" for t, y in zip(texts.inputs, texts.labels, strict=True)]
    (tmp_path / "texts.csv").write_text("\r\n".join(["Text;Class", *lines]), encoding="utf-16")
    encoder = write_encoder(tmp_path / "bert")
    with new_study.params() as params:
        params["data"] = {"name": "mine", "path": str(tmp_path / "texts.csv")}
        params["model"] = {"name": "encoder", "pretrained": str(encoder), "max_tokens": 12}
        params["recipe"] = {
            "epochs": 2,
            "batch_size": 8,
            "optimizer": "adam",
            "learning_rate": 0.01,
        }
        params |= {"ood": {}, "runs": ["vanilla"]}
    new_study.run("calibrant", "run")
    shutil.rmtree(encoder)
    assert_export_reproduces_the_test_set(new_study, tmp_path, "texts.csv")
