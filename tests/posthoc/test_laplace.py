"""The Laplace approximation, and what a study does with a calibrator that reads features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from torch.utils.data import DataLoader, TensorDataset

from calibrant.analysis.calibration import Calibration, Model
from calibrant.api import CalibrantError, fit_calibrator
from calibrant.plugins import own_files
from calibrant.posthoc.calibrators import Fitted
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
from tests.support.saved import evaluate, rows, save_study


def fitted(train=TRAIN):
    return Fitted.on(VALIDATION, "laplace", train)


def test_it_is_the_formula_with_whole_matrices():
    h, p = np.float64(TRAIN.features), softmax(HEAD.logits(TRAIN.features), axis=1)
    a, b = h.T @ h / len(h), sum(np.diag(each) - np.outer(each, each) for each in p)
    blocks, squared_norm = [np.kron(b, a), b], np.sum(HEAD.weight**2) + np.sum(HEAD.bias**2)

    def loss(log_precision):
        ratios = (np.eye(len(each)) + each / np.exp(log_precision) for each in blocks)
        return np.exp(log_precision) * squared_norm + sum(np.linalg.slogdet(r)[1] for r in ratios)

    precision = np.exp(minimize_scalar(loss, bounds=(-9, 9), options={"xatol": 1e-9}).x)
    assert fitted().state["precision"] == pytest.approx(precision, rel=1e-5)
    of_weights, of_bias = (np.linalg.inv(m + precision * np.eye(len(m))) for m in blocks)
    for row in range(5):
        jacobian = np.kron(np.eye(4), FAR.features[row][None])
        variance = np.diag(jacobian @ of_weights @ jacobian.T + of_bias)
        expected = FAR.logits[row] / np.sqrt(1 + np.pi * variance / 8)
        np.testing.assert_allclose(fitted()(FAR).logits[row], expected, rtol=1e-5)


@pytest.mark.slow
def test_it_is_laplace_torchs():
    from laplace import Laplace

    model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(12, 4)).double()
    model[1].load_state_dict({"weight": torch.tensor(HEAD.weight), "bias": torch.tensor(HEAD.bias)})
    data = TensorDataset(torch.tensor(TRAIN.features).double(), torch.tensor(TRAIN.labels))
    theirs = Laplace(model, "classification", "last_layer", "kron")
    theirs.fit(DataLoader(data, batch_size=len(data)))
    theirs.optimize_prior_precision(method="marglik", prior_structure="scalar", n_steps=300)
    assert fitted().state["precision"] == pytest.approx(theirs.prior_precision.item(), rel=1e-3)
    expected = theirs(torch.tensor(TEST.features).double(), link_approx="probit").detach()
    np.testing.assert_allclose(softmax(fitted()(TEST).logits, axis=1), expected, atol=1e-4)


def test_a_part_of_the_training_set_stands_for_all_of_it():
    head = replace(HEAD, trained_on=3 * len(TRAIN.logits))
    whole = replace(TRAIN.take(np.tile(np.arange(len(TRAIN.logits)), 3)), head=head)
    np.testing.assert_allclose(
        fitted(replace(TRAIN, head=head))(TEST).logits, fitted(whole)(TEST).logits, rtol=1e-6
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_it_copes_with_awkward_features(case):
    found = fitted(awkward(case))(TEST).logits
    assert np.isfinite(found).all()
    assert (np.abs(found) <= np.abs(TEST.logits)).all()


def test_it_works_from_its_saved_state(tmp_path):
    study = save_study(tmp_path, {"vanilla": [saved_sets(1)]})
    Calibration.fit(study, ["laplace"], []).save({})
    next(tmp_path.rglob("head.npz")).unlink()
    loaded = Calibration.load(study).fitted(Model("vanilla", (0,)), "laplace")
    np.testing.assert_allclose(loaded(TEST.take([0])).logits, fitted()(TEST).logits[:1])


@pytest.mark.parametrize("calibrators", [["laplace"], ["ts", "laplace"]])
def test_models_without_a_linear_head_are_left_out_with_a_note(tmp_path, calibrators):
    headless = saved_sets(1) | {"train": replace(TRAIN, head=None)}
    runs = {"vanilla": [saved_sets(1), saved_sets(2)], "swag": [headless] * 2}
    evaluation = evaluate(save_study(tmp_path, runs, ["far"]), calibrators, ensembles=["vanilla"])
    assert [name for name in rows(evaluation) if "laplace" in name] == ["vanilla+laplace"]
    assert "+laplace is left out for swag, ensemble" in results_page(evaluation)
    assert {"swag", "ensemble"} <= {
        evaluation.row(n).plain_name for n in evaluation.verdict.standings()
    }


MEMORISES = """
from dataclasses import replace
import numpy as np
from calibrant.posthoc.calibrators import Calibrator

class Nearest(Calibrator):
    needs_features = True

    def fit_on_features(self, train, validation):
        assert len(train.labels) == 400
        return {"features": validation.features, "labels": validation.labels}

    def apply(self, state, predictions):
        gaps = np.linalg.norm(predictions.features[:, None] - state["features"], axis=2)
        return replace(predictions, logits=9 * np.eye(4)[state["labels"][gaps.argmin(axis=1)]])
"""


def test_one_that_fits_the_validation_features_is_cross_fitted(tmp_path):
    (file := tmp_path / "nearest.py").write_text(MEMORISES)
    with own_files({"posthoc/calibrators/nearest.py": file}):
        evaluation = evaluate(save_study(tmp_path, {"vanilla": [saved_sets(1)]}), ["ts", "nearest"])
    # On the samples that it has memorised, its NLL is under 0.001.
    assert rows(evaluation)["vanilla+nearest"].validation["nll"] > 1


def test_logits_alone_are_refused_with_the_reason():
    with pytest.raises(CalibrantError, match=r"training features.*These calibrators suit: sms"):
        fit_calibrator(TEST.logits, TEST.labels, name="laplace")
