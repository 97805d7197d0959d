"""Smooth ECE (Błasiok and Nakkiran, 2024): calibration error without bins or a setting.

The residuals, correct − confidence, are spread over [0, 1] by a Gaussian of width σ that is
reflected at both ends. The error is the integral of their absolute value, at the one σ for which
that integral is σ.
"""

import numpy as np
from numpy.typing import ArrayLike

CELLS = 4096
TOLERANCE = 1e-9


def smooth_ece(confidence: ArrayLike, correct: ArrayLike) -> float:
    values = np.asarray(confidence, dtype=np.float64)
    residuals = (np.asarray(correct, dtype=np.float64) - values) / len(values)
    cells = np.minimum((values * CELLS).astype(np.intp), CELLS - 1)
    mass = np.bincount(cells, residuals, CELLS)
    # Beside its mirror image the interval is a circle, on which smoothing is a product of spectra.
    spectrum = np.fft.rfft(np.concatenate([mass, mass[::-1]]))
    frequencies = np.pi * np.arange(len(spectrum))

    def error(sigma: float) -> float:
        smoothed = np.fft.irfft(spectrum * np.exp(-0.5 * (frequencies * sigma) ** 2))
        return float(np.abs(smoothed[:CELLS]).sum())

    # The error is at most 1 and falls as σ grows, so they cross once. Bisection finds the place in
    # a hundredth of the time that SciPy's solvers take to import.
    low, high = 0.0, 2.0
    while high - low > TOLERANCE:
        middle = (low + high) / 2
        if error(middle) >= middle:
            low = middle
        else:
            high = middle
    return low
