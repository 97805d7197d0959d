"""`calibrant export`: a folder that works without the study."""

from contextlib import chdir
from pathlib import Path
from typing import Any

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import ON_TEST, Selection, row_name
from calibrant.config.defaults import defaults
from calibrant.config.recorded import Recorded
from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.certifying import certify
from calibrant.export.checking import check_export
from calibrant.export.folder import (
    PREDICTIONS,
    RECORD,
    Description,
    read_preprocessing,
    require_unused,
    write_description,
)
from calibrant.export.onnx import require_convertible, write_graph
from calibrant.export.own_code import carry_code, own_code
from calibrant.export.request import Request
from calibrant.export.study_sets import StudySets
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.decisions.abstention import DEFAULT_COVERAGE, Estimate
from calibrant.posthoc.ensemble import ensemble_name
from calibrant.runtime.imports import ImportGraph
from calibrant.runtime.messages import nearest
from calibrant.runtime.releases import VERSION
from calibrant.storage.dataclass_files import read_dataclass
from calibrant.storage.files import read_json
from calibrant.storage.whole import copy, whole

COMPARED = ("plan", "classes", "history", "imported")


def write_export(
    root: Path,
    row: str,
    folder: Path,
    seed: int | None,
    coverage: float | None,
    accuracy: float | None,
    request: Request | None = None,
) -> Description:
    """On any failure no folder is left."""
    require_unused(folder)
    if not (root / "out/selection.json").is_file():
        raise CalibrantError("the study has no results yet. Run `dvc repro`, or `dvc pull`.")
    calibration, request = Calibration.load(PredictedStudy(root / "out")), request or Request()
    models, calibrator = _resolve(calibration, row, seed)
    record = calibration.study.record(models[0].run, models[0].seeds[0])
    if record["modality"] == PREDICTIONS and models[0].is_ensemble:
        raise CalibrantError(f"{row} pools saved predictions. Export one of its seeds.")
    with whole(folder) as partial:
        partial.mkdir()
        code = _code(root, models[0], record["plan"]["code"], calibrator, calibration)
        own = carry_code(root, code, partial)
        with own_code(partial, own, trusted=True):
            if request.onnx:
                require_convertible(row, record, calibrator)

            def validation(model: Model) -> ScoredSet:
                return ScoredSet(calibration.predictions(model, calibrator, "validation"))

            model = min(models, key=lambda each: nll(validation(each)))
            fitted = calibration.fitted(model, calibrator)
            made: Description = {
                "calibrant": VERSION,
                "row": row,
                "run": model.run,
                "classes": record["classes"],
                "modality": record["modality"],
                "members": [
                    {"seed": s, "factor": calibration.factor(model.run, s)} for s in model.seeds
                ],
                "prediction": record["prediction"],
                "calibrator": calibrator,
                "temperature": validation(model).temperature,
                "own_code": own,
                **({"warning": fitted.warning} if fitted and fitted.warning else {}),
            }
            if record["modality"] == PREDICTIONS:
                keys = ("reading", "as_probabilities", "kind")
                made[PREDICTIONS] = {key: record["imported"][key] for key in keys}
            else:
                _copy_members(root, calibration.study, model, partial)
            if "columns" in (preprocessing := read_preprocessing(partial, made)):
                made["columns"] = list(preprocessing["columns"])
            sets = StudySets(root, calibration, model, partial, made)
            aim = Estimate(coverage or DEFAULT_COVERAGE, accuracy, bool(coverage or accuracy))
            scorer, certified = certify(sets, fitted, request, aim)
            scorer.save(partial)
        made |= certified | {
            "origin": _origin(sets, record) | {"shape": preprocessing.get("shape")}
        }
        write_description(partial, made)
        made["checked_on"] = check_export(sets, scorer)
        if request.onnx:
            made["onnx"] = write_graph(partial, sets.samples("test"))
        write_description(partial, made)
        write_card(partial)
    return made


