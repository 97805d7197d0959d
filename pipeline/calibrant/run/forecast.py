"""What `dvc repro` would train, found without changing the study.

DVC cannot say: after an edit it knows only that `plan` is stale. So the plans, and if need be the
split, are made aside, and their hashes are looked up in dvc.lock and in DVC's run cache.
"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from calibrant.data.preparation import prepare_sets
from calibrant.data.reading import needs_download, read_data
from calibrant.io.storage.digests import dvc_digest, dvc_file_digest
from calibrant.io.storage.layout import MODEL_RECORD
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.remembered import remembered_md5
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.io.storage.yaml_file import parse_yaml
from calibrant.run.dvc_stages import locked, open_repo, stages_by_name
from calibrant.study.guard import plan_path
from calibrant.study.plans import download_plan, plan_files, split_plan
from calibrant.study.recorded import Recorded, plan_differences, train_stage
from calibrant.study.settings.imports import Import
from calibrant.study.settings.study import Study

TRAINING_DATA = {"train": "data/split/train.npz", "validation": "data/split/validation.npz"}
Action = Literal["train", "restore", "keep", "leave out"]
Hashes = dict[str, str | None]  # DVC's hash of each file, or None where it is not known yet
MOST_REASONS = 3
NO_DATA, NOT_TRAINED = "the data has yet to be downloaded", "not trained here yet"


@dataclass(frozen=True)
class Forecast:
    run: str
    seed: int
    action: Action
    reason: str = ""


def forecast(study: Study) -> list[Forecast]:
    """Return what will happen to each run at each seed.

    A seed that seeds_by_run leaves out is listed only while DVC has yet to record that.
    """
    with open_repo(study.code.root) as repo:
        forecaster = _Forecaster(study, repo)
        cells = (forecaster.of(run.name.text, seed) for run in study.runs for seed in study.seeds)
        return list(filter(None, cells))


def is_current(study: Study, stage: str) -> bool:
    """Whether `download` or `split` is up to date, given that the stages before it are."""
    with open_repo(study.code.root) as repo:
        return _Forecaster(study, repo).is_current(stage)


def stale_predictions(study: Study, runs: list[str]) -> set[str]:
    """Return the `runs` that must predict again. Their plans and models must be up to date."""
    if not runs:
        return set()
    with open_repo(study.code.root) as repo:
        forecaster = _Forecaster(study, repo)
        return {run for run in runs if forecaster.action(f"predict@{run}", {}) == "train"}


def stale_imports(study: Study) -> list[Import]:
    """Return all imports if their one stage must run again. Its inputs must be up to date."""
    if not study.imports:
        return []
    with open_repo(study.code.root) as repo:
        must_run = _Forecaster(study, repo).action("imports", {}) == "train"
    return study.imports if must_run else []


class _Forecaster:
    def __init__(self, study: Study, repo: Any) -> None:
        self._root = study.code.root
        self._repo = repo
        self._stages = stages_by_name(repo)
        self._plans = plan_files(study)
        self._study = study
        entries = Path(repo.stage_cache.cache_dir).glob("*/*/*")
        self._run_cache = [entry.read_text(encoding="utf-8") for entry in entries]

    @cached_property
    def _data(self) -> Hashes:
        return self._data_hashes(self._root / self._study.data.path, self._study.data.name)

    @cached_property
    def _recorded(self) -> Recorded:
        return Recorded(self._root)

    def of(self, run: str, seed: int) -> Forecast | None:
        name, plan_file = train_stage(run, seed), plan_path(f"train/{run}")
        has_nothing_to_compare = not self._run_cache and not (self._root / "dvc.lock").exists()
        if has_nothing_to_compare and seed in self._study.seeds_of(run):
            # This spares reading the data, which can take long.
            is_remote = needs_download(self._root / self._study.data.path)
            return Forecast(run, seed, "train", NO_DATA if is_remote else NOT_TRAINED)
        files = plan_file, plan_path(f"cells/{run}/seed-{seed}")
        coming = {file.as_posix(): dvc_digest(self._plans[file].encode()) for file in files}
        action = self.action(name, {**coming, **self._data})
        if seed not in self._study.seeds_of(run):
            return None if action == "keep" else Forecast(run, seed, "leave out")
        reason = self._reason(run, seed, plan_file) if action == "train" else ""
        return Forecast(run, seed, action, reason)

    def action(self, name: str, coming: Hashes) -> Action:
        """Return what DVC will do with a stage. "train" means that it runs, whatever its kind.

        `coming` has the hashes that earlier stages will leave. Other files count as they are now.
        """
        stage = self._stages[name]
        wanted = {
            dep.def_path: coming[dep.def_path] if dep.def_path in coming else dep.get_hash().value
            for dep in stage.deps
        }
        if wanted == locked(stage) and not stage.changed_stage():
            if not stage.outs[0].status():
                return "keep"
            outputs = [stage.outs[0].hash_info.value]
        else:
            outputs = list(self._cached_outputs(stage.cmd, wanted))
        cached = any(each and self._repo.cache.local.exists(each) for each in outputs)
        return "restore" if cached else "train"

    def _cached_outputs(self, command: str, wanted: Hashes) -> Iterator[str]:
        """Yield the output's hash of each earlier run of this command on these dependencies."""
        for text in self._run_cache:
            # Searching the text first spares parsing most entries.
            if all(digest and digest in text for digest in wanted.values()):
                entry = parse_yaml(text)
                deps = {dep["path"]: dep.get("md5") for dep in entry["deps"]}
                if entry["cmd"] == command and deps == wanted:
                    yield entry["outs"][0]["md5"]

    def _data_hashes(self, path: Path, name: str) -> Hashes:
        """The hashes that the training and validation sets will have after `split`."""
        if self.is_current("download"):
            if self.is_current("split"):
                return {file: remembered_md5(self._root / file) for file in TRAINING_DATA.values()}
            pool = Samples.load(self._root / "data/raw/train.npz")
            test = Samples.load(self._root / "data/raw/test.npz")
        elif needs_download(path):
            return dict.fromkeys(TRAINING_DATA.values())
        else:
            read = read_data(name, path, **asdict(download_plan(self._study).reading))
            pool, test = read["train"], read["test"]
        sets = prepare_sets(split_plan(self._study), pool, test, {})
        hashes: Hashes = {}
        with tempfile.TemporaryDirectory() as folder:
            for stem, file in TRAINING_DATA.items():
                aside = Path(folder, f"{stem}.npz")
                sets[stem].without_origin().save(aside)
                hashes[file] = dvc_file_digest(aside)
        return hashes

    def is_current(self, name: str) -> bool:
        stage, plan_file = self._stages[name], plan_path(name)
        on_disk = self._root / plan_file
        if not on_disk.is_file() or on_disk.read_text(encoding="utf-8") != self._plans[plan_file]:
            return False
        # Stage.status would need DVC's lock, which a running `dvc repro` may hold.
        changes = (entry.status() for entry in [*stage.deps, *stage.outs])
        return not (stage.changed_stage() or any(changes))

    def _reason(self, run: str, seed: int, plan_file: Path) -> str:
        """Say why a model must train."""
        stage = self._stages[train_stage(run, seed)]
        folder = Path(stage.outs[0].fspath)
        if None in self._data.values():
            return NO_DATA
        if not (folder / MODEL_RECORD).is_file():
            return NOT_TRAINED
        before = self._recorded.training_plan(run, seed)
        if before is None:
            before = ModelRecord.read(folder).plan
        after = TrainingPlan.from_json(json.loads(self._plans[plan_file]))
        changed = plan_differences(before, after)
        if any(locked(stage)[file] != digest for file, digest in self._data.items()):
            changed.append("the data")
        listed = ", ".join(changed[:MOST_REASONS])
        if len(changed) > MOST_REASONS:
            listed += f" and {len(changed) - MOST_REASONS} more"
        return f"{listed or 'its stage or its output'} changed"
