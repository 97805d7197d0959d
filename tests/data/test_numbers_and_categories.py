"""A table's columns, from the file to a model's inputs."""

import json
import math

import numpy as np
import pytest

from calibrant.data.point_inputs import encode, fit_columns
from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError
from calibrant.export.inputs import read_inputs

HEADER = "split,label,age,colour,zip"
TRAIN = ["a,10,Red,1", "b,20,red,2", "a,30,blue,1", "b,40,,2", "a,50,red,1", "b,NA,blue,2"]
TEST = ["a,90,green,2", "b,?,BLUE,1"]


def read(folder, lines, **options):
    (folder / "a.csv").write_text("\n".join(lines))
    return read_data("own", folder / "a.csv", modality="point", **options)


def clean():
    return [HEADER, *(f"train,{row}" for row in TRAIN), *(f"test,{row}" for row in TEST)]


def test_scaling_gaps_and_categories_are_learned_on_the_training_rows(tmp_path):
    sets = read(tmp_path, clean(), category_columns=["ZIP"])
    found = encode(sets["test"], fit_columns(sets["train"]))
    # The training ages have the median 30 and the quartiles 20 and 40, so 90 is z = 3.
    #            age, its gap, red, blue, zip 1, zip 2
    expected = [[3 / math.sqrt(2), 0, 0, 0, 0, 1], [0, 1, 0, 1, 1, 0]]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_infinity_is_the_bound_of_large_numbers_and_moves_no_scale(tmp_path):
    lines = [*clean(), "train,a,Infinity,red,1", "test,a,inf,red,1", "test,b,-Infinity,red,1"]
    sets = read(tmp_path, lines)
    found = encode(sets["test"], fit_columns(sets["train"]))
    np.testing.assert_allclose(found[:, 0], [3 / math.sqrt(2), 0, 3, -3], atol=1e-6)


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same(tmp_path):
    expected = read(tmp_path, clean())["train"]
    header, *rows = (line.replace(",", ";").replace("0;", "0,0;") for line in clean())
    found = read(tmp_path, ["Our patients", "", header.upper(), ";;;;", *rows])["train"]
    np.testing.assert_array_equal(found.inputs, expected.inputs)


def test_ids_free_text_and_ignored_columns_are_left_out_and_listed(tmp_path):
    rows = (f"P{n},{n % 2},{n * n % 7},seen on day {n},,{n % 2}" for n in range(40))
    lines = ["patient_id,label,dose,remark,spare,outcome", *rows]
    test = read(tmp_path, lines, ignore_columns=["outcome"])["test"]
    assert json.loads(test.columns) == {"dose": None}
    assert (
        "Not used: patient_id (an id), remark (text that seldom repeats), spare (empty), "
        "outcome (ignored)"
    ) in test.understood


@pytest.mark.parametrize(
    ("old", "new", "options", "words"),
    [
        ("a,30,", "a,3O,", {}, "row 4: age holds numbers, but here it is '3O'"),
        (",zip", ",age", {}, "two columns named age"),
        ("", "", {"ignore_columns": ["color"]}, "Did you mean 'colour'"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, options, words):
    with pytest.raises(CalibrantError, match=words):
        read(tmp_path, [line.replace(old, new) for line in clean()], **options)


def incomes(folder, cells, other):
    rows = (f"{split};a;{cell};{other}" for split in ("train", "test") for cell in cells)
    lines = ["split;label;income;share", *rows, "train;b;1;1"]
    return read(folder, lines)["test"].inputs[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["850", "25,000"], "0.5", [850, 25_000]),
        (["850", "25,000"], "0,5", [850, 25]),
        (["850", "25.000"], "0,5", [850, 25_000]),
        (["850", "25.000"], "1", [850, 25]),
        (["1,250,000", "25,000"], "1", [1_250_000, 25_000]),
        (["-1,250.5", "25,000"], "0,5", [-1250.5, 25_000]),
        (["1.250,5", "25.000"], "1", [1250.5, 25_000]),
        (["0,125", "25,125"], "0.5", [0.125, 25.125]),
        (["1 250,5", "25'000"], "1", [1250.5, 25_000]),
    ],
)
def test_thousands_are_told_from_decimals_by_the_other_cells(tmp_path, cells, other, expected):
    assert incomes(tmp_path, cells, other) == expected


@pytest.mark.parametrize("cells", [["850", "25,000"], ["0.5", "25,000", "0,5"]])
def test_a_comma_that_could_be_either_is_refused(tmp_path, cells):
    with pytest.raises(CalibrantError, match=r"row 3: income is '25,000'.* thousands or decimals"):
        incomes(tmp_path, cells, "1")


@pytest.mark.parametrize(
    ("header", "advice"),
    [("age,colour", "Add it"), ("age,colour,zap", "Did you mean 'zap'"), ("", "Add a first row")],
)
def test_a_missing_column_is_not_confused_with_one_in_use(tmp_path, header, advice):
    row = "1,2" + ",3" * ("zap" in header)
    (tmp_path / "new.csv").write_text(f"{header}\n{row}\n{row}")
    columns = {name: {} for name in ("age", "colour", "zip")}
    with pytest.raises(CalibrantError, match=f"has no column .* {advice}"):
        read_inputs([tmp_path / "new.csv"], "point", {"columns": columns}, None)


def test_a_last_row_of_totals_is_no_class(tmp_path):
    lines = ["label,age", *(f"{'ab'[n % 2]},{n * n}" for n in range(10))]
    with pytest.raises(CalibrantError, match=r"row 12: .* seems to sum up"):
        read(tmp_path, [*lines, "Total,285"])
    assert "total" in read(tmp_path, [*lines, *["total,3"] * 5])["train"].classes
