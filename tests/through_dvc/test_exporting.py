"""`calibrant export` in a real study: which row it takes, and results that it must not take."""

import csv
import hashlib
import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.studies import StudyFolder, run

WEIGHTS = "out/models/vanilla/seed-0/weights.safetensors"


def exported(study, row, *options, name="model"):
    study.run("calibrant", "export", row, folder := study.root.parent / name, *options)
    return json.loads((folder / "export.json").read_text())


def refusal(study, row, *options):
    done = study.run("calibrant", "export", row, study.root.parent / "none", *options, check=False)
    assert (done.status, (study.root.parent / "none").exists()) == (1, False)
    return done.text


@pytest.mark.slow
def test_best_is_chosen_on_validation_data_and_a_named_row_shares_the_risk(study):
    with (study.root / "results/tables/selection.csv").open() as file:
        expected = min(csv.DictReader(file), key=lambda line: float(line["validation_nll"]))["row"]
    best = exported(study, "best", "--guarantee", 0.8)
    named = exported(study, "vanilla+ts", "--guarantee", 0.8, name="named")
    assert best["row"] == expected
    assert [each["rule"][0]["risk"] for each in (best, named)] == pytest.approx(
        [0.05, 0.05 / 2 * 0.8]
    )
    assert "data:image" in (study.root / "results/gallery.html").read_text()


@pytest.mark.slow
def test_a_model_with_changed_bytes_is_refused_and_made_again(study):
    # DVC now knows each file by its size and time, which the damage leaves as they are.
    exported(study, "vanilla+ts", name="before")
    whole = study.weights()
    digest = hashlib.md5(whole).hexdigest()
    for file in (
        study.root / WEIGHTS,
        study.root / f".dvc/cache/files/md5/{digest[:2]}/{digest[2:]}",
    ):
        before = file.stat()
        file.chmod(0o644)
        file.write_bytes(whole[:-64] + bytes(64))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "checksum" in refusal(study, "vanilla+ts")
    assert study.run("calibrant", "run").trained == {"vanilla-0"}
    assert study.weights() == whole
    assert exported(study, "vanilla+ts")["row"] == "vanilla+ts"


@pytest.mark.slow
def test_imports_that_are_stale_or_that_saw_the_test_set_are_refused(tmp_path):
    random = np.random.default_rng(0)
    dose = random.normal(0, 3, 3000)
    labels = (random.random(3000) < expit(dose)).astype(int)
    splits = np.repeat(["train", "val", "test"], 1000)
    table = pd.DataFrame({"dose": dose, "label": labels, "split": splits})
    table.to_csv(tmp_path / "a.csv", index=False)
    scores = pd.DataFrame({"probability": expit(dose), "label": labels})
    scores[1000:2000].to_csv(tmp_path / "v.csv", index=False)
    scores[2000:].to_csv(tmp_path / "t.csv", index=False)
    run("calibrant", "init", "s", "--preset", "own-table", "--data", "a.csv", cwd=tmp_path)
    study = StudyFolder(tmp_path / "s")
    with study.params() as params:
        params |= {"runs": [], "figures": {"dpi": 50, "formats": ["png"]}}
        params["imports"] = {"vendor": {"validation": "../v.csv", "test": "../t.csv"}}
        # Otherwise the perfect scores below would get a question about the labels.
        params["imports"]["vendor"]["label_column"] = "label"
    study.run("calibrant", "run")
    assert exported(study, "best", "--recall", "1=0.9")["run"] == "vendor"

    scores[:1000].assign(id=np.arange(1000) // 50).to_csv(tmp_path / "new.csv", index=False)
    options = "--guarantee", 0.9, "--certify-on"
    assert "980 with another's id" in refusal(study, "vendor", *options, tmp_path / "new.csv")
    assert "also in the validation file" in refusal(study, "vendor", *options, tmp_path / "v.csv")

    seen = scores[2000:].assign(probability=lambda own: 0.9 * own.label + 0.1 * own.probability)
    seen.to_csv(tmp_path / "t.csv", index=False)
    assert "t.csv has changed" in refusal(study, "vendor")
    study.run("calibrant", "run")
    assert "probably seen those samples" in refusal(study, "vendor+ts", "--guarantee", 0.99)

    marks = np.repeat(["train", "test"], [990, 10])
    scores[2000:].assign(split=marks).to_csv(tmp_path / "t.csv", index=False)
    study.run("calibrant", "run")
    assert "990 marked as training data" in refusal(study, "vendor", "--guarantee", 0.9)

    table.assign(label=1 - labels).to_csv(tmp_path / "a.csv", index=False)
    assert "a.csv has changed" in refusal(study, "vendor")
    table.to_csv(tmp_path / "a.csv", index=False)
    study.set("data.independent", True)
    assert "`data` has changed" in refusal(study, "vendor")
