"""Goes through a set's features some rows at a time, so that no float64 copy of all is made."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.metrics.softmax import Floats

ROWS_AT_A_TIME = 1024


def in_pieces(features: NDArray[Any] | None) -> Iterator[Floats]:
    assert features is not None, "these predictions were loaded without their features"
    for start in range(0, len(features), ROWS_AT_A_TIME):
        yield features[start : start + ROWS_AT_A_TIME].astype(np.float64)
