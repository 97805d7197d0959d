"""Writes the notes on what a reader must know before trusting a row, such as that a seed diverged.

They stand with the results in the terminal, in results.md and in the report.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.evidence import baseline_of
from calibrant.analysis.likeness import accuracies
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Row
from calibrant.io.storage.model_record import FrozenRecord
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.cross_fitting import would_suppress_a_class

STANDARD_ERRORS_OVER_CHANCE = 2
FEWEST_ERRORS = 10
FLAT_SPREAD = 0.01  # of a log-probability over the samples, in nats
AT_CHANCE = "validation accuracy is no better than always guessing the commonest class"
FROZEN_COST = "The parameters and times of a row on a frozen backbone are those of its head alone."
COLLAPSED = "the model collapsed, and gives every input the same prediction"


def divergence_notes(study: PredictedStudy) -> list[str]:
    """Names each run that diverged, even one that lost: its coefficient was not really tried."""
    notes = []
    for run in study.runs:
        causes = {seed: study.record(run, seed).diverged for seed in study.seeds_of(run)}
        notes += [
            f"{run} diverged at {seeds} ({cause}), and is left out there."
            for cause, seeds in _by_message(causes.items()).items()
        ]
    return notes


def calibrator_notes(calibration: Calibration, row: Row, models: list[Model]) -> list[str]:
    """Passes on the warnings that the row's calibrator gave when it was fitted."""
    warnings = []
    for model in models:
        if fitted := calibration.fitted(model, row.calibrator):
            warnings.append((model.seeds[0], fitted.warning))
    notes = []
    if row.calibrator and would_suppress_a_class(
        calibration.raw(models[0], "validation"), row.calibrator
    ):
        notes.append(
            f"+{row.calibrator} is never recommended here: it fits each class, and the validation "
            "data lacks some."
        )
    for warning, seeds in _by_message(warnings).items():
        subject = row.name if models[0].is_ensemble else f"{row.name}, {seeds}"
        notes.append(f"{subject}: {warning}.")
    return notes


def merged(notes: list[str]) -> list[str]:
    """Joins notes of the form "subject: message" where many subjects have the same message."""
    subjects = defaultdict(list)
    for note in dict.fromkeys(notes):
        subject, _, message = note.partition(": ")
        subjects[message].append(subject)
    found = []
    for note in notes:
        message = note.partition(": ")[2]
        is_common = message and len(subjects[message]) > 2
        names = ", ".join(each.partition(", seed")[0] for each in subjects[message])
        found.append(f"{names}: {message}" if is_common else note)
    return found


def learning_notes(
    study: PredictedStudy, run: str, seeds: list[int]
) -> tuple[list[int], list[str]]:
    """Returns the seeds that collapsed, and a note on each model that learned nothing.

    Such a model can be well calibrated, and must not pass for a good one.
    """
    faults = {
        seed: _failure_to_learn(ScoredSet(study.predictions(run, seed, "validation")))
        for seed in seeds
    }
    remarks = [
        f"{run}, {at}: {fault}. It is included in the means."
        for fault, at in _by_message(faults.items()).items()
    ]
    return [seed for seed in seeds if faults[seed] == COLLAPSED], remarks


def study_notes(study: PredictedStudy) -> list[str]:
    notes = []
    if len(study.seeds) == 1 and study.has_seeds:
        notes.append(
            "With one seed, a model's intervals cover test samples only. They leave out how much "
            "another training run would differ, which is often the larger part. Add seeds."
        )
    return notes + [each.warning for each in _frozen_backbones(study) if each.warning]


def asides(study: PredictedStudy) -> list[str]:
    """Remarks that explain the tables, and are no reason for doubt."""
    found = [FROZEN_COST] if _frozen_backbones(study) else []
    if not study.ood:
        found.append("The study has no OOD set, so OOD metrics and densities are left out.")
    if len(study.classes) == 2:
        found.append("With two classes no confidence is below 0.5, so NBAUCC is 0 for every row.")
    return found


def _frozen_backbones(study: PredictedStudy) -> list[FrozenRecord]:
    models = (study.record(run, study.seeds_of(run)[0]).model for run in study.runs)
    return [model.frozen for model in models if model and model.frozen]


