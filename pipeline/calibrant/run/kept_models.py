"""Keeping trained models through an upgrade.

An upgrade changes each model's plan, so DVC would train them all again. A model is kept if it was
up to date, no part that trained it has a new declared version, and its settings and data are the
same afterwards. dvc.lock then records it as made by the new plan.
"""

import json
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.installation import VERSION
from calibrant.io.storage.digests import computation_digest, has_digest
from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.lazy_rows import in_pieces
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.run.display import open_display
from calibrant.run.dvc_lock import LOCK, back_up_lock_file
from calibrant.run.dvc_process import DvcError, dvc_repro
from calibrant.run.dvc_stages import locked, open_repo, stages_by_name
from calibrant.run.forecast import TRAINING_DATA
from calibrant.study.guard import INSTALLED, PLAN_FOLDER, plan_path
from calibrant.study.recorded import Recorded, plan_entries, train_stage
from calibrant.study.releases import NEW_PREPROCESSING, is_later, part_of, part_version
from calibrant.study.sorting_files import Changes
from calibrant.study.watched import forget_missing

NOT_HERE = "the models are not here, and `dvc pull` must come before an upgrade"
NEW_CODE = "the new code may train differently"


@dataclass
class Candidate:
    """A model that may be kept. `own_code` has the digests that its user's files will have."""

    run: str
    settings: dict[str, Any]
    own_code: dict[str, str]


@dataclass
class Lost:
    run: str
    cause: str


@dataclass
class Models:
    """The study's trained models, by the names of their stages."""

    kept: dict[str, Candidate] = field(default_factory=dict)
    lost: dict[str, Lost] = field(default_factory=dict)


def sort_models(root: Path, release: str, changes: Changes) -> Models:
    """Judge each model by its code alone. This must happen before any file is changed."""
    models, recorded = Models(), Recorded(root)
    for run, seed in _runs_and_seeds(read_yaml(root / "params.yaml")):
        stage = train_stage(run, seed)
        if stage not in recorded.stages:
            continue
        plan = recorded.training_plan(run, seed)
        folder = seed_folder(root / "out/models" / run, seed)
        if plan is None or not folder.is_dir():
            models.lost[stage] = Lost(run, NOT_HERE)
            continue
        cause = _changed_code(root, plan.code, release, changes)
        cause = cause or _changed_preprocessing(root, folder, plan.code, release, changes)
        if cause:
            models.lost[stage] = Lost(run, cause)
        else:
            own_code = _own_code_afterwards(root, plan.code, changes)
            models.kept[stage] = Candidate(run, plan_entries(plan), own_code)
    return models


def _runs_and_seeds(params: dict[str, Any]) -> list[tuple[str, int]]:
    seeds, by_run = params.get("seeds") or [], params.get("seeds_by_run") or {}
    return [(run, seed) for run in params.get("runs") or () for seed in by_run.get(run, seeds)]


def _changed_code(root: Path, code: dict[str, str], release: str, changes: Changes) -> str | None:
    """Why a model that this code trained cannot be kept, if there is a reason."""
    for key, recorded in code.items():
        if key.startswith(INSTALLED):
            if part_version(key.removeprefix(INSTALLED)) != recorded:
                return NEW_CODE
        elif not has_digest(root / key, recorded):
            return f"{key} was edited after training"
        elif key in changes.obstacles:
            return f"your {key} is set aside"
        elif key in changes.removed and is_later(part_version(part_of(key)), release):
            return NEW_CODE
    return None


def _own_code_afterwards(root: Path, code: dict[str, str], changes: Changes) -> dict[str, str]:
    digests = {}
    for file in code:
        if not file.startswith(INSTALLED) and file not in changes.removed:
            content = changes.written.get(file) or (root / file).read_bytes()
            digests[file] = computation_digest(file, content)
    return digests


