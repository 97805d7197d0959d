"""Validation data that flatters is found out, by its accuracy or by its nearness."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_distances

from calibrant.analysis.likeness import likeness_sentence, measure_likeness
from calibrant.analysis.notes import overlap_notes
from calibrant.report.page.render import report_page
from calibrant.training.nearness import distances
from tests.support.exports import trained_study
from tests.support.saved import confident, evaluate, save_study
from tests.support.training import digits


@pytest.mark.parametrize(
    ("right", "words"), [(960, "flatters"), (790, "like enough"), (600, "is unlike")]
)
def test_a_gap_in_accuracy_beyond_chance_is_on_the_page(tmp_path, right, words):
    sets = {"validation": confident(2, right, 1000), "test": confident(2, 770, 1000)}
    evaluation = evaluate(save_study(tmp_path, {"vanilla": [sets]}))
    assert f"{words}" in (page := report_page(evaluation, tmp_path, {}))
    assert page.count(f"{right / 1000:.3f} on it and 0.770 on test data") == 1


def test_distances_are_cosine_distances_about_the_training_mean():
    train, others = np.random.default_rng(0).normal(5, size=(2, 50, 8)).astype(np.float32)
    expected = cosine_distances(others - train.mean(0), train - train.mean(0)).min(axis=1)
    np.testing.assert_allclose(np.sort(distances(train, others)), np.sort(expected), atol=1e-5)


@pytest.mark.parametrize("is_copied", [False, True])
def test_near_copies_of_training_samples_are_found_whatever_the_accuracy(tmp_path, is_copied):
    train = digits()["train"]
    validation, test = (digits()["validation"].take(np.arange(n, 200, 2)) for n in (0, 1))
    if is_copied:
        validation = train.take(np.arange(100))
        validation = replace(validation, inputs=validation.inputs ^ 1)
    sets = {"train": train, "validation": validation, "test": test}
    study, _ = trained_study(tmp_path, "vanilla", sets=sets)
    found, near = measure_likeness(study, "vanilla", 0), study.nearness("vanilla", 0)
    expected = roc_auc_score(np.arange(200) >= 100, np.r_[near["validation"], near["test"]])
    assert found.nearness == pytest.approx(expected)
    assert (found.differs_in_nearness, "flatters" in likeness_sentence(found)) == (is_copied,) * 2


def test_an_import_is_warned_of_a_small_gap_that_is_beyond_chance(tmp_path):
    sets = {"validation": confident(2, 10_000, 10_000), "test": confident(2, 9950, 10_000)}
    study = save_study(tmp_path, {"vanilla": [sets]})
    (study.folder / "_imported").mkdir()
    (study.folder / "vanilla").rename(study.folder / "_imported/vanilla")
    study.imports = {"vanilla": [0]}
    assert "1.000 on validation data and 0.995" in overlap_notes(study)[0]
