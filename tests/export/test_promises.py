"""What `export` certifies is what the exported model serves."""

import json
import math

import numpy as np
import pytest
from scipy.stats import binomtest

from calibrant.api import CalibrantError, load_export
from calibrant.cli.deploy import export_row
from calibrant.export.request import Request
from calibrant.io.storage.files import write_json
from calibrant.io.storage.samples import Samples
from calibrant.posthoc.decisions import Promises
from tests.support.exports import export, patients, trained_study, write_rows
from tests.support.saved import EVALUATION
from tests.support.training import easy_digits

FRESH = patients(9000, seed=1, first=1000)


def test_the_promises_hold_on_fresh_data_and_are_on_the_card(clinic, tmp_path):
    made = export(clinic, "vanilla+ts", tmp_path, guarantee=0.95, unfamiliar=0.05, sets=0.97)
    # One row of each of 250 patients, less a few that lie close to a training row by chance.
    samples = made.certificate.figures.samples
    assert 230 <= samples <= 250
    assert made.detector == "combined_centres"
    answers = load_export(tmp_path).predict(FRESH)
    status, labels = np.array(answers.status), np.array([row["label"] for row in FRESH])
    assert (np.array(answers.labels) == labels)[status == "answer"].mean() >= 0.95
    assert (status == "answer").mean() > 0.5
    assert (status == "unfamiliar").mean() == pytest.approx(0.05, abs=0.035)
    holds = [label in each for label, each in zip(labels, answers.sets, strict=True)]
    assert np.mean(holds) == pytest.approx(0.97, abs=0.025)
    assert answers.abstain.tolist() == [each != "answer" for each in answers.status]
    card = (tmp_path / "model-card.md").read_text()
    for words in (
        "At least 95%",
        f"Certified on {samples} samples",
        "one from each group",
        "`--certify-on`",
        "On average",
        "| Class | Samples |",
        "clinic",
        "750 for testing",
    ):
        assert words in card
    assert str(clinic) not in card + (tmp_path / "export.json").read_text()


def test_the_card_of_sets_alone_counts_what_is_served(clinic, tmp_path):
    made = export(clinic, "vanilla+ts", tmp_path, sets=0.9)
    answered = (~load_export(tmp_path).predict(FRESH).abstain).mean()
    assert made.certificate.figures.coverage == pytest.approx(answered, abs=0.05)
    assert answered < 0.96


def test_a_refusal_says_what_is_possible_and_leaves_nothing(clinic, tmp_path):
    with pytest.raises(
        CalibrantError,
        match=r"2\d\d samples cannot .* support 0\.9.* more .* 500 with another's group",
    ):
        export(clinic, "vanilla+ts", tmp_path / "model", guarantee=0.995)
    assert not list(tmp_path.iterdir())


def test_other_data_certifies_without_what_the_study_has_seen(clinic, tmp_path):
    seen = int(Samples.load(clinic / "data/raw/train.npz").names[0].split()[-1]) - 2
    old = patients(1500)[seen]
    single = [row | {"patient": f"Q{at}"} for at, row in enumerate(FRESH[:3000])]
    given = [*single, old | {"patient": "new"}, FRESH[-1] | {"patient": old["patient"]}]
    file = write_rows(tmp_path / "new.csv", given)
    made = export(clinic, "vanilla+ts", tmp_path / "a", file, guarantee=0.98, unfamiliar=0.1)
    assert "new.csv: 1 in a group of the training" in made.certificate.left_out
    assert "very like a training or validation sample" in made.certificate.left_out
    answers = load_export(tmp_path / "a").predict(single)
    assert answers.status.count("unfamiliar") <= 3001 - math.ceil(3002 * 0.9)
    assert answers.status.count("unfamiliar") > 280
    right = (np.array(answers.labels) == [row["label"] for row in single])[~answers.abstain]
    assert made.certificate.figures.coverage == pytest.approx(len(right) / 3000, abs=0.01)
    assert binomtest(right.sum(), len(right), 0.98, alternative="greater").pvalue <= 0.05
    ill = write_rows(file, [row for row in patients(1500) if row["label"] == "ill"])
    (note,) = export(clinic, "vanilla", tmp_path / "c", ill, sets=0.9).notes
    assert "no sample of 'well'" in note
    for rows, words in (
        ([old], "no sample can certify"),
        ([{k: v for k, v in old.items() if k != "patient"}], "must give each sample's patient"),
        ([FRESH[0] | {"label": "il"}], "--certify-on: .*Did you mean 'ill'"),
    ):
        with pytest.raises(CalibrantError, match=words):
            export(clinic, "vanilla", tmp_path / "b", write_rows(file, rows), sets=0.9)


