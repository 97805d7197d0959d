"""The yardstick of a study of own data: give every sample the classes' shares of the training set.

That prediction is perfectly calibrated and knows nothing. A model that does not beat it is useless,
however well it compares with the study's other models.

Where the shares drift, a calibrator gains just by learning those of the validation set. So if they
are clearly others, the constant may take them too, on each set where they serve it better.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import ArrayLike, NDArray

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
LEVEL_OF_A_DRIFT = 0.001


def measure_constant(
    study: PredictedStudy, run: str, class_counts: Sequence[int], resampler: Resampler
) -> tuple[Row, dict[str, Spread]]:
    """Measures the constant as a row. The labels are read from the predictions of `run`."""
    seed = study.finished_seeds(run)[0]
    labels = {
        name: study.predictions(run, seed, name).known_labels for name in ("validation", "test")
    }
    choices = _choices(class_counts, labels["validation"])

    def on(name: str) -> Predictions:
        logits = max(choices, key=lambda each: each[labels[name]].mean())
        tiled = np.tile(logits, (len(labels[name]), 1))
        return Predictions(tiled, "log_probabilities", labels=labels[name])

    name = f"{NAME} prediction" if any(row.name == NAME for row in study.rows) else NAME
    validation = classification_metrics(ScoredSet(on("validation")), resampler.ece_bins)
    identity = Identity(
        plain_name=name, method=name, baseline=name, run=name, title=name, validation=validation
    )
    scored = iter([ScoredSets.of({TEST: on("test")}, None)])
    return measure_row(identity, {"all": scored}, resampler)


def _choices(
    class_counts: Sequence[int], validation: NDArray[np.int64]
) -> list[NDArray[np.float32]]:
    """The training set's log-shares, and the validation set's if a G-test tells them apart."""
    trained = _log_shares(class_counts)
    later = _log_shares(np.bincount(validation, minlength=len(class_counts)))
    statistic = 2 * float((later - trained)[validation].sum())
    has_drifted = statistic > scipy.special.chdtri(len(class_counts) - 1, LEVEL_OF_A_DRIFT)
    return [trained, later] if has_drifted else [trained]


def _log_shares(counts: ArrayLike) -> NDArray[np.float32]:
    shares = np.maximum(counts, SAMPLES_OF_AN_ABSENT_CLASS)
    return np.asarray(np.log(shares / shares.sum()), np.float32)
