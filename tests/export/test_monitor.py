"""`calibrant monitor`, on logs as people keep them."""

import gzip
import io
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from calibrant import api
from calibrant.export.audited import certify_audit
from calibrant.posthoc.decisions import Promises
from tests.support.audits import audit
from tests.support.served import log_of, saved, transactions
from tests.support.studies import ROOT, run

pytestmark = pytest.mark.xdist_group("monitor")
ASKED = Promises(guarantee=0.97, unfamiliar=0.05, sets=0.9, recall={"fraud": 0.7})
GUARANTEE, CHANGE = "guarantee", 2000


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    certify_audit(audit(saved(transactions(4000, 0), folder / "a.csv")), ASKED).save(folder / "m")
    return folder / "m"


@pytest.fixture(scope="module")
def steady(model):
    return log_of(api.load_export(model), transactions(3000, 1))


@pytest.fixture(scope="module")
def broken(model):
    """After 2,000 rows, fraud is three times as common and harder to see."""
    frames = transactions(CHANGE, 2), transactions(1000, 3, fraud=0.3, signal=1)
    return log_of(api.load_export(model), pd.concat(frames, ignore_index=True))


def by_kind(found):
    return {each.kind: each for each in found.promises}


def gist(found):
    """What must not depend on how the log was saved."""
    promises = [(each.state, each.cases, each.errors, each.rate) for each in found.promises]
    return found.rows, found.labels, promises, [(each.drifted, each.now) for each in found.shares]


def test_a_steady_log_gives_no_alarm_and_the_counts_that_pandas_finds(model, steady, tmp_path):
    found = api.monitor(model, saved(steady, tmp_path / "log.csv"))
    assert (found.broken, found.drifted, found.notes) == (False, False, [])
    is_wrong = (steady.status == "answer") & (steady.predicted != steady.label)
    is_fraud = steady.label == "fraud"
    missed = [
        label not in each.split("|")
        for label, each in zip(steady.label, steady["set"], strict=True)
    ]
    assert {kind: (each.errors, each.cases) for kind, each in by_kind(found).items()} == {
        GUARANTEE: (is_wrong.sum(), (steady.status == "answer").sum()),
        "recall": (is_wrong[is_fraud].sum(), is_fraud.sum()),
        "conformal": (sum(missed), 3000),
        "unfamiliar": ((steady.status == "unfamiliar").sum(), 3000),
    }
    assert {each.state for each in found.promises} == {"not shown to be broken"}


def test_a_break_is_dated_and_ends_with_status_3_without_torch(model, broken, tmp_path):
    saved(broken, tmp_path / "log.csv")
    command = "calibrant", "monitor", model, "log.csv", "--json", "--report", "page"
    no_torch = {"PYTHONPATH": str(ROOT / "tests/support/no_torch")}
    done = run(*command, cwd=tmp_path, check=False, env=no_torch)
    found = json.loads(done.text)
    assert (done.status, found["broken"], found["promises"][0]["broken"]) == (3, True, True)
    since, noticed = (found["promises"][0][key] for key in ("since", "noticed"))
    assert abs(since["row"] - CHANGE) < 50
    assert CHANGE < noticed["row"] < CHANGE + 200
    assert noticed["time"] == broken.date[noticed["row"] - 2]
    page = (tmp_path / "page/monitor.html").read_text()
    assert f"Broken since about {since['time']}" in page
    assert "data:image/png" in page


def test_without_labels_more_fraud_is_drift_and_its_share_is_estimated(model, tmp_path, calibrant):
    frame = transactions(3000, 4, fraud=0.25)
    log = log_of(api.load_export(model), frame).drop(columns="label")
    found = api.monitor(model, saved(log, tmp_path / "log.csv"))
    assert (found.broken, found.drifted) == (False, True)
    assert {each.state for each in found.promises} == {"too few labels"}
    expected = (frame.label == "fraud").mean()
    assert found.frequencies.estimated["fraud"] == pytest.approx(expected, abs=0.02)
    status, out, _ = calibrant("monitor", model, tmp_path / "log.csv")
    assert status == 3
    assert "Predicted as 'fraud'" in out


