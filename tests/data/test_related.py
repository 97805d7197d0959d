"""Splits that Calibrant draws keep related samples together, or ask what they are."""

import json
from datetime import date, timedelta

import numpy as np
import pytest
import yaml

from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import read_data
from calibrant.data.splits import stratified_order
from calibrant.errors import CalibrantError
from tests.support.exports import CUTS, write_rows
from tests.support.own_files import save_image

DAYS = [date(2008, 11, 20) + timedelta(int(n)) for n in np.random.default_rng(0).permutation(200)]


def rows_with(count=200, **columns):
    """Each further column is a function of the row's number."""
    random = np.random.default_rng(0)
    return [
        {"dose": f"{random.normal():.6f}", "label": "ab"[at % 2]}
        | {name: str(cell(at)) for name, cell in columns.items()}
        for at in range(count)
    ]


def split(path, name="own", **options):
    raw = read_data(name, path, **options)
    sets = prepare_sets(CUTS, raw["train"], raw["test"], {})
    return [sets[each] for each in ("train", "validation", "test")]


def row_numbers(folder, rows, **options):
    sets = split(write_rows(folder / "a.csv", rows), **{"modality": "point"} | options)
    return [[int(name.split()[-1]) - 2 for name in each.names] for each in sets]


@pytest.mark.parametrize("modality", ["point", "text"])
def test_equal_inputs_share_a_split_unless_they_are_independent(tmp_path, modality):
    rows = [{"text": f"dose {each['dose']}"} | each for each in rows_with(100)] * 4
    options = {"modality": modality, "ignore_columns": ["text"] if modality == "point" else []}
    together = row_numbers(tmp_path, rows, **options)
    assert [len(each) for each in together] == [240, 80, 80]
    assert sum(len({row % 100 for row in each}) for each in together) == 100
    apart = row_numbers(tmp_path, rows, **options, independent=True)
    assert apart[2] == sorted(stratified_order(np.arange(400) % 2, 0)[:80])
    assert row_numbers(tmp_path, rows, **options, name="imagenet") == apart


def test_without_repeats_the_split_is_the_plain_draw(tmp_path):
    rows = rows_with()
    assert row_numbers(tmp_path, rows) == row_numbers(tmp_path, rows, independent=True)


def test_a_common_value_is_in_every_split(tmp_path):
    rows = [each | {"dose": "0"} if at < 100 else each for at, each in enumerate(rows_with(400))]
    assert all(min(each) < 100 for each in row_numbers(tmp_path, rows))


