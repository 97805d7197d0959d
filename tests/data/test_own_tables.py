import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from calibrant.data.reading import read_data, read_ood
from calibrant.errors import CalibrantError
from tests.support.data_files import noise_images
from tests.support.own_files import FORMS, as_saved

TEXTS = [f"café number {index} is fine" for index in range(10)]
NAMES = ["good", "bad"] * 5


def pairs(path, **options):
    found = read_data("own", path, **options)
    return sorted(
        (text, each.classes[label])
        for each in found.values()
        for text, label in zip(each.inputs, each.labels, strict=True)
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(tmp_path, form):
    rows = [["text", "label"], *zip(TEXTS, NAMES, strict=True)]
    (tmp_path / "data.csv").write_bytes(as_saved(rows, form))
    assert pairs(tmp_path / "data.csv") == list(zip(TEXTS, NAMES, strict=True))


def test_json_and_parquet_with_columns_of_other_names(tmp_path):
    records = [{"Body": t, "mood": n} for t, n in zip(TEXTS, NAMES, strict=True)]
    (tmp_path / "lines").write_text("\n\n".join(map(json.dumps, records)))
    (tmp_path / "array").write_text(json.dumps(records, indent=1))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "table")
    for file in tmp_path.iterdir():
        found = pairs(file, text_column="body", label_column="mood")
        assert found == list(zip(TEXTS, NAMES, strict=True))
        with pytest.raises(CalibrantError, match=r"(?s)It has: Body, mood.*data\.text_column"):
            pairs(file)


def test_numbers_are_classes_however_spelt_and_splits_may_be_a_column(tmp_path):
    lines = ["text,label,split", "a,3.0,train", "b,10,Train", "c,3,dev", "d,1e1,test"]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    found = read_data("own", tmp_path)
    assert (found["train"].classes, found["train"].labels.tolist()) == (("3", "10"), [0, 1, 0])
    assert found["train"].is_validation.tolist() == [False, False, True]
    assert found["test"].inputs.tolist() == ["d"]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('text,label\n"one, ""two""\nthree",0\nfour,1', ['one, "two"\nthree', "four"]),
        ('text\tlabel\n"so" it goes\t0\nfour\t1', ['"so" it goes', "four"]),
        ('text\tlabel\n"open\t0\nmiddle\t1\nshut"\t0', ['"open', "middle", 'shut"']),
        ("text\none, two\nthree", ["one, two", "three"]),
    ],
)
def test_quotation_marks_swallow_no_row(tmp_path, content, texts):
    (tmp_path / "data.tsv").write_text(content)
    assert read_ood("far", tmp_path, "ood.far").inputs.tolist() == texts


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("text,label\na,x\n\nb,\n", "row 4: the label is ''"),
        ("text,label\na,x\nb,NaN\n", "row 3: the label is 'NaN'"),
        ("text,label\na,1\nb,0.5\n", "row 3: the label is '0.5'"),
        ("text,label\na,x\nb, c,y\n", "row 3 has 3 cells"),
        ('text,label\na,x\n"b,y\nc,x\n', "row 3: .*quotation mark"),
        ("text,label\na,1\nb,n/a\n", "row 3: the label is 'n/a'"),
        ("text,label\n", "no rows"),
        ('{"text": "a", "label": 1}\n{"text": "b",', "row 2: not valid JSON"),
        ('{"text": "a", "label": 1}\n{"label": 0}', "row 2: the text is None"),
    ],
)
def test_a_fault_names_the_file_and_row(tmp_path, content, words):
    (tmp_path / "data.csv").write_text(content)
    with pytest.raises(CalibrantError, match=f"data.csv.* {words}"):
        pairs(tmp_path)


@pytest.mark.slow
def test_limits_are_refused(tmp_path):
    (tmp_path / "wide.csv").write_text("text,label\n" + "".join(f"a,{n}\n" for n in range(100_001)))
    with pytest.raises(CalibrantError, match="100,001 classes, over the limit"):
        pairs(tmp_path / "wide.csv")
    with (tmp_path / "wide.csv").open("a") as file:
        file.truncate(5 << 30)
    with pytest.raises(CalibrantError, match="over the limit of 4 GiB"):
        pairs(tmp_path / "wide.csv")


