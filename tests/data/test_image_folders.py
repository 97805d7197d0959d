import shutil
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image

from calibrant.data.checks import data_notes
from calibrant.data.plans import SplitPlan
from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import read_data, read_ood
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from tests.support.data_files import noise_images, write_parquet
from tests.support.own_files import save_image, write_photos

PLAN = SplitPlan(held_out_classes=[], validation_size=0.25, train_size=None, split_seed=0)


def prepared(folder, **options):
    found = read_data("own", folder, image_size=8, **options)
    return prepare_sets(PLAN, found["train"], found["test"], {})


def test_a_folder_a_class_is_cut_in_proportion(tmp_path):
    sets = prepared(
        write_photos(tmp_path / "wrapper/photos").parent, test_size=0.5, independent=True
    )
    assert sets["train"].classes == ("blue", "green", "red")
    counts = {name: np.bincount(each.labels).tolist() for name, each in sets.items()}
    assert counts == {"train": [3] * 3, "validation": [1] * 3, "test": [4] * 3}
    assert len({name for each in sets.values() for name in each.names}) == 24
    brightest = sets["test"].inputs.mean(axis=(1, 2)).argmax(axis=1)
    assert np.array_equal(brightest, 2 - sets["test"].labels)
    assert data_notes(sets) == []


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (("Train", "val", "test"), {"train": "Train", "validation": "val", "test": "test"}),
        (
            ("seg_train", "seg_test"),
            {"train": "seg_train", "validation": "seg_train", "test": "seg_test"},
        ),
        (("train", "val"), {"train": "train", "validation": "train", "test": "val"}),
    ],
)
def test_split_folders_are_kept(tmp_path, folders, expected):
    for seed, name in enumerate(folders):
        write_photos(tmp_path / name, 4, seed)
    for split, samples in prepared(tmp_path).items():
        assert {name.partition("/")[0] for name in samples.names} == {expected[split]}


def test_among_other_classes_train_is_a_class(tmp_path):
    (write_photos(tmp_path) / "red").rename(tmp_path / "train")
    assert prepared(tmp_path)["train"].classes == ("blue", "green", "train")


def test_flat_folders_with_the_words_of_two_splits_are_classes(tmp_path):
    (write_photos(tmp_path) / "red").rename(tmp_path / "bullet_train")
    (tmp_path / "green").rename(tmp_path / "test_tube")
    assert prepared(tmp_path)["train"].classes == ("blue", "bullet_train", "test_tube")


def test_split_folders_that_were_unpacked_twice_are_read(tmp_path):
    for seed, name in enumerate(("seg_train", "seg_test")):
        write_photos(tmp_path / name / name, 4, seed)
    sets = prepared(tmp_path)
    assert (sets["test"].classes, len(sets["test"])) == (("blue", "green", "red"), 12)
    assert data_notes(sets) == []


def test_two_folders_of_one_split_are_refused(tmp_path):
    for name in ("train", "test", "test_blurred"):
        write_photos(tmp_path / name, 2)
    with pytest.raises(CalibrantError, match="test and test_blurred could each be the test split"):
        prepared(tmp_path)


def test_grey_transparent_and_rotated_images_look_as_a_viewer_shows_them(tmp_path):
    upright = noise_images(1, (6, 4, 3))[0]
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    save_image(tmp_path / "a.png", np.rot90(upright), exif=exif)
    save_image(tmp_path / "b.png", upright[..., 0])
    save_image(tmp_path / "c.png", np.dstack([upright, np.zeros((6, 4))]))
    save_image(tmp_path / "d", upright, format="BMP")
    expected = [upright, upright[..., :1].repeat(3, axis=2), np.full((6, 4, 3), 255), upright]
    assert np.array_equal(read_ood("far", tmp_path, "ood.far").inputs, expected)


def test_an_image_is_the_same_as_test_and_as_ood_data(tmp_path):
    write_photos(tmp_path / "train", 2), write_photos(tmp_path / "test", 2, seed=1)
    test = read_data("own", tmp_path, image_size=12)["test"]
    assert np.array_equal(read_ood("far", tmp_path, "ood", shape=(12, 12, 3)).inputs, test.inputs)


