"""Each solved model against scikit-learn or LightGBM itself, and the contract that all share."""

import lightgbm
import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from calibrant.errors import DamagedFileError
from calibrant.io.storage.training_plan import PartSpec
from calibrant.plugins import plugin_names
from calibrant.solved import Labelled, build_solver
from calibrant.solved._lightgbm_text import mean_of_models

SOLVERS = plugin_names("calibrant.solved")
LEVELS = [0, 0, 12]


def blobs(count, classes=3, seed=0, gap=1.0):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    centres = gap * np.random.default_rng(99).normal(size=(classes, 5))
    values = (centres[labels] + random.normal(size=(count, 5))) * [1, 10, 1e3, 0.01, 1] + 7
    return Labelled(values, labels)


def table(count, seed=0):
    """A number with gaps that tell, one that is noise, and a category that turns the sign."""
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, count))
    category, is_gap = random.integers(13, size=count), random.random(count) < 0.1
    log_odds = np.where(is_gap, 3, 2 * x * np.where(category % 3, 1, -1))
    labels = (random.logistic(size=count) < log_odds).astype(int)
    return Labelled(np.column_stack([np.where(is_gap, np.nan, x), noise, category]), labels)


def fitted(name, train, validation, classes=3, levels=(), seed=0, **settings):
    solver = build_solver(PartSpec(name, settings), classes, levels)
    return solver, solver.fit(train, validation, seed)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_is_scikit_learns_on_standardised_inputs(classes):
    train, test = blobs(300, classes), blobs(90, classes, seed=1)
    solver, _ = fitted("logistic", train, test, classes, coefficient=5.0)
    scaler = StandardScaler().fit(train.values)
    theirs = LogisticRegression(C=0.2, solver="newton-cholesky", tol=1e-10)
    theirs.fit(scaler.transform(train.values), train.labels)
    expected = theirs.predict_proba(scaler.transform(test.values))
    np.testing.assert_allclose(softmax(solver.logits(test.values), axis=1), expected, atol=1e-3)


def test_a_table_gives_it_an_input_for_each_gap_and_category():
    train, test = table(500), table(200, seed=1)
    solver, _ = fitted("logistic", train, test, 2, LEVELS, coefficient=1.0)
    scaler, marks = StandardScaler().fit(train.values[:, :2]), OneHotEncoder(sparse_output=False)
    marks.fit(train.values[:, 2:])

    def inputs(values):
        numbers = np.nan_to_num(scaler.transform(values[:, :2]))
        return np.hstack([numbers, np.isnan(values[:, :1]), marks.transform(values[:, 2:])])

    theirs = LogisticRegression(solver="newton-cholesky").fit(inputs(train.values), train.labels)
    expected = theirs.predict_proba(inputs(test.values))
    np.testing.assert_allclose(softmax(solver.logits(test.values), axis=1), expected, atol=2e-3)


def test_validation_data_chooses_the_strength():
    train, validation = blobs(60), blobs(300, seed=1)
    noise = Labelled(validation.values, np.random.default_rng(0).permutation(validation.labels))
    assert fitted("logistic", train, validation)[1]["coefficient"] <= 3
    assert fitted("logistic", train, noise)[1]["coefficient"] >= 100


def test_the_discriminant_is_scikit_learns_at_its_temperature():
    train, test = blobs(300), blobs(90, seed=1)
    solver, chosen = fitted("discriminant", train, test, coefficient=0.3)
    scaler = StandardScaler().fit(train.values)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3)
    theirs.fit(scaler.transform(train.values), train.labels)
    expected = log_softmax(theirs.decision_function(scaler.transform(test.values)), axis=1)
    found = log_softmax(solver.logits(test.values) * chosen["temperature"], axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_trees_use_gaps_and_categories_as_well_as_scikit_learns():
    train, validation, test = table(3000), table(700, seed=1), table(5000, seed=2)
    solver, _ = fitted("trees", train, validation, 2, LEVELS)
    theirs = HistGradientBoostingClassifier(categorical_features=[2], random_state=0)
    theirs.fit(train.values, train.labels)
    ours = log_loss(test.labels, softmax(solver.logits(test.values), axis=1))
    assert ours <= log_loss(test.labels, theirs.predict_proba(test.values))


@pytest.mark.parametrize("classes", [2, 3])
def test_two_models_in_one_text_give_their_mean_and_no_columns_extremes(classes):
    train = blobs(200, classes)
    kind = {"objective": "multiclass", "num_class": 3} if classes > 2 else {"objective": "binary"}
    rows = lightgbm.Dataset(train.values, train.labels, free_raw_data=False)
    models = [lightgbm.train(kind | {"num_leaves": n, "verbosity": -1}, rows, n) for n in (3, 7)]
    text = mean_of_models([each.model_to_string() for each in models])
    expected = np.mean([each.predict(train.values, raw_score=True) for each in models], axis=0)
    found = lightgbm.Booster(model_str=text).predict(train.values, raw_score=True)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    largest = f"{train.values[:, 2].max():.17g}"[:9]
    assert largest in models[0].model_to_string()
    assert largest not in text


@pytest.mark.parametrize("name", SOLVERS)
def test_it_is_the_same_once_saved_and_at_the_same_seed(name, tmp_path):
    train, validation = table(400), table(100, seed=1)
    solver, _ = fitted(name, train, validation, 2, LEVELS)
    solver.save(tmp_path)
    (loaded := build_solver(PartSpec(name), 2, LEVELS)).load(tmp_path)
    again, _ = fitted(name, train, validation, 2, LEVELS)
    for other in (loaded, again):
        assert np.array_equal(other.logits(validation.values), solver.logits(validation.values))
    (file,) = tmp_path.iterdir()
    assert file.suffix in (".txt", ".safetensors")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DamagedFileError, match="cannot be loaded"):
        loaded.load(tmp_path)


@pytest.mark.parametrize("name", SOLVERS)
def test_odd_columns_and_an_absent_class_do_no_harm(name):
    def odd(data):
        extra = np.tile([5.0, np.nan, 1e-33], (len(data.labels), 1))
        values = np.hstack([data.values, extra])
        values[0, 0], values[1, 0] = np.inf, -np.inf
        return Labelled(values, 2 * data.labels)

    train, test = odd(blobs(300, 2, gap=2)), odd(blobs(200, 2, seed=1, gap=2))
    solver, _ = fitted(name, train, test, levels=[0] * 8)
    chances = softmax(solver.logits(test.values), axis=1)
    assert (chances.argmax(axis=1) == test.labels).mean() > 0.9
    assert chances[:, 1].max() < 0.01


@pytest.mark.parametrize("name", ["logistic", "discriminant"])
def test_a_validation_set_without_mistakes_does_not_make_it_certain(name):
    train, validation = blobs(90, gap=10), blobs(30, seed=1, gap=10)
    chances = softmax(fitted(name, train, validation)[0].logits(validation.values), axis=1)
    assert (chances.argmax(axis=1) == validation.labels).all()
    assert 0.9 < chances.max(axis=1).mean() < 0.995