def test_own_splits_stay_and_ask_nothing_and_their_ids_are_no_input(tmp_path):
    marks = ["train", "train", "val", "test"]
    rows = rows_with(
        split=lambda at: marks[at % 4],
        patient=lambda at: at // 8,
        day=DAYS.__getitem__,
        label=lambda at: "ab"[at // 4 % 2],
    )
    train, validation, test = row_numbers(tmp_path, rows * 2)
    assert (len(train), validation, test) == (200, [*range(2, 400, 4)], [*range(3, 400, 4)])
    test = split(tmp_path / "a.csv", modality="point")[2]
    assert ("patient" in test.columns, len({*test.groups})) == (False, 25)
    assert "day" not in test.columns


@pytest.mark.parametrize("is_grey", [False, True])
def test_photos_of_one_scene_share_a_split(tmp_path, is_grey):
    random = np.random.default_rng(0)
    for scene in range(40):
        view = random.integers(256, size=(3, 3, 3)).repeat(8, 0).repeat(8, 1)
        for shot in range(5):
            pixels = (np.roll(view, shot // 2, 1) + random.normal(0, 2, view.shape)).clip(0, 255)
            file = tmp_path / f"{'ab'[scene % 2]}/{random.integers(10**9)}_{scene}.png"
            save_image(file, pixels[..., 0] if is_grey else pixels)

    def scenes(**options):
        return [{name.split("_")[1] for name in each.names} for each in split(tmp_path, **options)]

    assert [len(each) for each in scenes()] == [24, 8, 8]
    assert sum(map(len, scenes(independent=True))) > 80


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("patient_id", lambda at: at // 4),
        ("PatientID", lambda at: at % 50),
        ("Customer No", lambda at: at // 2),
        ("subject", lambda at: at % 6),
        ("id", lambda at: at * 3 // 4),
        ("contact", lambda at: f"n{at % 3}@example.org"),
        ("ref", lambda at: f"P-{at // 5:04}"),
        ("who", lambda at: "".join(chr(97 + int(digit)) for digit in f"{at // 3:03}")),
        ("custid", lambda at: at % 70),
        ("k", lambda at: 7 * (at % 100)),
        ("seen_by", lambda at: f"{'ABCDE'[at % 5]}nn {'FGHIJKL'[at % 7]}ee"),
        ("reach", lambda at: f"+41 79 555 00{at % 12:02}"),
        ("sender", lambda at: f"N <n{at % 3}@example.org>"),
        ("when", DAYS.__getitem__),
        ("stamp", lambda at: f"{DAYS[at]:%Y%m%dT%H%M%S}"),
        ("week", lambda at: f"{DAYS[at]:%G-W%V}"),
        ("t", lambda at: f"{DAYS[at]:%s}000"),
        ("day", lambda at: f"{DAYS[at]:%Y%m%d}"),
        ("sas", lambda at: f"{DAYS[at]:%d%b%Y}".upper()),
        ("日付", lambda at: f"{DAYS[at]:%Y年%m月%d日}"),
        ("Sold", lambda at: f"{DAYS[at]:%d.%m.%Y}"),
        ("seen", lambda at: f"{DAYS[at]:%d %b %Y %H:%M}"),
        ("order_date", lambda at: f"{DAYS[at]:%Y%m%d}"),
    ],
)
def test_ids_and_dates_get_a_question_and_every_answer_works(tmp_path, title, cell):
    rows = rows_with(**{title: cell})
    with pytest.raises(CalibrantError, match=f"the column {title} ") as question:
        row_numbers(tmp_path, rows)
    are_many_dates = title in ("when", "stamp", "sas", "日付", "Sold", "seen")
    answers = [line.strip().removeprefix("data.") for line in str(question.value).split("\n")[1:]]
    # A date is not offered as 200 categories.
    assert len(answers) == (2 if are_many_dates else 3)
    for answer in [*answers, "independent: true"]:
        train = split(tmp_path / "a.csv", modality="point", **yaml.safe_load(answer))[0]
        if not answer.startswith("independent"):
            is_an_input = answer.startswith(("category_columns", "number_columns"))
            assert (title in json.loads(train.columns)) == is_an_input


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("id", lambda at: at),
        ("status_id", lambda at: at % 3),
        ("member", lambda at: at % 3 == 0),
        ("age", lambda at: 18 + at % 60),
        ("diagnosis", lambda at: f"{'ABCDE'[at % 5]}{at % 40}"),
        ("month", lambda at: ["may", "jun", "jul"][at % 3]),
        ("version", lambda at: f"1.{at % 4}.10"),
        ("days_since_date", lambda at: at % 90),
    ],
)
def test_ordinary_columns_get_none(tmp_path, title, cell):
    assert list(map(len, row_numbers(tmp_path, rows_with(**{title: cell})))) == [120, 40, 40]


def test_texts_and_listed_images_get_the_question_too(tmp_path):
    rows = rows_with(60, text=lambda at: f"note {at}", author=lambda at: "pqrstu"[at % 6])
    with pytest.raises(CalibrantError, match=r"data\.group_column: author") as question:
        row_numbers(tmp_path, rows, modality="text")
    assert "category_columns" not in str(question.value)
    listing = [{"path": f"{'ab'[n % 2]}/{n}.png", "taken": str(DAYS[n])} for n in range(40)]
    for at, row in enumerate(listing):
        save_image(tmp_path / "photos" / row["path"], np.full((4, 4, 3), at))
    write_rows(tmp_path / "photos/list.csv", listing)
    with pytest.raises(CalibrantError, match=r"data\.time_column: taken"):
        split(tmp_path / "photos")
    latest = split(tmp_path / "photos", time_column="taken")[2].inputs[:, 0, 0, 0]
    assert {*latest} == {*np.argsort(DAYS[:40])[-8:]}


def test_an_address_that_goes_with_the_group_is_dropped_without_a_question(tmp_path):
    rows = rows_with(patient=lambda at: at // 4, email=lambda at: f"n{at // 4}@example.org")
    train = split(write_rows(tmp_path / "a.csv", rows), modality="point", group_column="patient")[0]
    assert "example" not in train.columns


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%d %B %Y",
        "%b %d %Y",
        "%Y%m%d",
        "%Y-%m-%dT08:00:00+02:00",
        "%-m/%-d/%Y 1:05 PM",
        "%d-%b-%y",
        "%d%b%Y",
        "%Y年%m月%d日",
        "%Y%m%dT0900",
        "%s",
    ],
)
def test_the_latest_rows_validate_and_test_however_dates_are_spelt(tmp_path, form):
    found = row_numbers(tmp_path, rows_with(day=lambda at: f"{DAYS[at]:{form}}"), time_column="Day")
    assert found == [sorted(each) for each in np.split(np.argsort(DAYS), [120, 160])]


def test_a_day_is_never_cut_in_two_and_neither_is_a_group(tmp_path):
    rows = rows_with(day=lambda at: at // 30, patient=lambda at: (at + 7) // 20)
    assert [
        each[0] for each in row_numbers(tmp_path, rows, time_column="day", independent=True)
    ] == [0, 120, 150]
    sets = row_numbers(tmp_path, rows, time_column="day", group_column="patient")
    assert sum(len({(row + 7) // 20 for row in each}) for each in sets) == 11
    assert max(sets[0]) < min(sets[1]) < min(sets[2])


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (
            lambda at: f"{at % 12 + 1}/{at % 7 + 1}/2020",
            "whether 1/1/2020 has the day or the month",
        ),
        (lambda at: ["13/1/2020", "1/13/2020"][at % 2], "row 2 has the day first"),
        (lambda at: "" if at == 5 else DAYS[at], "row 7 has no time"),
        (lambda at: "soon" if at == 5 else DAYS[at], "row 7: 'soon' is no date"),
        (lambda _: DAYS[0], "too few different times"),
    ],
)
def test_times_that_give_no_order_are_refused(tmp_path, cell, words):
    with pytest.raises(CalibrantError, match=words):
        row_numbers(tmp_path, rows_with(day=cell), time_column="day")
