"""From a model's raw predictions to what the decisions read: its calibrator and its detector."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from calibrant.export.folder import Description
from calibrant.metrics.scored_set import ScoredSet, TopLabels
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator
from calibrant.posthoc.decisions import Outputs
from calibrant.posthoc.detectors import detectors, with_ood_scores
from calibrant.storage.files import read_arrays, write_arrays
from calibrant.storage.predictions import Predictions

CALIBRATOR, DETECTOR = "calibrator.npz", "detector.npz"
LARGEST = 1e300  # JSON holds no infinite threshold


@dataclass(frozen=True)
class Scorer:
    calibrator: Fitted | None
    detector: str | None = None
    detector_state: State = field(default_factory=dict)

    @property
    def needs_features(self) -> bool:
        return bool(self.detector and detectors()[self.detector].needs_features)

    def __call__(self, raw: Predictions | TopLabels) -> Outputs:
        if isinstance(raw, TopLabels):
            top = self.calibrator.of_top_labels(raw) if self.calibrator else raw
            none = np.empty((len(top), 0))
            return Outputs(top.predicted, top.confidence, top.confidence, none, labels=top.true)
        scored = ScoredSet(self.calibrator(raw) if self.calibrator else raw)
        certainty = scored.confidence
        if raw.kind == "log_kernels":
            certainty = np.exp(raw.logits.max(axis=1), dtype=float)
        probabilities, strangeness = np.exp(scored.log_probabilities), self._strangeness(raw)
        return Outputs(
            scored.predicted, scored.confidence, certainty, probabilities, strangeness, raw.labels
        )

    def _strangeness(self, raw: Predictions) -> Floats | None:
        if not self.detector:
            return None
        if self.needs_features:
            scores = detectors()[self.detector].score(self.detector_state, ScoredSet(raw))
        else:
            scores = with_ood_scores(raw, self.calibrator).ood_scores[self.detector]
        assert scores is not None
        return scores.clip(-LARGEST, LARGEST)

    def save(self, folder: Path) -> None:
        if self.calibrator:
            write_arrays(folder / CALIBRATOR, self.calibrator.state)
        if self.needs_features:
            write_arrays(folder / DETECTOR, self.detector_state)

    @classmethod
    def load(cls, folder: Path, described: Description) -> Self:
        def state(file: str) -> State:
            return {key: np.asarray(value) for key, value in read_arrays(folder / file).items()}

        calibrator = None
        if "calibrator" not in described:
            # Format 1 has a temperature alone.
            temperature = {"temperature": np.asarray(described["temperature"])}
            calibrator = Fitted("ts", find_calibrator("ts"), temperature)
        elif name := described["calibrator"]:
            calibrator = Fitted(name, find_calibrator(name), state(CALIBRATOR))
        found = cls(calibrator, described.get("detector"))
        return cls(calibrator, found.detector, state(DETECTOR)) if found.needs_features else found
