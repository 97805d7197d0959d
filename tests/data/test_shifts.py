"""Expected values follow from Hendrycks and Dietterich's constants."""

import colorsys
import io

import numpy as np
import pytest
from PIL import Image

from calibrant.data.shifted_sets import shifted_sets
from calibrant.data.shifts import corrupted
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples
from calibrant.study.import_graph import ImportGraph
from calibrant.study.plans import split_plan
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.study import load_study
from tests.support.data_files import encode_png, noise_images, write_parquet
from tests.support.studies import ROOT

NAMES = sorted(Catalogue(ImportGraph(ROOT), "data.shifts").names)
CLASSES = ("cat", "dog", "owl")
TEST = Samples(noise_images(30, (8, 8, 3)), np.arange(30) % 3, CLASSES)


def made(images, name, severity):
    return np.asarray(corrupted(images, name, severity)).astype(float)


def flat(value, side):
    return np.full((128 * 128 // side**2 * 4, side, side, 3), value, np.uint8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(32, 32, 3), (65, 80, 3), (28, 28, 1)])
def test_each_grows_with_its_severity_and_is_the_same_however_it_is_read(name, shape):
    images = noise_images(6, shape) // 2 + 30
    before = images.copy()
    changes = [np.abs(made(images, name, s) - images).mean() for s in (1, 3, 5)]
    assert 0 < changes[0] < changes[1] < changes[2]
    lazy = corrupted(images, name, 2)
    assert (np.asarray(lazy).shape, np.asarray(lazy).dtype) == (images.shape, np.uint8)
    assert np.array_equal(lazy[np.array([4, 1])], np.asarray(lazy)[[4, 1]])
    assert np.array_equal(images, before)
    assert made(np.zeros((1, 1, 1, shape[2]), np.uint8), name, 5).shape == (1, 1, 1, shape[2])


@pytest.mark.parametrize(
    ("name", "side", "severity", "deviation"),
    [
        ("gaussian_noise", 64, 1, 0.04),
        ("gaussian_noise", 32, 5, 0.10),
        ("gaussian_noise", 128, 2, 0.12),
        ("shot_noise", 32, 3, (128 / 255 / 100) ** 0.5),
        ("shot_noise", 128, 1, (128 / 255 / 60) ** 0.5),
    ],
)
def test_the_noise_has_its_deviation(name, side, severity, deviation):
    found = made(flat(128, side), name, severity)
    assert (found.mean(), found.std() / 255) == pytest.approx((128, deviation), rel=0.01)
    assert not np.array_equal(found[0], found[1])


@pytest.mark.parametrize(("side", "share"), [(32, 0.07), (128, 0.27)])
def test_half_of_the_impulses_are_white(side, share):
    found = made(flat(128, side), "impulse_noise", 5)
    shares = [(found == value).mean() for value in (0, 255, 128)]
    assert shares == pytest.approx([share / 2, share / 2, 1 - share], rel=0.03)


def test_blur_spreads_a_point_as_a_gaussian_within_its_channel():
    image = np.zeros((1, 9, 9, 3), np.uint8)
    image[0, 4, 4, 1] = 255
    line = np.exp(-(np.arange(-4, 5) ** 2) / 2) / np.sqrt(2 * np.pi)
    found = made(image, "gaussian_blur", 5)[0]
    np.testing.assert_allclose(found[..., 1], 255 * np.outer(line, line), atol=0.51)
    assert not found[..., [0, 2]].any()


def test_contrast_shrinks_towards_each_channels_mean():
    image = np.uint8([[[[0, 10, 7], [200, 30, 7]]]])
    assert made(image, "contrast", 2).tolist() == [[[[50, 15, 7], [150, 25, 7]]]]


def test_brightness_is_added_in_hsv():
    image = noise_images(1, (5, 5, 3))
    image[0, 0, 0] = 0
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3) / 255]
    expected = 255 * np.array([colorsys.hsv_to_rgb(h, s, min(v + 0.3, 1)) for h, s, v in hsv])
    np.testing.assert_allclose(made(image, "brightness", 5).reshape(-1, 3), expected, atol=0.501)


