"""Adds noise: x becomes x + σ·ε, with ε standard normal for each pixel and channel."""

import numpy as np

from calibrant.data.shifts import Images, level

SMALL = (0.04, 0.06, 0.08, 0.09, 0.1)
LARGE = (0.08, 0.12, 0.18, 0.26, 0.38)


def apply(images: Images, severity: int, seed: int) -> Images:
    deviation = level(images, severity, SMALL, LARGE)
    return images + np.random.RandomState(seed).normal(0, deviation, images.shape)
