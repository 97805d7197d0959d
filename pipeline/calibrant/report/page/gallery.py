"""Makes thumbnails of the test images that the recommended row most confidently gets wrong."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from calibrant.analysis.results import Evaluation
from calibrant.io.storage.samples import Samples
from calibrant.report.tables.classes import featured_row

MOST_PIXELS = 160  # a side


@dataclass(frozen=True)
class Thumbnail:
    png: str  # in base64
    label: str
    predicted: str
    confidence: float


def gallery(evaluation: Evaluation, test: Samples) -> list[Thumbnail]:
    if test.modality != "image" or not evaluation.rows:
        return []
    names, shown = evaluation.class_names, []
    for each in featured_row(evaluation).mistakes:
        (pixels,) = np.asarray(test.inputs[each.sample : each.sample + 1])
        image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
        image.thumbnail((MOST_PIXELS, MOST_PIXELS))
        file = io.BytesIO()
        image.save(file, "png")
        png = base64.b64encode(file.getvalue()).decode()
        shown.append(Thumbnail(png, names[each.label], names[each.predicted], each.confidence))
    return shown