def test_few_labels_are_too_few_and_it_says_how_many_would_tell(model, steady, tmp_path):
    log = steady.assign(label=steady.label.where(steady.index % 100 == 0))
    state = by_kind(api.monitor(model, saved(log, tmp_path / "log.csv")))[GUARANTEE]
    assert state.state == "too few labels"
    divergence = 0.06 * np.log(2) + 0.94 * np.log(0.94 / 0.97)
    assert np.log(80) / divergence < state.cases_needed < 2 * np.log(80) / divergence


@pytest.mark.parametrize(
    ("labelled", "kind", "words"),
    [
        ("status != 'answer'", GUARANTEE, "say nothing of the answers"),
        ("status == 'answer'", "conformal", "one status"),
        ("predicted == 'fraud' or index % 10 == 0", GUARANTEE, "one class"),
    ],
)
def test_labels_that_are_no_random_share_judge_nothing(
    model, steady, tmp_path, labelled, kind, words
):
    log = steady.assign(label=steady.label.where(steady.eval(labelled)))
    found = api.monitor(model, saved(log, tmp_path / "log.csv"))
    assert not found.broken
    assert words in by_kind(found)[kind].objection


def test_labels_that_lag_behind_a_drift_are_still_a_random_share(model, broken, tmp_path):
    log = broken.assign(label=broken.label.where(broken.index < CHANGE + 300))
    found = api.monitor(model, saved(log, tmp_path / "log.csv"))
    assert by_kind(found)[GUARANTEE].broken
    assert not any(each.objection for each in found.promises)


def test_flagged_rows_that_are_labelled_first_neither_raise_an_alarm_nor_erase_one(
    model, steady, broken, tmp_path
):
    latest = log_of(api.load_export(model), transactions(2500, 7)).drop(columns="date")
    latest = latest.assign(label=latest.label.where(latest.predicted == "fraud"))
    for earlier, is_broken in ((steady, False), (broken, True)):
        files = saved(earlier, tmp_path / "a.csv"), saved(latest, tmp_path / "b.csv")
        found = api.monitor(model, files)
        state, alone = by_kind(found)[GUARANTEE], by_kind(api.monitor(model, files[0]))[GUARANTEE]
        assert (state.broken, state.objection) == (is_broken, None)
        assert state.cases < alone.cases + 40
        assert "passed over" in found.notes[0]


def test_dumps_that_overlap_are_refused_and_two_servers_get_a_warning(model, steady, tmp_path):
    def files(*parts):
        return [saved(part, tmp_path / f"{at}.csv") for at, part in enumerate(parts)]

    with pytest.raises(api.CalibrantError, match="repeats rows"):
        api.monitor(model, files(steady[:2000], steady[1500:]))
    assert "overlap in time" in api.monitor(model, files(steady[::2], steady[1::2])).notes[0]


def test_labels_under_another_name_are_pointed_out(model, steady, tmp_path):
    log = saved(steady.rename(columns={"label": "outcome"}), tmp_path / "log.csv")
    assert "outcome" in api.monitor(model, log).notes[0]
    assert api.monitor(model, log, label_column="Outcome").labels == 3000


def test_predict_keeps_the_dates_and_labels_of_a_file_of_scores(model, tmp_path, calibrant):
    frame = transactions(2500, 8).assign(date="2024-05-13")
    lines = frame.to_csv(index=False).splitlines()
    (tmp_path / "new.csv").write_text("\n".join([*lines[:9], "", ",,,,", *lines[9:]]))
    _, out, _ = calibrant("predict", model, tmp_path / "new.csv", "--keep", "label", "--keep", "id")
    log = pd.read_csv(io.StringIO(out)).query("status != 'unreadable'")
    assert (list(log.input), list(log.label)) == (list(log.id), list(frame.label))


def as_a_spreadsheet_saves_it(log, folder):
    log = log.assign(label=log.label.str.upper() + " ").rename(columns=str.title)
    text = log.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    (folder / "log.csv").write_bytes(
        f"Answers of the fraud model\r\n\r\n{text};;;\r\n".encode("utf-16")
    )
    return [folder / "log.csv"]


def in_files_out_of_order(log, folder):
    parts = {"b": log[:777], "c": log[777:2100], "a": log[2100:]}
    for name, part in parts.items():
        saved(part, folder / f"{name}.csv")
    (folder / "d.csv").touch()
    return [folder, folder / "a.csv"]


def appended_with_its_header(log, folder):
    text = log[:1500].to_csv(index=False) + log[1500:].to_csv(index=False)
    (folder / "log.csv.gz").write_bytes(gzip.compress(text.encode()))
    return [folder / "log.csv.gz"]


