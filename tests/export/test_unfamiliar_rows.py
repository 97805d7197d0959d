"""Wild cells and other spellings get the same answer from `predict`, the API and the graph."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from calibrant.api import load_export
from tests.support.exports import export, rows_of, study_of

# One process runs them all, so that the graph is traced once.
pytestmark = pytest.mark.xdist_group("unfamiliar_rows")

ORDINARY = {"age": 40.0, "rate": "1e-05", "town": "Zürich", "member": "True", "flag": 1.0}
ORDINARY |= {"speed": 2.0}
SAME = [
    *({"rate": each} for each in ("0.00001", "1E-5", "0,000010", "0.001%")),
    *({"town": each} for each in ("Zu\u0308rich", " ZÜRICH")),
    *({"member": each} for each in ("1", "1.0", "TRUE")),
]
WILD = [
    *(({"age": each}, "a wild number in age") for each in (999.0, -20.0, -np.inf, np.inf)),
    ({"speed": -np.inf}, "a wild number in speed"),
    ({"age": np.nan}, "a gap in age"),
    ({"town": "Oslo"}, "a new category in town"),
    ({"town": ""}, "a gap in town"),
    ({"member": "maybe"}, "a new category in member"),
]


def members(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": random.uniform(18, 79, count).round(2)})
    frame["rate"] = random.choice(["1e-05", "0.5", "none"], count)
    frame["town"] = random.choice(["Zürich", "Bern"], count)
    frame["member"], frame["flag"] = random.random(count) < 0.5, random.integers(2, size=count)
    signs = (frame.rate == "1e-05") * 1 + (frame.town == "Zürich") + frame.member + frame.flag
    frame["email"] = [f"name{each}@example.org" for each in random.integers(count // 2, size=count)]
    frame["speed"] = np.where(random.random(count) < 0.2, np.inf, random.uniform(1, 3, count))
    return frame.assign(label=np.where(signs + frame.age / 40 > 3, "-5 °C", "warm"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("members")
    members(1500, 0).to_csv(root / "a.csv", index=False)
    reading = {"category_columns": ["rate"], "independent": True}
    return study_of(root, root / "a.csv", reading, epochs=6)


@pytest.fixture(scope="module")
def exported(study):
    export(study, "vanilla+ts", study / "m", onnx=True, guarantee=0.9, unfamiliar=0.05)
    return study / "m"


def as_feed(frame):
    numbers = ("age", "flag", "speed")
    return {n: own.to_numpy(float if n in numbers else object) for n, own in frame.items()}


def test_all_three_ways_agree_and_are_right(exported, tmp_path, calibrant):
    changes = [{}, *SAME, *(each for each, _ in WILD)]
    frame = pd.DataFrame([ORDINARY | each for each in changes])
    expected = ["answer"] * (1 + len(SAME)) + ["unfamiliar"] * len(WILD)
    answers = load_export(exported).predict(frame)
    assert answers.status == expected
    assert answers.causes[-len(WILD) :] == [[cause] for _, cause in WILD]
    assert np.ptp(answers.confidence[: 1 + len(SAME)]) < 1e-6

    frame.to_csv(tmp_path / "new.csv", index=False, sep=";")
    status, out, err = calibrant("predict", exported, tmp_path / "new.csv")
    assert (status, [row["status"] for row in rows_of(out)]) == (0, expected)
    assert "4 rows are unfamiliar for a wild number in age" in err

    session = onnxruntime.InferenceSession(exported / "model.onnx")
    statuses, confidence = session.run(["status", "confidence"], as_feed(frame))
    assert statuses.tolist() == expected
    np.testing.assert_allclose(confidence, answers.confidence, atol=1e-4)


def test_infinity_is_the_largest_number_where_training_had_it(exported, tmp_path, calibrant):
    frame = pd.DataFrame([ORDINARY | {"speed": each} for each in (np.inf, 1e12)])
    answers = load_export(exported).predict(frame)
    assert not any(answers.causes)
    assert np.ptp(answers.confidence) < 1e-6
    frame.assign(speed=["Infinity", "inf"]).to_csv(tmp_path / "new.csv", index=False)
    rows = rows_of(calibrant("predict", exported, tmp_path / "new.csv")[1])
    session = onnxruntime.InferenceSession(exported / "model.onnx")
    statuses, confidence = session.run(["status", "confidence"], as_feed(frame))
    assert statuses.tolist() == [row["status"] for row in rows] == answers.status
    for found in (confidence, [float(row["confidence"]) for row in rows]):
        np.testing.assert_allclose(found, answers.confidence, atol=1e-4)


def test_true_is_1_in_a_column_of_numbers_and_1_is_true_in_one_of_categories(exported):
    fresh, model = members(500, 1), load_export(exported)
    respelt = fresh.assign(member=fresh.member.astype(int), flag=fresh.flag.astype(bool))
    np.testing.assert_array_equal(*(model.predict(each).confidence for each in (fresh, respelt)))
    assert not any(model.predict(fresh).causes)


def test_an_export_without_statuses_abstains(study, tmp_path, calibrant):
    export(study, "vanilla", tmp_path / "m")
    pd.DataFrame([ORDINARY | {"age": age} for age in (70, 999)]).to_csv(tmp_path / "new.csv")
    rows = rows_of(calibrant("predict", tmp_path / "m", tmp_path / "new.csv")[1])
    assert [(row["abstain"], "status" in row) for row in rows] == [
        ("false", False),
        ("true", False),
    ]


def test_a_row_of_empty_or_too_few_cells_keeps_its_place(exported, tmp_path, calibrant):
    line = ",".join(map(str, ORDINARY.values()))
    (tmp_path / "a.csv").write_text(
        "\n".join([",".join(ORDINARY), line, ",,,,,", "", "40,0.5", line, "", ""])
    )
    rows = rows_of(calibrant("predict", exported, tmp_path / "a.csv")[1])
    assert [row["status"] for row in rows] == ["answer", "unfamiliar", "unreadable", "answer"]


def test_a_name_that_a_spreadsheet_would_run_is_read_back_exactly(exported, tmp_path, calibrant):
    (fresh := members(200, 2)).to_csv(tmp_path / "new.csv", index=False)
    calibrant("predict", exported, tmp_path / "new.csv", "--output", tmp_path / "out.csv")
    answers = pd.read_csv(tmp_path / "out.csv").assign(label=fresh.label)
    assert {*answers.predicted} == {"'-5 °C", "warm"}
    answers.to_csv(tmp_path / "out.csv", index=False)
    assert "2 classes (-5 °C, warm)" in calibrant("audit", tmp_path / "out.csv", "--json")[2]


def test_no_address_and_no_samples_features_are_in_the_export(exported):
    for file in (each for each in exported.rglob("*") if each.is_file()):
        assert b"example" not in file.read_bytes()
    with np.load(exported / "detector.npz") as state:
        assert max(len(each) for each in state.values() if each.ndim == 2) <= 900 / 10
