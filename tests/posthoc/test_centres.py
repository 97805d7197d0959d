"""The default detector of an export gives no training sample away, and stays small."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.detectors import detectors


def blobs(labels, seed, means=0):
    centres = np.random.default_rng(means).normal(size=(10, 64))
    features = centres[labels] + np.random.default_rng(seed).normal(size=(len(labels), 64))
    logits = features @ np.random.default_rng(0).normal(size=(10, 64)).T / 8
    return Predictions(logits, labels=labels, features=features.astype(np.float32))


@pytest.mark.parametrize("sizes", [[100] * 3, [200, 1, 2], [3] * 10, [9, 9, 25]])
@pytest.mark.parametrize("copies", [1, 12])
def test_no_centre_is_near_a_sample_even_of_tiny_classes_or_of_copies(sizes, copies):
    train = blobs(np.repeat(np.arange(len(sizes)), sizes), 0)
    train = train.take(np.arange(sum(sizes)).repeat(copies))
    state = detectors()["combined_centres"].fit(train, blobs(np.arange(50) % 3, 1))
    units = train.features / np.linalg.norm(train.features, axis=1, keepdims=True)
    assert len(state["centres.train"]) <= sum(sizes) / 10
    assert np.linalg.norm(units[:, None] - state["centres.train"], axis=2).min() > 0.3
    projected = (units - state["rmds.centre"]) @ state["rmds.axes"]
    assert np.linalg.norm(projected[:, None] - state["rmds.means"], axis=2).min() > 1e-4


def test_its_size_is_bounded_and_it_catches_what_combined_does():
    train, validation = blobs(np.arange(45_000) % 10, 0), blobs(np.arange(300) % 10, 1)
    known, strange = blobs(np.arange(300) % 10, 2), blobs(np.arange(300) % 10, 3, means=1)
    found = {}
    for name in ("combined", "combined_centres"):
        state = (detector := detectors()[name]).fit(train, validation)
        scores = np.concatenate([detector.score(state, ScoredSet(s)) for s in (known, strange)])
        found[name] = roc_auc_score(np.arange(600) >= 300, scores)
    assert len(state["centres.train"]) <= 2010
    assert found["combined_centres"] > found["combined"] - 0.005 > 0.9
