"""Structured matrix scaling (Berta, Holzmüller, Jordan and Bach): softmax(x + Dx + b).

For K classes and n samples, the fit adds (K/n)·(‖diag D‖² + ‖b‖²) to the mean cross-entropy, and
K(K − 1)/n times the squares of D's other entries.
"""

import numpy as np

from calibrant.posthoc.calibrators._structured import Floats, StructuredScaling


class MatrixScaling(StructuredScaling):
    title = "structured matrix scaling"
    most_classes = 1000  # a step takes time in proportion to their square

    def penalties(self, classes: int) -> Floats:
        return np.where(np.eye(classes), float(classes), classes * (classes - 1))
