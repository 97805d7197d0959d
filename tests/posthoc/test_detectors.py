"""The detectors that read features."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import entropy, spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from calibrant.api import CalibrantError, fit_detector
from calibrant.metrics.scored_set import ScoredSet
from calibrant.plugins import own_files
from calibrant.posthoc.detectors import Predictions, detectors, with_ood_scores
from calibrant.report.tables.detectors import detector_tables
from tests.support.saved import evaluate, save_study

NAMES = [name for name, each in detectors().items() if each.needs_features and not each.needs_head]
CENTRES = np.random.default_rng(0).normal(size=(6, 12))


def drawn(size, seed, classes=range(4)):
    """The last two centres are unknown classes, about which the logits are as sure as any."""
    random = np.random.default_rng(seed)
    labels = np.resize(classes, size)
    features = CENTRES[labels] + random.normal(size=(size, 12)) * np.linspace(0.1, 0.4, 12)
    logits = random.normal(size=(size, 4)) + 3 * np.eye(4)[labels % 4]
    return Predictions(
        logits, labels=labels % 4, features=features * random.uniform(1, 9, (size, 1))
    )


TRAIN, VALIDATION, TEST, FAR = drawn(1500, 1), drawn(300, 2), drawn(300, 3), drawn(200, 4, [4, 5])
NEW = np.r_[TEST.features, FAR.features]


def by_the_formulas(features):
    known, new = normalize(TRAIN.features), normalize(features)
    means = np.array([known[TRAIN.labels == k].mean(axis=0) for k in range(4)])

    def distances(centres, residuals):
        precision = np.linalg.inv(np.cov(residuals.T, bias=True))
        return cdist(new, centres, "mahalanobis", VI=precision).min(axis=1) ** 2

    nearest = distances(means, known - means[TRAIN.labels])
    overall = distances([known.mean(axis=0)], known)
    return {
        "mahalanobis": nearest,
        "rmds": nearest - overall,
        "knn": np.sort(cdist(new, known))[:, 49],
    }


@pytest.mark.parametrize("name", ["mahalanobis", "rmds", "knn"])
def test_a_score_is_its_formula_but_for_the_shrinkage(name):
    found = fit_detector(name, TRAIN.features, TRAIN.labels).score(NEW)
    np.testing.assert_allclose(found, by_the_formulas(NEW)[name], rtol=2e-3, atol=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "theirs", "factor"),
    [("mahalanobis", "Mahalanobis", 3000), ("rmds", "RMD", 1500), ("knn", "KNN", 1)],
)
def test_a_score_is_pytorch_oods(name, theirs, factor):
    """It does not divide a covariance by the number of samples, and halves one of the distances."""
    import torch
    from pytorch_ood import detector

    oracle = getattr(detector, theirs)(None)
    oracle.fit_features(torch.tensor(normalize(TRAIN.features)).float(), torch.tensor(TRAIN.labels))
    expected = factor * oracle.predict_features(torch.tensor(normalize(NEW)).float()).numpy()
    found = fit_detector(name, TRAIN.features, TRAIN.labels).score(NEW)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3)


def test_the_combination_is_fishers_and_keeps_an_order_past_the_validation_scores():
    def parts(of):
        found = by_the_formulas(of.features)
        return np.array([-logsumexp(of.logits, axis=1), found["rmds"], found["knn"]])

    known, new = parts(VALIDATION)[:, None], parts(TEST)[..., None]
    at_least = (known >= new).sum(axis=2)
    inside = ((at_least > 0) & (at_least < 300)).all(axis=0)
    state = (combined := detectors()["combined"]).fit(TRAIN, VALIDATION)
    found, expected = combined.score(state, ScoredSet(TEST)), -np.log((1 + at_least) / 301).sum(0)
    np.testing.assert_allclose(found[inside], expected[inside], atol=0.03)
    alike = Predictions(np.zeros((200, 4)), features=FAR.features)
    assert len(np.unique(combined.score(state, ScoredSet(alike)))) == 200


def test_huge_logits_do_not_hide_features_that_are_far_away():
    state = (combined := detectors()["combined"]).fit(TRAIN, VALIDATION)
    sure = Predictions(np.tile([1e4, 0, 0, 0], (200, 1)), features=FAR.features)
    distances = by_the_formulas(FAR.features)["knn"][:, None]
    p = (1 + (by_the_formulas(VALIDATION.features)["knn"] >= distances).sum(axis=1)) / 301
    assert (combined.score(state, ScoredSet(sure)) > -np.log(p) - 0.03).all()


def scores_of(name, train=TRAIN, change=lambda features: features):
    """On the test set, and then on the unknown classes."""
    train, validation, *new = (
        replace(each, features=change(each.features)) for each in (train, VALIDATION, TEST, FAR)
    )
    state = (detector := detectors()[name]).fit(train, validation)
    return np.concatenate([detector.score(state, ScoredSet(each)) for each in new])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_a_detector_copes_with_ties_and_exact_zeros(name):
    for change in (lambda h: h, np.sign, lambda h: np.r_[0 * h[:1], h[1:]]):
        assert roc_auc_score(np.arange(500) >= 300, scores_of(name, change=change)) > 0.7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_float32_and_a_deficient_rank_change_no_order_with_an_absent_and_a_lone_class(name):
    train = TRAIN.take(np.r_[3, np.flatnonzero(TRAIN.labels < 2)[:200]])
    for change in (np.float32, lambda h: np.c_[h, h, 0 * h], lambda h: np.tile(h, 20)):
        assert spearmanr(scores_of(name, train), scores_of(name, train, change))[0] > 0.999


@pytest.mark.parametrize("name", ["mahalanobis", "rmds", "knn"])
def test_one_sample_in_every_class_is_enough(name):
    scores = fit_detector(name, CENTRES[:4], [*"abcd"]).score(CENTRES)
    assert scores[:4].max() < scores[4:].min()


def test_a_study_ranks_its_detectors_and_keeps_its_default(tmp_path):
    sets = {"train": TRAIN, "validation": VALIDATION, "test": TEST, "ood-far": FAR}
    study = save_study(tmp_path, {"vanilla": [sets] * 2}, ood=["far"])
    evaluation = evaluate(
        study, detectors=["energy", "knn"], temperature="test_halves", ensembles=["vanilla"]
    )
    expected = roc_auc_score(np.arange(500) >= 300, by_the_formulas(NEW)["knn"])
    table, _, verdicts = detector_tables(evaluation)
    assert table.lines[0][:2] == ["vanilla", "knn"]
    assert table.lines[0][2].startswith(f"{expected:.3f} [")
    assert {line[1] for line in table.lines if line[0] == "ensemble"} == {"entropy (default)"}
    assert evaluation.row("vanilla").mean["ood.far.auroc"] < 0.6

    entropies = entropy(softmax(np.r_[TEST.logits, FAR.logits], axis=1), axis=1)
    gap = roc_auc_score(np.arange(500) >= 300, entropies) - expected
    assert verdicts.header == ["Model", "Score", "vanilla by knn"]
    assert verdicts.lines[0][:2] == ["vanilla", "entropy"]
    assert verdicts.lines[0][2].startswith(f"\N{MINUS SIGN}{-gap:.3f} [")
    assert verdicts.lines[0][2].endswith("worse")


@pytest.mark.parametrize(
    ("name", "features", "labels", "words"),
    [
        ("energy", [[1, 2]], [0], "one of centres, knn, mahalanobis, rmds"),
        ("knn", [[1, np.inf]], [0], "row 0"),
        ("knn", [1, 2], [0, 1], "shape"),
        ("knn", [[1, 2]], [0, 1], "must be 1 classes"),
        ("knn", [[1, 2, 3]], [0], "has 2 columns, and the fit had 3"),
    ],
)
def test_bad_input_is_refused(name, features, labels, words):
    with pytest.raises(CalibrantError, match=words):
        fit_detector(name, features, labels).score([[1, 2]])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("knn", r"knn\.py replaces the built-in .*NearestNeighbours"),
        ("mine", r"mine.py, line 3: .* \(2, 3\)"),
    ],
)
def test_a_fault_in_a_users_detector_names_it(tmp_path, name, words):
    (file := tmp_path / f"{name}.py").write_text(
        "from calibrant.posthoc.detectors import Detector\n"
        "class Mine(Detector):\n"
        "    def score(self, state, scored): return scored.log_probabilities\n"
    )
    with (
        own_files({f"posthoc/detectors/{name}.py": file}),
        pytest.raises(CalibrantError, match=words),
    ):
        with_ood_scores(Predictions(np.ones((2, 3))))
