"""The yardstick of a study of own data: give every sample the classes' shares of the training set.

That prediction is perfectly calibrated and knows nothing. A model that does not beat it is useless,
however well it compares with the study's other models.
"""

from collections.abc import Sequence

import numpy as np

from calibrant.analysis.intervals import Spread
from calibrant.analysis.measurement import ScoredSets, measure_row
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.resampling import TEST, Resampler
from calibrant.analysis.results import Identity, Row
from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics

NAME = "constant"
SAMPLES_OF_AN_ABSENT_CLASS = 0.5


def measure_constant(
    study: PredictedStudy, run: str, class_counts: Sequence[int], resampler: Resampler
) -> tuple[Row, dict[str, Spread]]:
    """Measures the constant as a row. The labels are read from the predictions of `run`."""
    shares = np.maximum(class_counts, SAMPLES_OF_AN_ABSENT_CLASS)
    logits = np.log(shares / shares.sum()).astype(np.float32)

    def on(name: str) -> Predictions:
        labels = study.predictions(run, study.finished_seeds(run)[0], name).known_labels
        return Predictions(np.tile(logits, (len(labels), 1)), "log_probabilities", labels=labels)

    name = f"{NAME} prediction" if any(row.name == NAME for row in study.rows) else NAME
    validation = classification_metrics(ScoredSet(on("validation")), resampler.ece_bins)
    identity = Identity(
        plain_name=name, method=name, baseline=name, run=name, title=name, validation=validation
    )
    scored = iter([ScoredSets.of({TEST: on("test")}, None)])
    return measure_row(identity, {"all": scored}, resampler)
