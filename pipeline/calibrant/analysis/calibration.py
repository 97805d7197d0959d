"""What validation data decides for each model: a mean-field factor, then each calibrator."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from calibrant.analysis.feature_scores import score_features
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator
from calibrant.posthoc.ensemble import pool
from calibrant.posthoc.mean_field import choose_factor, mean_field
from calibrant.storage.files import read_arrays, read_json, write_arrays, write_json
from calibrant.storage.predictions import Predictions


@dataclass(frozen=True)
class Model:
    """One seed of a run, or an ensemble of its seeds."""

    run: str
    seeds: tuple[int, ...]
    is_ensemble: bool = False

    def __str__(self) -> str:
        kind = "ensemble" if self.is_ensemble else "seed"
        return f"{self.run}/{'-'.join(map(str, [kind, *self.seeds]))}"

    def without_each_member(self) -> list["Model"]:
        """They show how much an ensemble owes to the luck of its seeds."""
        others = (tuple(each for each in self.seeds if each != seed) for seed in self.seeds)
        return [Model(self.run, seeds, True) for seeds in others if seeds]


@dataclass
class Calibration:
    """`runs` has each run's mean-field factors by seed, and `code` the digests of the fitters.

    `states` is by MODEL/CALIBRATOR. Under MODEL/scores.SET, it also has the scores of features.
    """

    study: PredictedStudy
    runs: dict[str, dict[str, dict[str, Any]]]
    calibrators: list[str]
    notes: list[str] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    states: dict[str, State] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        study: PredictedStudy,
        names: list[str],
        ensembles: list[str],
        detectors: Sequence[str] = (),
    ) -> "Calibration":
        calibration = cls(study, {}, [])
        for name in names:
            if len(study.classes) <= (most := find_calibrator(name).most_classes or np.inf):
                calibration.calibrators.append(name)
            else:
                calibration.notes.append(f"+{name} is left out: it takes {most} classes at most.")
        for row in study.rows:
            for run in row.runs:
                seeds = study.finished_seeds(run)
                calibration.runs[run] = {str(s): {"factor": _factor(study, run, s)} for s in seeds}
                models = [Model(run, (seed,)) for seed in seeds]
                for seed, model in zip(seeds, models, strict=True):
                    sets = score_features(
                        study, run, seed, calibration.factor(run, seed), detectors
                    )
                    calibration.states |= {f"{model}/scores.{k}": v for k, v in sets.items()}
                if row.name in ensembles and len(seeds) > 1:
                    whole = Model(run, tuple(seeds), is_ensemble=True)
                    models += [whole, *whole.without_each_member()]
                for model in models:
                    for name in calibration.calibrators:
                        calibration.fitted(model, name)
        return calibration

    def save(self, code: dict[str, str]) -> None:
        own = {file: digest for file, digest in code.items() if "/calibrators/" in file}
        content = {"runs": self.runs, "calibrators": self.calibrators, "notes": self.notes}
        write_json(self.study.outputs / "calibration.json", content | {"code": own}, version=2)
        arrays = {f"{at}/{k}": v for at, state in self.states.items() for k, v in state.items()}
        write_arrays(self.study.outputs / "calibration.npz", arrays)

    @classmethod
    def load(cls, study: PredictedStudy) -> "Calibration":
        content = read_json(study.outputs / "calibration.json")
        if "calibrators" not in content:
            # Format 1 has no states. `fitted` comes to the same temperatures.
            return cls(study, content["runs"], ["ts"])
        states: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, array in read_arrays(study.outputs / "calibration.npz").items():
            *at, key = name.split("/", 3)
            states["/".join(at)][key] = np.asarray(array)
        return cls(study, **content, states=dict(states))

    def factor(self, run: str, seed: int) -> float | None:
        return self.runs[run][str(seed)].get("factor")

    def raw(self, model: Model, name: str) -> Predictions:
        """Its predictions on a set, as a calibrator gets them."""
        members = (
            mean_field(self.study.predictions(model.run, seed, name), self.factor(model.run, seed))
            for seed in model.seeds
        )
        if model.is_ensemble:
            return pool(members)
        return replace(
            next(members), feature_scores={**self.states.get(f"{model}/scores.{name}", {})}
        )

    def fitted(self, model: Model, name: str | None) -> Fitted | None:
        """From its saved state. What has none, such as an ensemble without a row, is fitted now."""
        if name is None:
            return None
        if (key := f"{model}/{name}") not in self.states:
            self.states[key] = Fitted.on(self.raw(model, "validation"), name).state
        return Fitted(name, find_calibrator(name), self.states[key])

    def predictions(self, model: Model, calibrator: str | None, name: str) -> Predictions:
        raw, fitted = self.raw(model, name), self.fitted(model, calibrator)
        return fitted(raw) if fitted else raw


def _factor(study: PredictedStudy, run: str, seed: int) -> float | None:
    if not (factors := study.prediction_setting(run, seed, "factors")):
        return None
    validation = study.predictions(run, seed, "validation")
    return None if validation.variance is None else choose_factor(validation, factors)
