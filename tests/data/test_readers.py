import pickle

import numpy as np
import pytest
import torchvision

from calibrant.data.reading import read_data, read_ood
from calibrant.errors import CalibrantError
from tests.support.data_files import (
    cifar_members,
    noise_images,
    random_cifar,
    write_archive,
    write_folder,
    write_parquet,
    write_svhn,
)
from tests.support.studies import ROOT


def assert_holds(found, train, test):
    for samples, (images, labels) in zip(found.values(), (train, test), strict=True):
        assert samples.inputs.dtype == np.uint8
        assert np.array_equal(samples.inputs, images)
        assert np.array_equal(samples.labels, labels)


@pytest.mark.parametrize("classes", [10, 100])
@pytest.mark.parametrize("form", ["archive", "folder with the archive", "unpacked", "its parent"])
def test_cifar_in_each_form(tmp_path, classes, form):
    train, test = random_cifar(classes)
    members = cifar_members(classes, train, test)
    if "archive" in form:
        path = write_archive(tmp_path / f"cifar-{classes}-python.tar.gz", members)
    else:
        (path,) = write_folder(tmp_path, members).iterdir()
    found = read_data(f"cifar{classes}", path if form in ("archive", "unpacked") else tmp_path)
    assert_holds(found, train, test)
    assert found["train"].classes[3] == "class_3"


def test_cifar_and_svhn_read_as_torchvision_reads_them(tmp_path, monkeypatch):
    """All three share one folder, as in a torchvision root."""
    for classes in (10, 100):
        write_folder(tmp_path, cifar_members(classes, *random_cifar(classes)))
    for split, (images, digits) in zip(("train", "test"), random_cifar(10), strict=True):
        write_svhn(tmp_path / f"{split}_32x32.mat", images, digits)
    for module in (torchvision.datasets.cifar, torchvision.datasets.svhn):
        monkeypatch.setattr(module, "check_integrity", lambda *_: True)

    for name in ("CIFAR10", "CIFAR100"):
        theirs = [getattr(torchvision.datasets, name)(tmp_path, train) for train in (True, False)]
        assert_holds(read_data(name.lower(), tmp_path), *((s.data, s.targets) for s in theirs))
    theirs = [torchvision.datasets.SVHN(tmp_path, split) for split in ("train", "test")]
    expected = ((each.data.transpose(0, 2, 3, 1), each.labels) for each in theirs)
    assert_holds(read_data("svhn", tmp_path), *expected)


