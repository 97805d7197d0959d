"""Tables that hold more than predictions, or hold them under misleading names."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from calibrant.errors import CalibrantError
from tests.support.audits import audit as audit_files

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=60)
Z = RANDOM.normal(size=(60, 3)) + np.eye(3)[Y]
P, NOISE = softmax(Z, axis=1), 2 * RANDOM.random(60)
IS_FIRST, FIRST = (Y == 0).astype(int), P[:, 0]


def audit(folder, header, *columns, labels=None):
    def write(name, header, columns):
        lines = [header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))]
        (folder / name).write_text("\n".join(lines))
        return folder / name

    labels = labels and write("y.csv", labels[0], labels[1:])
    return audit_files(write("p.csv", header, columns), labels)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("a,b,c,label,loss", [*Z.T, Y, NOISE]),
        ("a,b,c,label,patient", [*Z.T, Y, 7 * np.arange(60)]),
        ("x0,x1,x2,x3,prob_0,prob_1,prob_2,label", [*Z.T, NOISE, *P.T, Y]),
        ("en,id,no,label", [*P.T, np.array(["en", "id", "no"])[Y]]),
        ("healthy,type1,type2,label", [*P.T, Y]),
        ("-1,0,1,label", [*Z.T, Y - 1]),
        ("text,z0,z1,z2,label,note", [["# a; b | c"] * 60, *Z.T, Y, ["x"] + [""] * 59]),
        ("label,2.0,1.0,0.0", [Y, *Z.T[::-1]]),
        ("label,p_01,p_02,p_03", [[f"0{each + 1}" for each in Y], *Z.T]),
        ("", [[f"{n}.png" for n in range(60)], Y, *Z.T]),
    ],
)
def test_only_the_classes_columns_count(tmp_path, header, columns):
    assert audit(tmp_path, header, *columns).entry["nll"] == pytest.approx(log_loss(Y, P))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("y_true,y_pred,y_prob", [IS_FIRST, (FIRST > 0.5) * 1, FIRST]),
        ("y_true,y_pred", [IS_FIRST == 1, FIRST]),
        ("label,score,fold", [IS_FIRST, FIRST, np.arange(60) % 5]),
        ("y_true,age,score", [IS_FIRST, 40 * NOISE, FIRST]),
        ("label,logit,prob", [IS_FIRST, np.log(FIRST / (1 - FIRST)), FIRST]),
        ("yes,no,label", [FIRST, 1 - FIRST, IS_FIRST]),
    ],
)
def test_two_classes(tmp_path, header, columns):
    found = audit(tmp_path, header, *columns).entry
    assert found["nll"] == pytest.approx(log_loss(IS_FIRST, FIRST))


def test_a_pipelines_label_is_its_prediction_and_ids_join_the_files(tmp_path):
    ids = 3 * np.arange(60)
    labels = ("id,label", ids[::-1], Y[::-1])
    found = audit(tmp_path, "id,label,score", ids, P.argmax(axis=1), P.max(axis=1), labels=labels)
    assert found.entry["accuracy"] == (P.argmax(axis=1) == Y).mean()


@pytest.mark.parametrize(
    ("true", "words"),
    [(["NA", *Y[1:]], "row 2: the label is 'NA'"), (["#REF!", *Y[1:]], "row 2"), (Y + 1, "alike")],
)
def test_top_labels_that_are_no_classes_are_refused(tmp_path, true, words):
    with pytest.raises(CalibrantError, match=words):
        audit(tmp_path, "true_label,pred_label,confidence", true, P.argmax(axis=1), P.max(axis=1))


def test_one_column_may_name_class_0(tmp_path):
    found = audit(tmp_path, "label,prob_0", IS_FIRST, 1 - FIRST)
    assert found.entry["nll"] == pytest.approx(log_loss(IS_FIRST, FIRST))


def test_numbers_matched_to_named_columns_are_reported_and_a_swap_is_asked_about(tmp_path):
    found = audit(tmp_path, "label,prob_ham,prob_spam", IS_FIRST, 1 - FIRST, FIRST)
    assert "0 for prob_ham, 1 for prob_spam" in found.notes[0]
    with pytest.raises(CalibrantError, match="--score-columns prob_ham,prob_spam"):
        audit(tmp_path, "label,prob_spam,prob_ham", IS_FIRST, FIRST, 1 - FIRST)


@pytest.mark.parametrize("ids", [np.arange(60), 7 * np.arange(60), [f"s{n}" for n in range(60)]])
def test_a_key_of_any_name_joins_the_files(tmp_path, ids):
    labels = ("uid,label", ids[::-1], Y[::-1])
    found = audit(tmp_path, "uid,z0,z1,z2", ids, *Z.T, labels=labels)
    assert found.entry["nll"] == pytest.approx(log_loss(Y, P))
    found = audit(tmp_path, "uid,prob", ids, FIRST, labels=("uid,label", ids, IS_FIRST))
    assert found.entry["nll"] == pytest.approx(log_loss(IS_FIRST, FIRST))


def test_unnamed_indexes_in_different_orders_are_reported(tmp_path):
    index = np.arange(60)
    found = audit(tmp_path, ",z0,z1,z2", index, *Z.T, labels=(",label", index[::-1], Y))
    assert found.entry["nll"] == pytest.approx(log_loss(Y, P))
    assert "paired row by row" in found.notes[0]


def test_numpys_name_for_a_first_array_names_no_class(tmp_path):
    np.savez(tmp_path / "p.npz", FIRST, IS_FIRST)
    found = audit_files(tmp_path / "p.npz")
    assert found.entry["nll"] == pytest.approx(log_loss(IS_FIRST, FIRST))


MANY = softmax(2 * RANDOM.normal(size=(400, 3)), axis=1)
TRUE, GUESS = (RANDOM.random((400, 1)) > MANY.cumsum(axis=1)).sum(axis=1), MANY.argmax(axis=1)
UNRELATED, IS_LAST = RANDOM.random(400), (TRUE == 2) * 1


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("y_true,y_pred,latency", [TRUE, GUESS, UNRELATED], "fits no known layout"),
        ("label,pred,p_true", [TRUE, GUESS, MANY[range(400), TRUE]], "the true class's"),
        ("label,pred,score", [TRUE, GUESS, 1 - MANY.max(axis=1)], "lower where the prediction is"),
        ("label,score,xgb", [IS_LAST, UNRELATED, MANY[:, 2]], "columns xgb"),
        ("label,pred,prob", [TRUE, GUESS, MANY[range(400), TRUE]], "often below 1/3"),
        ("label,prob,churn", [(MANY[:, 2] > 0.3) * 1, MANY[:, 2], IS_LAST], "label-column churn"),
    ],
)
def test_a_column_that_the_numbers_speak_against_is_asked_about(tmp_path, header, columns, words):
    with pytest.raises(CalibrantError, match=words):
        audit(tmp_path, header, *columns)


def test_rows_of_several_splits_are_pointed_out(tmp_path):
    found = audit(tmp_path, "split,label,z0,z1,z2", ["train", "test"] * 30, Y, *Z.T)
    assert any("every split (test, train) are measured together" in n for n in found.notes)


@pytest.mark.parametrize("suffix", [".jpg", ""])
def test_files_are_joined_by_ids_under_different_names(tmp_path, suffix):
    order = np.r_[np.arange(40), np.arange(59, 39, -1)]
    labels = ("image,label", [f"{n}a{suffix}" for n in order], Y[order])
    paths = [f"test/{n}a.jpg" for n in range(60)]
    found = audit(tmp_path, "filename,z0,z1,z2", paths, *Z.T, labels=labels)
    assert found.entry["nll"] == pytest.approx(log_loss(Y, P))


def test_labels_that_count_the_columns_count_those_of_their_own_file(tmp_path):
    table = pd.DataFrame(MANY, columns=["a", "b", "c"])
    table.assign(label=TRUE).to_csv(tmp_path / "test.csv", index=False)
    table[["c", "a", "b"]].assign(label=(TRUE + 1) % 3).to_csv(tmp_path / "val.csv", index=False)
    found = audit_files(tmp_path / "test.csv", validation=[tmp_path / "val.csv"])
    assert np.array_equal(found.files[1].labels, TRUE)
    np.testing.assert_allclose(np.exp(found.files[1].content.logits), MANY)


def test_labels_are_among_classes_that_are_numbers(tmp_path):
    np.savez(tmp_path / "p.npz", probs=P[:, ::-1], labels=Y, classes_=[2, 1, 0])
    assert audit_files(tmp_path / "p.npz").entry["nll"] == pytest.approx(log_loss(Y, P))
