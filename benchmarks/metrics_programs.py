"""ECE, NLL, Brier and a temperature, as a user of each library would get them from two files.

    python -m benchmarks.metrics_programs LIBRARY FOLDER

Each imports only what it needs. A metric that a library lacks is one line of NumPy.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

BINS = 15


def calibrant(logits: Any, labels: Any) -> list[float]:
    from calibrant import api

    found = api.metrics(logits, labels, bins=BINS)
    return [found["ece"], found["nll"], found["brier"], api.fit_temperature(logits, labels)]


def probmetrics(logits: Any, labels: Any) -> list[float]:
    import torch
    from probmetrics.calibrators import TemperatureScalingCalibrator
    from probmetrics.distributions import CategoricalLogits
    from probmetrics.metrics import Metrics

    z, y = torch.from_numpy(logits), torch.from_numpy(labels)
    names = [f"ece-{BINS}", "logloss", "brier"]
    found = Metrics.from_names(names).compute_all_from_labels_logits(y, z)
    scaler = TemperatureScalingCalibrator()
    scaler.fit_torch(CategoricalLogits(z), y)
    return [*(found[name] for name in names), 1 / scaler.invtemp_]


def torch_uncertainty(logits: Any, labels: Any) -> list[float]:
    import torch
    from torch.utils.data import DataLoader
    from torch_uncertainty.metrics import BrierScore, CalibrationError, CategoricalNLL
    from torch_uncertainty.post_processing import TemperatureScaler

    z, y = torch.from_numpy(logits), torch.from_numpy(labels)
    probabilities, classes = z.softmax(dim=1), z.shape[1]
    ece = CalibrationError(task="multiclass", num_bins=BINS, num_classes=classes)
    found = [each(probabilities, y) for each in (ece, CategoricalNLL(), BrierScore(classes))]
    scaler = TemperatureScaler()
    batches: Any = [(z, y)]
    scaler.fit(DataLoader(batches, batch_size=None), progress=False)
    return [*found, scaler.temperature[0].item()]


def netcal(logits: Any, labels: Any) -> list[float]:
    from netcal.metrics import ECE
    from netcal.scaling import TemperatureScaling
    from scipy.special import softmax

    # It fits by finite differences, and from float32 never leaves its start.
    probabilities = softmax(logits.astype(np.float64), axis=1)
    of_label = probabilities[np.arange(len(labels)), labels]
    brier = (np.vecdot(probabilities, probabilities) - 2 * of_label + 1).mean()
    scaler = TemperatureScaling()
    scaler.fit(probabilities, labels)
    ece = ECE(BINS).measure(probabilities, labels)
    return [ece, -np.log(of_label).mean(), brier, 1 / np.ravel(scaler.temperature)[0]]


def reference(logits: Any, labels: Any) -> list[float]:
    """From the formulas, in float64 with SciPy."""
    from scipy.optimize import brentq
    from scipy.special import softmax

    z, rows = logits.astype(np.float64), np.arange(len(labels))
    p = softmax(z, axis=1)
    gaps = (p.argmax(axis=1) == labels) - p.max(axis=1)
    ece = np.abs(np.bincount(np.ceil(p.max(axis=1) * BINS).astype(int), gaps)).sum() / len(z)
    nll = -np.log(p[rows, labels]).mean()
    p[rows, labels] -= 1

    def slope(t: float) -> float:
        return float((np.vecdot(softmax(z / t, axis=1), z) - z[rows, labels]).mean())

    return [ece, nll, np.vecdot(p, p).mean(), brentq(slope, 0.5, 4, xtol=1e-7)]


def write_inputs(folder: Path, samples: int, classes: int) -> None:
    """An overconfident model that is right about three times in four."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=samples)
    logits = random.standard_normal((samples, classes), dtype=np.float32)
    logits[np.arange(samples), labels] += 4
    np.save(folder / "logits.npy", 6 * logits)
    np.save(folder / "labels.npy", labels)


if __name__ == "__main__":
    if sys.argv[1] == "write_inputs":
        write_inputs(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        arrays = [np.load(Path(sys.argv[2], f"{name}.npy")) for name in ("logits", "labels")]
        print(json.dumps([float(value) for value in globals()[sys.argv[1]](*arrays)]))
