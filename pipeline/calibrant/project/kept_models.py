"""Keeping trained models through an upgrade.

Their code changes, so DVC would train them again. Where the release says that the code trains the
same, and the settings and the data are the same, dvc.lock gets the new digests instead.
"""

import json
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.config.recorded import Recorded, plan_entries, train_stage
from calibrant.config.watched import forget_missing
from calibrant.config.yaml_file import read_yaml
from calibrant.errors import CalibrantError
from calibrant.launch.dvc_lock import lock_written_whole
from calibrant.launch.dvc_process import DvcError, dvc_repro
from calibrant.launch.dvc_stages import locked, open_repo, stages_by_name
from calibrant.launch.forecast import TRAINING_DATA
from calibrant.launch.mending import mend_stage_locks
from calibrant.project.merging import Changes
from calibrant.runtime.digests import source_digest, text_digest
from calibrant.runtime.guard import PLAN_FOLDER
from calibrant.runtime.releases import (
    MOVED_FILES,
    VERSION,
    prepares_differently,
    trains_differently,
)
from calibrant.storage.files import read_json
from calibrant.storage.lazy_rows import in_pieces
from calibrant.storage.predictions import seed_folder
from calibrant.storage.samples import Samples


@dataclass
class Models:
    """By stage: the plan of each model that may be kept, and the run and cause of each other one.

    A plan's `code` has the digests that the files will have after the upgrade.
    """

    kept: dict[str, dict[str, Any]] = field(default_factory=dict)
    lost: dict[str, tuple[str, str]] = field(default_factory=dict)

    def lose(self, stage: str, cause: str) -> None:
        self.lost[stage] = self.kept.pop(stage)["run"], cause


def sort_models(root: Path, release: str, changes: Changes) -> Models:
    """By their code alone, before it is changed."""
    models, recorded, params = Models(), Recorded(root), read_yaml(root / "params.yaml")
    after = {name: new and text_digest(new) for name, new in changes.contents.items()}
    for run, seed in ((r, s) for r in params.get("runs") or () for s in params.get("seeds") or ()):
        if (stage := train_stage(run, seed)) not in recorded.stages:
            continue
        if seed not in (params.get("seeds_by_run") or {}).get(run, [seed]):
            continue
        if (plan := recorded.training_plan(run, seed)) is None:
            models.lost[stage] = (
                run,
                "they are not here, and `dvc pull` must come before an upgrade",
            )
            continue
        code = plan["code"]
        # Between two states of one release, nothing vouches for a changed file.
        differing = after if release == VERSION else trains_differently(release, code)
        causes = {
            "{} was edited after training": [f for f in code if source_digest(root / f) != code[f]],
            "your edit of {} is set aside": [f for f in code if f in changes.conflicts],
            "the new code may train differently": [f for f in code if f in differing],
        }
        moved = {MOVED_FILES.get(f, f): digest for f, digest in code.items()}
        models.kept[stage] = plan | {"code": {f: after.get(f, moved[f]) for f in moved}}
        cause = next((text.format(files[0]) for text, files in causes.items() if files), None)
        if not cause and prepares_differently(release, code):
            cause = _other_inputs(root, run, seed)
        if cause:
            models.lose(stage, cause)
    return models


def _other_inputs(root: Path, run: str, seed: int) -> str | None:
    """Why the new code may not prepare this model's inputs as they were when it trained."""
    # Not above: few upgrades need torch.
    from calibrant.models import fixed_preprocessing

    try:
        with chdir(root):
            record = read_json(seed_folder(Path("out/models", run), seed) / "model.json")
            now = fixed_preprocessing(record["plan"]["model"])
    except CalibrantError as error:
        return f"their preprocessing cannot be compared with today's: {error}".rstrip(".")
    # A model that starts from another study's takes that one's standardisation.
    keys = ["side", *["mean", "std", "bgr"] * (not record["plan"]["model"].get("weights"))]
    is_same = all(now.get(key) == record["preprocessing"].get(key) for key in keys)
    return None if is_same else "their images were not prepared as the pretrained weights expect"


def keep_models(root: Path, models: Models) -> None:
    """Once the code is changed. Those whose settings or data differ move to `models.lost`."""
    with chdir(root):
        forget_missing(root)
        mend_stage_locks(root)
        try:
            dvc_repro("split")
        except DvcError:
            raise CalibrantError(
                "the code is upgraded, but the models cannot be kept until `dvc repro split` "
                "works. Mend that, and run `calibrant upgrade` again."
            ) from None
        with open_repo(root) as repo, repo.lock, lock_written_whole():
            stages, kept = stages_by_name(repo), []
            same_data: dict[tuple[str, str | None], bool] = {}
            for name, plan in list(models.kept.items()):
                if name not in stages:
                    del models.kept[name]
                elif changed := _changed_setting(plan) or _changed_input(stages[name], same_data):
                    models.lose(name, f"{changed} changed")
                else:
                    stages[name].save_deps()
                    repo.stage_cache.save(stages[name])
                    kept.append(stages[name])
            if kept:
                kept[0].dvcfile.dump_stages(kept, update_pipeline=False)


def _changed_setting(old: dict[str, Any]) -> str | None:
    new = read_json(PLAN_FOLDER / "train" / f"{old['run']}.json")
    before, after = plan_entries(old), plan_entries(new)
    # A key that the old release lacked has a default that trains as before, unless it is set.
    typed = json.dumps(read_yaml(Path("params.yaml"))) + old["run"]
    added = [key for key in after.keys() - before.keys() if key.rpartition(".")[2] in typed]
    differing = [key for key in before if after.get(key) != before[key]]
    edited = [
        file for file, digest in new["code"].items() if old["code"].get(file, digest) != digest
    ]
    added += new["outside"].keys() - before.keys()
    return next(iter([*differing, *added, *edited]), None)


def _changed_input(stage: Any, same_data: dict[tuple[str, str | None], bool]) -> str | None:
    if stage.changed_stage():
        return "the stage in dvc.yaml"
    for dep in stage.deps:
        key = path, digest = dep.def_path, locked(stage)[dep.def_path]
        if Path(path).is_relative_to(PLAN_FOLDER) or dep.get_hash().value == digest:
            continue
        if path not in TRAINING_DATA.values() or not digest:
            return str(path)
        if key not in same_data:
            earlier = Path(stage.repo.cache.local.oid_to_path(digest))
            same_data[key] = earlier.is_file() and same_content(earlier, Path(path))
        if not same_data[key]:
            return "the data or its split"
    return None


def same_content(first: Path, second: Path) -> bool:
    """Of two sets of samples, whose bytes may differ with their format."""
    one, other = Samples.load(first), Samples.load(second)
    if (one.classes, one.modality) != (other.classes, other.modality):
        return False
    if (one.inputs.shape, one.inputs.dtype) != (other.inputs.shape, other.inputs.dtype):
        return False
    pieces = zip(in_pieces(one.inputs), in_pieces(other.inputs), strict=True)
    has_gaps = bool(one.columns)
    labels = one.known_labels, other.known_labels
    return np.array_equal(*labels) and all(np.array_equal(*pair, has_gaps) for pair in pieces)