@pytest.mark.parametrize(
    "columns", [("image", "label"), ("img", "label"), ("img", "fine_label"), ("Image", "Label")]
)
def test_parquet_shards_in_the_hugging_face_layouts(tmp_path, columns):
    train, test = random_cifar(10)
    files = {
        "train-00000-of-00002": (train[0][:7], train[1][:7]),
        "train-00001-of-00002": (train[0][7:], train[1][7:]),
        "test-00000-of-00001": test,
    }
    for name, (images, labels) in files.items():
        path = tmp_path / f"plain_text/{name}.parquet"
        write_parquet(path, images, labels, list("abcdefghij"), columns, coarse_label=labels // 5)
    found = read_data("cifar10", tmp_path)
    assert_holds(found, train, test)
    assert found["test"].classes == tuple("abcdefghij")


def test_parquet_in_split_folders_without_class_names(tmp_path):
    grey = noise_images(3, (5, 4, 1))
    for split in ("train", "test"):
        write_parquet(tmp_path / split / "0000.parquet", grey, [0.0, 2.0, 1.0])
    found = read_data("own", tmp_path)
    assert_holds(found, (grey, [0, 2, 1]), (grey, [0, 2, 1]))
    assert found["train"].classes == ("0", "1", "2")


def test_an_ood_set_may_be_one_unlabelled_file_of_any_name(tmp_path):
    images = noise_images(3)
    for path in (
        write_parquet(tmp_path / "a.bin", images),
        write_svhn(tmp_path / "b.mat", images, [0] * 3),
    ):
        found = read_ood("other", path, "ood.other")
        assert np.array_equal(found.inputs, images)
        assert found.labels is None


def test_the_digits_are_cut_in_two():
    from sklearn.datasets import load_digits

    found = read_data("digits", ROOT / "data/sources/digits.yaml")
    both = np.concatenate([np.c_[s.inputs.reshape(len(s), -1), s.labels] for s in found.values()])
    original = load_digits()
    expected = np.c_[np.round(original.data * 255 / 16), original.target]
    assert sorted(both.tolist()) == sorted(expected.tolist())


def _files(folder):
    train, test = random_cifar(10)
    return {
        "archive": write_archive(folder / "cifar.tar.gz", cifar_members(10, train, test)),
        "matlab": write_svhn(folder / "test_32x32.mat", *test),
        "parquet": write_parquet(folder / "test.parquet", *test),
    }


def _flip_middle(content):
    middle = len(content) // 2
    return (
        content[:middle]
        + bytes(255 - b for b in content[middle : middle + 64])
        + content[middle + 64 :]
    )


@pytest.mark.parametrize("kind", ["archive", "matlab", "parquet"])
@pytest.mark.parametrize(
    "damage",
    [lambda c: c[: len(c) // 2], lambda c: b"", lambda c: b"<html>Not found</html>", _flip_middle],
    ids=["cut short", "empty", "an error page", "bytes changed"],
)
def test_a_corrupt_file_is_named(tmp_path, kind, damage):
    path = _files(tmp_path)[kind]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(CalibrantError, match=f"{path.name}.* corrupt"):
        read_ood("other", path, "ood.other")


def test_a_cifar_file_cannot_run_code(tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "marker"), "w")

    members = cifar_members(10, *random_cifar(10))
    members["cifar-10-batches-py/data_batch_3"] = pickle.dumps(Opens())
    with pytest.raises(CalibrantError, match=r"data_batch_3 is corrupt.*asks to run"):
        read_data("cifar10", write_folder(tmp_path, members))
    assert not (tmp_path / "marker").exists()


def test_a_missing_cifar_batch_is_named(tmp_path):
    members = cifar_members(10, *random_cifar(10))
    del members["cifar-10-batches-py/data_batch_4"]
    with pytest.raises(CalibrantError, match="lacks the file data_batch_4"):
        read_data("cifar10", write_folder(tmp_path, members))


def test_one_cifar_is_not_taken_for_the_other(tmp_path):
    path = write_archive(tmp_path / "cifar.tar.gz", cifar_members(10, *random_cifar(10)))
    with pytest.raises(CalibrantError, match="has 10 classes, and cifar100 has 100"):
        read_data("cifar100", path)


PAIR = noise_images(2)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("train.parquet", {"labels": [0, None]}, "row 1: the label is None"),
        ("train.parquet", {"labels": [0, -1]}, "row 1: the label is -1"),
        ("train.parquet", {"labels": [0.5, 1]}, "row 0: the label is 0.5"),
        ("train.parquet", {"labels": [0, 2], "names": ["a", "b"]}, "row 1: the label is 2"),
        ("train.parquet", {"labels": None}, "needs a column named label"),
        ("train.parquet", {"images": [PAIR[0], b"text"]}, "row 1: the image is corrupt"),
        ("train.parquet", {"names": ["b", "a"]}, "list different classes"),
        ("train-00001-of-00003.parquet", {}, "is one of 3 files, but 1"),
        ("data.parquet", {}, "no file with `train` in its name"),
    ],
)
def test_faults_in_parquet_are_named(tmp_path, name, content, words):
    write_parquet(tmp_path / "test.parquet", PAIR, [0, 1], ["a", "b"])
    write_parquet(tmp_path / name, **{"images": PAIR, "labels": [0, 1], **content})
    with pytest.raises(CalibrantError, match=words):
        read_data("own", tmp_path)


def test_two_sets_in_one_folder_are_not_mixed(tmp_path):
    for folder in ("cropped_digits", "full_numbers"):
        write_parquet(tmp_path / folder / "test.parquet", PAIR)
    with pytest.raises(CalibrantError, match=r"cropped_digits and .*full_numbers both hold"):
        read_ood("svhn", tmp_path, "ood.svhn")


@pytest.mark.slow
def test_real_cifar_and_svhn(reference_data, tmp_path):
    found = read_data("cifar10", reference_data / "cifar10")
    assert np.bincount(found["test"].labels).tolist() == [1000] * 10
    assert found["train"].classes[:2] == ("airplane", "automobile")
    # The channel means that are commonly used to normalise CIFAR-10.
    means = found["train"].inputs.mean(axis=(0, 1, 2)) / 255
    assert means == pytest.approx([0.4914, 0.4822, 0.4465], abs=0.005)
    pairs = [(each.inputs[::50], each.labels[::50]) for each in found.values()]
    archive = write_archive(tmp_path / "cifar.tar.gz", cifar_members(10, *pairs))
    assert_holds(read_data("cifar10", archive), *pairs)
    assert read_ood("svhn", reference_data / "svhn", "ood.svhn").inputs.shape == (10_000, 32, 32, 3)
