"""Copies are found, and independent samples are not taken for copies."""

import io

import numpy as np
import pytest
from PIL import Image

from calibrant.data import duplicates
from calibrant.data.duplicates import find_duplicates
from calibrant.data.neighbourhoods import neighbourhoods
from calibrant.io.storage.samples import Samples


def points(values):
    return Samples(np.float32(values), modality="point")


@pytest.mark.parametrize("dimensions", [1, 2, 3, 10, 400])
def test_independent_points_are_seldom_duplicates_in_any_dimension(dimensions):
    new, known = np.split(np.random.default_rng(0).normal(size=(2500, dimensions)), [500])
    found = find_duplicates(points(new), [points(known)])
    assert found.is_seen.mean() < 0.07
    assert len({*found.groups}) > 450


@pytest.mark.parametrize("copies", [1, 8, 50])
@pytest.mark.parametrize("at_a_time", [10_000, 1500])
def test_noisy_copies_are_found_among_fresh_points(copies, at_a_time, monkeypatch):
    monkeypatch.setattr(duplicates, "MOST_AT_A_TIME", at_a_time)
    random = np.random.default_rng(0)
    originals, fresh = random.normal(size=(4000 // copies, 10)), random.normal(size=(100, 10))

    def noisy(values, times):
        return np.repeat(values, times, axis=0) + random.normal(0, 0.01, (times * len(values), 10))

    new = np.r_[noisy(originals[:60], 1), noisy(fresh, 2)]
    found = find_duplicates(points(new), [points(noisy(originals, copies))])
    assert found.is_seen[:60].mean() > 0.9
    assert found.is_seen[60:].mean() < 0.03
    assert (found.groups[60::2] == found.groups[61::2]).mean() > 0.9
    assert not found.is_equal.any()


def test_a_photo_that_was_saved_again_is_a_duplicate():
    def picture(pixels, **options):
        Image.fromarray(pixels).resize((48, 48)).save(file := io.BytesIO(), **options)
        return np.asarray(Image.open(file))

    scenes = np.random.default_rng(0).integers(256, size=(120, 6, 6, 3), dtype=np.uint8)
    known = Samples(np.array([picture(each, format="png") for each in scenes[:100]]))
    new = Samples(np.array([picture(each, format="jpeg", quality=60) for each in scenes[80:]]))
    assert find_duplicates(new, [known]).is_seen.tolist() == [True] * 20 + [False] * 20


def test_a_text_with_another_signature_is_a_duplicate():
    words = np.random.default_rng(0).integers(3000, size=(120, 80))
    texts = [" ".join(f"w{each}" for each in row) for row in words]
    new = Samples.of_texts([f"{each.upper()}! Thanks" for each in texts[80:]])
    found = find_duplicates(new, [Samples.of_texts(texts[:100])])
    assert found.is_seen.tolist() == [True] * 20 + [False] * 20


@pytest.mark.parametrize("count", [0, 7, 19, 20, 1000])
def test_neighbourhoods_hold_each_point_once_and_are_at_least_half_full(count):
    found = list(neighbourhoods(np.random.default_rng(0).normal(size=(count, 3)), 19))
    assert sorted(np.concatenate(found)) == list(range(count))
    assert all(min(count, 10) <= len(each) <= 19 for each in found)
