"""`export MODEL DIR --certify-on PATH`, with no study, and `predict --keep`."""

import json

import pandas as pd
import pytest

from calibrant import api
from tests.support.exports import export, patients, rows_of, write_rows
from tests.support.served import log_of, saved, transactions
from tests.support.studies import ROOT, run


@pytest.fixture
def model(tmp_path, calibrant, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(transactions(4000, 0), tmp_path / "a.csv")
    calibrant("audit", "a.csv", "--guarantee", 0.95, "--save", "m")
    return tmp_path / "m"


def described(folder):
    return json.loads((folder / "export.json").read_text())


def error_rate(folder, frame):
    log = log_of(api.load_export(folder), frame)
    return (log.predicted != log.label)[~log.abstain].mean()


def test_when_fraud_grows_the_old_promise_is_broken_and_the_new_one_holds(model, calibrant):
    saved(transactions(2000, 1, fraud=0.35), model.parent / "new.csv")
    status, out, err = calibrant("export", "m", "m2", "--certify-on", "new.csv")
    assert status == 0, err
    assert out.index("It is broken") < out.index("Exported")
    made, later = described(model.parent / "m2"), transactions(40_000, 2, fraud=0.35)
    assert (made["calibrator"], made["origin"]["fitting_samples"]) == ("svs", 500)
    assert made["certificate"]["figures"]["samples"] == 1500
    assert error_rate(model.parent / "m2", later) <= 0.05 < error_rate(model, later)
    chances = (
        api.load_export(model.parent / "m2").predict(later[["p_fine", "p_fraud"]]).probabilities
    )
    assert chances[:, 1].mean() == pytest.approx(0.35, abs=0.02)


def test_on_unchanged_data_the_calibrator_stays_and_other_promises_can_be_asked(model, calibrant):
    saved(transactions(3000, 1), model.parent / "new.csv")
    options = "--recall", "fraud=0.8", "--unfamiliar", 0.05
    _, out, _ = calibrant("export", "m", "m2", "--certify-on", "new.csv", *options)
    assert "It is broken" not in out
    made = described(model.parent / "m2")
    assert made["calibrator"] == described(model)["calibrator"]
    assert [each["kind"] for each in made["rule"]] == ["unfamiliar", "recall"]


def test_a_few_hundred_labels_all_certify_a_strict_promise(model, calibrant):
    saved(transactions(300, 2, fraud=0.2), model.parent / "new.csv")
    calibrant("export", "m", "m2", "--certify-on", "new.csv", "--guarantee", 0.97)
    assert described(model.parent / "m2")["certificate"]["figures"]["samples"] == 300


def test_a_refusal_still_says_how_the_old_promise_fares_and_writes_nothing(model):
    saved(transactions(30, 1, fraud=0.3), model.parent / "new.csv")
    command = "calibrant", "export", "m", "m2", "--certify-on", "new.csv"
    text = run(*command, cwd=model.parent, check=False).text
    assert text.index("The old promises") < text.index("cannot support")
    assert not (model.parent / "m2").exists()


def test_samples_with_far_too_few_errors_are_taken_for_training_data(model, calibrant):
    frame = transactions(3000, 1)
    saved(frame[(frame.p_fraud > 0.5) == (frame.label == "fraud")], model.parent / "new.csv")
    with pytest.raises(api.CalibrantError, match="probably seen"):
        calibrant("export", "m", "m2", "--certify-on", "new.csv")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["m", "m2"], "--certify-on"),
        (["m", "m/inner", "--certify-on", "a.csv"], "is within"),
        (["m", "m2", "--certify-on", "a.csv", "--seed", 1], "--seed is for a study"),
        (["m", "m2", "--certify-on", "a.csv", "--recall", "frad=0.9"], "Did you mean 'fraud'"),
        (["./nothing", "m2", "--certify-on", "a.csv"], "nothing has no export.json"),
    ],
)
def test_a_wrong_command_is_explained(model, calibrant, arguments, words):
    with pytest.raises(api.CalibrantError, match=words):
        calibrant("export", *arguments)


def test_a_network_is_renewed_on_a_table_with_its_groups_and_detector(
    clinic, tmp_path, calibrant, monkeypatch
):
    export(clinic, "vanilla+ts", tmp_path / "m", guarantee=0.85, unfamiliar=0.05)
    monkeypatch.chdir(tmp_path)
    rows = patients(1200, seed=5, first=9000)
    write_rows(tmp_path / "new.csv", rows)
    status, _, err = calibrant("export", "m", "m2", "--certify-on", "new.csv")
    assert status == 0, err
    made = described(tmp_path / "m2")
    assert made["certificate"]["by_group"]
    assert 250 < made["certificate"]["figures"]["samples"] <= 300
    for name in ("detector.npz", "seed-0/weights.safetensors"):
        assert (tmp_path / "m2" / name).read_bytes() == (tmp_path / "m" / name).read_bytes()
    assert "renewed on new.csv" in (tmp_path / "m2/model-card.md").read_text()

    _, out, _ = calibrant(
        "predict", "m2", "new.csv", "new.csv", "--keep", "Label", "--keep", "patient"
    )
    assert [(row["Label"], row["patient"]) for row in rows_of(out)] == 2 * [
        (row["label"], row["patient"]) for row in rows
    ]
    with pytest.raises(api.CalibrantError, match="no column 'day'"):
        calibrant("predict", "m2", "new.csv", "--keep", "day")
    saved(pd.DataFrame(rows).drop(columns="patient"), tmp_path / "bare.csv")
    with pytest.raises(api.CalibrantError, match="each sample's patient"):
        calibrant("export", "m", "m3", "--certify-on", "bare.csv")


@pytest.mark.parametrize(
    "folder",
    [each.parent for each in sorted((ROOT / "tests/released").glob("format-*/**/export.json"))],
    ids=lambda folder: "/".join(folder.parts[-2:]),
)
def test_a_released_export_can_be_monitored(folder, tmp_path):
    name = described(folder)["classes"][0]
    log = pd.DataFrame({"predicted": [name] * 40, "abstain": False, "label": name, "correct": 1})
    found = api.monitor(folder, saved(log, tmp_path / "log.csv"))
    assert (found.rows, found.broken) == (40, False)
