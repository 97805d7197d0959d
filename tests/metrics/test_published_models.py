"""Published CIFAR models. Expected figures are their authors', or from SciPy and scikit-learn."""

import numpy as np
import pytest

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.calibration import Bins
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.posthoc.detectors import with_ood_scores


@pytest.mark.parametrize(
    ("name", "accuracy", "ece", "mce"),
    [("cifar10", 0.9356, 0.0475035, 0.295799), ("cifar100", 0.7148, 0.1848045, 0.398817)],
)
def test_resnet110(reference_data, name, accuracy, ece, mce):
    path = reference_data / f"predictions/resnet110_{name}.csv"
    true, predicted, confidence = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    bins = Bins.of(confidence, true == predicted, 15)
    assert bins.correct_sums.sum() / bins.counts.sum() == pytest.approx(accuracy)
    assert (bins.ece(), bins.mce()) == pytest.approx((ece, mce), abs=1e-6)


def test_resnet20(reference_data):
    test = Predictions(**np.load(reference_data / "predictions/resnet20_cifar10.npz"))
    svhn = Predictions(np.load(reference_data / "predictions/resnet20_svhn.npz")["logits"])
    metrics = all_metrics(with_ood_scores(test), {"svhn": with_ood_scores(svhn)}, 15)

    expected = {"accuracy": 0.9173, "nll": 0.372661, "brier": 0.134415, "ece": 0.053172}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert metrics["logit_norm"] == pytest.approx(25.7347, abs=1e-4)
    assert metrics["misclassification"]["nbaucc"] == pytest.approx(0.015274, abs=1e-6)
    expected = {"auroc": 0.890755, "aupr": 0.830802, "nbaucc": 0.009204}
    assert {k: metrics["ood"]["svhn"][k] for k in expected} == pytest.approx(expected, abs=1e-6)
    assert fit_temperature(test.logits, test.labels).value == pytest.approx(2.31877, abs=1e-5)
