"""Whether a model's results still stand for the study's files, so that it may be exported."""

from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.io.storage.digests import dvc_digest, dvc_listing
from calibrant.io.storage.import_plans import ImportsPlan
from calibrant.io.storage.remembered import remembered_digest
from calibrant.run.dvc_stages import open_repo, stages_by_name
from calibrant.study.guard import plan_path
from calibrant.study.recorded import Recorded, train_stage

# The sections of params.yaml that decide what a model is, and what it was tested on.
DECISIVE_SECTIONS = ("data", "imports", "model", "recipe", "methods")
WAY_OUT = "Run `calibrant run` first."


def require_fresh(root: Path, run: str, seeds: list[int]) -> None:
    """Refuse a run whose results are stale or damaged.

    Files that are absent, as the data of a colleague's clone may be, count as unchanged.
    """
    recorded = Recorded(root)
    if not recorded.stages:
        return
    changed = [section for section in recorded.changed_sections() if section in DECISIVE_SECTIONS]
    if changed:
        raise CalibrantError(
            f"params.yaml: `{changed[0]}` has changed since the study ran. {WAY_OUT}"
        )
    imported = ImportsPlan.read(root / plan_path("imports")).rows.get(run, [])
    for plan in imported:
        for file, digest in plan.outside.items():
            if remembered_digest(root / file) not in (None, digest):
                raise _stale(file)
    model_stages = ["imports"] if imported else [train_stage(run, seed) for seed in seeds]
    _require_same_dependencies(
        root, ["download", "split", *model_stages, f"predict@{run}", "calibrate", "select"]
    )
    for name in model_stages:
        for output in recorded.stages.get(name, {}).get("outs", ()):
            _require_intact(root, output)


def _require_same_dependencies(root: Path, names: list[str]) -> None:
    with open_repo(root) as repo:
        stages = stages_by_name(repo)
        for name in names:
            # An imported row has no `predict` stage.
            if name not in stages:
                continue
            for dependency in stages[name].deps:
                if dependency.exists and dependency.status():
                    raise _stale(dependency.def_path)


def _require_intact(root: Path, output: dict[str, Any]) -> None:
    """Check an output's bytes. DVC itself trusts sizes and times, and all that it restored."""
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
