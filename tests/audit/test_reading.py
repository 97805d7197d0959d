import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from safetensors.numpy import save_file
from scipy.special import log_softmax, softmax
from sklearn.metrics import log_loss

from calibrant.errors import CalibrantError
from tests.support.audits import audit
from tests.support.own_files import FORMS, as_saved

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=40)
LOGITS = (RANDOM.normal(size=(40, 3)) + np.eye(3)[LABELS]).round(6)
PROBABILITIES = softmax(LOGITS, axis=1)
NAMES = np.array(["café", "dog", "sea lion"])


def assert_right(found, taken_for):
    assert found.files[0].taken_for == taken_for
    entry = found.entry
    assert entry["accuracy"] == (LOGITS.argmax(axis=1) == LABELS).mean()
    assert entry["nll"] == pytest.approx(log_loss(LABELS, PROBABILITIES), abs=1e-6)


def table(header, *columns):
    return [header, *([str(cell) for cell in row] for row in zip(*columns, strict=True))]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("rows", "taken_for"),
    [
        (table(["Logit 0", "logit_1", "logit_2", "label"], *LOGITS.T, LABELS * 1.0), "logits"),
        (table(["y_true", *NAMES], NAMES[LABELS], *PROBABILITIES.T), "probabilities"),
        (table(["label", "0", "1", "2"], LABELS, *LOGITS.T), "logits"),
    ],
    ids=["numbered", "named", "pandas"],
)
def test_a_table_as_people_save_it(tmp_path, form, rows, taken_for):
    (tmp_path / "p.csv").write_bytes(as_saved(rows, form))
    assert_right(audit(tmp_path / "p.csv"), taken_for)


@pytest.mark.parametrize("form", FORMS)
def test_top_labels_as_people_save_them(tmp_path, form):
    columns = NAMES[[0, 1, 2, 2]], NAMES[[0, 1, 2, 0]], [0.96, 0.96, 1.0, 1.0]
    rows = table(["true_label", "pred_label", "confidence"], *columns)
    (tmp_path / "p.csv").write_bytes(as_saved(rows, form))
    entry = audit(tmp_path / "p.csv").entry
    assert (entry["ece"], entry["nll"], entry["brier"]) == (pytest.approx(0.23), None, None)


WRITERS = {
    "npy": lambda file, values: np.save(file, values),
    "npz": lambda file, values: np.savez_compressed(file, values),
    "savetxt": lambda file, values: np.savetxt(file, values),
    "commented": lambda file, values: np.savetxt(file, values, delimiter=",", header="my model"),
    "lists": lambda file, values: pq.write_table(pa.table({"out": values.tolist()}), file),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("values", "taken_for"),
    [
        (LOGITS, "logits"),
        (PROBABILITIES, "probabilities"),
        (log_softmax(LOGITS, axis=1), "log-probabilities"),
    ],
)
def test_the_format_and_the_kind_are_told_from_the_content(tmp_path, writer, values, taken_for):
    for name, content in (("predictions", values), ("labels", LABELS)):
        with (tmp_path / name).open("wb") as file:
            WRITERS[writer](file, content)
    assert_right(audit(tmp_path / "predictions", tmp_path / "labels"), taken_for)


def test_labels_beside_the_numbers_and_columns_that_are_no_classes(tmp_path):
    np.savetxt(tmp_path / "plain", np.c_[LOGITS, LABELS], header="logits of my model")
    np.savez(tmp_path / "named.npz", logits=LOGITS, y=NAMES[LABELS], classes=NAMES, ids=LABELS)
    columns = {"loss": LOGITS[:, 0] ** 2, "Label": LABELS + 1, "id": np.arange(40)}
    columns |= {f"z{k + 1}": LOGITS[:, k] for k in (2, 0, 1)}
    pq.write_table(pa.table(columns), tmp_path / "wide")
    for name, note in (("plain", "column 4"), ("named.npz", "ids"), ("wide", "loss")):
        assert_right(found := audit(tmp_path / name), "logits")
        assert note in " ".join([*found.notes, found.files[0].columns.flags])


@pytest.mark.parametrize(
    ("values", "labels", "ece"),
    [
        ([[0.7, 0.3]] * 2 + [[0.3, 0.7]] * 2, [0, 0, 0, 1], 0.05),
        ([0.3, 0.3, 0.7, 0.7], [0, 0, 0, 1], 0.05),
        ([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1]], [0, 1], 0.30),
        # 0.8 is an edge, and shares its bin with 0.78.
        ([[0.8, 0.1, 0.1], [0.78, 0.11, 0.11]], [0, 1], 0.29),
    ],
)
def test_cases_with_known_answers(tmp_path, values, labels, ece):
    np.savez(tmp_path / "p.npz", probabilities=values, labels=labels)
    assert audit(tmp_path / "p.npz").entry["ece"] == pytest.approx(ece)


@pytest.mark.parametrize("values", [PROBABILITIES * 100, PROBABILITIES / 2])
def test_an_ambiguous_kind_is_asked_for(tmp_path, values):
    np.savez(tmp_path / "p.npz", outputs=values, labels=LABELS)
    with pytest.raises(CalibrantError, match="--kind"):
        audit(tmp_path / "p.npz")
    assert_right(audit(tmp_path / "p.npz", kind="probabilities"), "probabilities")


