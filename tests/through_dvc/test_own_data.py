"""From a user's files, through the pipeline and an export, back to the same files."""

import csv
import io
import shutil

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.api import CalibrantError, load_export
from calibrant.io.storage.samples import Samples
from tests.support.data_files import noise_images
from tests.support.own_files import save_image, write_photos
from tests.support.studies import StudyFolder, run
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

    whole = save_image(tmp_path / "new/whole.jpg", noise_images(1, (64, 64, 3))[0])
    (tmp_path / "new/cut.jpg").write_bytes(whole.read_bytes()[:-900])
    (tmp_path / "new/empty.jpg").touch()
    done = run("calibrant", "predict", "model", "new", "--output", "a", cwd=tmp_path, check=False)
    answers = csv.DictReader(io.StringIO((tmp_path / "a").read_text()))
    assert done.status == 1
    assert [each["predicted"] == "unreadable" for each in answers] == [True, True, False]


def test_a_guarantee_by_groups_and_on_a_folder_of_other_images(new_study, tmp_path):
    photos, fresh = (write_photos(tmp_path / name, 30, seed) for seed, name in enumerate("ab"))
    for folder in (photos, fresh):
        files = sorted(each.relative_to(folder) for each in folder.glob("*/*"))
        lines = [f"{file},{folder.name}{at // 2}" for at, file in enumerate(files)]
        (folder / "shops.csv").write_text("\n".join(["path,shop", *lines]))
    data = {"path": str(photos), "image_size": 8, "group_column": "shop", "test_size": 20}
    new_study.set("data", {"name": "mine", **data})
    new_study.set("runs", ["vanilla"])
    new_study.repro()
    page = (new_study.root / "results/report.html").read_text()
    assert "20 test samples come from 10 groups" in page
    assert "nearer to the training set" in page
    export = ["calibrant", "export", "vanilla+ts", tmp_path / "model", "--guarantee", "0.8"]
    assert "10 samples cannot support" in new_study.run(*export, check=False).text
    done = new_study.run(*export, "--certify-on", photos, check=False)
    assert "10 samples cannot support" in done.text
    done = new_study.run(*export, "--certify-on", fresh, "--unfamiliar", "0.1")
    assert f"Certified on {len(files) // 2} samples of b, one from each group" in done.text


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


def test_a_table_of_numbers_and_categories(tmp_path):
    random = np.random.default_rng(0)
    rows = [
        {"income": random.normal(5e4, 1e4), "town": town, "dose": random.normal(0, 1e-3)}
        for town in random.choice(["Oslo", "Bern", ""], 600)
    ]
    labels = [(row["income"] > 5e4) != (row["town"] == "Oslo") for row in rows]

    def save(name, columns):
        with (tmp_path / name).open("w") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(row | {"label": y} for row, y in zip(rows, labels, strict=True))

    save("rows.csv", ["income", "town", "dose", "label"])
    made = run(
        "calibrant", "init", "s", "--preset", "own-table", "--data", "rows.csv", cwd=tmp_path
    )
    assert "Samples: train 384, validation 96, test 120." in made.text
    assert "Numbers: income, dose.\nCategories: town (2)." in made.text
    study = StudyFolder(tmp_path / "s")
    with study.params() as params:
        params |= {"runs": ["vanilla"], "seeds": [0], "figures": {"dpi": 50, "formats": ["png"]}}
    study.run("calibrant", "run")
    assert study.metrics()["vanilla"]["accuracy"] > 0.85

    (tmp_path / "new").mkdir()
    save("new/rows.csv", ["dose", "town", "income"])
    assert_export_reproduces_the_test_set(study, tmp_path / "new", "rows.csv")
    model = load_export(tmp_path / "new/model")
    asked = [{"Income": 8e4, "Town": town, "Dose": None} for town in ("BERN", "oslo")]
    assert [each.lower() for each in model.predict(asked).labels] == ["true", "false"]
    with pytest.raises(CalibrantError, match="has no column 'dose'"):
        model.predict([{"income": 1, "town": "Oslo"}])
