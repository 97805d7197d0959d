"""Evaluates a study: measures every row on the test data, compares the rows, and gives the verdict.

Each selected run and each ensemble has one plain row, and one more for every calibrator.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.comparison import primary_comparisons, secondary_comparisons
from calibrant.analysis.constant import measure_constant
from calibrant.analysis.cost import ensemble_cost, run_cost, trained_with
from calibrant.analysis.evidence import BySeed, Evidence
from calibrant.analysis.figure_data import training_curves
from calibrant.analysis.intervals import Spread
from calibrant.analysis.likeness import likeness_sentence, measure_likeness
from calibrant.analysis.measurement import (
    ScoredSets,
    compared_values,
    load_sets,
    measure_row,
    on_test_halves,
)
from calibrant.analysis.plane import heat_map, plane
from calibrant.analysis.plans import EvaluatePlan, PlannedRow
from calibrant.analysis.resampling import Resampler
from calibrant.analysis.results import (
    ON_TEST,
    Candidate,
    Choice,
    Evaluation,
    Identity,
    Metrics,
    Plane,
    Row,
    Selection,
    row_name,
)
from calibrant.analysis.selection import edge_warning, standing_of
from calibrant.analysis.shift import ShiftMeter, UnderShift
from calibrant.analysis.side_questions import detector_comparisons, shift_comparisons
from calibrant.analysis.sweeps import find_sweeps
from calibrant.analysis.verdict import decide
from calibrant.posthoc.calibrators import find_calibrator
from calibrant.posthoc.detectors import detectors
from calibrant.posthoc.ensemble import ensemble_name


def evaluate_study(
    calibration: Calibration,
    selection: Selection,
    plan: EvaluatePlan,
    data_notes: list[str],
    class_counts: Sequence[int] = (),
) -> Evaluation:
    """Measures and compares every row.

    `data_notes` say how the data was read, and `class_counts` are those of the training set.
    """
    study, table = calibration.study, _Table(calibration, plan, selection.metric)
    for row in study.rows:
        if selection.rows[row.name].winner is None:
            table.notes.append(f"{row.name} has no row: every one of its runs diverged.")
            continue
        for calibrator in table.endings:
            table.add_run(row, selection.rows[row_name(row.name, calibrator)], calibrator)
    sweeps = find_sweeps([row for row in table.rows if not row.calibrator])
    for name in plan.ensembles:
        if study.trained or name in study.imports:
            table.add_ensemble(name)
    remarks = [*notes.study_notes(study), *notes.baseline_notes(table.rows)]
    remarks += notes.overlap_notes(study)
    remarks += notes.thin_evidence_notes(table.rows, len(study.seeds))
    # Temperature scaling is the plainest, and so the one to beat.
    names = sorted(calibration.calibrators, key=lambda name: name != "ts")
    titles = {str(table.endings[name]): find_calibrator(name).title for name in names}
    constant, of_constant = None, None
    if plan.has_constant and table.rows:
        constant, of_constant = measure_constant(
            study, table.rows[0].run, class_counts, table.resampler
        )
    evidence = Evidence(
        table.rows,
        table.spreads,
        selection.metric,
        next(iter(titles), None),
        table.other_runs,
        losing=len(study.runs) - len(study.rows),
        level=plan.level,
        margin=plan.margin,
        constant=of_constant,
    )
    primary = primary_comparisons(evidence)
    verdict = decide(evidence, primary) if table.rows else None
    likeness = None
    if verdict:
        run = next(
            (each for each in table.rows if each.name == verdict.recommended), table.rows[0]
        ).run
        likeness = measure_likeness(study, run, study.finished_seeds(run)[0])
        if likeness.is_unlike:
            remarks.insert(0, likeness_sentence(likeness))
    remarks += plan.notes
    edges = [f"{', '.join(rows)}: {warning}" for warning, rows in table.rows_at_an_edge.items()]
    on_features = [name for name in plan.detectors if detectors()[name].needs_features]
    rows = _with_every_metric([*table.rows, constant] if constant else table.rows)
    return Evaluation(
        data=plan.data,
        ece_bins=plan.ece_bins,
        class_names=study.classes,
        ood=study.ood,
        calibrators=titles,
        rows=rows[: len(table.rows)],
        constant=rows[-1] if constant else None,
        comparisons=primary + secondary_comparisons(evidence),
        shifts=plan.shift,
        shift_comparisons=shift_comparisons(evidence, list(plan.shift)),
        detector_comparisons=detector_comparisons(evidence, study.ood, on_features),
        verdict=verdict,
        display_names=plan.display_names,
        set_coverage=plan.sets,
        seeds=study.seeds if study.has_seeds else [],
        selection=selection,
        published=plan.published,
        sweeps=sweeps,
        plane=table.plane,
        likeness=likeness,
        trained_with=trained_with(study),
        notes=list(dict.fromkeys(table.notes + edges + remarks)),
        data_notes=data_notes + notes.import_notes(study),
    )


def _with_every_metric(rows: list[Row]) -> list[Row]:
    """Gives all rows the same metrics. Those of a set that an imported row lacks become None."""
    names = [name for row in rows for name in row.mean if ".scores." not in name]
    filled = []
    for row in rows:
        lacking: Metrics = {name: None for name in names if name not in row.mean}
        by_seed = {seed: found | lacking for seed, found in row.by_seed.items()}
        filled.append(replace(row, mean=row.mean | lacking, std=row.std | lacking, by_seed=by_seed))
    return filled


class _Table:
    """Collects the rows as they are measured, with their spreads and notes."""

    def __init__(self, calibration: Calibration, plan: EvaluatePlan, metric: str) -> None:
        self._calibration, self._study = calibration, calibration.study
        self.resampler = Resampler(plan.ece_bins, metric == "brier", plan.detectors)
        self._shifts = ShiftMeter(plan.shift, metric, plan.ece_bins)
        self._metric, self._coverage = metric, plan.sets
        # What each calibrator adds to a row's name. None stands for the plain row.
        self.endings = {name: name for name in (None, *calibration.calibrators)}
        if plan.temperature == "test_halves" and "ts" in self.endings:
            self.endings["ts"] = ON_TEST
        self.rows: list[Row] = []
        self.spreads: dict[str, dict[str, Spread]] = {}
        self.other_runs: dict[str | None, dict[str, dict[str, BySeed]]] = {}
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
        identity = Identity(
            plain_name=row.name,
            method=row.method,
            baseline=row.baseline,
            run=run,
            title=run,
            validation=choice.validation,
            coefficient=winner.coefficient,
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
        self._add(identity, {str(seed): Model(run, (seed,)) for seed in seeds}, calibrator)
        for candidate in choice.candidates:
            if candidate is not winner and len(candidate.seeds) > 1:
                self._add_loser(candidate, calibrator)

    def _add_loser(self, run: Candidate, calibrator: str | None) -> None:
        """Measures a run that was not selected. It gets no row, but shows how runs vary with the
        seed.
        """
        by_metric = self.other_runs.setdefault(self.endings[calibrator], {})
        for seed in run.seeds:
            scored = self._scored(Model(run.name, (seed,)), calibrator)
            for metric, value in compared_values(scored, self.resampler).items():
                if value is not None:
                    by_metric.setdefault(metric, {}).setdefault(run.name, {})[seed] = value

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
        for calibrator in self.endings:
            bins = self.resampler.ece_bins
            validation = standing_of(self._calibration, [ensemble], calibrator, self._metric, bins)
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
        row, self.spreads[identity.name] = measure_row(
            identity, scored, self.resampler, self._coverage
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
        """Yields the model's scored test data: all at once, or in halves for a temperature fitted
        on it.

        As a generator, it loads nothing until the model's turn comes.
        """
        sets = load_sets(partial(self._calibration.raw, model), self._study.ood_of(model.run))
        facts = {}
        if not model.is_ensemble:
            facts["factor"] = self._calibration.factor(model.run, *model.seeds)
            facts["weight_norm"] = self._study.record(model.run, *model.seeds).weight_norm
        if calibrator and self.endings[calibrator] == ON_TEST:
            portions = on_test_halves(sets, calibrator)
        else:
            portions = iter([ScoredSets.of(sets, self._calibration.fitted(model, calibrator))])
        shifted = UnderShift()
        if all(self._study.has_set(model.run, name) for name in self._shifts.sets):
            shifted = self._shifts.measure(
                partial(self._calibration.predictions, model, calibrator)
            )
        yield from (replace(each, facts=each.facts | facts, shifted=shifted) for each in portions)
