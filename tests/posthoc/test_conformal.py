import numpy as np
import pytest
from scipy.special import softmax

from calibrant.api import CalibrantError, conformal_sets
from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.decisions.conformal import aps, measure_sets
from calibrant.report.tables.markdown import results_page
from tests.support.saved import evaluate, save_study

SKILL = np.array([0.3, 2, 2, 2, 2])  # the first class is hard


def drawn(size, random):
    labels = random.integers(5, size=size)
    return softmax(3 * (random.normal(size=(size, 5)) + np.diag(SKILL)[labels]), axis=1), labels


def of_two(chances):
    return np.c_[chances, 1 - np.array(chances)]


def test_the_threshold_is_the_conformal_rank():
    """Of 9 samples at 80%, the 8th smallest score: the label's second lowest probability, 0.2."""
    held_out, labels = of_two(np.arange(1, 10) / 10), [0] * 9
    sets = conformal_sets(held_out, labels, of_two([0.19, 0.2, 0.81]), coverage=0.8)
    assert sets.tolist() == [[False, True], [True, True], [True, False]]
    assert not conformal_sets(held_out, labels, of_two([0.09]), coverage=0.9)[0, 0]
    assert conformal_sets(held_out, labels, of_two([0.0]), coverage=0.91).all()


def test_the_adaptive_score_is_the_mass_down_to_a_class():
    found = aps(np.array([[0.2, 0.5, 0.3]]), np.array([0.1]))
    assert found[0] == pytest.approx([1 - 0.02, 0.5 - 0.05, 0.8 - 0.03])


@pytest.mark.parametrize("score", ["lac", "aps"])
def test_coverage_is_exact_on_average(score):
    """With 19 held-out samples it is ⌈20·0.8⌉/20. The mean of 400 draws varies by 0.005."""
    random, covered = np.random.default_rng(0), []
    for seed in range(400):
        new, labels = drawn(100, random)
        sets = conformal_sets(*drawn(19, random), new, coverage=0.8, score=score, seed=seed)
        covered.append(sets[np.arange(100), labels].mean())
    assert np.mean(covered) == pytest.approx(0.8, abs=0.015)


def test_a_threshold_for_each_class_covers_the_hard_one_and_an_absent_one():
    random = np.random.default_rng(0)
    (held_out, labels), (new, true) = drawn(5000, random), drawn(5000, random)
    assert conformal_sets(held_out, labels, new)[true == 0, 0].mean() < 0.7
    sets = conformal_sets(held_out[labels < 4], labels[labels < 4], new, by_class=True)
    assert sets[true == 0, 0].mean() == pytest.approx(0.9, abs=0.03)
    assert sets[:, 4].all()


@pytest.mark.parametrize("score", ["lac", "aps"])
def test_ties_and_exact_zeros_never_lower_the_coverage(score):
    random = np.random.default_rng(0)
    chances, labels = drawn(4000, random)
    votes = np.float32(random.multinomial(2, chances) / 2)
    sets = conformal_sets(votes[:2000], labels[:2000], votes[2000:], coverage=0.8, score=score)
    assert sets[np.arange(2000), labels[2000:]].mean() > 0.77


@pytest.mark.parametrize("by_class", [False, True])
def test_the_sets_are_those_of_crepes(by_class):
    from crepes import ConformalClassifier

    random = np.random.default_rng(0)
    (held_out, labels), (new, _) = drawn(333, random), drawn(200, random)
    scores = 1 - held_out[np.arange(333), labels]
    columns = [
        ConformalClassifier()
        .fit(scores[labels == k] if by_class else scores)
        .predict_set(1 - new, confidence=0.87, smoothing=False)[:, k]
        for k in range(5)
    ]
    ours = conformal_sets(held_out, labels, new, coverage=0.87, by_class=by_class)
    assert np.array_equal(ours, np.column_stack(columns))


def test_adaptive_sets_are_mapies_but_for_the_random_draws():
    from mapie.classification import SplitConformalClassifier
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    (held_out, labels), (new, _) = drawn(8000, random), drawn(8000, random)
    model = LogisticRegression(max_iter=1000).fit(np.log(held_out[:500]), labels[:500])
    oracle = SplitConformalClassifier(model, 0.9, "aps", random_state=0)
    oracle.conformalize(np.log(held_out), labels)
    options = {"include_last_label": "randomized"}
    theirs = oracle.predict_set(np.log(new), conformity_score_params=options)[1][..., 0]
    held_out, new = (model.predict_proba(np.log(each)) for each in (held_out, new))
    ours = conformal_sets(held_out, labels, new, coverage=0.9, score="aps")
    assert np.abs(ours.sum(axis=1) - theirs.sum(axis=1)).max() <= 2
    assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=0.012)


def test_a_rows_figures_are_those_of_fresh_samples(tmp_path):
    random = np.random.default_rng(0)
    chances, labels = drawn(20_000, random)
    found = measure_sets(test := Predictions(np.log(chances), labels=labels), 0.9)
    held_out, (new, true) = drawn(20_000, random), drawn(20_000, random)
    for kind, options in {
        "lac": {},
        "aps": {"score": "aps"},
        "by_class": {"by_class": True},
    }.items():
        sets = conformal_sets(*held_out, new, **options)
        worst = min(sets[true == k, k].mean() for k in range(5))
        expected = {"coverage": 0.9, "size": sets.sum(axis=1).mean(), "worst_class": worst}
        assert found[kind] == pytest.approx(expected, rel=0.04)
    study = save_study(tmp_path, {"vanilla": [{"validation": test, "test": test}]})
    assert "Prediction sets for a coverage of 90%" in results_page(evaluate(study, [], sets=0.9))


@pytest.mark.parametrize(
    ("new", "options", "words"),
    [
        ([[3, -1]], {}, "row 0: .* sum to 1"),
        ([[0.5, 0.3, 0.2]], {}, "has 3 classes"),
        ([[0.5, 0.5]], {"coverage": 90}, "between 0 and 1"),
        ([[0.5, 0.5]], {"score": "raps"}, "'lac' or 'aps'"),
    ],
)
def test_bad_input_is_refused(new, options, words):
    with pytest.raises(CalibrantError, match=words):
        conformal_sets([[0.5, 0.5]], [0], new, **options)
