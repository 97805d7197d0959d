"""`calibrant upgrade`: the installed code into a study, with the user's edits and models kept."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.launch.dvc_lock import is_lock_damaged
from calibrant.project.kept_models import Models, keep_models, sort_models
from calibrant.project.merging import apply_changes, find_changes
from calibrant.project.new_study import MANIFEST, installed_files, write_manifest
from calibrant.runtime.releases import LIBRARY, VERSION, numbers
from calibrant.runtime.scratch import UNFINISHED_UPGRADE
from calibrant.storage.dataclass_files import read_dataclass, write_dataclass
from calibrant.storage.files import read_json

MARK = "runtime/releases.py"  # which releases have from 0.3.0 on


def upgrade_study(root: Path, dry_run: bool, force: bool) -> list[str]:
    """Returns the lines to print. With a conflict and no `force`, nothing is changed."""
    if not (root / MANIFEST).is_file():
        raise CalibrantError(
            f"{root} has no {MANIFEST}, so `calibrant init` did not make it. Update a checkout "
            "with git."
        )
    if is_lock_damaged(root):
        raise CalibrantError(
            "dvc.lock is damaged, and an upgrade keeps the models that it lists. Take the "
            "committed one with `git checkout dvc.lock`, or delete it, and run `dvc repro` first."
        )
    release = _release(manifest := read_json(root / MANIFEST))
    new = {name: file.read_bytes() for name, file in installed_files().items()}
    changes = find_changes(root, manifest, new)
    if changes.conflicts and not (force or dry_run):
        raise CalibrantError(
            f"your edits of {', '.join(changes.conflicts)} conflict with the new version, so "
            "nothing was changed. With --force each is replaced, and yours is kept as FILE.mine."
        )
    lines = [f"The study already has the code of Calibrant {VERSION}."]
    if changes.contents:
        verb = "would change" if dry_run else "changed"
        lines = [f"From {release} to {VERSION}: {len(changes.contents)} files {verb}."]
    groups = {
        "Kept as you left them": changes.kept,
        "Merged with your edits": changes.merged,
        "Imports that follow a moved module": changes.reimported,
        "In conflict with your edits": changes.conflicts * dry_run,
    }
    lines += [f"{title}: {', '.join(names)}." for title, names in groups.items() if names]
    unfinished = root / UNFINISHED_UPGRADE
    # After `git checkout` has undone an unfinished upgrade, what it noted no longer holds.
    if unfinished.is_file() and (root / LIBRARY / MARK).is_file():
        models = read_dataclass(unfinished, Models)
    elif changes.contents:
        models = sort_models(root, release, changes)
    else:
        return lines
    if dry_run:
        return lines + _describe(models, "would be kept, if their settings and data are unchanged")
    write_dataclass(unfinished, models)
    lines += apply_changes(root, changes)
    write_manifest(root, {n: new[n].decode() for n in changes.kept + changes.merged if n in new})
    if models.kept:
        try:
            keep_models(root, models)
        except CalibrantError as error:
            raise CalibrantError("\n".join([str(error), *lines])) from error
    unfinished.unlink()
    return [
        *lines,
        *_describe(models, "are kept"),
        "Run `dvc repro`, look at `git diff`, and commit.",
    ]


def _release(manifest: dict[str, Any]) -> str:
    """Before 0.3.0, a manifest named the installed package, which a checkout can be ahead of."""
    if numbers(manifest["calibrant"]) > numbers(VERSION):
        raise CalibrantError(
            f"the study has Calibrant {manifest['calibrant']}, which is newer than the installed "
            f"{VERSION}. Install the newer one."
        )
    if f"{LIBRARY}/{MARK}" in manifest["files"]:
        return str(manifest["calibrant"])
    return "0.2.0" if "stages/work.py" in manifest["files"] else "0.1.0"


def _describe(models: Models, kept: str) -> list[str]:
    if not (total := len(models.kept) + len(models.lost)):
        return ["No model has been trained here yet."]
    lines = [f"{len(models.kept)} of {total} models {kept}."] if models.kept else []
    by_cause = defaultdict(set)
    for run, cause in models.lost.values():
        by_cause[cause].add(run)
    if by_cause:
        runs = sorted(set().union(*by_cause.values()))
        lines.append(f"{len(models.lost)} of {total} models will train again: {', '.join(runs)}.")
    return lines + [f"  {', '.join(sorted(runs))}: {cause}." for cause, runs in by_cause.items()]
