"""A temperature for every model, from its validation predictions."""

from dataclasses import asdict
from typing import Any

from calibrant.analysis.saved_study import SavedStudy
from calibrant.analysis.temperature import Temperature, fit_temperature


class Calibration:
    """`runs` maps a run and a seed, as text, to a temperature."""

    def __init__(self, runs: dict[str, dict[str, dict[str, Any]]]) -> None:
        self.runs = runs

    @classmethod
    def fit(cls, study: SavedStudy) -> "Calibration":
        runs: dict[str, dict[str, dict[str, Any]]] = {run: {} for run in study.runs}
        for run in study.runs:
            for seed in study.finished_seeds(run):
                validation = study.predictions(run, seed, "validation")
                fitted = fit_temperature(validation.logits, validation.known_labels)
                runs[run][str(seed)] = asdict(fitted)
        return cls(runs)

    def temperature(self, run: str, seed: int, scaled: bool) -> Temperature:
        return Temperature(**self.runs[run][str(seed)]) if scaled else Temperature(1.0)
