"""Lowers an image's contrast: x becomes m + c·(x − m), with m the mean of its channel."""

from calibrant.data.shifts import Images, level

SMALL = (0.75, 0.5, 0.4, 0.3, 0.15)
LARGE = (0.4, 0.3, 0.2, 0.1, 0.05)


def apply(images: Images, severity: int, seed: int) -> Images:
    means: Images = images.mean(axis=(1, 2), keepdims=True)
    return means + level(images, severity, SMALL, LARGE) * (images - means)
