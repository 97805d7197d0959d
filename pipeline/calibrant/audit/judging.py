"""One model's saved predictions: checked, calibrated and scored as a study's are."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.analysis.measurement import ScoredSets
from calibrant.analysis.resampling import TEST
from calibrant.analysis.results import Metrics
from calibrant.audit.prediction_file import PredictionFile
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.summary import all_metrics, classification_metrics
from calibrant.posthoc.calibrators import Fitted
from calibrant.storage.predictions import Predictions

# Unrelated samples can share saturated or rounded predictions, but not this many.
SHARE_THAT_SHOWS_OVERLAP = 0.5


@dataclass
class AuditedModel:
    test: PredictionFile
    validation: PredictionFile | None
    ood: dict[str, PredictionFile]
    bins: int

    def __post_init__(self) -> None:
        others = [*filter(None, [self.validation]), *self.ood.values()]
        self.files = [self.test, *others]
        self.notes = [note for each in self.files for note in each.notes]
        for other in others:
            self._require_same_form(other)
        self.fits = [self._fit(self.validation)] if self.validation else []
        sets = {name: each.content for name, each in {TEST: self.test, **self.ood}.items()}
        self.scored = {f.name if f else None: ScoredSets.of(sets, f) for f in (None, *self.fits)}
        plain = self.scored[None].test
        chance = 1 / max(2, len(self.test.classes))
        if plain.correct.mean() < chance - 3 * math.sqrt(chance * (1 - chance) / len(plain)):
            self.notes.append(
                f"{self.test.path}: the accuracy is below that of guessing. Check that the labels "
                "and the predictions name the classes alike."
            )
        if isinstance(plain, ScoredSet) and (zeros := int(np.isinf(plain.losses).sum())):
            self.notes.append(
                f"{self.test.path}: {zeros:,} samples give their label a probability of 0, so the "
                "NLL is infinite, and is left out. Save logits, or more decimals."
            )

    @cached_property
    def entry(self) -> dict[str, Any]:
        """As a row of metrics.json, with every metric."""
        found = {key: all_metrics(s.test, s.ood, self.bins) for key, s in self.scored.items()}
        scaled = self.scored["ts"].facts | {"scaled": found["ts"]} if self.fits else {}
        return found[None] | scaled

    def on_validation(self, calibrator: str | None) -> Metrics:
        content = self.validation and self.validation.content
        if not isinstance(content, Predictions):
            return {}
        return classification_metrics(
            ScoredSet(self.fits[0](content) if calibrator else content), 1
        )

    def _require_same_form(self, other: PredictionFile) -> None:
        ours, theirs = self.test.content, other.content
        if isinstance(ours, Predictions) and isinstance(theirs, Predictions):
            if ours.kind == theirs.kind:
                return self._require_same_classes(other)
        elif type(ours) is type(theirs):
            return None
        raise CalibrantError(
            f"{self.test.path} holds {self.test.taken_for}, and {other.path} {other.taken_for}. "
            "Save both in one form."
        )

    def _require_same_classes(self, other: PredictionFile) -> None:
        ours, theirs = self.test.classes, other.classes
        if len(ours) != len(theirs):
            raise CalibrantError(
                f"{self.test.path} has {len(ours)} classes, and {other.path} {len(theirs)}."
            )

    def _fit(self, file: PredictionFile) -> Fitted:
        validation, test = file.content, self.test.content
        if isinstance(validation, TopLabels) or isinstance(test, TopLabels):
            raise CalibrantError(
                "--validation: a temperature needs every class's logit or probability, and "
                f"{file.path} has the top one only."
            )
        fitted = Fitted.on(validation, "ts")
        self.notes += [f"{file.path}: {fitted.warning}."] if fitted.warning else []
        ours, theirs = _digests(test), _digests(validation)
        if (shared := len(ours & theirs)) > SHARE_THAT_SHOWS_OVERLAP * min(len(ours), len(theirs)):
            self.notes.append(
                f"The validation data equals the audited data in {shared:,} distinct rows, so the "
                "scaled results are optimistic. Fit the temperature on other samples."
            )
        return fitted


def _digests(predictions: Predictions) -> set[bytes]:
    return {hashlib.sha256(row.astype(np.float32).tobytes()).digest() for row in predictions.logits}
