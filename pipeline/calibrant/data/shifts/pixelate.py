"""Pixelates an image, by shrinking it with a box filter and enlarging it again."""

from PIL import Image

from calibrant.data.shifts import Images, level
from calibrant.data.shifts._pillow import each_image

SMALL = (0.95, 0.9, 0.85, 0.75, 0.65)
LARGE = (0.6, 0.5, 0.4, 0.3, 0.25)


def apply(images: Images, severity: int, seed: int) -> Images:
    share = level(images, severity, SMALL, LARGE)

    def coarse(image: Image.Image) -> Image.Image:
        size = max(1, int(share * image.width)), max(1, int(share * image.height))
        return image.resize(size, Image.Resampling.BOX).resize(image.size, Image.Resampling.BOX)

    return each_image(images, coarse)
