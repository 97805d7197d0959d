"""An audit as a study of one model, so that it has a study's metrics, tables and figures."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.analysis.comparison import compare_rows, row_intervals
from calibrant.analysis.measurement import View, measure_views
from calibrant.analysis.resampling import Resampler
from calibrant.audit.prediction_file import PredictionFile
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.summary import all_metrics
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.storage.predictions import Predictions

ROW = "model"
# Unrelated samples can share saturated or rounded predictions, but not this many.
SHARE_THAT_SHOWS_OVERLAP = 0.5


@dataclass
class Audit:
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
        self.temperature = self._fit() if self.validation else None
        self._views = [self._view(1.0)]
        if self.temperature is not None:
            self._views.append(self._view(self.temperature))
        plain = self._views[0].test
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
        plain, *scaled = (all_metrics(view.test, view.ood, self.bins) for view in self._views)
        return plain | ({"temperature": self.temperature, "scaled": scaled[0]} if scaled else {})

    def evaluation(self) -> dict[str, Any]:
        resampler, rows, samples = Resampler(self.bins), [], {}
        for view, name in zip(self._views, (ROW, f"{ROW}+ts"), strict=False):
            measured, samples[name] = measure_views({"0": [view]}, resampler)
            identity = dict.fromkeys(("unscaled_name", "method", "baseline", "title", "run"), ROW)
            identity |= {"name": name}
            nothing: dict[str, Any] = {
                "coefficient": None,
                "training": None,
                "cost": None,
                "overrides": {},
            }
            seeds = {"seeds": [0], "diverged_seeds": 0, "collapsed_seeds": 0}
            intervals = {"intervals": row_intervals(samples[name]), "scaled": name != ROW}
            rows.append({**identity, **nothing, **seeds, **intervals, **measured})
        return {
            "data": self.test.path.name,
            "audited": True,
            "ece_bins": self.bins,
            "temperature": "validation",
            "published": None,
            "classes": len(self.test.classes),
            "class_names": list(self.test.classes),
            "seeds": [0],
            "ood": list(self.ood),
            "rows": rows,
            "comparisons": compare_rows(rows, samples),
            "sweeps": {},
            "plane": None,
            "notes": [],
            "data_notes": self.notes,
        }

    def _view(self, temperature: float) -> View:
        def scored(saved: PredictionFile) -> TopLabels:
            content = saved.content
            return content if isinstance(content, TopLabels) else ScoredSet(content, temperature)

        fitted = {"factor": None, "temperature": temperature, "weight_norm": None}
        return View(scored(self.test), {k: scored(v) for k, v in self.ood.items()}, fitted)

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

    def _fit(self) -> float:
        assert self.validation is not None
        validation, test = self.validation.content, self.test.content
        if isinstance(validation, TopLabels) or isinstance(test, TopLabels):
            raise CalibrantError(
                "--validation: a temperature needs every class's logit or probability, and "
                f"{self.validation.path} has the top one only."
            )
        fitted = fit_temperature(validation.logits, validation.known_labels)
        self.notes += [f"{self.validation.path}: {fitted.warning}."] if fitted.warning else []
        ours, theirs = _digests(test), _digests(validation)
        if (shared := len(ours & theirs)) > SHARE_THAT_SHOWS_OVERLAP * min(len(ours), len(theirs)):
            self.notes.append(
                f"The validation data equals the audited data in {shared:,} distinct rows, so the "
                "scaled results are optimistic. Fit the temperature on other samples."
            )
        return fitted.value


def _digests(predictions: Predictions) -> set[bytes]:
    return {hashlib.sha256(row.astype(np.float32).tobytes()).digest() for row in predictions.logits}
