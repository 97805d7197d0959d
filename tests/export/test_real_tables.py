"""On tables as people have them, a promise holds on fresh rows, or is refused with its cause."""

import numpy as np
import pandas as pd
import pytest

from calibrant.api import CalibrantError, load_export
from tests.support.exports import export, on_fresh_rows, study_of

WIDE = {"model": {"name": "mlp", "settings": {"width": 64, "depth": 2}}, "epochs": 12}


@pytest.fixture
def magic(reference_data):
    return pd.read_csv(reference_data / "tables/magic.csv").sample(frac=1, random_state=0)


def study(folder, frame, reading=None, **plan):
    frame.to_csv(folder / "a.csv", index=False)
    return study_of(folder, folder / "a.csv", reading, **{"batch_size": 128} | WIDE | plan)


def noisy_copies(rows):
    copies = pd.concat([rows] * 8)
    numbers = copies.columns[:-1]
    copies[numbers] *= 1 + np.random.default_rng(0).normal(0, 0.005, copies[numbers].shape)
    return copies


def drifting(count, start, end, seed):
    """The boundary between the classes turns as the days go by."""
    random = np.random.default_rng(seed)
    days, (x, y) = np.linspace(start, end, count), random.normal(size=(2, count))
    label = np.where(x * np.cos(days / 300) + y * np.sin(days / 300) > 0, "yes", "no")
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days.astype(int), "D")
    return pd.DataFrame({"date": dates, "x": x, "y": y, "label": label})


def test_repeated_rows_count_once(magic, tmp_path):
    study(tmp_path, pd.concat([magic[:1000]] * 8))
    with pytest.raises(
        CalibrantError, match=r"^--guarantee: \d\d\d samples cannot.* very like another"
    ):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.99)
    export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.75)
    assert on_fresh_rows(tmp_path / "m", magic[1000:])[1] >= 0.75


def test_repeats_across_the_users_own_splits_certify_nothing(magic, tmp_path):
    rows = pd.concat([magic[:1000].assign(split=each) for each in ("train", "train", "test")])
    study(tmp_path, rows, epochs=2)
    with pytest.raises(CalibrantError, match=r"no sample can certify.*data\.independent"):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.8)


@pytest.mark.slow
def test_noisy_copies_get_a_question_or_without_their_ids_a_refusal(magic, tmp_path):
    rows = noisy_copies(magic[:1000]).assign(patient_id=np.tile(np.arange(1000), 8))
    with pytest.raises(CalibrantError, match=r"data\.group_column: patient_id"):
        study(tmp_path, rows)
    study(tmp_path, rows, {"ignore_columns": ["patient_id"]}, epochs=2)
    with pytest.raises(CalibrantError, match="near copies of training or validation samples"):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.99)
    magic[1000:6000].to_csv(fresh := tmp_path / "fresh.csv", index=False)
    export(tmp_path, "vanilla+ts", tmp_path / "m", fresh, guarantee=0.9)
    assert on_fresh_rows(tmp_path / "m", magic[6000:])[1] >= 0.9
    noisy_copies(magic[1000:1040]).to_csv(fresh, index=False)
    with pytest.raises(CalibrantError, match=r" (3.|40) samples cannot support"):
        export(tmp_path, "vanilla+ts", tmp_path / "n", fresh, guarantee=0.95)


def test_copies_that_are_too_noisy_to_find_them_all_are_refused(magic, tmp_path):
    rows, numbers = pd.concat([magic[:1000]] * 8), magic.columns[:-1]
    rows[numbers] += np.random.default_rng(0).normal(0, magic[numbers].std() / 10, (8000, 10))
    study(tmp_path, rows, epochs=2)
    with pytest.raises(CalibrantError, match=r"near copies .* others are likely to be"):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.95)


@pytest.mark.slow
def test_clean_rows_are_certified_with_no_new_key(magic, tmp_path):
    study(tmp_path, magic[:12_000], epochs=6)
    made = export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.95)
    assert made.certificate.figures.samples > 0.95 * 2400
    answered, right = on_fresh_rows(tmp_path / "m", magic[12_000:])
    assert answered > 0.4
    assert right >= 0.95


