"""`calibrant export`: a folder that works without the study."""

import os
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from calibrant.analysis.calibration import Calibration, Model
from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import ON_TEST, Selection, row_name
from calibrant.config.defaults import defaults
from calibrant.config.recorded import Recorded
from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.export.own_code import carry_code, own_code
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.metrics.softmax import Floats
from calibrant.posthoc.decisions.abstention import Answered, certainty, choose_threshold
from calibrant.posthoc.ensemble import ensemble_name
from calibrant.runtime.imports import ImportGraph
from calibrant.runtime.messages import nearest
from calibrant.runtime.releases import VERSION
from calibrant.storage.dataclass_files import read_dataclass
from calibrant.storage.files import read_json, write_arrays, write_json
from calibrant.storage.predictions import seed_folder

DESCRIPTION = "export.json"
RECORD = "model.json"
STATE = "calibrator.npz"
PREDICTIONS = "predictions"  # what the export of a row of saved predictions reads
COMPARED = ("plan", "classes", "history", "imported")


@contextmanager
def reading_an_export() -> Iterator[None]:
    """DVC cannot restore its files."""
    try:
        yield
    except DamagedFileError as error:
        raise CalibrantError(f"{error.fault}. Copy the export again, or make a new one.") from error


@reading_an_export()
def read_description(folder: Path) -> dict[str, Any]:
    if not (folder / DESCRIPTION).is_file():
        raise CalibrantError(f"{folder} has no {DESCRIPTION}. Make it with `calibrant export`.")
    return read_json(folder / DESCRIPTION)


def write_export(
    root: Path, row: str, folder: Path, seed: int | None, coverage: float, accuracy: float | None
) -> dict[str, Any]:
    """Returns the description. On any failure no folder is left."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
    if not (root / "out/selection.json").is_file():
        raise CalibrantError("the study has no results yet. Run `dvc repro`, or `dvc pull`.")
    calibration = Calibration.load(PredictedStudy(root / "out"))
    models, calibrator = _resolve(calibration, row, seed)
    record = calibration.study.record(models[0].run, models[0].seeds[0])
    with _in_place_when_whole(folder.resolve()) as partial:
        code = _code(root, models[0], record["plan"]["code"], calibrator, calibration)
        own = carry_code(root, code, partial)
        with own_code(partial, own, trusted=True):

            def scored(model: Model, name: str) -> ScoredSet:
                return ScoredSet(calibration.predictions(model, calibrator, name))

            model = min(models, key=lambda each: nll(scored(each, "validation")))
            validation, test = scored(model, "validation"), scored(model, "test")
            if fitted := calibration.fitted(model, calibrator):
                write_arrays(partial / STATE, fitted.state)
            whole: dict[str, Any] = {"preprocessing": {}}
            if record["modality"] != PREDICTIONS:
                _copy_members(calibration.study, model, partial)
                whole = read_json(seed_folder(partial, model.seeds[0]) / RECORD)
            elif model.is_ensemble:
                raise CalibrantError(f"{row} pools saved predictions. Export one of its seeds.")
            if "frozen" in record:
                _copy_backbone(root, whole, partial)

        def certainties(name: str, of: ScoredSet) -> Floats:
            return certainty(calibration.raw(model, name), of.confidence)

        threshold = choose_threshold(
            held_out := certainties("validation", validation),
            validation.correct,
            coverage,
            accuracy,
        )
        description = {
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
            "temperature": validation.temperature,
            "threshold": threshold,
            "validation": Answered.of(held_out >= threshold, validation.correct),
            "test": Answered.of(certainties("test", test) >= threshold, test.correct),
            "own_code": own,
        }
        if fitted and fitted.warning:
            description["warning"] = fitted.warning
        if "columns" in whole["preprocessing"]:
            description["columns"] = list(whole["preprocessing"]["columns"])
        if record["modality"] == PREDICTIONS:
            keys = ("reading", "as_probabilities", "kind")
            description[PREDICTIONS] = {key: record["imported"][key] for key in keys}
        write_json(partial / DESCRIPTION, description, version=2)
    return description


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


def _copy_members(study: PredictedStudy, model: Model, folder: Path) -> None:
    for seed in model.seeds:
        source = study.model_folder(model.run, seed)
        record, measured = read_json(source / RECORD), study.record(model.run, seed)
        if any(record.get(key) != measured.get(key) for key in COMPARED):
            raise CalibrantError(f"{source} is newer than its results. Run `dvc repro`.")
        (folder / source.name).mkdir()
        for name in (RECORD, "weights.safetensors"):
            shutil.copyfile(source / name, folder / source.name / name)


def _copy_backbone(root: Path, record: dict[str, Any], folder: Path) -> None:
    """The study holds it once, and not with each head."""
    # Not above: no other export needs torch.
    from calibrant.pretrained.feature_cache import FeatureCache
    from calibrant.pretrained.frozen import WEIGHTS
    from calibrant.runtime.devices import detect_device

    with chdir(root):
        cache = FeatureCache.of_model(record, detect_device("cpu"))
        shutil.copyfile(cache.folder / WEIGHTS, folder / WEIGHTS)


@contextmanager
def _in_place_when_whole(target: Path) -> Iterator[Path]:
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
