"""Which preset `init --data` picks."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from calibrant.data.sources.modality import modality_of
from tests.support.data_files import random_cifar, write_parquet
from tests.support.own_tables import staff, write_files

ROWS = np.arange(80)
LABELS = np.where(ROWS % 2, "good", "bad")
SHORT = [f"where is order {at}" for at in ROWS]
LONG = [f"order {at} came late, and " + "nobody answered the telephone all day " * 3 for at in ROWS]
TABLES = {
    "numbers and categories": (staff(80), "point"),
    "a column of names": (staff(80).assign(name=[f"Passenger no. {at}" for at in ROWS]), "point"),
    "a number called content": (staff(80).rename(columns={"pay": "content"}), "point"),
    "only categories": (staff(80)[["sector", "label"]], "point"),
    "texts": (pd.DataFrame({"text": SHORT, "label": LABELS}), "text"),
    "texts without blanks": (
        pd.DataFrame({"Text": [f"订单{at}" for at in ROWS], "label": LABELS}),
        "text",
    ),
    "texts by another name": (pd.DataFrame({"id": ROWS, "query": SHORT, "intent": LABELS}), "text"),
    "texts among numbers": (staff(80).assign(Review=SHORT), "text"),
    "prose among numbers": (staff(80).assign(complaint=LONG), "text"),
    "a listing": (pd.DataFrame({"file": [f"a/{at}.jpg" for at in ROWS], "label": LABELS}), "image"),
}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("case", TABLES)
def test_a_table_in_a_file_or_a_folder(tmp_path, case, name):
    frame, expected = TABLES[case]
    write_files(tmp_path, {name: frame})
    assert (modality_of(tmp_path / name), modality_of(tmp_path)) == (expected, expected)


def test_images_and_arrays(tmp_path):
    for at in range(4):
        (tmp_path / f"photos/{at % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / f"photos/{at % 2}/{at}.png")
    staff().to_csv(tmp_path / "photos/notes.csv")
    write_parquet(tmp_path / "train.parquet", *random_cifar(10)[0])
    np.savez(tmp_path / "images.npz", x=np.zeros((9, 8, 8), np.uint8), y=np.arange(9))
    np.savez(tmp_path / "vectors.npz", x=np.zeros((9, 8)), y=np.arange(9))
    found = [
        modality_of(tmp_path / each)
        for each in ("photos", "train.parquet", "images.npz", "vectors.npz")
    ]
    assert found == ["image", "image", "image", "point"]


def test_every_reference_layout_gets_its_kind(reference_data):
    folder = reference_data.parent / "inputs/layouts"
    kinds = {"own-images": "image", "own-text": "text", "own-table": "point"}
    cases = json.loads((folder / "cases.json").read_text())
    readable = {name: each for name, each in cases.items() if not name.endswith(".arff")}
    wanted = {name: kinds[each["as"]] for name, each in readable.items() if each["as"] in kinds}
    assert {name: modality_of(folder / name) for name in wanted} == wanted
    assert modality_of(reference_data / "clinc/intents.csv.gz") == "text"


def test_init_says_which_it_picked(calibrant, tmp_path):
    write_files(tmp_path, {"a.csv": TABLES["texts"][0]})
    _, printed, _ = calibrant("init", tmp_path / "s", "--data", tmp_path / "a.csv")
    assert "from the preset own-text-frozen, since the data holds texts" in printed
    assert "frozen: true" in (tmp_path / "s/params.yaml").read_text()