IMAGES, LABELS = noise_images(6, (5, 7, 3)), np.arange(6) % 2


@pytest.mark.parametrize("megabytes", ["0", "100"])
@pytest.mark.parametrize(
    ("save", "keys", "images", "labels"),
    [
        (np.savez, ("x_{}", "y_{}"), IMAGES, LABELS),
        (np.savez_compressed, ("{}_images", "{}_labels"), IMAGES, LABELS[:, None]),
        (np.savez, ("{}X", "{}Y"), IMAGES.transpose(0, 3, 1, 2) / 255, np.eye(2)[LABELS]),
    ],
)
def test_npz_layouts(tmp_path, monkeypatch, megabytes, save, keys, images, labels):
    monkeypatch.setenv("CALIBRANT_SET_MEMORY", megabytes)
    spans = {"train": slice(4), "test": slice(4, 6)}
    arrays = zip(keys, (images, labels), strict=True)
    save(tmp_path / "a.npz", **{k.format(s): a[spans[s]] for k, a in arrays for s in spans})
    for split, samples in read_data("own", tmp_path / "a.npz").items():
        assert np.array_equal(np.asarray(samples.inputs), IMAGES[spans[split]])
        assert np.array_equal(samples.labels, LABELS[spans[split]])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": IMAGES, "y": LABELS[:5]}, "x has 6 rows, and y 5"),
        (
            {"x": np.where(np.arange(6)[:, None] == 4, np.nan, [1, 2]), "y": LABELS},
            "x, row 4: .*NaN",
        ),
        ({"x": IMAGES - 100.0, "y": LABELS}, "before any standardisation"),
        ({"x": IMAGES, "y": LABELS * 2, "classes": ["a", "b"]}, "row 1: the label is 2"),
        ({"x": np.array([{}] * 6), "y": LABELS}, "Python objects"),
        ({"pixels": IMAGES}, "It has: pixels"),
    ],
)
def test_a_fault_in_npz_is_named(tmp_path, arrays, words):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(CalibrantError, match=f"a.npz.*{words}"):
        read_data("own", tmp_path / "a.npz")


def test_codes_are_never_merged_in_silence(tmp_path):
    (tmp_path / "data.csv").write_text(
        "text,label\n" + f"a,01\nb,001\nc,{10**18}\nd,{10**18 + 1}\n" * 5
    )
    test = read_data("own", tmp_path)["test"]
    assert test.classes == ("1", str(10**18), str(10**18 + 1))
    assert "taken for one class: 001 and 01" in test.notes[0]


def test_codes_in_parquet_that_are_text_are_no_indices_and_keep_their_zeros(tmp_path):
    pq.write_table(pa.table({"text": TEXTS, "label": ["007", "02002"] * 5}), tmp_path / "table")
    assert read_data("own", tmp_path / "table")["test"].classes == ("007", "02002")


def test_a_title_with_a_columns_name_is_no_header(tmp_path):
    rows = ["Review,2024", "text,label", *map(",".join, zip(TEXTS, NAMES, strict=True))]
    (tmp_path / "data.csv").write_text("\n".join(rows))
    assert pairs(tmp_path / "data.csv") == list(zip(TEXTS, NAMES, strict=True))


def test_an_empty_row_of_a_lone_column_is_reported(tmp_path):
    (tmp_path / "data.csv").write_text('text\none\n""\ntwo\n')
    found = read_ood("far", tmp_path, "ood.far")
    assert found.inputs.tolist() == ["one", "two"]
    assert found.notes == ("Not read (empty): data.csv, row 3.",)


def test_texts_in_class_folders_are_recognised_and_refused(tmp_path):
    for name in ("train/good", "train/bad", "test/good"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "1.txt").write_text("Fine.")
    with pytest.raises(CalibrantError, match=r"a file for each text.*save them as CSV"):
        read_data("own", tmp_path)