def test_a_drifting_table_gets_a_question_and_then_a_refusal(tmp_path):
    with pytest.raises(CalibrantError, match=r"data\.time_column: date"):
        study(tmp_path, rows := drifting(5000, 0, 400, 0))
    study(tmp_path, rows, {"time_column": "date"}, epochs=4)
    for other, asked in ((None, "guarantee"), (None, "sets"), (tmp_path / "a.csv", "guarantee")):
        with pytest.raises(CalibrantError, match="the data drifts"):
            export(tmp_path, "vanilla+ts", tmp_path / "m", other, **{asked: 0.9})
    drifting(2000, 480, 480, 1).drop(columns="date").to_csv(tmp_path / "new.csv", index=False)
    export(tmp_path, "vanilla+ts", tmp_path / "m", tmp_path / "new.csv", guarantee=0.7)
    assert on_fresh_rows(tmp_path / "m", drifting(5000, 480, 480, 2))[1] >= 0.7


def test_a_steady_table_is_certified_on_its_latest_rows(tmp_path):
    rows = drifting(5000, 0, 400, 0).assign(label=lambda own: np.where(own.x > own.y, "yes", "no"))
    rows["x"] += np.random.default_rng(1).normal(0, 0.5, 5000)
    study(tmp_path, rows[:3000], {"time_column": "date"}, epochs=4)
    made = export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.95, risk=0.01)
    assert made.test.samples == pytest.approx(600, abs=10)
    assert on_fresh_rows(tmp_path / "m", rows[3000:])[1] >= 0.95


@pytest.mark.slow
def test_the_banks_subscribers_are_not_sacrificed(reference_data, tmp_path):
    bank = pd.read_csv(reference_data / "tables/bank.csv.gz").sample(frac=1, random_state=0)
    study(tmp_path, bank[:15_000].drop(columns="date"), epochs=4)
    with pytest.raises(CalibrantError, match=r"sacrificing 'yes'.*--recall yes=0\.9"):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.9)
    export(tmp_path, "vanilla+ts", tmp_path / "m", recall={"yes": 0.9}, sets=0.9)
    answers = load_export(tmp_path / "m").predict(bank[15_000:].query("label == 'yes'"))
    assert ((np.array(answers.labels) == "no") & ~answers.abstain).mean() <= 0.1
    assert np.mean(["yes" in each for each in answers.sets]) == pytest.approx(0.9, abs=0.04)


def test_a_coarse_table_certifies_once_it_is_declared_independent(tmp_path):
    def survey(count, seed):
        answers = np.random.default_rng(seed).integers(2, size=(count, 5))
        label = (answers[:, 0] == 1) ^ (answers[:, 1:].sum(axis=1) == 4) & (
            np.arange(count) % 2 == 0
        )
        return pd.DataFrame(answers[:, :4], columns=[*"abcd"]).assign(label=label.astype(int))

    study(tmp_path, survey(3000, 0), epochs=2)
    with pytest.raises(CalibrantError, match=r"set data\.independent to true"):
        export(tmp_path, "vanilla+ts", tmp_path / "m", guarantee=0.9)
    study(tmp_path, survey(3000, 0), {"independent": True}, epochs=2)
    survey(1000, 1).to_csv(tmp_path / "new.csv", index=False)
    for folder, other in (("m", None), ("n", tmp_path / "new.csv")):
        export(tmp_path, "vanilla+ts", tmp_path / folder, other, guarantee=0.9)
        assert on_fresh_rows(tmp_path / folder, survey(5000, 2))[1] >= 0.9


def test_other_data_that_is_marked_as_training_data_does_not_certify(clinic, tmp_path):
    rows = pd.read_csv(clinic / "a.csv").assign(split="train")
    rows.to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(CalibrantError, match="marks all its samples as training data"):
        export(clinic, "vanilla", tmp_path / "m", tmp_path / "new.csv", guarantee=0.8)
