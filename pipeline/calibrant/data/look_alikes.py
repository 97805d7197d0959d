"""Finds photos that look alike, as those of one shelf, patient or burst of the camera do.

Nothing in a folder says which photos were taken together, but their colours give it away. So each
class is clustered by average linkage, on the cosine between the square roots of colour histograms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data.neighbourhoods import neighbourhoods
from calibrant.io.storage.lazy_rows import in_pieces

PHOTOS_A_CLUSTER = 5  # on average
FEWEST_CLUSTERS = 5  # of a class, so that every split can have some of it
MOST_AT_A_TIME = 2000
BINS = 512
SIDE_LOOKED_AT = 112  # pixels. Of a larger image, every second or third one is enough


def look_alike_clusters(images: Any, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number of each image's cluster. `images` is (N, height, width, channels)."""
    # Imported here because it is slow to load, and most data never needs it.
    from scipy.cluster.hierarchy import cut_tree, linkage

    histograms = np.array(
        [_root_histogram(image) for piece in in_pieces(images) for image in piece]
    )
    clusters = np.arange(len(labels))
    by_class = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for of_class in by_class:
        for part in neighbourhoods(histograms[of_class], MOST_AT_A_TIME):
            rows = of_class[part]
            count = max(math.ceil(len(rows) / PHOTOS_A_CLUSTER), FEWEST_CLUSTERS)
            if count < len(rows):
                found = cut_tree(linkage(histograms[rows], "average", "cosine"), count)[:, 0]
                # A cluster takes the number of one of these rows, which no other part has.
                clusters[rows] = rows[found]
    return clusters


def _root_histogram(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the square roots of a histogram with eight levels of each colour.

    A grey image has 128 levels for each of its quarters instead.
    """
    step = max(1, min(image.shape[:2]) // SIDE_LOOKED_AT)
    pixels = image[::step, ::step].astype(np.intp)
    height, width, channels = pixels.shape
    if channels >= 3:
        bins = (pixels[..., :3] // 32) @ np.array([64, 8, 1])
    else:
        rows, columns = np.indices((height, width))
        quarters = 2 * (2 * rows // height) + 2 * columns // width
        bins = 128 * quarters + pixels[..., 0] // 2
    return np.sqrt(np.bincount(bins.ravel(), minlength=BINS), dtype=np.float32)