def with_late_labels(log, folder):
    late = (
        log[["input", "label"]]
        .rename(columns={"input": "id"})[1000:]
        .sample(frac=1, random_state=0)
    )
    early = log.assign(label=log.label.where(log.index < 1000, "pending"))
    return [saved(late, folder / "labels.csv"), saved(early, folder / "log.csv")]


def as_parquet(log, folder):
    log.assign(date=pd.to_datetime(log.date)).to_parquet(folder / "log.parquet")
    return [folder / "log.parquet"]


def as_json_lines(log, folder):
    log.to_json(folder / "log.jsonl", orient="records", lines=True)
    return [folder / "log.jsonl"]


@pytest.mark.parametrize(
    "write",
    [
        *(as_a_spreadsheet_saves_it, in_files_out_of_order, appended_with_its_header),
        *(with_late_labels, as_parquet, as_json_lines),
    ],
)
def test_a_log_as_people_keep_it_gives_the_clean_ones_result(model, broken, tmp_path, write):
    clean = api.monitor(model, saved(broken, tmp_path / "clean.csv"))
    (tmp_path / "kept").mkdir()
    found = api.monitor(model, write(broken, tmp_path / "kept"))
    assert gist(found) == gist(clean)
    assert found.frequencies.estimated == pytest.approx(clean.frequencies.estimated, abs=1e-4)


def test_a_row_that_is_still_being_written_and_a_new_class_get_a_warning(model, steady, tmp_path):
    log = steady.assign(label=steady.label.mask(steady.index == 5, "refund"))
    (tmp_path / "log.csv").write_text(log.to_csv(index=False) + "t9,fi")
    found = api.monitor(model, tmp_path / "log.csv")
    assert found.rows == 3000
    assert "row 3,002" in found.notes[0]
    assert "'refund'" in found.notes[1]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: log[::-1], "newest rows first"),
        (
            lambda log: log.assign(label=(log.label == "fraud").astype(int)),
            "no classes of the model",
        ),
        (lambda log: log.replace({"label": {"fraud": "F"}}), "'F' are no classes"),
        (lambda log: log.replace({"predicted": {"fine": "cat"}}), "another model"),
        (lambda log: log[["input", "label"]], "not its input"),
        (lambda log: log.rename(columns={"label": "target"}).assign(y=1), "--label-column"),
    ],
)
def test_a_log_that_would_mislead_is_refused(model, steady, tmp_path, change, words):
    with pytest.raises(api.CalibrantError, match=words):
        api.monitor(model, saved(change(steady), tmp_path / "log.csv"))


def test_a_late_label_that_fits_several_rows_is_refused(model, steady, tmp_path):
    log = saved(steady.assign(input="new.csv, row 2"), tmp_path / "log.csv")
    (tmp_path / "labels.csv").write_text('input,label\n"new.csv, row 2",fraud\n')
    with pytest.raises(api.CalibrantError, match="several rows"):
        api.monitor(model, [log, tmp_path / "labels.csv"])


def test_a_model_of_flags_is_judged_by_a_column_of_flags(tmp_path, calibrant):
    random = np.random.default_rng(0)
    confidence = random.random(3000) ** 0.2
    frame = pd.DataFrame({"confidence": confidence, "correct": random.random(3000) < confidence})
    calibrant(
        "audit", saved(frame, tmp_path / "a.csv"), "--guarantee", 0.9, "--save", tmp_path / "m"
    )
    calibrant("predict", tmp_path / "m", tmp_path / "a.csv", "--output", tmp_path / "log.csv")
    log = pd.read_csv(tmp_path / "log.csv")
    for flags, is_broken in ((frame.correct, False), (~frame.correct, True)):
        found = api.monitor(tmp_path / "m", saved(log.assign(correct=flags), tmp_path / "b.csv"))
        assert (found.broken, found.drifted) == (is_broken, False)
        assert found.promises[0].errors == (~flags & ~log.abstain).sum()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_log(model, steady, tmp_path):
    peaks = []
    for copies in (8, 8, 80):
        file = saved(pd.concat([steady.drop(columns="date")] * copies), tmp_path / "log.csv")
        tracemalloc.start()
        assert api.monitor(model, file).rows == 3000 * copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
