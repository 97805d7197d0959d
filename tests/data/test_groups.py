"""`data.group_column`: no group has samples in two splits."""

import numpy as np
import pytest

from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import read_data
from calibrant.errors import CalibrantError
from tests.support.exports import CUTS, patients, write_rows
from tests.support.own_files import save_image


def split(path, **options):
    raw = read_data("own", path, **{"group_column": "patient"} | options)
    sets = prepare_sets(CUTS, raw["train"], raw["test"], {})
    return [sets[name] for name in ("train", "validation", "test")]


def table(folder, rows, **options):
    sets = split(write_rows(folder / "a.csv", rows), modality="point", **options)
    return [[int(name.split()[-1]) - 2 for name in each.names] for each in sets], sets


def test_whole_groups_make_splits_of_the_sizes_asked_and_the_column_is_no_input(tmp_path):
    rows, sets = table(tmp_path, patients(600))
    assert [len(each) for each in rows] == [360, 120, 120]
    assert sum(len({row // 3 for row in each}) for each in rows) == 200
    assert "patient" not in sets[0].columns


def test_the_spelling_of_a_group_changes_no_split(tmp_path):
    rows = patients(90)
    expected, _ = table(tmp_path, rows)
    for spell in (
        lambda n, at: [f"p{n}", f" P{n}", f"P{n}"][at],
        lambda n, at: [f"{n}", f"00{n}", f"{n}.0"][at],
    ):
        spelt = [row | {"patient": spell(at // 3, at % 3)} for at, row in enumerate(rows)]
        assert table(tmp_path, spelt, group_column="PATIENT")[0] == expected


def test_a_class_of_three_groups_is_still_trained_on(tmp_path):
    rows = patients(300)
    rows = [row | {"label": "rare"} if at in (0, 30, 60) else row for at, row in enumerate(rows)]
    train = table(tmp_path, rows)[1][0]
    assert train.classes.index("rare") in train.labels


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda at: {"patient": ""} if at == 4 else {}, {}, "row 6 has no group"),
        (lambda at: {"patient": f"P{at % 2}"}, {}, "too few groups"),
        (lambda _: {}, {"group_column": "patiant"}, "Did you mean 'patient'"),
        (lambda _: {}, {"group_column": "label"}, "holds the samples or their labels"),
        (
            lambda at: {"split": "train" if at < 50 else "test"},
            {},
            "1 groups, .*row 50 .*row 52,.* test",
        ),
        (lambda at: {"split": ["train", "val", "test"][(at > 30) + (at > 44)]}, {}, "recut"),
    ],
)
def test_groups_that_cannot_be_kept_apart_are_refused(tmp_path, change, options, words):
    with pytest.raises(CalibrantError, match=words):
        table(tmp_path, [row | change(at) for at, row in enumerate(patients(60))], **options)


@pytest.mark.parametrize("labels_from", [{}, {"label_column": "label"}])
def test_images_take_their_groups_from_a_listing(tmp_path, labels_from):
    rows = [
        {"path": f"{'ab'[n % 2]}/{n}.png", "label": "ab"[n % 2], "patient": f"{n // 4}"}
        for n in range(40)
    ]
    for row in rows:
        save_image(tmp_path / row["path"], np.full((4, 4, 3), int(row["patient"]), np.uint8))
    with pytest.raises(CalibrantError, match="no table to take the groups from"):
        split(tmp_path)
    write_rows(tmp_path / "list.csv", rows)
    assert [len(np.unique(each.inputs)) for each in split(tmp_path, **labels_from)] == [6, 2, 2]


def test_arrays_take_their_groups_from_an_array(tmp_path):
    members = np.arange(40) // 4
    np.savez(tmp_path / "a.npz", x=np.c_[members, members], y=np.arange(40) % 2, patient=members)
    assert [len({*each.inputs[:, 0]}) for each in split(tmp_path / "a.npz")] == [6, 2, 2]
    with pytest.raises(CalibrantError, match="needs an array named shop"):
        split(tmp_path / "a.npz", group_column="shop")
