"""Whether a model's results still stand for the study's files, so that it may be exported."""

from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import dvc_digest, dvc_listing
from calibrant.io.storage.files import read_json
from calibrant.io.storage.remembered import remembered_digest
from calibrant.run.dvc_stages import open_repo, stages_by_name
from calibrant.study.guard import PLAN_FOLDER
from calibrant.study.recorded import Recorded, train_stage

# The sections of params.yaml that decide what a model is, and what it was tested on.
DECISIVE_SECTIONS = ("data", "imports", "model", "recipe", "methods")
WAY_OUT = "Run `calibrant run` first."


def require_fresh(root: Path, run: str, seeds: list[int]) -> None:
    """Files that are absent, as the data of a colleague's clone may be, count as unchanged."""
    recorded = Recorded(root)
    if not recorded.stages:
        return
    for section in (each for each in recorded.changed_sections() if each in DECISIVE_SECTIONS):
        raise CalibrantError(f"params.yaml: `{section}` has changed since the study ran. {WAY_OUT}")
    file = root / PLAN_FOLDER / "imports.json"
    members = read_json(file)["rows"].get(run, []) if file.is_file() else []
    for name, digest in (pair for member in members for pair in member["outside"].items()):
        if remembered_digest(root / name) not in (None, digest):
            raise _stale(name)
    models = ["imports"] if members else [train_stage(run, seed) for seed in seeds]
    with open_repo(root) as repo:
        stages = stages_by_name(repo)
        for name in ["download", "split", *models, f"predict@{run}", "calibrate", "select"]:
            for dependency in stages[name].deps if name in stages else ():
                if dependency.exists and dependency.status():
                    raise _stale(dependency.def_path)
    for name in models:
        for output in recorded.stages.get(name, {}).get("outs", ()):
            _require_intact(root, output)


def _require_intact(root: Path, output: dict[str, Any]) -> None:
    """By its bytes. DVC trusts a file's size and time, and whatever it restored from its cache."""
    folder = root / output["path"]
    if folder.is_dir() and f"{dvc_digest(dvc_listing(folder))}.dir" != output["md5"]:
        raise CalibrantError(
            f"{output['path']} is damaged: its checksum is not the one in dvc.lock. Run `calibrant "
            "run`, which restores it or makes it again."
        )


def _stale(name: str) -> CalibrantError:
    return CalibrantError(
        f"{name} has changed since the results were made from it, so they are stale. {WAY_OUT}"
    )
