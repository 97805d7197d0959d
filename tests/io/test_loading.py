"""A table of predictions, loaded as columns of numbers, of lists and of other cells."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from calibrant.io.predictions.loading import from_table
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.reading import open_table

SCORES = np.random.default_rng(0).dirichlet(np.ones(12), size=5).round(4)


def columns(path):
    table = from_table(open_table(path, file_format(path), ["label"]))
    return {each.name: each for each in table.columns}


def column_of(folder, cells):
    (folder / "p.csv").write_text("label;p\n" + "".join(f'1;"{cell}"\n' for cell in cells))
    return columns(folder / "p.csv")["p"]


@pytest.mark.parametrize("spelling", ["0.25", " .25 ", "+2.5E-1", "0,25", "25 %"])
def test_a_number_may_be_spelt_otherwise_in_any_batch(tmp_path, spelling):
    column = column_of(tmp_path, [spelling, *["0.5"] * 1100, spelling])
    assert (column.values.tolist(), column.fault) == ([0.25, *[0.5] * 1100, 0.25], None)


@pytest.mark.parametrize(
    "as_text",
    [
        str,
        repr,
        lambda row: row.tolist(),
        lambda row: list(row),
        lambda row: tuple(row.tolist()),
        lambda row: row[None],
        lambda row: f"tensor({row.tolist()}, device='cuda:0', grad_fn=<SoftmaxBackward0>)",
        lambda row: f"array({row.tolist()},\n      dtype=float32)",
        lambda row: f"tf.Tensor({row}, shape=(12,), dtype=float32)",
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: str(row).replace(".", ","),
    ],
)
def test_a_list_saved_as_text_is_a_wide_column(tmp_path, as_text):
    column = column_of(tmp_path, map(as_text, SCORES))
    assert (column.values.tolist(), column.fault) == (SCORES.tolist(), None)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([np.full(2000, 0.5)] * 2, "row 2: p has `...`"),
        (["[0.1 0.9]", "[0.1]", "[0.2 0.8]"], "row 3: p is no list of 2"),
        (["", "[0.1 0.9]", "[0.2 0.8]"], "row 2: p is no list of 2"),
    ],
)
def test_a_list_that_lacks_numbers_has_a_fault(tmp_path, cells, words):
    assert words in column_of(tmp_path, cells).fault


@pytest.mark.parametrize("cell", ["(0, 10]", "[[1, 2], [3, 4]]", "(none)", "Stage(2)", "True"])
def test_other_text_stays_text(tmp_path, cell):
    column = column_of(tmp_path, [cell] * 3)
    assert (column.values, column.cells) == (None, [cell] * 3)


@pytest.mark.parametrize(
    "cell", [{"cat": 0.5}, [{"label": "cat", "score": 0.5}], ["cat", "dog"], ["0", "1"], True]
)
def test_objects_are_kept_as_they_are(tmp_path, cell):
    (tmp_path / "p.jsonl").write_text(f"{json.dumps({'out': cell})}\n" * 3)
    pq.write_table(pa.table({"out": [cell] * 3}), tmp_path / "p.parquet")
    for file in tmp_path.iterdir():
        assert columns(file)["out"].cells == [cell] * 3


def test_a_null_in_parquet_is_nan(tmp_path):
    table = pa.table({"one": [0.5, None], "lists": [[0.5, None], [0.25, 0.75]]})
    pq.write_table(table, tmp_path / "p.parquet")
    found = columns(tmp_path / "p.parquet")
    np.testing.assert_array_equal(found["one"].values, [0.5, np.nan])
    np.testing.assert_array_equal(found["lists"].values, [[0.5, np.nan], [0.25, 0.75]])
