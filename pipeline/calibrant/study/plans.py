"""Makes each stage's plan: a file with the settings and the code that affect it, and no more.

A stage depends on its plan, not on params.yaml, so it runs only when that file's bytes change.
"""

from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path

from calibrant.analysis.plans import (
    CalibratePlan,
    EvaluatePlan,
    PlannedRow,
    PlannedRun,
    RunsPlan,
    SelectPlan,
)
from calibrant.analysis.results import PaperFigures
from calibrant.data.plans import DownloadPlan, OodPlan, Reading, SplitPlan
from calibrant.data.sources.source_files import BUILT_IN
from calibrant.installation import build
from calibrant.io.storage.files import json_text, write_text
from calibrant.io.storage.import_plans import (
    CheckpointEntry,
    CheckpointPlan,
    ImportsPlan,
    SavedPlan,
)
from calibrant.io.storage.layout import GRID, ood_set, shift_sets
from calibrant.io.storage.plan_file import Plan, StagePlan
from calibrant.io.storage.remembered import remembered_digest
from calibrant.io.storage.training_plan import CellPlan, PredictPlan, TrainingPlan
from calibrant.report.plans import DrawingPlan
from calibrant.study.guard import INSTALLED, PLANNED_BY, PlannedBy, plan_path
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.frozen import EMBEDDING_MODULE, HEAD_START_MODULES
from calibrant.study.settings.imports import Member
from calibrant.study.settings.outside_weights import OutsideDigests
from calibrant.study.settings.runs import Run
from calibrant.study.settings.shifts import corruption_modules
from calibrant.study.settings.study import Study
from calibrant.study.watched import watch


def write_plans(study: Study) -> None:
    """Write every plan, and let DVC watch the files that the plans have digests of."""
    code: set[str] = set()
    outside: set[str] = set()
    for name, plan in make_plans(study).items():
        write_text(study.code.root / plan_path(name), plan_text(plan))
        if isinstance(plan, StagePlan):
            code.update(file for file in plan.code if not file.startswith(INSTALLED))
            outside.update(plan.outside)
    watch(study.code.root, code, outside)


def plan_files(study: Study) -> dict[Path, str]:
    """Each plan's path in the study, and its text."""
    return {plan_path(name): plan_text(plan) for name, plan in make_plans(study).items()}


def plan_text(plan: Plan) -> str:
    return json_text(plan.to_json(), sort_keys=True)


def make_plans(study: Study) -> dict[str, Plan]:
    """Every plan of the study, by its name in out/plan."""
    _require_libraries(study)
    weights = OutsideDigests(study.code.root)
    plans: dict[str, Plan] = {
        "download": download_plan(study),
        "split": split_plan(study),
        "imports": _imports_plan(study, weights),
        "runs": _runs_plan(study),
        "calibrate": _calibrate_plan(study),
        "select": _select_plan(study),
        "evaluate": _evaluate_plan(study),
        "figures": _drawing_plan(study, "figures"),
        "report": _drawing_plan(study, "report"),
    }
    for name, source in study.ood.items():
        code = study.code.of_stage("download")
        plans[f"ood/{name}"] = OodPlan(
            source.name, source.path, source.text_column, source.ignore_files, code=code
        )
    for run in study.runs:
        name = run.name.text
        plans[f"train/{name}"] = _training_plan(study, run, weights)
        plans[f"predict/{name}"] = _predict_plan(study, run)
        for seed in study.seeds:
            plans[f"cells/{name}/seed-{seed}"] = CellPlan(trains=seed in study.seeds_of(name))
    if not study.code.is_checkout:
        plans[PLANNED_BY.stem] = PlannedBy(build())
    return plans


def download_plan(study: Study) -> DownloadPlan:
    keys = study.data.model_dump(include={each.name for each in fields(Reading)})
    return DownloadPlan(
        name=study.data.name,
        path=study.data.path,
        reading=Reading(modality=study.modality, **keys),
        code=study.code.of_stage("download"),
    )


def split_plan(study: Study) -> SplitPlan:
    data = study.data
    shifts, files = {}, []
    for name, shift in study.shift.items():
        shifts[name] = replace(shift, class_folder=data.class_folder, unlabelled=data.unlabelled)
        files += shift.files
    return SplitPlan(
        held_out_classes=sorted(data.held_out_classes, key=str),
        validation_size=data.validation_size,
        train_size=data.train_size,
        split_seed=data.split_seed,
        test_samples=data.test_samples,
        ood={name: source.samples for name, source in study.ood.items()},
        shift=shifts,
        models={run.model.name: run.modality for run in study.runs},
        code=study.code.of_stage("split", corruption_modules(study.shift)),
        outside=_digests(study, files),
    )


def _training_plan(study: Study, run: Run, weights: OutsideDigests) -> TrainingPlan:
    code = study.code
    plan = TrainingPlan(
        run=run.name.text,
        model=run.model,
        parts=run.parts,
        recipe=run.recipe,
        solver=run.solver,
        code=code.of_solving(run.modules) if run.solver else code.of_training(run.modules),
        outside=weights.of(run.model),
    )
    if not run.needs_torch:
        return plan
    model_module, batches_module, *_ = run.modules
    plan = replace(plan, averaging=code.summary([batches_module]))
    if not run.model.frozen:
        return plan
    # This leaves out the method and the loop, so that an edit of those keeps the features.
    plan = replace(plan, embedding=code.summary([EMBEDDING_MODULE, model_module, batches_module]))
    if run.recipe.get("head_start") == "solved":
        return replace(plan, head_start=code.summary(HEAD_START_MODULES))
    return plan


