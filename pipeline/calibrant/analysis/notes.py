"""What a reader must know before trusting a row. The notes stand under every table."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.evidence import baseline_of
from calibrant.analysis.likeness import accuracies
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Row
from calibrant.metrics.scored_set import ScoredSet

STANDARD_ERRORS_OVER_CHANCE = 2
FEWEST_ERRORS = 10
FLAT_SPREAD = 0.01  # of a log-probability over the samples, in nats
AT_CHANCE = "validation accuracy is no better than always guessing the commonest class"
FROZEN_COST = "The parameters and times of a row on a frozen backbone are those of its head alone."
COLLAPSED = "the model collapsed, and gives every input the same prediction"


def divergence_notes(study: PredictedStudy) -> list[str]:
    """For every run, also those that lost: a coefficient that diverges was not really tried."""
    notes = []
    for run in study.runs:
        causes = {seed: study.record(run, seed)["diverged"] for seed in study.seeds_of(run)}
        notes += [
            f"{run} diverged at {seeds} ({cause}), and is left out there."
            for cause, seeds in _by_message(causes.items()).items()
        ]
    return notes


def calibrator_notes(calibration: Calibration, row: Row, models: list[Model]) -> list[str]:
    fits = ((model.seeds[0], calibration.fitted(model, row.calibrator)) for model in models)
    warnings = _by_message((seed, fitted.warning) for seed, fitted in fits if fitted)
    return [
        f"{row.name}{'' if models[0].is_ensemble else f', {at}'}: {warning}."
        for warning, at in warnings.items()
    ]


def learning_notes(
    study: PredictedStudy, run: str, seeds: list[int]
) -> tuple[list[int], list[str]]:
    """The seeds that collapsed, and notes on all that learned nothing.

    Such a model can be well calibrated, and must not pass for a good one.
    """
    faults = {s: _fault(ScoredSet(study.predictions(run, s, "validation"))) for s in seeds}
    remarks = [
        f"{run}, {at}: {fault}. It is included in the means."
        for fault, at in _by_message(faults.items()).items()
    ]
    return [seed for seed in seeds if faults[seed] == COLLAPSED], remarks


def study_notes(study: PredictedStudy) -> list[str]:
    notes = []
    if len(study.seeds) == 1 and study.trained:
        notes.append(
            "With one seed, intervals cover test samples only. They leave out how "
            "much another training run would differ, which is often the larger part. Add seeds."
        )
    frozen = (study.record(run, study.seeds_of(run)[0]).get("frozen") for run in study.runs)
    for each in filter(None, frozen):
        notes += [*filter(None, [each["warning"]]), FROZEN_COST]
    if not study.ood:
        notes.append("The study has no OOD set, so OOD metrics and densities are left out.")
    if len(study.classes) == 2:
        notes.append("With two classes no confidence is below 0.5, so NBAUCC is 0 for every row.")
    return notes


def import_notes(study: PredictedStudy) -> list[str]:
    """How each was read. They may quote users' text."""
    records = (study.record(run, seed) for run, seeds in study.imports.items() for seed in seeds)
    return list(dict.fromkeys(note for each in records for note in each["imported"]["notes"]))


def overlap_notes(study: PredictedStudy) -> list[str]:
    """A study cuts its validation set from the training data, which an import may have seen."""
    notes = []
    for run in (run for run in study.imports if 0 in study.finished_seeds(run)):
        validation, test, is_real = accuracies(study, run, 0)
        if is_real and validation > test:
            notes.append(
                f"{run} has an accuracy of {validation:.3f} on validation data and "
                f"{test:.3f} on test data. If it was trained on the validation "
                "samples, its calibrators and the recommendation are misled. Give the study a "
                "validation split that the model never saw."
            )
    return notes


def thin_evidence_notes(rows: list[Row], seeds: int) -> list[str]:
    plain = [row for row in rows if not row.calibrator]
    notes = []
    if alone := [row.name for row in plain if len(row.seeds) == 1 < seeds]:
        notes.append(
            f"There is only one seed of {', '.join(alone)}. Intervals there leave "
            "out how much another training run would differ."
        )
    errors = {row.name: (1 - row.value("accuracy")) * row.test_samples for row in plain}
    if few := [name for name, count in errors.items() if count < FEWEST_ERRORS]:
        notes.append(
            f"Under {FEWEST_ERRORS} test samples are wrong for {', '.join(few)}. Resampling cannot "
            "show errors that it has not seen, so do not rely on their intervals and verdicts for "
            "accuracy, NLL and ECE."
        )
    return notes


def factor_notes(calibration: Calibration, run: str, seeds: list[int]) -> list[str]:
    factors = calibration.study.prediction_setting(run, seeds[0], "factors") or []
    chosen = {calibration.factor(run, seed) for seed in seeds}
    edges = {"smallest": min(factors), "largest": max(factors)} if len(factors) > 1 else {}
    return [
        f"{run}: every seed took the {edge} mean-field factor of its grid, {value:g}."
        for edge, value in edges.items()
        if chosen == {value}
    ]


def baseline_notes(rows: list[Row]) -> list[str]:
    names = {row.plain_name for row in rows}
    lacking = defaultdict(list)
    for row in rows:
        if not row.calibrator and (baseline := baseline_of(row, rows)) not in names:
            lacking[baseline].append(row.name)
    return [
        f"There is no verdict on {', '.join(each)}: the baseline {baseline} has no row."
        for baseline, each in lacking.items()
    ]


def _fault(validation: ScoredSet) -> str | None:
    labels = validation.predictions.known_labels
    chance = np.bincount(labels).max() / len(labels)
    margin = STANDARD_ERRORS_OVER_CHANCE * math.sqrt(chance * (1 - chance) / len(labels))
    if validation.correct.mean() > chance + margin:
        return None
    return COLLAPSED if validation.log_probabilities.std(axis=0).max() < FLAT_SPREAD else AT_CHANCE


def merged(notes: list[str]) -> list[str]:
    """Notes of the form "row: text", with the rows of one text named together."""
    rows = defaultdict(list)
    for row, _, text in (note.partition(": ") for note in notes):
        rows[text].append(row)
    return [f"{', '.join(names)}: {text}" for text, names in rows.items()]


def _by_message(messages: Iterable[tuple[int, str | None]]) -> dict[str, str]:
    seeds = defaultdict(list)
    for seed, message in messages:
        if message:
            seeds[message].append(seed)
    return {message: _name_seeds(each) for message, each in seeds.items()}


def _name_seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
