"""Adds the noise of counting c photons in a white pixel: x becomes Poisson(c·x)/c."""

import numpy as np

from calibrant.data.shifts import Images, level

SMALL = (500, 250, 100, 75, 50)
LARGE = (60, 25, 12, 5, 3)


def apply(images: Images, severity: int, seed: int) -> Images:
    photons = level(images, severity, SMALL, LARGE)
    return np.random.RandomState(seed).poisson(photons * images) / photons