def _changed_preprocessing(
    root: Path, folder: Path, code: dict[str, str], release: str, changes: Changes
) -> str | None:
    """Why today's code may not prepare the model's inputs as they were when it trained."""
    parts = [part_of(file) for file in code if file in changes.removed]
    if not any(is_later(NEW_PREPROCESSING.get(part, release), release) for part in parts):
        return None
    # Imported here because it loads torch, which few upgrades need.
    from calibrant.models import fixed_preprocessing

    try:
        record = ModelRecord.read(folder)
        with chdir(root):
            today = fixed_preprocessing(record.plan.model)
    except CalibrantError as error:
        return f"their preprocessing cannot be compared with today's: {error}".rstrip(".")
    before = record.preprocessing
    if _vocabulary_size(today) != _vocabulary_size(before):
        return "their tokenizer was empty"
    # A model that starts from another study's weights takes all but the side from that model.
    keys = ["side"] if record.plan.model.weights else ["side", "mean", "std", "bgr", "features"]
    changed = [key for key in keys if today.get(key) != before.get(key)]
    if changed == ["features"]:
        return "their features were not those that the backbone's own classifier reads"
    return "their images were not prepared as the pretrained weights expect" if changed else None


def _vocabulary_size(preprocessing: dict[str, Any]) -> int:
    if "tokenizer" not in preprocessing:
        return 0
    return len(json.loads(preprocessing["tokenizer"])["model"]["vocab"])


def keep_models(root: Path, models: Models) -> None:
    """Plan and split with the new code, and record the models whose settings and data still hold.

    The others move to `models.lost`.
    """
    if not (root / LOCK).is_file():
        return
    with chdir(root):
        forget_missing(root)
        try:
            with open_display() as progress:
                dvc_repro(progress, "split")
        except DvcError:
            raise CalibrantError(
                f"the study now runs Calibrant {VERSION}, but its models cannot be kept until "
                "`dvc repro split` works. Fix that, and run `calibrant upgrade` again."
            ) from None
        back_up_lock_file(root)
        with open_repo(root) as repo, repo.lock:
            _record(repo, models)


def _record(repo: Any, models: Models) -> None:
    stages, kept = stages_by_name(repo), []
    data = _DataComparison(repo)
    for name, model in list(models.kept.items()):
        if name not in stages:
            del models.kept[name]
            continue
        changed = _changed_setting(model) or data.changed_input(stages[name])
        if changed:
            del models.kept[name]
            models.lost[name] = Lost(model.run, f"{changed} changed")
        else:
            stages[name].save_deps()
            repo.stage_cache.save(stages[name])
            kept.append(stages[name])
    if kept:
        kept[0].dvcfile.dump_stages(kept, update_pipeline=False)


def _changed_setting(model: Candidate) -> str | None:
    """The first setting or file of the user's by which the new plan differs from the model's."""
    plan = TrainingPlan.read(plan_path(f"train/{model.run}"))
    before, after = model.settings, plan_entries(plan)
    for key in before:
        if after.get(key) != before[key]:
            return key
    # A key that the old release lacked has a default that trains as before, unless it is set.
    typed = json.dumps(read_yaml(Path("params.yaml"))) + model.run
    for key in sorted(after.keys() - before.keys()):
        if key.rpartition(".")[2] in typed or key in plan.outside:
            return key
    for file, digest in plan.code.items():
        if not file.startswith(INSTALLED) and model.own_code.get(file) != digest:
            return file
    return None


class _DataComparison:
    """Compares the sets that a model trained on, which are in DVC's cache, with today's."""

    def __init__(self, repo: Any) -> None:
        self._cache = repo.cache.local
        self._is_same: dict[str, bool] = {}

    def changed_input(self, stage: Any) -> str | None:
        for dependency in stage.deps:
            path = dependency.def_path
            digest = locked(stage)[path]
            if Path(path).is_relative_to(PLAN_FOLDER) or dependency.get_hash().value == digest:
                continue
            if path not in TRAINING_DATA.values() or not digest:
                return str(path)
            if digest not in self._is_same:
                earlier = Path(self._cache.oid_to_path(digest))
                self._is_same[digest] = earlier.is_file() and same_content(earlier, Path(path))
            if not self._is_same[digest]:
                return "the data or its split"
        return None


def same_content(first: Path, second: Path) -> bool:
    """Whether two files hold the same samples. Their bytes may differ with their format."""
    one, other = Samples.load(first), Samples.load(second)
    if (one.classes, one.modality) != (other.classes, other.modality):
        return False
    if (one.inputs.shape, one.inputs.dtype) != (other.inputs.shape, other.inputs.dtype):
        return False
    if not np.array_equal(one.known_labels, other.known_labels):
        return False
    pieces = zip(in_pieces(one.inputs), in_pieces(other.inputs), strict=True)
    # Only a table has gaps, which are stored as NaN.
    return all(np.array_equal(*pair, equal_nan=bool(one.columns)) for pair in pieces)
