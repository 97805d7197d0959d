"""An export's calibrator and detector together, as a `Scorer`.

It turns raw predictions into the outputs that the promises read. Certifying and predicting share
it, so a threshold is applied to exactly the numbers that it was fitted to.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.export.description import Description
from calibrant.io.storage.files import read_arrays, write_arrays
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import TopLabels
from calibrant.messages import nearest
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator
from calibrant.posthoc.decisions import Outputs
from calibrant.posthoc.detectors import Detector, detectors, find_detector, with_ood_scores

CALIBRATOR, DETECTOR = "calibrator.npz", "detector.npz"
LARGEST = 1e300  # JSON holds no infinite threshold


@dataclass(frozen=True)
class Scorer:
    """It looks its `detector` up once, since an export's own can be imported only while loading."""

    calibrator: Fitted | None
    detector: str | None = None
    detector_state: State = field(default_factory=dict)
    detecting: Detector | None = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "detecting", find_detector(self.detector) if self.detector else None
        )

    @property
    def needs_features(self) -> bool:
        return self.detects_by_features or calibrates_by_features(self.calibrator)

    @property
    def detects_by_features(self) -> bool:
        return bool(self.detecting and self.detecting.needs_features)

    def __call__(self, raw: Predictions | TopLabels) -> Outputs:
        if isinstance(raw, TopLabels):
            top = self.calibrator.of_top_labels(raw) if self.calibrator else raw
            none = np.empty((len(top), 0))
            doubt = top.doubt if self.detector else None
            return Outputs(top.predicted, top.confidence, top.confidence, none, doubt, top.true)
        scored = ScoredSet(self.calibrator(raw) if self.calibrator else raw)
        certainty = scored.confidence
        if raw.kind == "log_kernels":
            certainty = np.exp(raw.logits.max(axis=1), dtype=float)
        probabilities = np.exp(scored.log_probabilities)
        strangeness = self._strangeness(raw, scored)
        return Outputs(
            scored.predicted, scored.confidence, certainty, probabilities, strangeness, raw.labels
        )

    def _strangeness(self, raw: Predictions, calibrated: ScoredSet) -> Floats | None:
        if not self.detecting:
            return None
        scores = None
        if not self.detects_by_features:
            scores = self.detecting.checked_score(self.detector_state, calibrated)
        if scores is None:
            # A score that needs the logits' scale reads it from before a calibrator that drops it.
            scores = self.detecting.checked_score(self.detector_state, ScoredSet(raw))
        assert scores is not None
        return scores.clip(-LARGEST, LARGEST)

    def save(self, folder: Path) -> None:
        if self.calibrator:
            write_arrays(folder / CALIBRATOR, self.calibrator.state)
        if self.detects_by_features:
            write_arrays(folder / DETECTOR, self.detector_state)

    @classmethod
    def load(cls, folder: Path, described: Description) -> Self:
        def as_arrays(saved: dict[str, Any]) -> State:
            return {key: np.asarray(value) for key, value in saved.items()}

        calibrator = None
        if name := described.calibrator:
            saved = described.calibrator_state or read_arrays(folder / CALIBRATOR)
            calibrator = Fitted(name, find_calibrator(name), as_arrays(saved))
        scorer = cls(calibrator, described.detector)
        if scorer.detects_by_features:
            return replace(scorer, detector_state=as_arrays(read_arrays(folder / DETECTOR)))
        return scorer


def calibrates_by_features(calibrator: Fitted | None) -> bool:
    return bool(calibrator and calibrator.calibrator.reads_features)


def suitable_detector(
    raw: Predictions | TopLabels,
    calibrator: Fitted | None,
    name: str | None,
    has_features: bool = False,
) -> str:
    """The detector `name`, or the model's usual one. One that the model cannot feed is refused."""
    suitable = [*with_ood_scores(raw, calibrator).ood_scores]
    files = detectors()
    suitable += [key for key, each in files.items() if each.needs_features and has_features]
    known = {*suitable, *files}
    if name is not None and name not in known:
        raise CalibrantError(f"--detector: there is none named '{name}'. {nearest(name, known)}")
    if name is not None and name not in suitable:
        raise CalibrantError(
            f"--detector: this model does not give what {name} reads. These suit it: "
            f"{', '.join(sorted(suitable))}."
        )
    return name or raw.ood_score