def _origin(sets: StudySets, record: dict[str, Any]) -> dict[str, Any]:
    """For the model card. It names no path."""
    plan, file = record["plan"], sets.root / "out/plan/download.json"
    settings = plan.get("model", {}).get("settings", {})
    source = settings.get("pretrained") or settings.get("architecture")
    is_trained = "imported" not in record
    return {
        "data": read_json(file)["name"] if file.is_file() else None,
        "training_samples": sets.size("train") if is_trained else None,
        "model": plan.get("model", {}).get("name"),
        "backbone": Path(source).name if str(source).startswith(("/", ".", "~")) else source,
        "frozen": "frozen" in record,
        "parts": [part["name"] for part in plan["parts"]] if is_trained else [],
    }


def _resolve(
    calibration: Calibration, row: str, seed: int | None
) -> tuple[list[Model], str | None]:
    """The models that could be exported for it, and its calibrator."""
    study = calibration.study
    selection = read_dataclass(study.outputs / "selection.json", Selection).rows
    if row.endswith(f"+{ON_TEST}"):
        raise CalibrantError(
            f"{row} has its temperature from test data. Export {row.removesuffix(ON_TEST)}ts, "
            "which has it from validation data."
        )
    pairs = [(each.name, name) for each in study.rows for name in (None, *calibration.calibrators)]
    single = {row_name(*pair): pair for pair in pairs}
    baseline = study.baseline or defaults().baseline
    pooled = {row_name(ensemble_name(of, baseline), name): (of, name) for of, name in pairs}
    if row not in single | pooled:
        known = [*single, *(pooled if len(study.seeds) > 1 else ())]
        raise CalibrantError(f"the study has no row '{row}' to export. {nearest(row, known)}")
    of, calibrator = (single | pooled)[row]
    if (choice := selection.get(of if row in pooled else row)) is None:
        raise CalibrantError(f"{row} has no results yet. Run `dvc repro`.")
    if choice.winner is None:
        raise CalibrantError(f"{row} has no model: every one of its runs diverged.")
    seeds = study.finished_seeds(choice.winner)
    if seed is not None and (row in pooled or seed not in seeds):
        problem = "pools all its seeds" if row in pooled else f"has the seeds {seeds}"
        raise CalibrantError(f"--seed: {row} {problem}.")
    if row not in pooled:
        return [Model(choice.winner, (s,)) for s in seeds if seed in (None, s)], calibrator
    if len(seeds) < 2:
        raise CalibrantError(f"{row} needs the row {of} at two seeds or more.")
    return [Model(choice.winner, tuple(seeds), is_ensemble=True)], calibrator


def _code(
    root: Path, model: Model, trained: dict[str, str], calibrator: str | None, fit: Calibration
) -> dict[str, str]:
    """The files that the model and its calibrator import, with the digests that they must have."""
    is_trained = model.run in fit.study.trained
    plan = Recorded(root).training_plan(model.run, model.seeds[0]) if is_trained else None
    modules = [f"calibrant.posthoc.calibrators.{calibrator}"] if calibrator and fit.code else []
    now = ImportGraph(root).digests(modules)
    if modules and not now:
        raise CalibrantError(f"the file of the calibrator {calibrator} is gone. Run `dvc repro`.")
    return {name: fit.code.get(name, now[name]) for name in now} | (
        plan["code"] if plan else trained
    )


def _copy_members(root: Path, study: PredictedStudy, model: Model, folder: Path) -> None:
    # Not above: saved predictions need no torch.
    from calibrant.storage.model_folder import WEIGHTS, read_weights

    for seed in model.seeds:
        source = study.model_folder(model.run, seed)
        record, measured = read_json(source / RECORD), study.record(model.run, seed)
        if any(record.get(key) != measured.get(key) for key in COMPARED):
            raise CalibrantError(f"{source} is newer than its results. Run `dvc repro`.")
        # Damage is reported here, where DVC can mend it.
        read_weights(source)
        for name in (RECORD, WEIGHTS):
            copy(source / name, folder / source.name / name)
    if "frozen" in record:
        _copy_backbone(root, record, folder)


def _copy_backbone(root: Path, record: dict[str, Any], folder: Path) -> None:
    """The study holds it once, and not with each head."""
    from calibrant.pretrained.feature_cache import FeatureCache
    from calibrant.pretrained.frozen import WEIGHTS
    from calibrant.runtime.devices import detect_device

    with chdir(root):
        cache = FeatureCache.of_model(record, detect_device("cpu"))
        copy(cache.folder / WEIGHTS, folder / WEIGHTS)