def test_parquet_may_mix_sizes(tmp_path):
    write_parquet(tmp_path / "all.parquet", [*noise_images(5), *noise_images(5)[:, :9]], [0, 1] * 5)
    assert read_data("own", tmp_path)["train"].inputs.shape == (8, 224, 224, 3)


def test_what_is_not_read_repeated_or_too_small_is_reported(tmp_path):
    for seed, split in enumerate(("train", "test")):
        write_photos(tmp_path / split, 4, seed)
    (tmp_path / "train/red/Thumbs.db").write_bytes(b"\0")
    (tmp_path / "train/empty").mkdir()
    save_image(tmp_path / "train/loose.png", noise_images(1)[0])
    save_image(tmp_path / "train/rare/0.png", noise_images(1, seed=1)[0])
    shutil.copy(tmp_path / "train/rare/0.png", tmp_path / "test/red/copy.png")
    assert data_notes(prepared(tmp_path)) == [
        "Not read (no image): train/red/Thumbs.db.",
        "Not read (in no class's folder): train/loose.png.",
        "Not read (a folder without images): train/empty.",
        "1 of the 13 samples in test also occur in train, and are kept: "
        "test/red/copy.png = train/rare/0.png.",
        "Classes with no sample in validation, and how many they have in all: 'rare' (1).",
        "Classes with no sample in test, and how many they have in all: 'rare' (1).",
    ]


def claiming(side):
    """A PNG's header alone."""
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = (header, b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda _: b"", "corrupt"),
        (lambda good: good[:100], "corrupt"),
        (lambda _: claiming(10_000), "limit of 80,000,000 pixels"),
        (lambda _: claiming(100_000), "limit of 80,000,000 pixels"),
    ],
)
def test_an_image_that_cannot_be_used_is_named(tmp_path, content, words):
    file = write_photos(tmp_path, 4) / "red/3.png"
    file.write_bytes(content(file.read_bytes()))
    with pytest.raises(CalibrantError, match=f"red/3.png: .*{words}"):
        prepared(tmp_path)


def test_images_without_classes_and_linked_folders_are_refused(tmp_path):
    write_photos(tmp_path / "all", 2)
    with pytest.raises(CalibrantError, match="a folder for each class"):
        prepared(tmp_path / "all/red")
    (tmp_path / "all/pink").symlink_to(tmp_path / "all/red")
    with pytest.raises(CalibrantError, match="pink is a link to a folder"):
        prepared(tmp_path / "all")


def test_a_set_larger_than_memory_is_never_held_whole(tmp_path, monkeypatch):
    folder = write_photos(tmp_path / "photos", 40)

    def through_the_stages(name):
        for split, samples in read_data("own", folder, image_size=256).items():
            samples.save(tmp_path / f"{split}.npz")
        raw = [Samples.load(tmp_path / f"{split}.npz") for split in ("train", "test")]
        sets = prepare_sets(PLAN, *raw, {})
        data_notes(sets)
        sets["train"].without_origin().save(tmp_path / name)

    through_the_stages("in memory.npz")
    monkeypatch.setenv("CALIBRANT_SET_MEMORY", "1")
    monkeypatch.setattr("calibrant.io.storage.lazy_rows.BYTES_AT_A_TIME", 1 << 19)

    def peak():
        tracemalloc.start()
        through_the_stages("on disk.npz")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    # Now and then, paths make Python rebuild its table of names, which takes as much by itself.
    limit = 120 * 256 * 256 * 3 / 6
    assert peak() < limit or peak() < limit
    assert (tmp_path / "on disk.npz").read_bytes() == (tmp_path / "in memory.npz").read_bytes()
    count, *shape = np.load(tmp_path / "on disk.npz")["inputs"].shape
    assert (count, shape) == (pytest.approx(72, abs=8), [256, 256, 3])
