"""The detectors that read the last layer's weights, and the paired test of two detectors."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.detectors import detectors
from calibrant.report.tables.markdown import results_page
from tests.support.linear_models import (
    AWKWARD,
    FAR,
    HEAD,
    TEST,
    TRAIN,
    VALIDATION,
    awkward,
    saved_sets,
)
from tests.support.saved import evaluate, save_study

NAMES = [name for name, each in detectors().items() if each.needs_head]


def scores(name, given, train=TRAIN):
    detector = detectors()[name]
    return detector.checked_score(detector.fit(train, VALIDATION), ScoredSet(given))


@pytest.mark.slow
def test_they_are_pytorch_oods():
    from pytorch_ood.detector import ReAct, ViM

    weight, bias = torch.tensor(HEAD.weight).float(), torch.tensor(HEAD.bias).float()
    train, far = (
        (torch.tensor(TRAIN.features), torch.tensor(TRAIN.labels)),
        torch.tensor(FAR.features),
    )
    vim = ViM(None, 6, weight, bias).fit_features(*train)
    np.testing.assert_allclose(scores("vim", FAR), vim.predict_features(far), rtol=1e-3, atol=1e-3)
    react = ReAct(None, lambda features: features @ weight.T + bias).fit_feature_maps(*train)
    np.testing.assert_allclose(scores("react", FAR), react.predict_feature_maps(far), atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_the_unfamiliar_score_higher_whatever_else_is_in_the_set(name):
    assert np.median(scores(name, FAR)) > np.median(scores(name, TEST))
    assert scores(name, FAR.take([3])) == pytest.approx(scores(name, FAR)[3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("name", NAMES)
def test_they_cope_with_awkward_features(name, case):
    assert np.isfinite(scores(name, TEST, awkward(case))).all()


def test_two_listed_detectors_are_compared_on_the_same_samples(tmp_path):
    headless = saved_sets(1) | {"train": replace(TRAIN, head=None)}
    study = save_study(tmp_path, {"vanilla": [saved_sets(1)] * 2, "swag": [headless] * 2}, ["far"])
    evaluation = evaluate(study, detectors=["energy", "dempster_shafer", "vim"])
    pairs = {(each.row, each.against): each for each in evaluation.detector_pairs}
    assert len(pairs) == 3 + 1

    def auroc(name):
        is_far = np.r_[np.zeros(len(TEST.logits)), np.ones(len(FAR.logits))]
        return roc_auc_score(is_far, np.r_[scores(name, TEST), scores(name, FAR)])

    found = pairs["vanilla by vim", "vanilla by energy"]
    assert found.difference == pytest.approx(auroc("vim") - auroc("energy"))
    assert found.verdict == "better"
    # These two rank alike, so a paired test leaves no doubt, where separate intervals would.
    alike = pairs["vanilla by dempster_shafer", "vanilla by energy"]
    assert max(-alike.low, alike.high) < 0.002
    page = results_page(evaluation)
    assert "Detectors against each other, on far" in page
    assert "vim is left out for swag" in page
