"""`audit` certifies only on rows that can, and what it saves reads predictions as they come."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax
from sklearn.ensemble import RandomForestClassifier

from calibrant.api import CalibrantError, load_export
from tests.support.exports import rows_of

NAMES = [
    "ant",
    "bee",
    "cat",
    "dog",
    "elk",
    "fox",
    "gnu",
    "hen",
    "ibis",
    "jay",
    "kid",
    "lynx",
    "mole",
    "newt",
]


def scored(count, seed):
    random = np.random.default_rng(seed)
    chances = expit(random.normal(0, 3, count))
    labels = np.where(random.random(count) < chances, "spam", "ham")
    return pd.DataFrame({"p_spam": chances, "label": labels})


def many_classes(count, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(14, size=count)
    logits = log_softmax(random.normal(size=(count, 14)) + 4 * np.eye(14)[labels], axis=1)
    return pd.DataFrame(logits, columns=NAMES).assign(label=np.array(NAMES)[labels])


@pytest.fixture
def audit(tmp_path, calibrant):
    """Audits a DataFrame, saves the result as `m`, and returns the certificate."""

    def call(frame, *options, validation=None):
        frame.to_csv(tmp_path / "a.csv", index=False)
        if validation is not None:
            validation.to_csv(tmp_path / "v.csv", index=False)
            options += ("--validation", tmp_path / "v.csv")
        out = calibrant("audit", tmp_path / "a.csv", *options, "--json", "--save", tmp_path / "m")[
            1
        ]
        return json.loads(out).get("certificate")

    return call


@pytest.mark.parametrize(
    ("column", "marks"),
    [
        ("split", ("train", "test")),
        ("Set", ("TRAINING", "holdout")),
        ("is_train", (True, False)),
        ("source", ("trn", "tst")),
        ("is_holdout", (0, 1)),
    ],
)
def test_a_forests_training_rows_do_not_certify(audit, tmp_path, column, marks):
    random = np.random.default_rng(0)
    points = random.normal(size=(25_000, 5))
    labels = (points[:, :2].sum(axis=1) + random.normal(0, 0.7, 25_000) > 0).astype(int)
    forest = RandomForestClassifier(30, random_state=0).fit(points[:4000], labels[:4000])
    frame = pd.DataFrame({"probability": forest.predict_proba(points)[:, 1], "label": labels})
    logged = frame[:5000].assign(**{column: np.repeat(marks, [4000, 1000])})
    assert audit(logged, "--guarantee", 0.93)["figures"]["samples"] == 1000
    answers = load_export(tmp_path / "m").predict(frame.probability[5000:])
    right = np.array(answers.labels, int) == labels[5000:]
    assert right[~answers.abstain].mean() >= 0.93


def test_splits_that_cannot_be_understood_are_refused(audit):
    with pytest.raises(CalibrantError, match="split may mark training data"):
        audit(scored(1000, 0).assign(split=np.arange(1000) % 2), "--guarantee", 0.9)


@pytest.mark.parametrize("trees", [30, 60, 100])
def test_a_forests_votes_hide_neither_seen_samples_nor_repeats(audit, trees):
    random = np.random.default_rng(0)
    points = random.normal(size=(4000, 5))
    labels = (points[:, :2].sum(axis=1) + random.normal(0, 0.7, 4000) > 0).astype(int)
    forest = RandomForestClassifier(trees, random_state=0).fit(points[:2000], labels[:2000])
    rows = pd.DataFrame({"probability": forest.predict_proba(points)[:, 1], "label": labels})
    options = "--guarantee", 0.9, "--label-column", "label"
    with pytest.raises(CalibrantError, match="probably seen"):
        audit(rows[:2000], *options, validation=rows[2000:3000])
    logged = pd.concat([rows[3000:3040]] * 25).assign(id=range(1000))
    with pytest.raises(CalibrantError, match="with another's scores and label"):
        audit(logged, "--guarantee", 0.99)
    assert audit(rows[3000:], *options, validation=rows[2000:3000])["left_out"] == ""


def test_a_few_large_groups_are_named_as_the_cause(audit):
    with pytest.raises(CalibrantError, match=r"12 samples cannot .* store_id are unrelated, drop"):
        audit(scored(3000, 0).assign(store_id=np.arange(3000) % 12), "--guarantee", 0.9)


def test_an_impossible_score_or_a_short_row_costs_its_own_answer(audit, tmp_path, calibrant):
    audit(scored(500, 8), "--guarantee", 0.85)
    lines = ["id,p_spam", "a,0.99", "b,1.5", "c", *(f"{name},0.01" for name in "defg")]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    rows = rows_of(calibrant("predict", tmp_path / "m", tmp_path / "new.csv")[1])
    assert [row["predicted"] for row in rows] == ["spam", *["unreadable"] * 2, *["ham"] * 4]


def test_rows_marked_as_validation_data_fit_the_calibrator(audit, tmp_path):
    rows = scored(3000, 0).assign(split=np.repeat(["train", "val", "test"], [1000, 700, 1300]))
    assert audit(rows, "--guarantee", 0.9, "--calibrator", "ts")["figures"]["samples"] == 1300
    assert "700 for fitting the calibrator" in (tmp_path / "m/model-card.md").read_text()


@pytest.mark.parametrize("column", ["id", "patient_id", "file", None])
@pytest.mark.parametrize(("options", "left"), [((), 40), (("--calibrator", "ts"), 20)])
def test_a_sample_that_was_logged_25_times_counts_once(audit, column, options, left):
    rows = scored(40, 1).assign(**{column: [f"s{n}" for n in range(40)]} if column else {})
    with pytest.raises(CalibrantError, match=f" {left} (labelled )?samples.* with another's"):
        audit(pd.concat([rows] * 25), "--guarantee", 0.99, *options)


def test_rounded_scores_a_runs_name_and_a_counter_are_no_repeats(audit):
    rows = scored(2000, 2).round(2).assign(run_id="a", index=np.arange(2000) % 400)
    assert audit(rows, "--guarantee", 0.9, validation=scored(900, 3).round(2))["left_out"] == ""


def test_patients_of_the_validation_file_do_not_certify(audit):
    test, validation = (scored(1000, n).assign(patient=np.arange(1000) + 600 * n) for n in (0, 1))
    found = audit(test, "--guarantee", 0.9, validation=validation)
    assert found["figures"]["samples"] == 600


def test_a_test_set_that_the_model_has_seen_is_refused(audit):
    seen = scored(1000, 4).assign(label=lambda own: np.where(own.p_spam > 0.5, "spam", "ham"))
    options = "--guarantee", 0.99, "--label-column", "label"
    with pytest.raises(CalibrantError, match=r"right on 100\.0% of a\.csv.* probably seen"):
        audit(seen, *options, validation=scored(1000, 5))


def test_top_labels_get_promises_by_class_too(audit, tmp_path):
    def top(rows):
        predicted = np.where(rows.p_spam > 0.5, "spam", "ham")
        confidence = np.maximum(rows.p_spam, 1 - rows.p_spam)
        return pd.DataFrame({"confidence": confidence, "predicted": predicted, "label": rows.label})

    audit(top(scored(4000, 6)), "--recall", "spam=0.95", "--precision", "Spam=0.95")
    fresh = top(scored(30_000, 7))
    answered = ~load_export(tmp_path / "m").predict(fresh).abstain
    assert 0.02 < (answered & (fresh.predicted == "ham"))[fresh.label == "spam"].mean() <= 0.05
    assert 0.95 <= (fresh.label == "spam")[answered & (fresh.predicted == "spam")].mean() < 0.98


def test_columns_in_another_order_and_rows_with_gaps(audit, tmp_path, calibrant):
    audit(many_classes(600, 0), "--sets", 0.9)
    new = many_classes(50, 1).drop(columns="label")
    expected = softmax(new.to_numpy(), axis=1)
    shuffled = new[[*np.random.default_rng(0).permutation(NAMES)]]
    found = load_export(tmp_path / "m").predict(shuffled)
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-9)
    shuffled.iloc[0], shuffled.iloc[7, 3] = np.nan, np.nan
    shuffled.to_csv(tmp_path / "new.csv", index=False)
    status, out, _ = calibrant("predict", tmp_path / "m", tmp_path / "new.csv")
    labels = np.array(NAMES, object)[expected.argmax(axis=1)]
    labels[[0, 7]] = "unreadable"
    assert (status, [row["predicted"] for row in rows_of(out)]) == (1, labels.tolist())


def test_the_single_probability_that_was_audited_is_taken_in_any_container(audit, tmp_path):
    audit(scored(500, 8), "--guarantee", 0.85)
    new, model = pd.DataFrame({"other": 1, "p_spam": [0.9, 0.2]}), load_export(tmp_path / "m")
    logarithms = np.log(pd.DataFrame({"spam": [0.9, 0.2], "ham": [0.1, 0.8]}))
    for given in (new, new.p_spam, [0.9, 0.2], new[["p_spam"]].to_numpy(), logarithms):
        np.testing.assert_allclose(model.predict(given).probabilities, [[0.1, 0.9], [0.8, 0.2]])


def test_a_report_does_not_overwrite_the_users_page(tmp_path, calibrant):
    scored(100, 9).to_csv(tmp_path / "a.csv", index=False)
    (folder := tmp_path / "report").mkdir()
    command = "audit", tmp_path / "a.csv", "--report", folder
    for name in ("report.html", "audit.json"):
        (folder / name).write_text("mine")
    with pytest.raises(CalibrantError, match=r"report\.html, audit\.json .* overwritten"):
        calibrant(*command)


@pytest.mark.slow
def test_a_report_replaces_an_earlier_one_and_nothing_of_the_users(tmp_path, calibrant):
    scored(100, 9).to_csv(tmp_path / "a.csv", index=False)
    (folder := tmp_path / "report").mkdir()
    command = "audit", tmp_path / "a.csv", "--report", folder
    for name in ("report.html", "audit.json"):
        (folder / f"my-{name}").write_text("mine")
    calibrant(*command)
    calibrant(*command)
    (folder / "tables/results.md").write_text("mine")
    with pytest.raises(CalibrantError, match=r"results\.md .* overwritten"):
        calibrant(*command)
    assert {each.read_text() for each in [*folder.glob("my-*"), *folder.glob("*/*.md")]} == {"mine"}


def test_the_published_resnet_answers_about_as_many_as_before(reference_data, calibrant):
    """Release 0.3.0 answered 84.2% of these."""
    file = reference_data / "predictions/resnet20_cifar10.npz"
    found = json.loads(calibrant("audit", file, "--guarantee", 0.97, "--json")[1])["certificate"]
    assert found["figures"]["samples"] == 10_000
    assert found["figures"]["coverage"] > 0.9 * 0.842
