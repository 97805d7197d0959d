"""Applies a Pillow operation to each image, for the corruptions that Pillow makes."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from calibrant.data.shifts import Images


def each_image(images: Images, change: Callable[[Image.Image], Image.Image]) -> Images:
    pixels = (255 * images).round().astype(np.uint8)
    pictures = map(Image.fromarray, pixels[..., 0] if images.shape[3] == 1 else pixels)
    return np.array([np.atleast_3d(np.asarray(change(each))) for each in pictures]) / 255
