"""Checks whether the validation data is like the test data.

Calibrators, coefficients and thresholds are all chosen on validation data, and mislead if it is
not. Two things are compared: a model's accuracy, and how near the samples lie to the training set.
"""

import math

import numpy as np

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Likeness
from calibrant.metrics.detection import auroc
from calibrant.metrics.scored_set import ScoredSet

STANDARD_ERRORS = 3
# With very many samples, smaller differences are real too, but change nothing.
LEAST_ACCURACY_GAP = 0.01
# How far the AUROC must lie from 0.5. Validation data that lies further from the training set than
# test data makes choices too cautious, which matters less than data that lies nearer.
LEAST_NEARER = 0.05
LEAST_FURTHER = 0.2
ADVICE = (
    "So the calibrators, the choice of rows and thresholds from validation data may mislead. Give "
    "the data a validation split that was collected as the test split was, or set "
    "`data.group_column`."
)


def accuracies(study: PredictedStudy, run: str, seed: int) -> tuple[float, float, bool]:
    """Returns the validation accuracy, the test accuracy, and whether they differ beyond chance."""
    validation = ScoredSet(study.predictions(run, seed, "validation")).correct
    test = ScoredSet(study.predictions(run, seed, "test")).correct
    pooled_deviation = np.concatenate([validation, test]).std()
    error = pooled_deviation * math.sqrt(1 / len(validation) + 1 / len(test))
    differ = abs(validation.mean() - test.mean()) > STANDARD_ERRORS * error
    return float(validation.mean()), float(test.mean()), bool(differ)


def measure_likeness(study: PredictedStudy, run: str, seed: int) -> Likeness:
    """Compares the two sets through one model's predictions and features."""
    validation, test, is_real = accuracies(study, run, seed)
    nearness, lies_apart = None, False
    if near := study.nearness(run, seed):
        m, n = len(near["validation"]), len(near["test"])
        nearness = auroc(near["validation"], near["test"])
        # The standard error of the AUROC (the Mann-Whitney statistic) where the two sets are alike.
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
    return f"Validation data {verdict} unlike the test data: {figures}. {ADVICE}"
