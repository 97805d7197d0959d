import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logsumexp, softmax
from scipy.stats import entropy
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score, roc_curve

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.detection import aupr, auroc, fpr95, nbaucc
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.detectors import with_ood_scores

# Few distinct values, so that ties are common.
scores = st.lists(st.integers(0, 8), min_size=1, max_size=45)


def scored(logits, labels=None, **fields):
    labels = None if labels is None else np.asarray(labels)
    return with_ood_scores(Predictions(np.float32(logits), labels=labels, **fields))


def test_scores_are_never_squashed():
    assert auroc([20, 21], [22, 23]) == 1


def test_fpr95_is_the_share_of_ood_accepted():
    assert fpr95(range(1, 21), [0.5] * 2 + [30] * 18) == pytest.approx(0.1)


def test_a_constant_score_has_the_chance_aupr():
    assert aupr(np.zeros(10_000), np.zeros(26_032)) == pytest.approx(0.7225, abs=5e-5)


def test_entropy_of_a_certain_prediction_is_zero():
    assert scored([[200, 0], [2000, 0], [0, -np.inf]]).entropy == pytest.approx(0)


@given(scores, scores)
def test_ranking_metrics_agree_with_scikit_learn(inside, outside):
    is_ood = np.r_[np.zeros(len(inside)), np.ones(len(outside))]
    both = np.r_[inside, outside]
    assert auroc(inside, outside) == pytest.approx(roc_auc_score(is_ood, both))
    assert aupr(inside, outside) == pytest.approx(average_precision_score(is_ood, both))
    ood_accepted, accepted, _ = roc_curve(1 - is_ood, -both, drop_intermediate=False)
    assert fpr95(inside, outside) == pytest.approx(ood_accepted[np.argmax(accepted >= 0.95)])


def test_nbaucc_is_the_mean_f1_strictly_below_each_threshold():
    generator = np.random.default_rng(0)
    inside, outside = (generator.integers(low, 100, 60) / 100 for low in (30, 5))
    is_ood = np.repeat([False, True], 60)
    flags = [np.r_[inside, outside] < step / 50 for step in range(1, 26)]
    expected = np.mean([f1_score(is_ood, each, zero_division=0) for each in flags])
    assert nbaucc(inside, outside) == pytest.approx(expected)


def test_with_two_classes_nbaucc_is_zero():
    test, outside = scored([[4, 0], [0, 0]], [0, 1]), scored([[0, 0], [7, 7], [0.1, 0]])
    metrics = all_metrics(test, {"far": outside}, 15)
    assert metrics["ood"]["far"]["nbaucc"] == metrics["misclassification"]["nbaucc"] == 0


def test_every_ood_score_ranks_as_its_formula():
    generator = np.random.default_rng(0)
    logits = np.float32(generator.normal(size=(200, 4)) * np.repeat([3, 1], 100)[:, None])
    z = logits.astype(float)
    formulas = {
        "entropy": entropy(softmax(z, axis=1), axis=1),
        "max_probability": -softmax(z, axis=1).max(axis=1),
        "energy": -logsumexp(z, axis=1),
        "max_logit": -z.max(axis=1),
        "dempster_shafer": expit(np.log(4) - logsumexp(z, axis=1)),
    }
    found = all_metrics(scored(logits[:100], [0] * 100), {"x": scored(logits[100:])}, 15)["ood"][
        "x"
    ]
    expected = {name: roc_auc_score(np.arange(200) >= 100, s) for name, s in formulas.items()}
    assert {name: each["auroc"] for name, each in found["scores"].items()} == pytest.approx(
        expected
    )
    assert found["auroc"] == pytest.approx(expected["entropy"])
    assert found["aupr_chance"] == 0.5


def test_mistakes_are_ranked_where_confidence_rounds_to_one():
    test = scored([[90, 0], [80, 0], [50, 0]], [0, 0, 1])
    assert all_metrics(test, {}, 15)["misclassification"]["auroc"] == 1


def test_without_mistakes_their_detection_is_undefined():
    found = all_metrics(scored([[1, 0]], [0]), {}, 15)["misclassification"]
    assert (found["auroc"], found["aupr"], found["fpr95"]) == (None, None, None)


def test_pooled_probabilities_have_no_scale_and_may_name_their_score():
    fields = {"kind": "log_probabilities", "ood_score": "mutual_information"}
    test = scored(np.log([[0.5, 0.5]]), [0], mutual_information=np.float32([0]), **fields)
    outside = scored(np.log([[0.9, 0.1]]), mutual_information=np.float32([0.3]), **fields)
    metrics = all_metrics(test, {"x": outside}, 15)
    assert metrics["logit_norm"] is None
    assert set(metrics["ood"]["x"]["scores"]) == {
        "entropy",
        "max_probability",
        "mutual_information",
    }
    assert metrics["ood"]["x"]["auroc"] == 1


def test_the_share_answered_is_the_largest_that_one_threshold_allows():
    """By confidence: 9 right, 1 wrong, 9 right, and then a tie of 1 right and 2 wrong."""
    margins = [*range(40, 21, -1), 1, 1, 1]
    labels = [*[0] * 9, 1, *[0] * 9, 0, 1, 1]
    found = all_metrics(scored([[margin, 0] for margin in margins], labels), {}, 15)
    assert found["answered_at"] == pytest.approx({"90": 19 / 22, "95": 9 / 22, "99": 9 / 22})
    assert all_metrics(scored([[1, 0]], [1]), {}, 15)["answered_at"]["90"] == 0