def test_an_estimate_shows_its_interval_and_warns_of_a_miss(clinic, tmp_path, capsys):
    missed = set()
    for option, target in [("accuracy", a) for a in (0.9, 0.97, 1)] + [
        ("coverage", c) for c in (0.3, 0.5, 0.8, 1)
    ]:
        aims = {"coverage": None, "accuracy": None, option: target}
        export_row(clinic, "vanilla+ts", folder := tmp_path / f"{option}{target}", None, **aims)
        test, printed = (
            json.loads((folder / "export.json").read_text())["test"],
            capsys.readouterr(),
        )
        assert ("misses the target" in printed.err) == (test[option] < target)
        missed.add(test[option] < target)
        answered = round(test["coverage"] * test["samples"])
        low, high = binomtest(round(test["accuracy"] * answered), answered).proportion_ci()
        assert f"{test['accuracy']:.1%} of those answers" in " ".join(printed.out.split())
        assert f"({low:.1%} to {high:.1%})" in (folder / "model-card.md").read_text()
    assert missed == {True, False}


def test_it_prints_what_it_catches_of_each_ood_set_and_its_accuracy_under_each_shift(
    tmp_path, capsys
):
    sets = dict(easy_digits())
    noise = np.random.default_rng(0).integers(256, size=(60, 8, 8, 1), dtype=np.uint8)
    dark = Samples(sets["test"].inputs // 2, sets["test"].labels, sets["test"].classes)
    sets |= {"ood-noise": Samples(noise), "shift-dark.2": dark}
    trained_study(tmp_path, "vanilla", sets=sets, epochs=6)
    write_json(tmp_path / "out/plan/evaluate.json", EVALUATION | {"shift": {"dark": [2]}})
    request = Request(Promises(guarantee=0.9, unfamiliar=0.05))
    export_row(tmp_path, "vanilla+ts", tmp_path / "model", None, None, None, request)
    printed, card = capsys.readouterr().out, (tmp_path / "model/model-card.md").read_text()

    def cell(text, line, column):
        rows = [[each.strip() for each in row.split("|")[1:]] for row in text.splitlines()]
        header, found = (next(r for r in rows if r[:1] == [name]) for name in ("Set", line))
        return found[header.index(column)]

    model = load_export(tmp_path / "model", device="cpu")
    caught = model.predict(noise).status.count("unfamiliar") / 60
    assert caught > 0.5
    assert cell(printed, "OOD set noise", "Unfamiliar") == f"{caught:.1%}"
    right = np.array(model.predict(dark.inputs).labels) == np.array(dark.classes)[dark.labels]
    assert (
        cell(card, "Shift dark at severity 2", "Right if all were answered")
        == f"{right.mean():.1%}"
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--guarantee", 95], "between 0 and 1"),
        (["--guarantee", 0.9, "--accuracy", 0.9], "--accuracy or --guarantee, not both"),
        (["--recall", 0.9, "--coverage", 0.9], "--coverage or --recall, not both"),
        (["--recall", "il=0.9"], "no class is named 'il'. Did you mean 'ill'"),
        (["--recall", "ill"], "takes CLASS=SHARE"),
        (["--precision", "ill=90"], "between 0 and 1"),
        (["--recall", "ill=0.9", "--recall", "ILL=0.8"], "two shares for ILL"),
        (["--risk", 0.1], "needs --guarantee"),
        (["--unfamiliar", 0], "between 0 and 1"),
        (["--unfamiliar", 0.95], "Did you mean 0.05"),
        (["--detector", "knn"], "needs --unfamiliar"),
        (["--unfamiliar", 0.1, "--detector", "kn"], "Did you mean 'knn'"),
        (["--unfamiliar", 0.1, "--detector", "variance"], "These suit it: centres, combined"),
        (["--certify-on", "a.csv"], "needs --guarantee"),
        (["--sets", 0.9, "--certify-on", "b.csv"], "does not exist"),
    ],
)
def test_options_that_make_no_sense_are_refused(
    clinic, tmp_path, calibrant, monkeypatch, options, words
):
    monkeypatch.chdir(clinic)
    monkeypatch.setattr("calibrant.cli.model_commands.current_study", lambda: clinic)
    with pytest.raises(CalibrantError, match=words):
        calibrant("export", "vanilla", tmp_path / "model", *options)
    assert not list(tmp_path.iterdir())
