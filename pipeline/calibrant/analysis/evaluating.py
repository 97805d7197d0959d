"""Evaluates a study: has every row measured, compares the rows, and gives the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis import notes
from calibrant.analysis.calibration import Calibration
from calibrant.analysis.comparison import primary_comparisons, secondary_comparisons
from calibrant.analysis.constant import measure_constant
from calibrant.analysis.cost import trained_with
from calibrant.analysis.evidence import Evidence, can_be_trusted, validation_rank
from calibrant.analysis.likeness import likeness_sentence, measure_likeness
from calibrant.analysis.plans import EvaluatePlan
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import (
    Evaluation,
    Likeness,
    Metrics,
    Row,
    Selection,
    Verdict,
    row_name,
)
from calibrant.analysis.side_questions import (
    detector_comparisons,
    detector_pairs,
    shift_comparisons,
)
from calibrant.analysis.study_rows import StudyRows
from calibrant.analysis.sweeps import find_sweeps
from calibrant.analysis.verdict import decide
from calibrant.metrics.catalogue import plugin_metric_names
from calibrant.posthoc.calibrators import find_calibrator
from calibrant.posthoc.detectors import detectors


@dataclass(frozen=True)
class DataFacts:
    """What `evaluate` needs of the data: how it was read, the training set's samples of each class,
    and each test sample's group.
    """

    notes: Sequence[str] = ()
    class_counts: Sequence[int] = ()
    groups: NDArray[np.int64] | None = None


def evaluate_study(
    calibration: Calibration, selection: Selection, plan: EvaluatePlan, data: DataFacts
) -> Evaluation:
    study, metric = calibration.study, plan.metric or selection.metric
    table = StudyRows(calibration, plan, selection.metric, data.groups)
    for row in study.rows:
        if selection.rows[row.name].winner is None:
            table.notes.append(f"{row.name} has no row: every one of its runs diverged.")
            continue
        for calibrator in (None, *calibration.calibrators_of(row.name)):
            table.add_run(row, selection.rows[row_name(row.name, calibrator)], calibrator)
    sweeps = find_sweeps([row for row in table.rows if not row.calibrator])
    for name in plan.ensembles:
        if study.trained or name in study.imports:
            table.add_ensemble(name)
    constant, of_constant = None, None
    if plan.has_constant and table.rows:
        first_run = table.rows[0].run
        constant, of_constant = measure_constant(
            study, first_run, data.class_counts, table.resampler
        )

    # Temperature scaling is the plainest, and so the one to beat.
    used = {row.calibrator for row in table.rows}
    names = [name for name in calibration.calibrators if table.endings[name] in used]
    names.sort(key=lambda name: name != "ts")
    titles = {str(table.endings[name]): find_calibrator(name).title for name in names}
    reference = next(iter(titles), None)
    evidence = Evidence(
        table.rows, table.spreads, metric, reference, plan.level, plan.margin, of_constant
    )
    primary = primary_comparisons(evidence)
    verdict = decide(evidence, primary) if evidence.candidates else None
    likeness = _likeness(study, table.rows, verdict)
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
        shift_comparisons=shift_comparisons(evidence, list(plan.shift), table.shifts.metric),
        detector_comparisons=detector_comparisons(evidence, study.ood, on_features),
        detector_pairs=detector_pairs(evidence, study.ood, plan.detectors),
        train_samples=sum(data.class_counts) or None,
        plugin_metrics=plugin_metric_names(),
        verdict=verdict,
        display_names=plan.display_names,
        percentages=plan.percentages,
        set_coverage=plan.sets,
        seeds=study.seeds if study.has_seeds else [],
        selection=selection,
        exported_as_best=_best_on_validation(table.rows, selection.metric),
        published=plan.published,
        sweeps=sweeps,
        plane=table.plane,
        likeness=likeness,
        trained_with=trained_with(study),
        notes=_notes(study, table, likeness, metric) + plan.notes,
        asides=notes.asides(study),
        data_notes=[*data.notes, *notes.import_notes(study)],
    )


def _likeness(study: PredictedStudy, rows: list[Row], verdict: Verdict | None) -> Likeness | None:
    """How alike validation and test data are, for the recommended run or else the first."""
    if not rows:
        return None
    recommended = verdict.recommended if verdict else None
    run = next((row for row in rows if row.name == recommended), rows[0]).run
    return measure_likeness(study, run, study.finished_seeds(run)[0])


def _best_on_validation(rows: list[Row], metric: str) -> str | None:
    trusted = filter(can_be_trusted, rows)
    best = min(trusted, key=lambda row: validation_rank(row, metric), default=None)
    return best.name if best else None


def _notes(
    study: PredictedStudy, table: StudyRows, likeness: Likeness | None, metric: str
) -> list[str]:
    found = notes.merged(table.notes)
    found += [f"{', '.join(rows)}: {warning}" for warning, rows in table.rows_at_an_edge.items()]
    if likeness and likeness.is_unlike:
        found.append(likeness_sentence(likeness))
    found += notes.study_notes(study) + notes.baseline_notes(table.rows)
    found += notes.undefined_metric_notes(table.rows, metric) + notes.overlap_notes(study)
    found += notes.thin_evidence_notes(table.rows, len(study.seeds))
    return list(dict.fromkeys(found))


def _with_every_metric(rows: list[Row]) -> list[Row]:
    """Gives all rows the same metrics. Those of a set that an imported row lacks become None."""
    names = [name for row in rows for name in row.mean if ".scores." not in name]
    filled = []
    for row in rows:
        lacking: Metrics = {name: None for name in names if name not in row.mean}
        by_seed = {seed: found | lacking for seed, found in row.by_seed.items()}
        filled.append(replace(row, mean=row.mean | lacking, std=row.std | lacking, by_seed=by_seed))
    return filled
