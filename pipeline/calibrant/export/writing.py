"""`calibrant export`: a folder that works without the study. Nothing here imports torch."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from calibrant.analysis.calibration import Calibration
from calibrant.analysis.evaluation import SCALED_ON_TEST
from calibrant.analysis.predicted_study import SCALED, PredictedStudy
from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.metrics.scored_set import ScoredSet
from calibrant.metrics.scoring import nll
from calibrant.posthoc.calibrators.ts import fit_temperature
from calibrant.posthoc.decisions.abstention import choose_threshold, outcome
from calibrant.posthoc.ensemble import ensemble_name, pool
from calibrant.runtime.digests import source_digest
from calibrant.runtime.messages import nearest
from calibrant.storage.files import read_json, write_json
from calibrant.storage.predictions import Predictions, seed_folder

DESCRIPTION = "export.json"
PLUGIN_FOLDERS = ("pipeline/calibrant/methods", "pipeline/calibrant/models")
COMPARED = ("plan", "classes", "history")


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
    study = PredictedStudy(root / "out/plan/runs.json", root / "out/predictions")
    calibration = Calibration(**read_json(root / "out/calibration.json"))
    run, seeds, is_ensemble = _resolve(root, study, row)

    def load(chosen: list[int], name: str) -> Predictions:
        members = (calibration.predictions(study, run, each, name) for each in chosen)
        return pool(members) if is_ensemble else next(members)

    def calibrated(chosen: list[int]) -> ScoredSet:
        validation = load(chosen, "validation")
        if not row.endswith(SCALED):
            return ScoredSet(validation)
        return ScoredSet(
            validation, fit_temperature(validation.logits, validation.known_labels).value
        )

    if seed is not None and (is_ensemble or seed not in seeds):
        problem = "pools all its seeds" if is_ensemble else f"has the seeds {seeds}"
        raise CalibrantError(f"--seed: {row} {problem}.")
    if not is_ensemble:
        seeds = [min(seeds, key=lambda each: nll(calibrated([each]))) if seed is None else seed]
    validation = calibrated(seeds)
    threshold = choose_threshold(validation, coverage, accuracy)
    record = study.record(run, seeds[0])
    description = {
        "calibrant": version("calibrant"),
        "row": row,
        "run": run,
        "classes": record["classes"],
        "modality": record["modality"],
        "members": [{"seed": each, "factor": calibration.factor(run, each)} for each in seeds],
        "prediction": record["prediction"],
        "temperature": validation.temperature,
        "threshold": threshold,
        "validation": outcome(validation, threshold),
        "test": outcome(ScoredSet(load(seeds, "test"), validation.temperature), threshold),
    }
    _write(root, study, description, folder)
    return description


def _resolve(root: Path, study: PredictedStudy, row: str) -> tuple[str, list[int], bool]:
    """The row's run, its seeds, and whether they are pooled."""
    selection = read_json(root / "out/selection.json")["rows"]
    ensembles = {ensemble_name(each["name"]): each["name"] for each in study.rows}
    of = ensembles.get(row.removesuffix(SCALED))
    if row.endswith(SCALED_ON_TEST):
        raise CalibrantError(
            f"{row} has its temperature from test data. Export "
            f"{row.removesuffix(SCALED_ON_TEST)}{SCALED}, which has it from validation data."
        )
    if (of or row) not in selection:
        pooled = (name + suffix for name in ensembles for suffix in ("", SCALED))
        known = [*selection, *(pooled if len(study.seeds) > 1 else ())]
        raise CalibrantError(f"the study has no row '{row}' to export. {nearest(row, known)}")
    run = selection[of or row]["winner"]
    if run is None:
        raise CalibrantError(f"{row} has no model: every one of its runs diverged.")
    seeds = study.finished_seeds(run)
    if of and len(seeds) < 2:
        raise CalibrantError(f"{row} needs the row {of} at two seeds or more.")
    return run, seeds, bool(of)


def _write(root: Path, study: PredictedStudy, description: dict[str, Any], folder: Path) -> None:
    run, target = description["run"], folder.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        for member in description["members"]:
            source = seed_folder(root / "out/models" / run, member["seed"])
            record, measured = read_json(source / "model.json"), study.record(run, member["seed"])
            if any(record[key] != measured[key] for key in COMPARED):
                raise CalibrantError(f"{source} is newer than its results. Run `dvc repro`.")
            (partial / source.name).mkdir()
            for name in ("model.json", "weights.safetensors"):
                shutil.copyfile(source / name, partial / source.name / name)
        description["own_code"] = _copy_code(root, record["plan"]["code"], partial / "code")
        write_json(partial / DESCRIPTION, description)
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copy_code(root: Path, digests: dict[str, str], folder: Path) -> list[str]:
    """The files of the method and the model. Returns those that the user wrote or edited."""
    as_given = _as_given(root) or digests
    own = []
    for name, digest in digests.items():
        path = Path(name)
        if name not in as_given and path.parent.as_posix() not in PLUGIN_FOLDERS:
            raise CalibrantError(
                f"the run imports your {name}, which an export cannot carry. Move it to "
                f"{PLUGIN_FOLDERS[0]}/_{path.name}, and run `dvc repro`."
            )
        if not _is_carried(path):
            continue
        if not (root / path).is_file() or source_digest(root / path) != digest:
            raise CalibrantError(f"{name} changed after the model was trained. Run `dvc repro`.")
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / path, folder / path.parent.name / path.name)
        own += [f"{path.parent.name}/{path.name}"] * (as_given.get(name) != digest)
    return own


def edits_left_behind(root: Path, run: str) -> list[str]:
    """The user's edits of library files that the run predicts with, which no export carries."""
    as_given = _as_given(root)
    return [
        name
        for name, digest in read_json(root / f"out/plan/predict/{run}.json")["code"].items()
        if as_given.get(name, digest) != digest and not _is_carried(Path(name))
    ]


def _is_carried(path: Path) -> bool:
    return path.parent.as_posix() in PLUGIN_FOLDERS and path.stem not in ("__init__", "_composed")


def _as_given(root: Path) -> dict[str, str]:
    """Each file's digest when the study got it. The checkout has no such record."""
    manifest = root / ".calibrant.json"
    return json.loads(manifest.read_bytes())["files"] if manifest.is_file() else {}
