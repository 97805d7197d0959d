"""What validation data decides for each model: a mean-field factor, then a temperature."""

from dataclasses import asdict
from typing import Any

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.posthoc.calibrators.ts import Temperature, fit_temperature
from calibrant.posthoc.mean_field import choose_factor, mean_field
from calibrant.storage.predictions import Predictions


class Calibration:
    """`runs` maps a run and a seed, as text, to a temperature and, for a GP head, a `factor`."""

    def __init__(self, runs: dict[str, dict[str, dict[str, Any]]]) -> None:
        self.runs = runs

    @classmethod
    def fit(cls, study: PredictedStudy) -> "Calibration":
        return cls(
            {
                run: {str(seed): _fit(study, run, seed) for seed in study.finished_seeds(run)}
                for run in study.runs
            }
        )

    def factor(self, run: str, seed: int) -> float | None:
        return self.runs[run][str(seed)].get("factor")

    def temperature(self, run: str, seed: int, scaled: bool) -> Temperature:
        fitted = self.runs[run][str(seed)]
        return Temperature(fitted["value"], fitted["warning"]) if scaled else Temperature(1.0)

    def predictions(self, study: PredictedStudy, run: str, seed: int, name: str) -> Predictions:
        """With the mean-field factor applied, and no temperature."""
        return mean_field(study.predictions(run, seed, name), self.factor(run, seed))


def _fit(study: PredictedStudy, run: str, seed: int) -> dict[str, Any]:
    validation = study.predictions(run, seed, "validation")
    factors = study.prediction_setting(run, seed, "factors")
    factor = None
    if factors and validation.variance is not None:
        factor = choose_factor(validation, factors)
    fitted = fit_temperature(mean_field(validation, factor).logits, validation.known_labels)
    return {**asdict(fitted), "factor": factor}
