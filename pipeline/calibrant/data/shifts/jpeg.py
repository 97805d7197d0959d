"""Adds compression artefacts, by saving an image as JPEG at a low quality and reading it."""

import io

from PIL import Image

from calibrant.data.shifts import Images, level
from calibrant.data.shifts._pillow import each_image

SMALL = (80, 65, 58, 50, 40)
LARGE = (25, 18, 15, 10, 7)


def apply(images: Images, severity: int, seed: int) -> Images:
    def compressed(image: Image.Image) -> Image.Image:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=level(images, severity, SMALL, LARGE))
        return Image.open(file)

    return each_image(images, compressed)
