"""`audit --save`, and `predict` on further predictions of the same model."""

import json
import sys

import numpy as np
import pytest
from scipy.special import softmax

from calibrant import api
from tests.support.exports import rows_of
from tests.support.served import overconfident
from tests.support.studies import run

NAMES = ["ant", "b|ee", "=cat"]


def save(path, form, logits, labels=None):
    chances = softmax(logits, 1)
    if form == "npz":
        np.savez(
            path := path.with_suffix(".npz"),
            logits=logits,
            **({} if labels is None else {"labels": labels}),
        )
        return path
    columns = {
        "logits": {f"logit_{k}": logits[:, k] for k in range(3)},
        "probabilities": dict(zip(NAMES, chances.T, strict=True)),
        "top": {"pred_label": chances.argmax(1), "confidence": chances.max(1)},
    }[form]
    if labels is not None:
        columns["label"] = np.array(NAMES)[labels] if form == "probabilities" else labels
    lines = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


@pytest.mark.parametrize("form", ["npz", "logits", "probabilities"])
def test_it_applies_what_the_api_fits_to_a_long_file_and_to_one_row(tmp_path, calibrant, form):
    validation, test, (new, _) = (overconfident(n, n) for n in (500, 2000, 9000))
    files = [
        save(tmp_path / f"{at}.csv", form, *each) for at, each in enumerate([test, validation])
    ]
    options = ["--calibrator", "sms", "--guarantee", 0.9, "--sets", 0.9, "--json"]
    _, out, _ = calibrant(
        "audit", files[0], "--validation", files[1], *options, "--save", tmp_path / "m"
    )
    fitted = api.fit_calibrator(*validation, name="sms")
    held_out, expected = fitted.probabilities(test[0]), fitted.probabilities(new)
    threshold = api.guaranteed_threshold(
        held_out.max(1), held_out.argmax(1) == test[1], accuracy=0.9
    )
    assert json.loads(out)["certificate"]["threshold"] == pytest.approx(threshold, abs=1e-4)
    rows = rows_of(calibrant("predict", tmp_path / "m", save(tmp_path / "new.csv", form, new))[1])
    np.testing.assert_allclose(
        [float(row["confidence"]) for row in rows], expected.max(1), atol=1e-4
    )
    assert (
        np.mean([row["status"] == "answer" for row in rows] != (expected.max(1) >= threshold))
        < 1e-3
    )
    sizes = [len(row["set"].replace("\\|", "").split("|")) for row in rows]
    assert (
        np.mean(sizes != api.conformal_sets(held_out, test[1], expected, by_class=True).sum(1))
        < 1e-3
    )
    assert rows[-1]["input"].endswith("sample 9000")
    one = save(tmp_path / "one.csv", form, logits := np.array([[0.1, 0.7, 0.4]]))
    (row,) = rows_of(calibrant("predict", tmp_path / "m", one)[1])
    assert float(row["confidence"]) == pytest.approx(fitted.probabilities(logits).max(), abs=1e-4)


@pytest.mark.parametrize(("form", "calibrator"), [("logits", "ts"), ("top", "isotonic")])
def test_one_file_is_split_and_the_guarantee_holds(tmp_path, calibrant, form, calibrator):
    file, (new, labels) = (
        save(tmp_path / "a.csv", form, *overconfident(3000, 0)),
        overconfident(9000, 1),
    )
    _, _, err = calibrant(
        "audit", file, "--calibrator", calibrator, "--guarantee", 0.9, "--save", tmp_path / "m"
    )
    assert "Certified on 1,500 samples" in err
    rows = rows_of(calibrant("predict", tmp_path / "m", save(tmp_path / "new.csv", form, new))[1])
    right = [
        row["predicted"] == str(y)
        for row, y in zip(rows, labels, strict=True)
        if row["status"] == "answer"
    ]
    assert len(right) > 4500
    assert np.mean(right) >= 0.9
    assert "1,500 for fitting the calibrator" in (tmp_path / "m/model-card.md").read_text()


