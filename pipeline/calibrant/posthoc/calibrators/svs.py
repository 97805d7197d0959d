"""Structured vector scaling (Berta, Holzmüller, Jordan and Bach): softmax(x + v∘x + b).

For K classes and n samples, the fit adds (K/n)·(‖v‖² + ‖b‖²) to the mean cross-entropy.
"""

import numpy as np

from calibrant.posthoc.calibrators._structured import Floats, StructuredScaling


class VectorScaling(StructuredScaling):
    title = "structured vector scaling"

    def penalties(self, classes: int) -> Floats:
        return np.full(classes, float(classes))
