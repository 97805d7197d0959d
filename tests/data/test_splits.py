import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.data.plans import SplitPlan
from calibrant.data.preparation import conform, prepare_sets
from calibrant.data.splits import stratified_order
from calibrant.errors import CalibrantError
from calibrant.io.storage.samples import Samples

CLASSES = ("cat", "dog", "eel", "fox")
PLAN = {"held_out_classes": [], "validation_size": 40, "train_size": None, "split_seed": 0}


def numbered(first, counts):
    """Each image is one pixel that holds the sample's own number."""
    labels = np.repeat(np.arange(len(counts)), counts)
    pixels = np.arange(first, first + len(labels), dtype=np.uint8)
    return Samples(pixels.reshape(-1, 1, 1, 1), labels, CLASSES)


POOL, TEST = numbered(0, [80, 60, 40, 20]), numbered(200, [10, 10, 10, 10])


def split(test=TEST, **plan):
    return prepare_sets(SplitPlan(**PLAN | plan), POOL, test, {})


def numbers(samples):
    return set(samples.inputs.ravel().tolist())


def test_validation_is_stratified_and_disjoint_from_training_and_test():
    sets = split()
    assert np.bincount(sets["validation"].labels).tolist() == [16, 12, 8, 4]
    assert numbers(sets["train"]) == set(range(200)) - numbers(sets["validation"])
    assert numbers(sets["test"]) == set(range(200, 240))
    assert np.array_equal(sets["train"].labels, POOL.labels[sets["train"].inputs.ravel()])


def test_validation_depends_on_its_seed_and_on_neither_test_data_nor_train_size():
    first = numbers(split()["validation"])
    assert first == numbers(split(numbered(240, [1, 2, 3, 4]), train_size=50)["validation"])
    assert first == numbers(split(validation_size=0.2)["validation"])
    assert first != numbers(split(split_seed=1)["validation"])


def test_a_smaller_training_set_is_stratified_too():
    assert np.bincount(split(train_size=50)["train"].labels).tolist() == [20, 15, 10, 5]


@given(st.lists(st.integers(0, 40), min_size=1, max_size=6).filter(sum), st.integers(0, 2**32 - 1))
def test_every_prefix_holds_the_classes_in_proportion(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    order = stratified_order(labels, seed)
    assert sorted(order) == list(range(len(labels)))
    seen = np.cumsum(np.eye(len(counts))[labels[order]], axis=0)
    due = np.outer(np.arange(1, len(labels) + 1), counts) / len(labels)
    # Each class is within half a sample of one common quota, so the total is within K/2.
    assert np.all(
        np.abs(seen - due) <= 0.5 + len(counts) / 2 * np.array(counts) / len(labels) + 1e-9
    )


def test_files_written_twice_have_the_same_bytes(tmp_path, monkeypatch):
    split()["validation"].save(tmp_path / "first.npz")
    monkeypatch.setattr(time, "time", lambda: 2e9)
    split()["validation"].save(tmp_path / "elsewhere/second.npz")
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "elsewhere/second.npz").read_bytes()


@pytest.mark.parametrize("held_out", [[1], ["dog"]])
def test_held_out_classes_become_an_ood_set_of_test_samples(held_out):
    sets = split(held_out_classes=held_out)
    assert numbers(sets["ood-held_out"]) == set(range(210, 220))
    assert sets["train"].classes == ("cat", "eel", "fox")
    assert sets["test"].labels.tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert not (numbers(sets["train"]) | numbers(sets["validation"])) & set(range(80, 140))


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"validation_size": 200}, r"data\.validation_size"),
        ({"train_size": 161}, r"data\.train_size.*160"),
        ({"train_size": 2}, "is left with no training sample"),
        ({"held_out_classes": [4]}, "no class 4. The last is 3"),
        ({"held_out_classes": ["dgo"]}, "Did you mean 'dog'"),
        ({"held_out_classes": [0, 1, 2]}, "needs two"),
    ],
)
def test_an_impossible_split_names_its_key(plan, words):
    with pytest.raises(CalibrantError, match=words):
        split(**plan)


def test_ood_images_get_the_size_and_channels_of_the_training_images():
    red = Samples(np.tile(np.uint8([200, 0, 0]), (2, 32, 32, 1)))
    grey = Samples(np.full((1, 4, 6, 1), 9, np.uint8))
    # ITU-R 601 gives red a weight of 0.299.
    assert np.array_equal(conform(red, grey).inputs, np.full((2, 4, 6, 1), 60))
    assert np.array_equal(conform(grey, red).inputs, np.full((1, 32, 32, 3), 9))