def test_it_needs_no_torch(tmp_path):
    file = save(tmp_path / "a.csv", "logits", *overconfident(300, 0))
    script = (
        "import sys; from calibrant.cli.commands import app\n"
        "app(['audit', sys.argv[1], '--save', 'm'], standalone_mode=False)\n"
        "app(['predict', 'm', sys.argv[1]], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    done = run(sys.executable, "-c", script, file, cwd=tmp_path)
    assert "300 inputs; abstained on 0." in done.text


def test_numbers_of_another_kind_are_refused(tmp_path, calibrant):
    logits, labels = overconfident(300, 0)
    kinds = {"logits": logits, "probabilities": softmax(logits, 1)}
    for (name, fitted), given in zip(kinds.items(), reversed(kinds.values()), strict=True):
        np.savez(tmp_path / "a.npz", scores=fitted, labels=labels)
        np.save(tmp_path / "b.npy", abs(given))
        calibrant("audit", tmp_path / "a.npz", "--save", tmp_path / name)
        with pytest.raises(api.CalibrantError, match=f"but the export reads {name}"):
            calibrant("predict", tmp_path / name, tmp_path / "b.npy")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--guarantee", 0.999], "300 samples cannot support"),
        (["--guarantee", 0.999, "--calibrator", "ts"], "150 samples .* twice as many"),
        (["--guarantee", 0.8, "--validation", "a.csv"], "nothing was fitted on"),
        (["--calibrator", "ts", "--calibrator", "sms"], "one --calibrator at most"),
    ],
)
def test_what_cannot_be_promised_is_not_saved(tmp_path, calibrant, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    file = save(tmp_path / "a.csv", "logits", *overconfident(300, 0))
    with pytest.raises(api.CalibrantError, match=words):
        calibrant("audit", file, *options, "--save", "m")
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("p_spam", None),
        ("Score", None),
        ("p_ham", "of the class 'ham'"),
        ("logit", "reads probabilities"),
    ],
)
def test_a_lone_column_is_never_taken_for_the_other_class_or_kind(
    tmp_path, calibrant, column, words
):
    chances = np.linspace(0.01, 0.99, 200)
    labels = np.where(np.random.default_rng(0).random(200) < chances, "spam", "ham")
    lines = (f"{label},{p}" for label, p in zip(labels, chances, strict=True))
    (tmp_path / "a.csv").write_text("\n".join(["label,p_spam", *lines]))
    calibrant("audit", tmp_path / "a.csv", "--save", tmp_path / "m")
    (new := tmp_path / "b.csv").write_text(f"id,{column}\na,0.99\nb,0.02\n")
    if words:
        with pytest.raises(api.CalibrantError, match=words):
            calibrant("predict", tmp_path / "m", new)
    else:
        rows = rows_of(calibrant("predict", tmp_path / "m", new)[1])
        assert [(row["input"], row["predicted"]) for row in rows] == [("a", "spam"), ("b", "ham")]


def test_another_models_labels_are_warned_of_and_the_same_samples_are_refused(tmp_path, calibrant):
    logits, labels = overconfident(300, 0)
    calibrant("audit", save(tmp_path / "a.csv", "top", logits, labels), "--save", tmp_path / "m")
    (tmp_path / "b.csv").write_text("pred_label,confidence\ndog,0.9\n1,0.8\n")
    assert (
        "audited file did not: dog" in calibrant("predict", tmp_path / "m", tmp_path / "b.csv")[2]
    )
    first, second = (save(tmp_path / f"{n}.csv", "logits", n * logits, labels) for n in (1, 2))
    with pytest.raises(api.CalibrantError, match="row for row"):
        calibrant("audit", first, "--validation", second, "--sets", 0.9, "--save", tmp_path / "n")
    calibrant("audit", first, "--save", tmp_path / "n")
    with pytest.warns(UserWarning, match="reads logits"):
        api.load_export(tmp_path / "n").predict([[0.2, 0.3, 0.5]])
