"""Classes are matched by one rule on every path, and rows are paired only unambiguously."""

import numpy as np
import pytest
from scipy.special import softmax

from calibrant.data.shifted_sets import with_classes
from calibrant.data.splits import hold_out
from calibrant.errors import CalibrantError
from calibrant.export.values import as_top_labels
from calibrant.io.class_matching import ClassIndex, class_order, united_classes
from calibrant.io.output_order import output_order
from calibrant.io.row_matching import label_mismatch, row_id, rows_by_id, rows_by_path
from calibrant.io.storage.samples import Samples
from tests.support.audits import audit
from tests.support.spellings import CLASSES, LABELS, LOGITS, ORDER, SPELLINGS, save, write


@pytest.mark.parametrize("spelt", SPELLINGS)
def test_every_path_in_memory_takes_another_spelling_for_the_same_class(spelt):
    theirs = tuple(spelt[k] for k in ORDER)
    assert output_order(theirs, 3, CLASSES) == np.argsort(ORDER).tolist()
    shifted = Samples(np.zeros(3), np.arange(3), theirs)
    assert with_classes(shifted, CLASSES, "").labels.tolist() == ORDER
    top, names = as_top_labels({at: (name, 0.9) for at, name in enumerate(theirs)}, [*CLASSES])
    assert (top.predicted.tolist(), names) == (ORDER, [*CLASSES])
    kept, _ = hold_out(Samples(np.zeros(3), np.arange(3), CLASSES), [spelt[0]])
    assert kept.classes == CLASSES[1:]


@pytest.mark.parametrize("spelt", SPELLINGS)
def test_every_path_of_an_audit_takes_another_spelling_for_the_same_class(tmp_path, spelt):
    plain = save(tmp_path / "plain.csv")
    expected = audit(plain).entry
    assert audit(save(tmp_path / "labels.csv", label_names=spelt)).entry == expected
    compared = audit([plain, save(tmp_path / "other.csv", spelt, ORDER)]).entry["models"]
    assert compared["other"]["nll"] == pytest.approx(expected["nll"])
    top = {
        "true_label": np.array(CLASSES)[LABELS],
        "pred_label": np.array(spelt)[LOGITS.argmax(1)],
        "confidence": softmax(LOGITS, 1).max(1),
    }
    compared = audit([plain, write(tmp_path / "top.csv", top)])
    assert compared.entry["models"]["top"]["accuracy"] == pytest.approx(expected["accuracy"])
    assert compared.evaluation.class_names == [*CLASSES]


def test_a_validation_file_is_matched_by_class_too(tmp_path):
    test, biased = save(tmp_path / "test.csv"), LOGITS + np.array([2, 0, 0])
    same = save(tmp_path / "same.csv", logits=biased)
    moved = save(tmp_path / "moved.csv", SPELLINGS[0], ORDER, logits=biased)
    nlls = [
        audit(test, validation=[each], calibrators=["sms"]).entry["calibrated"]["sms"]["nll"]
        for each in (same, moved)
    ]
    assert nlls[1] == pytest.approx(nlls[0], rel=1e-4)
    with pytest.raises(CalibrantError, match=r"other classes than .* lacks 'sea_lion'"):
        audit(test, validation=[save(tmp_path / "other.csv", ("seal", *CLASSES[1:]))])


def test_a_name_that_fits_two_classes_or_differs_in_a_sign_matches_none():
    index = ClassIndex(["Cat", "cat", "A", "C"])
    assert [index.find(name) for name in ("Cat", "cat", "CAT", "a")] == [0, 1, None, 2]
    assert index.unknown(["A-", "C#", "c"]) == ["A-", "C#"]
    assert united_classes(["a", "b"], ["B", "c", "c"]) == (["a", "b", "c"], [1, 2, 2])


def test_truth_values_are_numbers_and_counted_columns_are_positions():
    assert class_order(["True", "False"], ["0", "1"]) == [1, 0]
    assert class_order(["0", "1"], ["yes", "no"]) == [0, 1]
    assert class_order(["1", "2"], ["yes", "no"]) is None
    assert ClassIndex(list("0123")).find("true") is None


def test_rows_are_paired_by_an_id_only_if_it_names_one_row():
    assert rows_by_id([row_id(" 2.0"), row_id(1)], ["1", "2", "3"]).tolist() == [1, 0]
    assert rows_by_id(["1", "2"], ["1", "2", "2"]) is None
    assert rows_by_id(["1", "4"], ["1", "2"]) is None
    ours = ["test/cat/1.png", "test/dog/1.png"]
    assert rows_by_path(ours, ["C:\\data\\dog\\1.png", "C:\\data\\cat\\1.png"]).tolist() == [1, 0]
    assert rows_by_path(ours, ["1.png"]) is None


def test_labels_show_whether_rows_are_in_another_order():
    labels = np.array([0, 1, 1])
    assert label_mismatch(labels, labels) is None
    assert label_mismatch(labels, labels[::-1]) == (0, True)
    assert label_mismatch(labels, np.array([0, 1, 0])) == (2, False)
