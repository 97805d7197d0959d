"""Blurs with a Gaussian filter of σ pixels. Beyond the edge, the nearest pixel continues."""

from scipy.ndimage import gaussian_filter

from calibrant.data.shifts import Images, level

SMALL = (0.4, 0.6, 0.7, 0.8, 1)
LARGE = (1, 2, 3, 4, 6)


def apply(images: Images, severity: int, seed: int) -> Images:
    sigma = level(images, severity, SMALL, LARGE)
    blurred: Images = gaussian_filter(images, sigma, mode="nearest", axes=(1, 2))
    return blurred
