"""Fits, saves and applies all that validation data decides for each model.

A model with a Gaussian-process head first gets its mean-field factor. Then every calibrator is
fitted to every model, and to every ensemble.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from calibrant.analysis.feature_scores import score_features
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.io.storage.files import read_arrays, read_json, write_arrays, write_json
from calibrant.io.storage.predictions import Predictions
from calibrant.posthoc.calibrators import Fitted, State, find_calibrator
from calibrant.posthoc.cross_fitting import fair_fit
from calibrant.posthoc.detectors import find_detector
from calibrant.posthoc.ensemble import ensemble_name, pool
from calibrant.posthoc.mean_field import choose_factor, mean_field

WITHOUT_FEATURES = "it needs the features of a single model"
WITHOUT_A_HEAD = (
    "it needs a single model whose logits are one linear layer on a backbone's features"
)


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
        """The ensembles that lack one member each, which show how much is the luck of the seeds."""
        smaller = []
        for left_out in self.seeds:
            others = tuple(seed for seed in self.seeds if seed != left_out)
            if others:
                smaller.append(Model(self.run, others, is_ensemble=True))
        return smaller


@dataclass
class Calibration:
    """The fitted calibrators of a study, as out/calibration.json and out/calibration.npz store
    them.

    `runs` has each run's mean-field factor by seed, and `code` the digests of the calibrators'
    files. `states` has each calibrator's parameters under MODEL/CALIBRATOR, and the OOD scores that
    were computed from features under MODEL/scores.SET.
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
        """Fits the named calibrators and detectors. `ensembles` names the rows that get one."""
        calibration = cls(study, {}, [])
        for name in names:
            most = find_calibrator(name).most_classes
            if most and len(study.classes) > most:
                calibration.notes.append(f"+{name} is left out: it takes {most} classes at most.")
            else:
                calibration.calibrators.append(name)
        for row in study.rows:
            for run in row.run_names:
                calibration._fit_run(row.name, run, row.name in ensembles, detectors)
        calibration.notes += calibration._left_out(ensembles, detectors)
        return calibration

    def calibrators_of(self, row: str, is_ensemble: bool = False) -> list[str]:
        """The calibrators that the row's models, or its ensemble, give all that they need."""
        found = []
        for name in self.calibrators:
            each = find_calibrator(name)
            if not each.reads_features or (not is_ensemble and self._feeds(row, each.needs_head)):
                found.append(name)
        return found

    def _feeds(self, row: str, needs_head: bool) -> bool:
        runs = next(each for each in self.study.rows if each.name == row).run_names
        models = ((run, seed) for run in runs for seed in self.study.finished_seeds(run))
        return all(self.study.can_feed(run, seed, needs_head) for run, seed in models)

    def _left_out(self, ensembles: list[str], detectors: Sequence[str]) -> list[str]:
        """A note for each calibrator or detector that some rows cannot feed."""
        rows = [row.name for row in self.study.rows]
        pooled = [ensemble_name(row, self.study.baseline) for row in ensembles if row in rows]
        lacking = []
        for name in self.calibrators:
            if find_calibrator(name).reads_features:
                single = [row for row in rows if name not in self.calibrators_of(row)]
                lacking.append((f"+{name}", single + pooled, what_it_needs(name)))
        for name in detectors:
            if find_detector(name).needs_head:
                single = [row for row in rows if not self._feeds(row, needs_head=True)]
                lacking.append((name, single, WITHOUT_A_HEAD))
        return [
            f"{name} is left out for {', '.join(without)}, since {reason}."
            for name, without, reason in lacking
            if without
        ]

    def _fit_run(self, row: str, run: str, has_ensemble: bool, detectors: Sequence[str]) -> None:
        seeds = self.study.finished_seeds(run)
        self.runs[run] = {str(seed): {"factor": _factor(self.study, run, seed)} for seed in seeds}
        models = [Model(run, (seed,)) for seed in seeds]
        for seed, model in zip(seeds, models, strict=True):
            by_set = score_features(self.study, run, seed, self.factor(run, seed), detectors)
            for set_name, scores in by_set.items():
                self.states[f"{model}/scores.{set_name}"] = scores
        if has_ensemble and len(seeds) > 1:
            ensemble = Model(run, tuple(seeds), is_ensemble=True)
            models += [ensemble, *ensemble.without_each_member()]
        for model in models:
            for name in self.calibrators_of(row, model.is_ensemble):
                self.fitted(model, name)

    def save(self, code: dict[str, str]) -> None:
        own = {file: digest for file, digest in code.items() if "/posthoc/" in file}
        content = {"runs": self.runs, "calibrators": self.calibrators, "notes": self.notes}
        write_json(self.study.outputs / "calibration.json", content | {"code": own}, version=2)
        arrays = {}
        for owner, state in self.states.items():
            for key, array in state.items():
                arrays[f"{owner}/{key}"] = array
        write_arrays(self.study.outputs / "calibration.npz", arrays)

    @classmethod
    def load(cls, study: PredictedStudy) -> "Calibration":
        content = read_json(study.outputs / "calibration.json")
        states: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, array in read_arrays(study.outputs / "calibration.npz").items():
            *owner, key = name.split("/", 3)
            states["/".join(owner)][key] = np.asarray(array)
        return cls(study, **content, states=dict(states))

    def factor(self, run: str, seed: int) -> float | None:
        return self.runs[run][str(seed)]["factor"]

    def raw(self, model: Model, name: str, calibrator: str | None = None) -> Predictions:
        """The model's predictions on the named set, after its mean-field factor and before any
        calibrator. They have features if they are for a `calibrator` that reads those.
        """
        load = self.study.with_features if _reads_features(calibrator) else self.study.predictions
        members = (
            mean_field(load(model.run, seed, name), self.factor(model.run, seed))
            for seed in model.seeds
        )
        if model.is_ensemble:
            return pool(members)
        feature_scores = dict(self.states.get(f"{model}/scores.{name}", {}))
        return replace(next(members), feature_scores=feature_scores)

    def fitted(self, model: Model, name: str | None) -> Fitted | None:
        """The named calibrator for this model. If it has no saved state, it is fitted now."""
        if name is None:
            return None
        key = f"{model}/{name}"
        if key not in self.states:
            validation = self.raw(model, "validation", name)
            self.states[key] = Fitted.on(validation, name, self._train(model, name)).state
        return Fitted(name, find_calibrator(name), self.states[key])

    def predictions(self, model: Model, calibrator: str | None, name: str) -> Predictions:
        raw, fitted = self.raw(model, name, calibrator), self.fitted(model, calibrator)
        return fitted(raw) if fitted else raw

    def cross_fitted(self, model: Model, calibrator: str | None) -> Predictions:
        """The validation predictions by which models and calibrators compete."""
        if not (calibrator and find_calibrator(calibrator).fits_validation):
            return self.predictions(model, calibrator, "validation")
        raw = self.raw(model, "validation", calibrator)
        return fair_fit(raw, calibrator, self._train(model, calibrator))(raw)

    def _train(self, model: Model, calibrator: str) -> Predictions | None:
        return self.raw(model, "train", calibrator) if _reads_features(calibrator) else None


def what_it_needs(calibrator: str) -> str:
    """Why a calibrator that reads features does not serve every row."""
    return WITHOUT_A_HEAD if find_calibrator(calibrator).needs_head else WITHOUT_FEATURES


def _reads_features(calibrator: str | None) -> bool:
    return bool(calibrator and find_calibrator(calibrator).reads_features)


def _factor(study: PredictedStudy, run: str, seed: int) -> float | None:
    """The mean-field factor that validation data prefers, or None for a model without variances."""
    factors = study.prediction_setting(run, seed, "factors")
    if not factors:
        return None
    validation = study.predictions(run, seed, "validation")
    return None if validation.variance is None else choose_factor(validation, factors)
