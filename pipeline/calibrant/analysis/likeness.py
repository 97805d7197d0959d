"""Whether the validation data is like the test data. All that is chosen on it assumes so."""

import math

import numpy as np

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Likeness
from calibrant.metrics.detection import auroc
from calibrant.metrics.scored_set import ScoredSet

STANDARD_ERRORS = 3
# With very many samples, smaller differences are real too, but change nothing.
LEAST_ACCURACY_GAP = 0.01
LEAST_NEARER = 0.05  # of the AUROC, from 0.5
LEAST_FURTHER = 0.2  # That errs on the side of caution, and so matters less.
MEND = (
    "So the calibrators, the choice of rows and thresholds from validation data may mislead. Give "
    "the data a validation split that was collected as the test split was, or set "
    "`data.group_column`."
)


def accuracies(study: PredictedStudy, run: str, seed: int) -> tuple[float, float, bool]:
    """On validation and on test data, and whether they differ beyond chance."""
    ours, theirs = (
        ScoredSet(study.predictions(run, seed, s)).correct for s in ("validation", "test")
    )
    error = np.concatenate([ours, theirs]).std() * math.sqrt(1 / len(ours) + 1 / len(theirs))
    validation, test = float(ours.mean()), float(theirs.mean())
    return validation, test, bool(abs(validation - test) > STANDARD_ERRORS * error)


def measure_likeness(study: PredictedStudy, run: str, seed: int) -> Likeness:
    """As one model sees the two sets."""
    validation, test, is_real = accuracies(study, run, seed)
    nearness, lies_apart = None, False
    if near := study.nearness(run, seed):
        m, n = len(near["validation"]), len(near["test"])
        nearness = auroc(near["validation"], near["test"])
        # Of the Mann-Whitney statistic, where the two sets are alike.
        spread = math.sqrt((m + n + 1) / (12 * m * n))
        lead = (nearness or 0) - 0.5
        least = LEAST_NEARER if lead > 0 else LEAST_FURTHER
        lies_apart = abs(lead) > max(STANDARD_ERRORS * spread, least)
    differs = is_real and abs(validation - test) > LEAST_ACCURACY_GAP
    return Likeness(run, validation, test, nearness, differs, lies_apart)


def likeness_sentence(found: Likeness) -> str:
    figures = (
        f"{found.run} has an accuracy of {found.validation_accuracy:.3f} on it and "
        f"{found.test_accuracy:.3f} on test data"
    )
    if found.nearness is not None:
        figures += (
            f", and in {found.nearness:.0%} of pairs a validation sample lies nearer to the "
            "training set than a test sample, where 50% is even"
        )
    if not found.is_unlike:
        return f"Validation data is like enough to the test data: {figures}."
    if found.differs_in_accuracy and found.test_accuracy > found.validation_accuracy:
        return (
            f"Validation data is unlike the test data: {figures}. If the model has seen test "
            "samples, or copies of them, its test results flatter it."
        )
    flatters = found.differs_in_accuracy or (found.nearness or 0) > 0.5
    verdict = "flatters, and is" if flatters else "is"
    return f"Validation data {verdict} unlike the test data: {figures}. {MEND}"
