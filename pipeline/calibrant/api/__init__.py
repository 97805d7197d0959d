"""The public functions. Only `load_export` imports torch; the layers are in `calibrant.nn`.

`logits` is (N, K) and `labels` is (N,) class indices. For probabilities, pass their logarithms.
"""

from calibrant.api._calibrating import FittedCalibrator as FittedCalibrator
from calibrant.api._calibrating import fit_calibrator, fit_temperature, load_calibrator
from calibrant.api._detecting import FittedDetector as FittedDetector
from calibrant.api._detecting import fit_detector
from calibrant.api._loading import load_export
from calibrant.api._measuring import full_metrics, metrics, probabilities
from calibrant.api._monitoring import monitor
from calibrant.api._promising import CertifiedRule as CertifiedRule
from calibrant.api._promising import certify, conformal_sets, guaranteed_threshold
from calibrant.errors import CalibrantError

__all__ = [
    "CalibrantError",
    "certify",
    "conformal_sets",
    "fit_calibrator",
    "fit_detector",
    "fit_temperature",
    "full_metrics",
    "guaranteed_threshold",
    "load_calibrator",
    "load_export",
    "metrics",
    "monitor",
    "probabilities",
]