def undefined_metric_notes(rows: list[Row], metric: str) -> list[str]:
    lacking = [row.name for row in rows if not row.calibrator and row.mean.get(metric) is None]
    return (
        [f"There is no verdict on {', '.join(lacking)}: {metric} is undefined."] if lacking else []
    )


def import_notes(study: PredictedStudy) -> list[str]:
    """Says how each imported model was read. These notes may quote the user's text."""
    notes = []
    for run, seeds in study.imports.items():
        for seed in seeds:
            notes += study.record(run, seed).import_notes
    return list(dict.fromkeys(notes))


def overlap_notes(study: PredictedStudy) -> list[str]:
    """Warns of an imported model that seems to have been trained on the validation samples.

    That happens easily, since a study cuts its validation set from the training data.
    """
    notes = []
    for run in study.imports:
        if 0 not in study.finished_seeds(run):
            continue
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
    """Warns of rows with too few seeds, or too few test errors, for their intervals to hold."""
    plain = [row for row in rows if not row.calibrator]
    notes = []
    alone = [row.name for row in plain if len(row.seeds) == 1]
    # With one seed in the whole study, `study_notes` says so.
    if alone and seeds > 1:
        notes.append(
            f"There is only one seed of {', '.join(alone)}. Intervals there leave "
            "out how much another training run would differ."
        )
    errors = {row.name: (1 - row.value("accuracy")) * row.test_samples for row in plain}
    few = [name for name, count in errors.items() if count < FEWEST_ERRORS]
    if few:
        notes.append(
            f"Under {FEWEST_ERRORS} test samples are wrong for {', '.join(few)}. Resampling cannot "
            "show errors that it has not seen, so do not rely on their intervals and verdicts for "
            "accuracy, NLL and ECE."
        )
    return notes


def factor_notes(calibration: Calibration, run: str, seeds: list[int]) -> list[str]:
    """Warns if every seed chose the same end of the grid of mean-field factors."""
    factors = calibration.study.prediction_setting(run, seeds[0], "factors") or []
    chosen = {calibration.factor(run, seed) for seed in seeds}
    edges = {"smallest": min(factors), "largest": max(factors)} if len(factors) > 1 else {}
    return [
        f"{run}: every seed took the {edge} mean-field factor of its grid, {value:g}."
        for edge, value in edges.items()
        if chosen == {value} and value > 0  # No grid can go below 0, which leaves the mean alone.
    ]


def baseline_notes(rows: list[Row]) -> list[str]:
    names = {row.plain_name for row in rows}
    lacking = defaultdict(list)
    for row in rows:
        baseline = baseline_of(row, rows)
        if not row.calibrator and baseline not in names:
            lacking[baseline].append(row.name)
    return [
        f"There is no verdict on {', '.join(each)}: the baseline {baseline} has no row."
        for baseline, each in lacking.items()
    ]


def _failure_to_learn(validation: ScoredSet) -> str | None:
    labels = validation.predictions.known_labels
    chance = np.bincount(labels).max() / len(labels)
    margin = STANDARD_ERRORS_OVER_CHANCE * math.sqrt(chance * (1 - chance) / len(labels))
    if validation.correct.mean() > chance + margin:
        return None
    if validation.log_probabilities.std(axis=0).max() < FLAT_SPREAD:
        return COLLAPSED
    # A useful model of a rare class may never predict it, and shows its worth in the NLL.
    shares = np.bincount(labels) / len(labels)
    return None if nll(validation) < -np.log(shares[labels]).mean() else AT_CHANCE


def _by_message(messages: Iterable[tuple[int, str | None]]) -> dict[str, str]:
    """Takes each seed's message, if any, and returns each message with its seeds, as in "seeds 0,
    2".
    """
    seeds = defaultdict(list)
    for seed, message in messages:
        if message:
            seeds[message].append(seed)
    return {message: _name_seeds(each) for message, each in seeds.items()}


def _name_seeds(seeds: list[int]) -> str:
    noun = "seeds" if len(seeds) > 1 else "seed"
    return f"{noun} {', '.join(map(str, seeds))}"
