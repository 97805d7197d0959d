"""Checks, calibrates and scores one model's saved predictions, with the code that a study uses."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.analysis.audit.alignment import with_columns_of
from calibrant.analysis.measurement import ScoredSets
from calibrant.analysis.resampling import TEST
from calibrant.analysis.results import Metrics
from calibrant.errors import CalibrantError
from calibrant.io.objections.scores import FEWEST_ROWS_TO_JUDGE
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.prediction_file import PredictionFile
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.metrics.by_class import MOST_CLASSES, class_metrics
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.summary import classification_metrics
from calibrant.posthoc.calibrators import Fitted, as_predictions, require_calibrator
from calibrant.posthoc.cross_fitting import FOLDS, can_be_judged, cross_fit, fair_fit
from calibrant.posthoc.detectors import with_ood_scores

# Unrelated samples can share saturated or rounded predictions, but not this many.
SHARE_THAT_SHOWS_OVERLAP = 0.5


@dataclass(frozen=True)
class Options:
    """`sets` is the coverage of prediction sets. With `needs_a_fit`, some calibrator is fitted."""

    kind: str | None = None
    bins: int = 15
    calibrators: Sequence[str] = ()
    sets: float | None = None
    columns: Declared = field(default_factory=Declared)
    needs_a_fit: bool = False


@dataclass
class AuditedModel:
    """One model with one seed. `fits` and `scored` are by calibrator, and None is the plain model.

    `overlaps` says that the validation file repeats the test file's samples.
    """

    test: PredictionFile
    validation: PredictionFile | None
    ood: dict[str, PredictionFile]
    options: Options

    def __post_init__(self) -> None:
        self.ood = {name: self._like_the_test(file) for name, file in self.ood.items()}
        self.files = [self.test, *self.ood.values()]
        if self.validation:
            self.validation = self._like_the_test(self.validation)
            self.files.insert(1, self.validation)
        self.notes = [note for each in self.files for note in each.notes]
        if self.options.sets and isinstance(self.test.content, TopLabels):
            raise CalibrantError(
                f"--sets needs every probability, and {self.test.path} has the top one only."
            )
        self.overlaps = False
        self.fits = self._fits()
        sets = {name: each.content for name, each in {TEST: self.test, **self.ood}.items()}
        self.scored = {
            name: ScoredSets.of(sets, self.fits.get(name)) for name in (None, *self.fits)
        }
        self._note_implausible_scores()

    def _note_implausible_scores(self) -> None:
        plain = self.scored[None].test
        chance = 1 / max(2, len(self.test.classes))
        error = math.sqrt(chance * (1 - chance) / len(plain))
        is_chance = plain.correct.mean() < chance + 2 * error and len(plain) >= FEWEST_ROWS_TO_JUDGE
        if is_chance and not self.test.has_flags_only:
            self.notes.append(
                f"{self.test.path}: the accuracy is no better than that of guessing. Check that "
                "the labels and the predictions are in one order, and name the classes alike."
            )
        zeros = int(np.isinf(plain.losses).sum()) if isinstance(plain, ScoredSet) else 0
        if zeros:
            self.notes.append(
                f"{self.test.path}: {zeros:,} samples give their label a probability of 0, so the "
                "NLL is infinite, and is left out. Save logits, or more decimals."
            )

    @cached_property
    def entry(self) -> dict[str, Any]:
        """The model's figures, in the form of a row of metrics.json but with every metric."""
        bins, coverage = self.options.bins, self.options.sets
        found = {key: sets.metrics(bins, coverage) for key, sets in self.scored.items()}
        if len(self.test.classes) <= MOST_CLASSES and not self.test.has_flags_only:
            for key, sets in self.scored.items():
                names = enumerate(self.test.classes)
                found[key]["by_class"] = {name: class_metrics(sets.test, at) for at, name in names}
        entry = found.pop(None)
        if "ts" in found:
            entry |= self.scored["ts"].facts | {"scaled": found["ts"]}
        return entry | ({"calibrated": found} if self.options.calibrators else {})

    def on_validation(self, calibrator: str | None) -> Metrics:
        if not self.validation:
            return {}
        if calibrator and not can_be_judged(self.validation.content, calibrator):
            return dict.fromkeys(("accuracy", "nll"))
        fit = fair_fit(self.validation.content, calibrator) if calibrator else None
        scored = with_ood_scores(self.validation.content, fit)
        return classification_metrics(scored, 1)

    def _like_the_test(self, other: PredictionFile) -> PredictionFile:
        """Return another file of this model, with its classes in the test file's order."""
        ours, theirs = self.test.content, other.content
        if isinstance(ours, Predictions) and isinstance(theirs, Predictions):
            if ours.kind == theirs.kind:
                return with_columns_of(self.test, other)
        elif type(ours) is type(theirs) and self.test.has_flags_only == other.has_flags_only:
            return other
        raise CalibrantError(
            f"{self.test.path} holds {self.test.taken_for}, and {other.path} {other.taken_for}. "
            "Save both in one form."
        )

    def _calibrator_names(self) -> Sequence[str]:
        """Return those that were asked for, or the plainest one if a fit is implied."""
        if self.options.calibrators:
            return self.options.calibrators
        if not (self.validation or self.options.needs_a_fit):
            return []
        return ["platt"] if isinstance(self.test.content, TopLabels) else ["ts"]

    def _fits(self) -> dict[str | None, Fitted]:
        """Fit each calibrator on the validation file, or else cross-fit it on the test file."""
        file, test = self.validation or self.test, self.test.content
        names = self._calibrator_names()
        for name in names:
            classes = len(file.classes) if isinstance(test, Predictions) else None
            require_calibrator(name, classes, str(file.path))
        ours = as_predictions(test)
        if names and not self.validation and len(ours.logits) < 2 * FOLDS:
            raise CalibrantError(
                f"{file.path}: cross-fitting a calibrator needs at least {2 * FOLDS} samples."
            )
        fit = Fitted.on if self.validation else cross_fit
        fits: dict[str | None, Fitted] = {name: fit(file.content, name) for name in names}
        self.notes += [f"{file.path}: {each.warning}." for each in fits.values() if each.warning]
        # The scores of trees, and rounded ones, are so few that any two sets share most of them.
        distinct = _digests(ours) if self.validation and isinstance(test, Predictions) else set()
        if 2 * len(distinct) > len(ours.logits):
            self._warn_of_overlap(distinct, _digests(as_predictions(file.content)))
        elif self.validation:
            self.overlaps = np.array_equal(ours.logits, as_predictions(file.content).logits)
        return fits

    def _warn_of_overlap(self, ours: set[bytes], theirs: set[bytes]) -> None:
        shared = len(ours & theirs)
        if shared > SHARE_THAT_SHOWS_OVERLAP * min(len(ours), len(theirs)):
            self.overlaps = True
            self.notes.append(
                f"The validation data equals the audited data in {shared:,} distinct rows, so the "
                "calibrated results are optimistic. Give other samples, or --calibrator alone."
            )


def _digests(predictions: Predictions) -> set[bytes]:
    return {hashlib.sha256(row.astype(np.float32).tobytes()).digest() for row in predictions.logits}
