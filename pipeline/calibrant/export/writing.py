"""`calibrant export`: a folder that works without the study."""

from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.config.recorded import Recorded
from calibrant.errors import CalibrantError
from calibrant.export.card import write_card
from calibrant.export.certifying import Certifier
from calibrant.export.checking import check_export
from calibrant.export.choosing import Rows
from calibrant.export.folder import (
    PREDICTIONS,
    RECORD,
    Description,
    read_preprocessing,
    require_unused,
    write_description,
)
from calibrant.export.held_out import require_todays_split
from calibrant.export.onnx import require_convertible, write_graph
from calibrant.export.own_code import carry_code, own_code
from calibrant.export.request import Request
from calibrant.export.study_sets import StudySets
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.decisions.abstention import DEFAULT_COVERAGE, Estimate
from calibrant.runtime.imports import ImportGraph
from calibrant.runtime.releases import VERSION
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
    require_fresh: Callable[[Path, str, list[int]], None] | None = None,
) -> Description:
    """On any failure no folder is left.

    `require_fresh` refuses a run whose results, at these seeds, are stale.
    """
    require_unused(folder)
    if not (root / "out/selection.json").is_file():
        raise CalibrantError("the study has no results yet. Run `dvc repro`, or `dvc pull`.")
    calibration, request = Calibration.load(PredictedStudy(root / "out")), request or Request()
    chosen = Rows(calibration).choose(row, seed)
    row, models, calibrator = chosen.row, chosen.models, chosen.calibrator
    record = calibration.study.record(models[0].run, models[0].seeds[0])
    if require_fresh:
        require_fresh(root, models[0].run, [each for model in models for each in model.seeds])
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
                keys = ("reading", "as_probabilities", "kind", "score_titles")
                made[PREDICTIONS] = {key: record["imported"].get(key) for key in keys}
            else:
                _copy_members(root, calibration.study, model, partial)
            if "columns" in (preprocessing := read_preprocessing(partial, made)):
                made["columns"] = list(preprocessing["columns"])
            sets = StudySets(root, calibration, model, partial, made)
            require_todays_split(sets, bool(request.promises))
            certifier = Certifier(sets, fitted, request, chosen.pick)
            made |= certifier.describe(_estimate(coverage, accuracy))
            certifier.scorer.save(partial)
        made["origin"] = _origin(sets, record) | {"shape": preprocessing.get("shape")}
        write_description(partial, made)
        made |= check_export(sets, certifier.scorer)
        if request.onnx:
            made["onnx"] = write_graph(partial, sets.samples("test"))
        write_card(partial, made)
        write_description(partial, made)
    return made | {"reading_notes": certifier.reading_notes}


def _estimate(coverage: float | None, accuracy: float | None) -> Estimate:
    if accuracy is not None:
        return Estimate(accuracy, of_accuracy=True)
    return Estimate(coverage or DEFAULT_COVERAGE, is_asked=coverage is not None)


def _origin(sets: StudySets, record: dict[str, Any]) -> dict[str, Any]:
    """For the model card. It names no path."""
    plan, reading = record["plan"], sets.plan("download")
    settings = plan.get("model", {}).get("settings", {})
    source = settings.get("pretrained") or settings.get("architecture")
    is_trained = "imported" not in record
    return {
        "data": reading.get("name"),
        "time_column": reading.get("time_column"),
        "independent": reading.get("independent", False),
        "stored_values": [n for n, each in (sets.columns or {}).items() if "categories" in each],
        "training_samples": sets.size("train") if is_trained else None,
        "model": plan.get("model", {}).get("name"),
        "backbone": Path(source).name if str(source).startswith(("/", ".", "~")) else source,
        "frozen": "frozen" in record,
        "parts": [part["name"] for part in plan["parts"]] if is_trained else [],
    }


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
