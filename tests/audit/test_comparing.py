"""`calibrant audit NAME=FILE...`."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax

from calibrant.errors import CalibrantError
from calibrant.report.findings import findings
from tests.support.audits import audit

SIZE, NAMES = 600, np.array(["cat", "dog", "eel"])
LABELS, IDS = np.arange(SIZE) % 3, np.array([f"img{at}" for at in range(SIZE)])
SHUFFLED = np.random.default_rng(1).permutation(SIZE)


def logits(skill, seed=0):
    """Calibrated, since the log-odds of a unit normal about `skill` are `skill` times it."""
    return skill * (np.random.default_rng(seed).normal(size=(SIZE, 3)) + skill * np.eye(3)[LABELS])


def losses(values):
    return -log_softmax(values, axis=1)[np.arange(SIZE), LABELS]


@pytest.fixture
def save(tmp_path):
    def save(name, values, rows=slice(None), columns=(0, 1, 2), ids=None, labels=LABELS):
        table = {NAMES[k]: values[:, k] for k in columns} | {"label": NAMES[labels]}
        table |= {} if ids is None else {"id": ids}
        cells = np.column_stack([each.astype(str) for each in table.values()])[rows]
        np.savetxt(file := tmp_path / name, cells, "%s", ",", header=",".join(table), comments="")
        return file

    return save


def primary(found):
    return [each for each in found.evaluation.comparisons if each.family == "primary"]


def test_two_models_get_a_paired_test_that_is_about_those_models(save):
    old, new = logits(1), logits(1.2)
    found = audit([f"old={save('a.csv', old)}", f"new={save('b.csv', new)}"])
    (gap,), oracle = primary(found), stats.ttest_rel(losses(new), losses(old))
    low, high = oracle.confidence_interval()
    assert (gap.row, gap.against, gap.metric, gap.verdict) == ("new", "old", "nll", "better")
    assert (gap.low, gap.high) == pytest.approx((low, high), abs=0.05 * (high - low))
    assert found.entry["verdict"].recommended == "new"
    assert found.entry["models"]["new"]["nll"] == pytest.approx(losses(new).mean())
    assert "for that model, and not for its method" in " ".join(findings(found.evaluation))


def test_files_under_one_name_are_seeds(save):
    skills = {"old": (0.6, 1.0, 1.4), "new": (1.6, 0.9, 0.9)}
    files = [
        f"{name}={save(f'{name}{seed}.csv', logits(skill))}"
        for name, each in skills.items()
        for seed, skill in enumerate(each)
    ]
    assert primary(audit([files[1], files[3]]))[0].verdict == "better"
    found = audit(files)
    assert primary(found)[0].verdict == "cannot tell"
    mean = np.mean([losses(logits(skill)).mean() for skill in skills["new"]])
    assert found.entry["models"]["new"]["nll"] == pytest.approx(mean)


def test_with_validation_files_each_model_competes_after_its_temperature(save):
    files, validation = (
        [
            f"{name}={save(f'{name}{seed}.csv', k * logits(1, seed))}"
            for name, k in (("a", 5), ("b", 3))
        ]
        for seed in (0, 1)
    )
    assert primary(audit(files))[0].verdict == "better"
    (gap,) = primary(audit(files, validation=validation))
    assert (gap.row, gap.against) == ("b+ts", "a+ts")
    assert gap.difference == pytest.approx(0, abs=1e-6)
    assert gap.verdict == "cannot tell"


def test_rows_are_matched_by_id_and_columns_by_name(save):
    first = save("a.csv", logits(1), ids=IDS)
    clean = audit([first, f"b={save('b.csv', logits(1.1), ids=IDS)}"])
    mixed = audit([first, f"b={save('c.csv', logits(1.1), SHUFFLED, (2, 0, 1), IDS)}"])
    assert mixed.evaluation.comparisons == clean.evaluation.comparisons
    assert mixed.notes == []
    (loud := first.with_name("d.csv")).write_text(
        first.with_name("c.csv").read_text().replace("eel", "EEL")
    )
    assert audit([first, f"b={loud}"]).evaluation.comparisons == clean.evaluation.comparisons


def test_top_labels_are_compared_on_accuracy(save, tmp_path):
    np.savez(
        top := tmp_path / "top.npz",
        labels=NAMES[LABELS],
        predicted=NAMES[logits(2).argmax(axis=1)],
        confidence=np.full(SIZE, 0.9),
    )
    (gap,) = primary(audit([save("a.csv", logits(1)), top]))
    right = [(logits(skill).argmax(axis=1) == LABELS).mean() for skill in (2, 1)]
    assert (gap.metric, gap.difference) == ("accuracy", pytest.approx(right[0] - right[1]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rows": SHUFFLED}, "another order"),
        ({"rows": slice(1, None)}, "600 samples, and .* 599"),
        ({"labels": np.r_[1, LABELS[1:]]}, "other labels .* sample 1 is 'cat' in one and 'dog'"),
        ({"ids": np.r_[IDS[1:2], IDS[1:]]}, "column id, .* occur twice"),
        ({"ids": np.r_[["other"], IDS[1:]]}, "other samples .* 'img0'"),
    ],
)
def test_samples_that_do_not_line_up_are_refused_with_the_cause(save, options, words):
    with pytest.raises(CalibrantError, match=words):
        audit([save("a.csv", logits(1), ids=IDS), save("b.csv", logits(2), **options)])


def test_arguments_that_could_mean_two_things_are_refused(save):
    a, b = save("a.csv", logits(1)), save("b.csv", logits(2))
    for files, options, words in [
        ([a, a], {}, "two files are called a"),
        ([f"m={a}", f"m={a}"], {}, "one file twice"),
        ([a, b], {"validation": [f"a={a}"]}, "b has 1, and this option 0"),
        ([a, b], {"ood": [f"far={a}"]}, "--ood NAME:far=FILE"),
    ]:
        with pytest.raises(CalibrantError, match=words):
            audit(files, **options)


def test_a_file_with_an_equals_sign_in_its_name_is_a_file(save, tmp_path, monkeypatch):
    save("epoch=3.csv", logits(1))
    monkeypatch.chdir(tmp_path)
    assert audit("epoch=3.csv").entry["nll"] == pytest.approx(losses(logits(1)).mean())