def _predict_plan(study: Study, run: Run) -> PredictPlan:
    seeds = study.seeds_of(run.name.text)
    return PredictPlan(
        seeds=seeds,
        left_out=[seed for seed in study.seeds if seed not in seeds],
        sets=sets_to_predict(study, run.modality),
        parts=run.predict_settings,
        shifted_features=study.calibrates_by_features and bool(study.shift),
        code=study.code.of_stage("predict", run.modules),
    )


def sets_to_predict(study: Study, modality: str) -> list[str]:
    """The file stems of the sets that a model of this modality is run on."""
    sets = ["validation", "test", *map(ood_set, study.ood_sets)]
    for name, shift in study.shift.items():
        sets += shift_sets(name, shift.severities).values()
    if modality == "point":
        sets.append(GRID)
    if study.evaluate.detectors or study.calibrates_by_features:
        sets.append("train")
    return sets


def _imports_plan(study: Study, weights: OutsideDigests) -> ImportsPlan:
    rows = {}
    code: dict[str, str] = {}
    outside: dict[str, str | None] = {}
    for row in study.imports:
        rows[row.name] = [_import_plan(study, row.name, each, weights) for each in row.members]
        for plan in rows[row.name]:
            code |= plan.code
            outside |= plan.outside
    return ImportsPlan(rows, code=code, outside=outside)


def _import_plan(
    study: Study, row: str, member: Member, weights: OutsideDigests
) -> CheckpointPlan | SavedPlan:
    entry = member.entry
    code, outside = study.code.of_stage("imports", member.modules), _digests(study, member.files)
    if isinstance(entry, CheckpointEntry):
        sets = sets_to_predict(study, entry.modality)
        outside |= weights.of(entry.model)
        shifted_features = study.calibrates_by_features and bool(study.shift)
        return CheckpointPlan(row, entry, sets, shifted_features, code=code, outside=outside)
    held_out, test_samples = study.data.held_out_classes, study.data.test_samples
    return SavedPlan(row, entry, held_out, test_samples, code=code, outside=outside)


def _runs_plan(study: Study) -> RunsPlan:
    """The rows are in the order of `runs`, and the imported ones come last."""
    rows: dict[str, PlannedRow] = {}
    for run in study.runs:
        if run.row not in rows:
            rows[run.row] = PlannedRow(
                run.row, run.name.method, run.baseline, run.name.overrides, runs=[]
            )
        rows[run.row].runs.append(PlannedRun(run.name.text, run.coefficient))
    for row in rows.values():
        row.runs.sort(key=lambda run: run.coefficient or 0)
    for each in study.imports:
        only_run = PlannedRun(each.name, coefficient=None)
        rows[each.name] = PlannedRow(each.name, each.name, each.baseline, {}, [only_run])
    return RunsPlan(
        rows=list(rows.values()),
        baseline=study.defaults.baseline,
        seeds=study.seeds,
        seeds_by_run=study.seeds_by_run,
        ood=study.ood_sets,
        imports={each.name: len(each.members) for each in study.imports},
        fitted_once=[run.name.text for run in study.runs if not run.is_random],
    )


def _calibrate_plan(study: Study) -> CalibratePlan:
    modules = [*_calibrator_modules(study), *_detector_modules(study)]
    return CalibratePlan(
        calibrators=study.evaluate.calibrators,
        ensembles=study.evaluate.ensembles,
        detectors=study.evaluate.detectors,
        code=study.code.of_stage("calibrate", modules),
    )


def _select_plan(study: Study) -> SelectPlan:
    return SelectPlan(
        metric=study.select.metric,
        ece_bins=study.evaluate.ece_bins if study.select.metric == "ece" else None,
        code=study.code.of_stage("select", _calibrator_modules(study)),
    )


def _evaluate_plan(study: Study) -> EvaluatePlan:
    modules = [*_calibrator_modules(study), *_detector_modules(study), *_metric_modules(study)]
    return EvaluatePlan(
        **study.evaluate.model_dump(exclude={"calibrators"}),
        data=study.data.name,
        shift={name: shift.severities for name, shift in study.shift.items()},
        display_names=study.display_names,
        published=PaperFigures(**study.published.model_dump()) if study.published else None,
        notes=study.notes,
        has_constant=study.data.name not in BUILT_IN,
        code=study.code.of_stage("evaluate", modules),
    )


def _drawing_plan(study: Study, stage: str) -> DrawingPlan:
    return DrawingPlan(
        formats=list(study.figures.formats),
        dpi=study.figures.dpi,
        looks=study.defaults.looks,
        code=study.code.of_stage(stage, _metric_modules(study)),
    )


def _calibrator_modules(study: Study) -> list[str]:
    return [f"calibrant.posthoc.calibrators.{name}" for name in study.evaluate.calibrators]


def _detector_modules(study: Study) -> list[str]:
    """Every detector's module, since the library loads them all to list them."""
    return Catalogue(study.code, "posthoc.detectors").modules


def _metric_modules(study: Study) -> list[str]:
    return Catalogue(study.code, "metrics.plugins").modules


def _require_libraries(study: Study) -> None:
    """Refuse a study that names a file which imports a library that is not installed."""
    study.code.libraries(corruption_modules(study.shift))
    for row in study.imports:
        for member in row.members:
            study.code.libraries(member.modules)
    for run in study.runs:
        study.code.libraries(run.modules)


def _digests(study: Study, files: Iterable[str]) -> dict[str, str | None]:
    return {file: remembered_digest(study.code.root / file) for file in files}
