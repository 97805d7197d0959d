import functools
import json

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.analysis.imported_predictions import import_predictions
from calibrant.errors import CalibrantError
from calibrant.io.storage.import_plans import SavedPlan
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples

CLASSES = np.array(["cat", "dog", "owl"])
LABELS = np.repeat(np.arange(3), 20)
NAMES = np.array([f"test/{CLASSES[c]}/{n % 20}.png" for n, c in enumerate(LABELS)], dtype=object)
LOGITS = np.random.default_rng(0).normal(size=(60, 3)) + 2 * np.eye(3)[LABELS]
SHUFFLED = np.random.default_rng(1).permutation(60)


@pytest.fixture
def imported(new_study, monkeypatch):
    monkeypatch.chdir(root := new_study.root)
    Samples(LOGITS, LABELS, tuple(CLASSES), "point", NAMES).save(root / "data/raw/test.npz")
    new_study.set("data.held_out_classes", [])

    @functools.cache
    def planned(_params):
        """Planning takes far longer than importing, so it is done once for each params.yaml."""
        (plan,) = json.loads(new_study.plans()["imports"])["rows"]["old"]
        return SavedPlan.from_json(plan)

    def logits(columns, rows=slice(None), **entry):
        lines = [
            ",".join(map(str, line))
            for line in np.array([*zip(*columns.values(), strict=True)])[rows]
        ]
        for name in ("v.csv", "t.csv"):
            (root / name).write_text("\n".join([",".join(columns), *lines]))
        new_study.set("imports", {"old": {"validation": "v.csv", "test": "t.csv", **entry}})
        plan = planned((root / "params.yaml").read_text())
        import_predictions(plan, 0, root / "data", root / "made")
        return Predictions.load(root / "made/test.npz").logits

    return logits


def named(*order):
    return {f"logit_{CLASSES[k]}": LOGITS[:, k] for k in order} | {"label": CLASSES[LABELS]}


def test_columns_are_matched_by_class_and_rows_by_file(imported, new_study):
    np.testing.assert_allclose(imported(named(2, 0, 1)), LOGITS)
    columns = named(0, 1, 2) | {"file": "/elsewhere/" + NAMES}
    np.testing.assert_allclose(imported(columns, SHUFFLED), LOGITS)
    new_study.set("data.test_samples", 30)
    kept = imported(named(0, 1, 2))
    assert len(kept) == 30
    np.testing.assert_array_equal(imported(columns, SHUFFLED), kept)


def test_samples_that_do_not_line_up_are_refused_with_the_cause(imported):
    with pytest.raises(CalibrantError, match="another order than the study's test set"):
        imported(named(0, 1, 2), SHUFFLED)
    with pytest.raises(CalibrantError, match="has 50 samples, and the study's set test 60"):
        imported(named(0, 1, 2), slice(50))
    numbered = {f"logit_{at}": LOGITS[:, k] for at, k in enumerate([2, 0, 1])}
    numbered["label"] = (LABELS + 1) % 3
    with pytest.raises(CalibrantError, match="list them in its order under `classes`"):
        imported(numbered)
    np.testing.assert_allclose(imported(numbered, classes=["owl", "cat", "dog"]), LOGITS)


def test_a_question_is_put_and_answered_in_keys(imported):
    columns = named(0, 1, 2) | {f"old_logit_{CLASSES[k]}": LOGITS[:, k] ** 3 for k in range(3)}
    with pytest.raises(CalibrantError, match=r"label_column: label\n +score_columns: logit_cat,"):
        imported(columns)
    np.testing.assert_allclose(imported(columns, score_columns="logit_cat..logit_owl"), LOGITS)


@pytest.mark.parametrize(
    ("imports", "cause"),
    [
        ({"old": {"checkpoint": "bset.pt"}}, "'bset.pt' does not exist. Did you mean 'best.pt'"),
        ({"old": {"checkpoint": "best.pt", "maen": 0}}, "Did you mean 'mean'"),
        ({"old": {"checkpoint": "best.pt", "mean": 0}}, "`mean` and `std` together"),
        ({"old": {"checkpoint": "pipeline"}}, "no readable config.json"),
        ({"old": {"checkpoint": "best.pt", "model": {"name": "mlp"}}}, "save its predictions"),
        ({"old": {"checkpoint": "best.pt", "baseline": "pre"}}, "unknown row 'pre'"),
        ({"old": {"test": "best.pt"}}, "imports.old.validation: this key is required"),
        ({"old": {"test": "best.pt", "validation": "./best.pt"}}, "one file is named for two sets"),
        ({"old": {"test": ["a", "b"], "validation": "c"}}, "as many files of each set"),
        ({"old": "best.pt"}, "write {checkpoint: FILE}"),
        ({"per": {"checkpoint": "best.pt"}}, "another row has this name"),
        ({"a/b": {"checkpoint": "best.pt"}}, "lower-case letters"),
    ],
)
def test_a_faulty_entry_is_refused_by_the_plan(new_study, imports, cause):
    (new_study.root / "best.pt").touch()
    new_study.set("imports", imports)
    with pytest.raises(CalibrantError, match=cause):
        new_study.plans()


def test_the_kind_and_a_missing_column_are_asked_about_in_keys(imported):
    columns = {f"logit_{CLASSES[k]}": softmax(LOGITS, 1)[:, k] for k in range(3)}
    with pytest.raises(CalibrantError, match="with kind: logits or kind: probabilities"):
        imported(columns | {"label": CLASSES[LABELS]})
    with pytest.raises(CalibrantError, match=r"^label_column: v\.csv has no column 'truth'"):
        imported(named(0, 1, 2), label_column="truth")
