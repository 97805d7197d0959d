"""Brightens an image by adding c to V in HSV.

V is a pixel's largest channel, so all its channels are scaled with it.
"""

import numpy as np

from calibrant.data.shifts import Images, level

SMALL = (0.05, 0.1, 0.15, 0.2, 0.3)
LARGE = (0.1, 0.2, 0.3, 0.4, 0.5)


def apply(images: Images, severity: int, seed: int) -> Images:
    value = images.max(axis=3, keepdims=True)
    # Black has no hue, and turns grey.
    shares: Images = np.divide(images, value, out=np.ones_like(images), where=value > 0)
    brighter: Images = shares * np.minimum(value + level(images, severity, SMALL, LARGE), 1)
    return brighter
