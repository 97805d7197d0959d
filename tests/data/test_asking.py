"""Layouts and labels that could be read in two ways."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from calibrant.data.reading import read_data, read_ood
from calibrant.errors import CalibrantError
from tests.support.data_files import noise_images, write_parquet
from tests.support.own_files import save_image, write_photos


def lay_out(root, *folders):
    for folder in folders:
        for at, image in enumerate(noise_images(3, (4, 4, 3))):
            save_image(root / folder / f"{folder.replace('/', '-')}{at}.png", image)
    return root


def labelled(path, split="train", **options):
    found = read_data("own", path, **options)[split]
    return {
        name: found.classes[label] for name, label in zip(found.names, found.labels, strict=True)
    }


def test_nested_folders_are_asked_about_or_remarked_on_and_a_key_picks_the_level(tmp_path):
    lay_out(tmp_path, "fruit/apple/red", "fruit/pear", "veg/leek")
    with pytest.raises(CalibrantError, match=r"innermost   # the classes are leek, pear, red"):
        read_data("own", tmp_path)
    inner = read_data("own", tmp_path, class_folder="innermost")["test"]
    assert (inner.classes, inner.notes) == (("leek", "pear", "red"), ())
    lay_out(tmp_path, "fruit")  # A folder with images of its own is no mere group.
    found = read_data("own", tmp_path)["test"]
    assert found.classes == ("fruit", "veg")
    assert "For the 4 innermost ones (fruit, leek, pear" in found.notes[0]


@pytest.mark.parametrize(
    "folders",
    [
        ("train/cat", "train/dog", "eval/cat", "eval/dog"),
        ("cat/train", "dog/train", "cat/test", "dog/test"),
    ],
)
def test_splits_are_not_taken_for_classes(tmp_path, folders):
    found = labelled(lay_out(tmp_path, *folders), "test")
    assert sorted(found.values()) == ["cat"] * 3 + ["dog"] * 3
    assert not any("train" in name for name in found)


def test_an_unknown_folder_beside_train_and_a_flat_validation_folder_stop(tmp_path):
    with pytest.raises(CalibrantError, match=r"(?s)later, train may be splits.*class_folder"):
        labelled(lay_out(tmp_path / "a", "train/cat", "train/dog", "later/cat", "later/dog"))
    with pytest.raises(CalibrantError, match="val has images, but no folder for each class"):
        labelled(lay_out(tmp_path / "b", "train/cat", "train/dog", "val"))


def test_a_listing_gives_the_labels_and_must_agree_with_class_folders(tmp_path):
    lay_out(tmp_path, "images")
    lines = "".join(f"images{at}.png;{name}\n" for at, name in enumerate(["owl", "cat", "owl"]))
    (tmp_path / "labels.csv").write_text(f"File;Label\n{lines}")
    expected = {"labels.csv, row 2": "owl", "labels.csv, row 3": "cat"}
    assert {*expected.items()} < {*(labelled(tmp_path) | labelled(tmp_path, "test")).items()}
    (tmp_path / "more").mkdir()
    (tmp_path / "images/images2.png").rename(tmp_path / "more/images2.png")
    with pytest.raises(CalibrantError, match=r"(?s)other classes than.*data\.label_column: Label"):
        labelled(tmp_path)
    assert {*read_data("own", tmp_path, label_column="Label")["test"].classes} == {"owl", "cat"}
    (tmp_path / "more/images2.png").unlink()
    with pytest.raises(CalibrantError, match=r"row 4: the image 'images2\.png' does not exist"):
        labelled(tmp_path)


def test_a_listing_without_a_header_asks_which_column(tmp_path):
    lay_out(tmp_path, "all")
    lines = (f"all/all{at}.png, {at}, {at // 2}" for at in range(3))
    (tmp_path / "train.txt").write_text("\n".join(lines))
    with pytest.raises(CalibrantError, match=r"label_column: 3 .*\n  data\.label_column: 2 "):
        labelled(tmp_path)
    assert read_data("own", tmp_path, label_column=3)["test"].classes == ("0", "1")


def test_a_key_recuts_a_validation_split_and_parquet_has_one_too(tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        write_photos(tmp_path / "a" / split, 2, seed)
        write_parquet(tmp_path / f"b/{split}.parquet", noise_images(4), [0, 1] * 2)
    recut = read_data("own", tmp_path / "a", validation_split="recut", image_size=4)["train"]
    assert (len(recut), recut.is_validation) == (12, None)
    for options in ({}, {"validation_split": "own"}):
        assert read_data("own", tmp_path / "b", **options)["train"].is_validation.sum() == 4
    # A built-in set keeps the splits that its published figures were measured on.
    assert read_data("imagenet", tmp_path / "b")["train"].is_validation is None


def texts(folder, labels, header="text,label"):
    (folder / "a.csv").write_text(
        "\n".join([header, *(f"so {n},{each}" for n, each in enumerate(labels * 5))])
    )
    return folder / "a.csv"


def test_minus_one_is_asked_about_unless_it_lies_on_a_scale(tmp_path):
    for scale in ([-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2]):
        assert len(read_data("own", texts(tmp_path, scale))["test"].classes) == len(scale)
    file = texts(tmp_path, [0, 1, -1, 2])
    with pytest.raises(CalibrantError, match=r"(?s)row 4: the label is -1.*unlabelled: \[-1\]"):
        labelled(file)
    assert {*labelled(file, unlabelled=[-1]).values()} == {"0", "1", "2"}
    assert "-1" in labelled(file, unlabelled=[]).values()
    file = texts(tmp_path, ["0,train", "1,train", "-1,test"], "text,label,split")
    assert "test split has no labels" in read_data("own", file)["test"].notes[0]
    assert len(labelled(file)) == 8


def test_two_columns_of_labels_are_asked_about_unless_one_is_called_label(tmp_path):
    with pytest.raises(CalibrantError, match=r"label_column: target .*\n.*label_column: category"):
        labelled(texts(tmp_path, ["a,x", "b,y"], "text,target,category"))
    assert {*labelled(texts(tmp_path, ["x,a", "y,b"], "text,category,label")).values()} == {*"ab"}


def test_joined_labels_a_missing_header_and_gzip(tmp_path):
    file = texts(tmp_path, ["bill", "ship", "bill#ship"])
    (packed := tmp_path / "packed").mkdir()
    (packed / "a.csv.gz").write_bytes(gzip.compress(file.read_bytes()))
    assert "look like several classes each: bill#ship" in read_data("own", packed)["test"].notes[0]
    for labels in (["good", "bad"], [0, 1]):
        with pytest.raises(CalibrantError, match="no header was found"):
            labelled(texts(tmp_path, labels, header=""))
        assert len(labelled(tmp_path / "a.csv", text_column=1, label_column=2)) == 8


def test_sixteen_bits_are_scaled_and_a_turned_tiff_is_upright(tmp_path):
    upright = noise_images(1, (6, 4, 1))[0]
    for name in ("a.png", "b.tif"):
        Image.fromarray(upright[..., 0].astype(np.uint16) * 257).save(tmp_path / name)
    (exif := Image.Exif())[0x0112] = 6
    for name, compression in (("c.tif", "raw"), ("d.tif", "tiff_lzw")):
        save_image(tmp_path / name, np.rot90(upright[..., 0]), exif=exif, compression=compression)
    assert np.array_equal(read_ood("far", tmp_path, "ood.far").inputs, [upright] * 4)


def test_a_listing_that_is_not_followed_is_pointed_out(tmp_path):
    lay_out(tmp_path, "cat", "dog")
    rows = (f"{name}/{name}{at}.png,{at},x" for name in ("cat", "dog") for at in range(3))
    (tmp_path / "more.csv").write_text("\n".join(["file,ripeness,shop", *rows]))
    found = read_data("own", tmp_path)["test"]
    assert found.classes == ("cat", "dog")
    assert any("from more.csv, set data.label_column" in note for note in found.notes)


@pytest.mark.parametrize("packing", ["tar", "gztar", "zip"])
def test_an_archive_of_ones_own_images_is_to_be_unpacked(tmp_path, packing):
    archive = shutil.make_archive(tmp_path / "a", packing, lay_out(tmp_path / "a", "cat", "dog"))
    with pytest.raises(CalibrantError, match="your own data, unpack it"):
        read_data("own", Path(archive))


def test_annotations_that_are_no_table_are_asked_about(tmp_path):
    names = [file.name for file in lay_out(tmp_path, "north", "south").rglob("*.png")]
    (tmp_path / "about.json").write_text(json.dumps({"licence": "CC0"}))
    assert read_data("own", tmp_path)["train"].classes == ("north", "south")
    (tmp_path / "coco.json").write_text(json.dumps({"images": [{"file_name": n} for n in names]}))
    with pytest.raises(CalibrantError, match=r"coco\.json names the images"):
        read_data("own", tmp_path)
    assert read_data("own", tmp_path, class_folder="outermost")["train"].classes[0] == "north"


@pytest.mark.parametrize("labels", [("1", "2", "unknown"), ("cat", "dog", "Unlabeled")])
def test_a_word_for_no_label_is_asked_about(tmp_path, labels):
    rows = (f"text number {n},{labels[n % 3]}\n" for n in range(60))
    (file := tmp_path / "a.csv").write_text("text,label\n" + "".join(rows))
    with pytest.raises(CalibrantError, match=r"data\.unlabelled"):
        read_data("own", file)
    assert read_data("own", file, unlabelled=[labels[2]])["train"].classes == labels[:2]
