"""Adds salt-and-pepper noise: a share of the values, channel by channel, become 0 or 1."""

import numpy as np

from calibrant.data.shifts import Images, level

SMALL = (0.01, 0.02, 0.03, 0.05, 0.07)
LARGE = (0.03, 0.06, 0.09, 0.17, 0.27)


def apply(images: Images, severity: int, seed: int) -> Images:
    share = level(images, severity, SMALL, LARGE)
    draws = np.random.RandomState(seed).random_sample(images.shape)
    return np.where(draws < share, draws < share / 2, images)
