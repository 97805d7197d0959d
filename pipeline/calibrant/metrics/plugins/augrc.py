"""The area under the generalised risk-coverage curve (Traub et al., 2024).

    AUGRC = mean over n = 1 … N of (mistakes among the n surest samples)/N

It is the chance of a mistake that passes unnoticed, averaged over all thresholds. AURC divides by n
instead, and so a few very sure mistakes can dominate it.
"""

import numpy as np

from calibrant.metrics.plugins import Metric, Results
from calibrant.metrics.selective import risks


class AUGRC(Metric):
    title = "AUGRC"
    is_share = True

    def value(self, results: Results) -> float:
        size = len(results.correct)
        coverage = np.arange(1, size + 1) / size
        return float((risks(results.doubt, results.correct) * coverage).mean())
