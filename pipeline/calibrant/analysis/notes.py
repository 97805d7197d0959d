"""What a reader must know before trusting a row. The notes stand under every table."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.saved_study import SavedStudy
from calibrant.metrics.scored_set import ScoredSet

STANDARD_ERRORS_OVER_CHANCE = 2


def divergence_notes(study: SavedStudy) -> list[str]:
    """For every run, also those that lost: a coefficient that diverges was not really tried."""
    notes = []
    for run in study.runs:
        causes = {seed: study.record(run, seed)["diverged"] for seed in study.seeds}
        notes += [
            f"{run} diverged at {seeds} ({cause}), and is left out there."
            for cause, seeds in _by_message(causes.items()).items()
        ]
    return notes


def temperature_notes(row: str, run: str, seeds: list[int], calibration: Calibration) -> list[str]:
    warnings = ((seed, calibration.temperature(run, seed, True).warning) for seed in seeds)
    return [f"{row}, {at}: {warning}." for warning, at in _by_message(warnings).items()]


def chance_notes(study: SavedStudy, run: str, seeds: list[int]) -> list[str]:
    """A model that learned nothing can be well calibrated, and must not pass for a good one."""
    stuck = [s for s in seeds if _is_at_chance(ScoredSet(study.predictions(run, s, "validation")))]
    if not stuck:
        return []
    return [
        f"{run}, {_name_seeds(stuck)}: validation accuracy is no better than always guessing the "
        "commonest class. It is included in the means."
    ]


def study_notes(study: SavedStudy, classes: int) -> list[str]:
    notes = []
    if len(study.seeds) == 1:
        notes.append("With one seed there is no spread to show. Add seeds before comparing rows.")
    if not study.ood:
        notes.append("The study has no OOD set, so OOD metrics and densities are left out.")
    if classes == 2:
        notes.append("With two classes no confidence is below 0.5, so NBAUCC is 0 for every row.")
    return notes


def _is_at_chance(validation: ScoredSet) -> bool:
    labels = validation.predictions.known_labels
    chance = np.bincount(labels).max() / len(labels)
    margin = STANDARD_ERRORS_OVER_CHANCE * math.sqrt(chance * (1 - chance) / len(labels))
    return bool(validation.correct.mean() <= chance + margin)


def _by_message(messages: Iterable[tuple[int, str | None]]) -> dict[str, str]:
    seeds = defaultdict(list)
    for seed, message in messages:
        if message:
            seeds[message].append(seed)
    return {message: _name_seeds(each) for message, each in seeds.items()}


def _name_seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