def test_jpeg_and_pixelation_at_their_strongest():
    image = noise_images(1, (80, 80, 3))
    Image.fromarray(image[0]).save(file := io.BytesIO(), "JPEG", quality=7)
    assert np.array_equal(made(image, "jpeg", 5)[0], Image.open(file))
    blocks = image[0].reshape(20, 4, 20, 4, 3).mean(axis=(1, 3)).repeat(4, 0).repeat(4, 1)
    np.testing.assert_allclose(made(image, "pixelate", 5)[0], blocks, atol=1)


def cut(study, shift, held_out=(), test=TEST, classes=CLASSES):
    study.set("shift", {"s": shift})
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.root)
        shifts = split_plan(load_study(study.root)).shift
        return dict(shifted_sets(shifts, test, classes, list(held_out)))


def test_samples_bounds_a_corruption_and_keeps_the_classes_in_proportion(new_study):
    sets = cut(new_study, {"corruption": "contrast", "severities": [4, 2], "samples": 9})
    assert list(sets) == ["shift-s.2", "shift-s.4"]
    assert all(np.bincount(each.labels).tolist() == [3, 3, 3] for each in sets.values())


@pytest.mark.parametrize(
    "shift",
    [
        {"path": "c/fog.npy"},
        pytest.param({"path": "c", "corruption": "fog"}, marks=pytest.mark.slow),
    ],
)
def test_cifar_c_is_cut_by_severity_without_the_held_out_classes(new_study, shift):
    (folder := new_study.root / "c").mkdir()
    np.save(folder / "fog.npy", images := noise_images(30, (8, 8, 3)))
    np.save(folder / "labels.npy", np.tile(np.uint8([2, 0, 1, 1, 0, 2]), 5))
    sets = cut(new_study, shift, held_out=["dog"])
    assert len(sets) == 5
    assert np.array_equal(sets["shift-s.3"].inputs, images[[12, 13, 16, 17]])
    assert sets["shift-s.3"].labels.tolist() == [1, 0, 0, 1]
    with pytest.raises(CalibrantError, match="has 3 classes, and the study's data 4"):
        cut(new_study, shift, classes=(*CLASSES, "rat"))
    (folder / "fog.npy").write_bytes((folder / "fog.npy").read_bytes()[:999])
    with pytest.raises(CalibrantError, match="cut short"):
        cut(new_study, shift)
    (folder / "labels.npy").unlink()
    with pytest.raises(CalibrantError, match=r"labels\.npy is missing"):
        cut(new_study, shift)


@pytest.mark.parametrize("inside", ["", pytest.param("test/", marks=pytest.mark.slow)])
def test_a_users_classes_are_matched_by_name(new_study, inside):
    for name in ("Owl", "dog"):
        (folder := new_study.root / f"shop/{inside}{name}").mkdir(parents=True)
        (folder / "1.png").write_bytes(encode_png(noise_images(1, (20, 11, 3))[0]))
    (found,) = cut(new_study, {"path": "shop"}).values()
    assert (found.labels.tolist(), found.inputs.shape) == ([2, 1], (2, 8, 8, 3))
    folder.rename(folder.with_name("dogs"))
    with pytest.raises(
        CalibrantError, match=r"no classes of the study: 'dogs'. Did you mean 'dog'"
    ):
        cut(new_study, {"path": "shop"})


def test_a_files_own_order_of_classes_is_followed_and_bare_numbers_are_not_guessed(new_study):
    write_parquet(new_study.root / "a.parquet", noise_images(3), [0, 0, 1], ["owl", "cat", "rat"])
    assert cut(new_study, {"path": "a.parquet"})["shift-s"].labels.tolist() == [2, 2, 0]
    np.savez(new_study.root / "b.npz", x=noise_images(3), y=[2, 0, 2])
    with pytest.raises(CalibrantError, match=r"set shift\.s\.labels to indices"):
        cut(new_study, {"path": "b.npz"})
    found = cut(new_study, {"path": "b.npz", "labels": "indices"})
    assert found["shift-s"].labels.tolist() == [2, 0, 2]


def test_texts_take_a_table_and_images_do_not(new_study):
    (new_study.root / "new.csv").write_text("body;topic\nwoof;DOG\nhoot;owl\n")
    shift = {"path": "new.csv", "text_column": "body", "label_column": "topic"}
    found = cut(new_study, shift, test=Samples.of_texts(["purr"], np.array([0]), CLASSES))
    assert found["shift-s"].labels.tolist() == [1, 2]
    with pytest.raises(CalibrantError, match="holds texts, and the data images"):
        cut(new_study, shift)
