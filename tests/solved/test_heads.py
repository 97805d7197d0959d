from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from calibrant.training.pretrained import solved_head
from calibrant.training.run import train_run
from tests.support.backbones import features_by_hand, write_image_encoder
from tests.support.training import digits, make_plan

CPU = torch.device("cpu")
FROZEN = {"name": "image_encoder", "settings": {"pretrained": "vit"}, "frozen": True}
FOR_FINE_TUNING = {"optimizer": "adam", "learning_rate": 5e-5, "epochs": 3}


@pytest.fixture
def scikit_learns_accuracy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encoder, sets = write_image_encoder(tmp_path / "vit"), digits()
    train, validation = (
        features_by_hand(encoder, sets[each].inputs) for each in ("train", "validation")
    )
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(train, sets["train"].labels).score(validation, sets["validation"].labels)


def accuracy(plan, seed=0):
    _, record = train_run(plan, seed, digits()["train"], digits()["validation"], CPU)
    return record.history[-1].validation["accuracy"]


def test_a_recipe_for_fine_tuning_gives_a_good_head(scikit_learns_accuracy):
    from_random = make_plan("per", FROZEN, **FOR_FINE_TUNING)
    assert accuracy(from_random) < 0.3
    assert accuracy(replace(from_random, head_start="code")) > scikit_learns_accuracy - 0.03


def test_the_start_is_solved_once_for_all_runs_and_seeds(scikit_learns_accuracy, monkeypatch):
    solved, solve = [], solved_head.solve
    monkeypatch.setattr(solved_head, "solve", lambda *a: solved.append(a[0].name) or solve(*a))
    for seed, method in enumerate(["vanilla", "l2"]):
        accuracy(replace(make_plan(method, FROZEN, epochs=1), head_start="code"), seed)
    assert solved == ["logistic", "discriminant"]


def test_a_solved_head_records_its_backbone(scikit_learns_accuracy):
    plan, sets = make_plan("discriminant", FROZEN), digits()
    solver, record = solved_head.solve_head(plan, 0, sets["train"], sets["validation"], CPU)
    assert (record.modality, record.frozen.preprocessing) == ("image", {"width": 48})
    assert "transformers" in record.libraries
    assert np.shape(solver.weight) == (48, 10)
