"""`calibrant upgrade`: one migration to a thin study that pins the installed Calibrant.

It serves a study that holds a copy of an earlier release, and a thin one with an earlier pin. The
user's files and the trained models are kept. If it is cut short, running it again finishes it.
"""

import shutil
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import OLD_MANIFEST, VERSION
from calibrant.io.storage.atomic import atomically
from calibrant.io.storage.dataclass_files import read_dataclass, write_dataclass
from calibrant.io.storage.files import read_json
from calibrant.messages import summarize_names
from calibrant.run.kept_models import NOT_HERE, Models, keep_models, sort_models
from calibrant.run.repair import repair_lock_file
from calibrant.run.scratch import UNFINISHED_UPGRADE
from calibrant.study.finding import has_an_old_copy, is_checkout, is_thin
from calibrant.study.pin import read_pin
from calibrant.study.releases import is_later
from calibrant.study.sorting_files import Changes, find_changes

# Up to 0.3.0, `evaluate` wrote a file for each row into these.
OLD_PLOTS = ("results/plots/reliability", "results/plots/training")


def upgrade_study(root: Path, dry_run: bool, force: bool) -> list[str]:
    """Returns the lines to print. With an obstacle and no `force`, nothing is changed."""
    note = root / UNFINISHED_UPGRADE
    # If `git checkout` has undone an unfinished upgrade, its note no longer holds.
    is_resumed = note.is_file() and is_thin(root)
    if is_checkout(root) and not is_resumed:
        raise CalibrantError(f"{root} is a checkout of Calibrant. Update it with git.")
    release = _release(root)
    changes = find_changes(root)
    if changes.obstacles and not (force or dry_run):
        raise CalibrantError(_refusal(changes))
    if not (changes.written or has_an_old_copy(root) or is_resumed):
        return [f"The study already pins this Calibrant, {VERSION}."]
    if not dry_run:
        repair_lock_file(root)
    models = read_dataclass(note, Models) if is_resumed else sort_models(root, release, changes)
    absent = [stage for stage, model in models.lost.items() if model.cause == NOT_HERE]
    if absent and not (force or dry_run or is_resumed):
        raise CalibrantError(
            f"dvc.lock lists models that are not here ({summarize_names(absent)}), and only those "
            "that are here can be kept. So nothing was changed. Run `dvc pull` or `dvc checkout` "
            "first, or pass --force to train them again."
        )
    lines = _describe_files(changes, release, dry_run)
    if dry_run:
        kept = "would be kept, if their settings and data are unchanged"
        return lines + _describe_models(models, kept)

    write_dataclass(note, models)
    lines += _change_files(root, changes)
    try:
        keep_models(root, models)
    except CalibrantError as error:
        raise CalibrantError("\n".join([str(error), *lines])) from error
    note.unlink()
    next_steps = "Run `dvc repro`, look at `git status`, and commit."
    return [*lines, *_describe_models(models, "are kept"), next_steps]


def _release(root: Path) -> str:
    """The release that the study comes from."""
    if has_an_old_copy(root):
        manifest = read_json(root / OLD_MANIFEST)
        release = str(manifest["calibrant"])
        # Before 0.3.0 the manifest named the installed version, which a checkout could be ahead of.
        if "pipeline/calibrant/runtime/releases.py" not in manifest["files"]:
            release = "0.2.0" if "stages/work.py" in manifest["files"] else "0.1.0"
    else:
        pin = read_pin(root)
        release = pin.version if pin and pin.version else VERSION
    if is_later(release, VERSION):
        raise CalibrantError(
            f"the study has Calibrant {release}, which is newer than the installed {VERSION}. "
            "Install the newer one."
        )
    return release


def _refusal(changes: Changes) -> str:
    causes = "".join(f"  {cause}.\n" for cause in changes.obstacles.values())
    return (
        f"the study cannot be upgraded as it is, so nothing was changed:\n{causes}"
        "To go on changing Calibrant's own code, work in a checkout of Calibrant. Otherwise undo "
        "the edit, or pass --force, which sets each such file aside as FILE.mine."
    )


def _change_files(root: Path, changes: Changes) -> list[str]:
    """Returns a line for each file that was set aside."""
    lines = []
    # Every file is written before any is replaced, so a full disk leaves the study as it was.
    # dvc.yaml is replaced first, since it tells a second attempt that the first one began.
    with ExitStack() as stack:
        for name in sorted(changes.written, key=lambda name: name == "dvc.yaml"):
            stack.enter_context(atomically(root / name)).write_bytes(changes.written[name])
        for name in changes.obstacles:
            aside = _unused_name(root, f"{name}.mine")
            (root / name).rename(root / aside)
            lines.append(f"Your {name} is now {aside}.")
    for name in changes.removed:
        (root / name).unlink()
    for folder in OLD_PLOTS:
        for file in (root / folder).glob("*.csv"):
            file.unlink()
        _remove_empty_folders(root / folder)
    if has_an_old_copy(root):
        _remove_empty_folders(root / "stages")
        _remove_empty_folders(root / "pipeline")
        (root / OLD_MANIFEST).unlink()
    return lines


def _unused_name(root: Path, name: str) -> str:
    candidates = (f"{name}{number or ''}" for number in count())
    return next(each for each in candidates if not (root / each).exists())


def _remove_empty_folders(folder: Path) -> None:
    """Remove the folder and those within it, where they hold no more than Python's caches."""
    if not folder.is_dir() or folder.is_symlink():
        return
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    for entry in list(folder.iterdir()):
        _remove_empty_folders(entry)
    if not any(folder.iterdir()):
        folder.rmdir()


def _describe_files(changes: Changes, release: str, dry_run: bool) -> list[str]:
    is_or_would_be = "would be" if dry_run else "is"
    lines = [f"From {release} to {VERSION}: Calibrant {is_or_would_be} pinned in requirements.txt."]
    if changes.removed:
        files = f"{len(changes.removed)} files"
        lines.append(f"The study's copy of the library, {files}, {is_or_would_be} removed.")
    if changes.own:
        lines.append(f"Kept as your own: {', '.join(changes.own)}.")
    if changes.reimported:
        lines.append(f"Imports that follow a moved module: {', '.join(changes.reimported)}.")
    if dry_run:
        lines += [f"In the way: {cause}." for cause in changes.obstacles.values()]
    return lines


def _describe_models(models: Models, kept: str) -> list[str]:
    total = len(models.kept) + len(models.lost)
    if not total:
        return ["No model has been trained here yet."]
    lines = [f"{len(models.kept)} of {total} models {kept}."] if models.kept else []
    runs_by_cause = defaultdict(set)
    for model in models.lost.values():
        runs_by_cause[model.cause].add(model.run)
    if models.lost:
        runs = ", ".join(sorted({model.run for model in models.lost.values()}))
        lines.append(f"{len(models.lost)} of {total} models will train again: {runs}.")
    for cause, affected in runs_by_cause.items():
        lines.append(f"  {', '.join(sorted(affected))}: {cause}.")
    return lines
