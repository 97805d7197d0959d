"""Measures a study's rows on the test data.

Each selected run and each ensemble has one plain row, and one more for every calibrator.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.cost import ensemble_cost, run_cost
from calibrant.analysis.figure_data import training_curves
from calibrant.analysis.intervals import Spread
from calibrant.analysis.measurement import (
    ScoredSets,
    load_sets,
    measure_row,
    on_test_halves,
)
from calibrant.analysis.plane import heat_map, plane
from calibrant.analysis.plans import EvaluatePlan, PlannedRow
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import (
    ON_TEST,
    Choice,
    Identity,
    Metrics,
    Plane,
    Row,
    row_name,
)
from calibrant.analysis.selection import cross_fitted_metrics, edge_warning
from calibrant.analysis.shift import ShiftMeter, UnderShift
from calibrant.metrics.catalogue import needs_other_sets
from calibrant.posthoc.calibrators import find_calibrator
from calibrant.posthoc.ensemble import ensemble_name


class StudyRows:
    """Collects the rows as they are measured, with their spreads and notes."""

    def __init__(
        self,
        calibration: Calibration,
        plan: EvaluatePlan,
        selected_by: str,
        groups: NDArray[np.int64] | None,
    ) -> None:
        self._calibration, self._study = calibration, calibration.study
        metric = plan.metric or selected_by
        self.resampler = Resampler(plan.ece_bins, metric, plan.detectors, groups, plan.sets)
        self.shifts = ShiftMeter(plan.shift, metric, plan.ece_bins, groups)
        self._on_validation = {selected_by} if needs_other_sets(metric) else {selected_by, metric}
        self._coverage = plan.sets
        self._published = plan.published.rows if plan.published else {}
        # What each calibrator adds to a row's name. None stands for the plain row.
        self.endings = {name: name for name in (None, *calibration.calibrators)}
        if plan.temperature == "test_halves" and "ts" in self.endings:
            self.endings["ts"] = ON_TEST
        self.rows: list[Row] = []
        self.spreads: dict[str, dict[str, Spread]] = {}
        self.plane: Plane | None = None
        self.notes = notes.divergence_notes(self._study) + calibration.notes
        self.rows_at_an_edge: dict[str, list[str]] = {}  # of their grids, by warning
        self._plain: dict[str, Identity] = {}

    def add_run(self, row: PlannedRow, choice: Choice, calibrator: str | None) -> None:
        """Adds the row of the run that was selected, after one calibrator or none."""
        winner = next(each for each in choice.candidates if each.name == choice.winner)
        run, seeds = winner.name, winner.seeds
        collapsed, remarks = notes.learning_notes(self._study, run, seeds)
        if warning := edge_warning(winner, choice.candidates):
            self.rows_at_an_edge.setdefault(warning, []).append(row_name(row.name, calibrator))
        self.notes += remarks
        self.notes += notes.factor_notes(self._calibration, run, seeds)
        models = {str(seed): Model(run, (seed,)) for seed in seeds}
        validation = choice.validation
        if not self._on_validation <= validation.keys():
            validation = self._validation([*models.values()], calibrator)
        identity = Identity(
            plain_name=row.name,
            method=row.method,
            baseline=row.baseline,
            run=run,
            title=run,
            validation=validation,
            coefficient=winner.coefficient,
            coefficients_tried=len(choice.candidates),
            overrides=row.overrides,
            seeds=seeds,
            diverged_seeds=len(self._study.seeds_of(run)) - len(seeds),
            collapsed_seeds=len(collapsed),
        )
        if run in self._study.trained:
            records = [self._study.model_record(run, seed) for seed in seeds]
            cost = run_cost(self._study, run, seeds, row.run_names)
            identity = replace(identity, recipe=records[0].plan.recipe, cost=cost)
            if records[0].history and not calibrator:
                curves = training_curves([record.history for record in records])
                identity = replace(identity, training=curves)
            if run in self._study.fitted_once:
                coefficient = (records[0].chosen or {}).get("coefficient", winner.coefficient)
                identity = replace(identity, seeds=[], is_fitted_once=True, coefficient=coefficient)
        elif len(seeds) == 1:
            # A single imported model is judged as itself, and not as one draw of a method.
            identity = replace(identity, seeds=[])
        self._plain.setdefault(row.name, identity)
        self._add(identity, models, calibrator)

    def _validation(self, models: list[Model], calibrator: str | None) -> Metrics:
        names = sorted(self._on_validation)
        return cross_fitted_metrics(self._calibration, models, calibrator, names, self.resampler)

    def add_ensemble(self, of: str) -> None:
        """Adds the rows of the ensemble that pools the seeds of the row `of`."""
        name, base = ensemble_name(of, self._study.baseline), self._plain.get(of)
        if base is None or len(base.seeds) < 2:
            self.notes.append(f"{name} is left out: it needs the row {of} at two seeds or more.")
            return
        identity = replace(
            base,
            plain_name=name,
            method=name,
            baseline=of,
            is_ensemble=True,
            title=f"{name} of {len(base.seeds)}",
            training=None,
            cost=base.cost and ensemble_cost(base.cost, len(base.seeds)),
        )
        ensemble = Model(base.run, tuple(base.seeds), is_ensemble=True)
        for calibrator in (None, *self._calibration.calibrators_of(of, is_ensemble=True)):
            validation = self._validation([ensemble], calibrator)
            self._add(replace(identity, validation=validation), {"all": ensemble}, calibrator)
            # An ensemble is one model. Leaving out each member shows how it varies with the seeds.
            smaller = {
                str(model): self._scored(model, calibrator)
                for model in ensemble.without_each_member()
            }
            _, left_out = measure_row(identity, smaller, self.resampler)
            spreads = self.spreads[self.rows[-1].name]
            for metric in spreads.keys() & left_out.keys():
                spreads[metric] = spreads[metric].with_members(left_out[metric].by_seed)

    def _add(self, identity: Identity, models: dict[str, Model], calibrator: str | None) -> None:
        changes_class = bool(calibrator and find_calibrator(calibrator).changes_class)
        ending = self.endings[calibrator]
        identity = replace(identity, calibrator=ending, changes_class=changes_class)
        scored = {seed: self._scored(model, calibrator) for seed, model in models.items()}
        published = [
            name for name in self._published.get(identity.name, ()) if name != "coefficient"
        ]
        row, self.spreads[identity.name] = measure_row(
            identity, scored, self.resampler, self._coverage, published
        )
        first_model, *_ = models.values()
        load = partial(self._calibration.raw, first_model)
        if not calibrator and load("validation").points is not None:
            row = replace(row, heat_map=heat_map(load))
            self.plane = self.plane or plane(load, self._study.ood)
        if calibrator and ending != ON_TEST:
            self.notes += notes.calibrator_notes(self._calibration, row, list(models.values()))
        self.rows.append(row)

    def _scored(self, model: Model, calibrator: str | None) -> Iterator[ScoredSets]:
        """Yields the model's scored test data, in halves if its temperature is fitted on that.

        As a generator, it loads nothing until the model's turn comes.
        """
        load = partial(self._calibration.raw, model, calibrator=calibrator)
        sets = load_sets(load, self._study.ood_of(model.run))
        facts = {}
        if not model.is_ensemble:
            facts["factor"] = self._calibration.factor(model.run, *model.seeds)
            facts["weight_norm"] = self._study.record(model.run, *model.seeds).weight_norm
        if calibrator and self.endings[calibrator] == ON_TEST:
            portions = on_test_halves(sets, calibrator)
        else:
            portions = iter([ScoredSets.of(sets, self._calibration.fitted(model, calibrator))])
        shifted = UnderShift()
        if all(self._study.has_set(model.run, name) for name in self.shifts.sets):
            shifted = self.shifts.measure(partial(self._calibration.predictions, model, calibrator))
        yield from (replace(each, facts=each.facts | facts, shifted=shifted) for each in portions)