def test_a_probability_of_zero_leaves_the_nll_undefined_and_the_temperature_sound(tmp_path):
    values = np.r_[softmax([[8.0, 0, 0]] * 10, axis=1), [[1, 0, 0]]]
    np.savez(file := tmp_path / "p.npz", probs=values, labels=[0] * 8 + [1, 2, 2])
    found = audit(file, validation=[file])
    assert (found.entry["nll"], found.entry["temperature"]) == (
        None,
        pytest.approx(3.8472, abs=1e-4),
    )
    assert "probability of 0" in found.notes[0]
    assert found.evaluation.rows[0].intervals.keys() == {"accuracy", "ece"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("label,a,b\n0,.1,.9\n1,nan,.5\n", "row 3: a value is NaN"),
        ("label,a,b\n0,NA,.9\n1,.5,.5\n1,.5,.5\n", "row 2: 'NA' is not a number"),
        ("label,a,b\n0,.1,.9\n\n2,.5,.5\n", "row 4: the label is 2"),
        ("label,a,b\n0,.1,.9\n-1,.5,.5\n", "row 3: the label is -1"),
        ("label,cat,dog\ncat,.1,.9\ndgo,.5,.5\n", "row 3: no class is named 'dgo'. Did you mean"),
        ("label,a,b\n0,.1,.9\n1,.5\n1,.5,.5\n", "row 3 has 2 cells"),
        ("0,.1\n0,.1,.9\n1,.5,.5\n", "row 1 has 2 cells"),
        ("label,a,b\n0,.1,.9\n1,.5,.5\n1,.5,1.5\n", "row 4 sums to 2"),
        ("label,pred,confidence\n0,0,.5\n1,1,95\n", "row 3: the confidence is 95"),
        ("a,b,label\n.1,.9,0\n#DIV/0!,.5,1\n.5,.5,1\n", "row 3: '#DIV/0!' is not a number"),
        ("a,b\n.1,.9\n", "has no labels"),
        ("label,a,b\n", "has no rows"),
        ("", "is empty"),
    ],
)
def test_a_fault_names_the_file_and_row(tmp_path, content, words):
    (tmp_path / "p.csv").write_text(content)
    with pytest.raises(CalibrantError, match=f"p.csv.* {words}"):
        audit(tmp_path / "p.csv")


def test_unequal_lengths_name_both_files(tmp_path):
    np.save(tmp_path / "p.npy", LOGITS), np.save(tmp_path / "y.npy", LABELS[:-2])
    with pytest.raises(CalibrantError, match=r"40 rows, and .*y\.npy has 38 .*p\.npy, row 38"):
        audit(tmp_path / "p.npy", tmp_path / "y.npy")


@pytest.mark.parametrize(
    ("descr", "shape", "words"),
    [("<f4", (10**9, 10), "limit"), ("<f4", (2, 10**6), "limit"), ("|O", (2,), "Python objects")],
)
def test_limits_and_pickles_are_refused_from_the_header(tmp_path, descr, shape, words):
    with (tmp_path / "p.npy").open("wb") as file:
        header = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(CalibrantError, match=words):
        audit(tmp_path / "p.npy")


@pytest.mark.parametrize("label", ["label", "Actual"])
@pytest.mark.parametrize("title", ["Epoch,3", "Epoch,3,,", "2024,3", "Fold,1,2,3"])
def test_a_title_may_hold_numbers(tmp_path, title, label):
    rows = table([label, "z0", "z1", "z2"], LABELS, *LOGITS.T)
    (tmp_path / "p.csv").write_text("\n".join([title, *map(",".join, rows)]))
    assert_right(found := audit(tmp_path / "p.csv"), "logits")
    assert "row 1 was taken for a title" in found.notes[0]


def test_gzip_json_feather_and_safetensors(tmp_path):
    np.savetxt(tmp_path / "p.gz", np.c_[LABELS, LOGITS])
    columns = pa.table({"label": LABELS, "logits": LOGITS.tolist()})
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, columns.to_pylist())))
    feather.write_feather(columns, tmp_path / "p.feather")
    save_file({"logits": LOGITS, "labels": LABELS}, tmp_path / "p.safetensors")
    for file in tmp_path.iterdir():
        assert_right(audit(file), "logits")


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"logits": LOGITS, "labels": LOGITS > 0}, "multi-label"),
        ({"logits": LOGITS.ravel(), "labels": LABELS}, r"flat vector, reshape it to \(40, 3\)"),
        ({"logits": LOGITS.reshape(4, 10, 3), "labels": LABELS.reshape(4, 10)}, "each token"),
        ({"logits": LOGITS, "probs": PROBABILITIES[::-1], "labels": LABELS[:9]}, "has 40 rows"),
    ],
)
def test_arrays_of_another_task_are_refused_with_that_cause(tmp_path, arrays, words):
    np.savez(tmp_path / "p.npz", **arrays)
    with pytest.raises(CalibrantError, match=words):
        audit(tmp_path / "p.npz")
