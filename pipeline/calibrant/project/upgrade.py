"""`calibrant upgrade`: a three-way merge of the installed code into a study's own copy."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from calibrant.config.yaml_file import read_yaml
from calibrant.errors import CalibrantError
from calibrant.project.new_study import MANIFEST, installed_files, write_manifest
from calibrant.runtime.digests import text_digest
from calibrant.runtime.messages import summarize_names
from calibrant.storage.files import read_json


@dataclass
class Changes:
    """`contents` has each file's new bytes, or None to remove it."""

    contents: dict[str, bytes | None] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


def upgrade_study(root: Path, dry_run: bool, force: bool) -> list[str]:
    """Returns the lines to print. With a conflict and no `force`, nothing is changed."""
    if not (root / MANIFEST).is_file():
        raise CalibrantError(
            f"{root} has no {MANIFEST}, so `calibrant init` did not make it. Update a checkout "
            "with git."
        )
    manifest, installed = read_json(root / MANIFEST), version("calibrant")
    if _numbers(manifest["calibrant"]) > _numbers(installed):
        raise CalibrantError(
            f"the study has Calibrant {manifest['calibrant']}, which is newer than the installed "
            f"{installed}. Install the newer one."
        )
    new = {name: file.read_bytes() for name, file in installed_files().items()}
    changes = _changes(root, manifest, new)
    if changes.conflicts and not (force or dry_run):
        raise CalibrantError(
            f"your edits of {', '.join(changes.conflicts)} conflict with the new version, so "
            "nothing was changed. With --force each is replaced, and yours is kept as FILE.mine."
        )
    lines = [f"The study already has the code of Calibrant {installed}."]
    if changes.contents:
        verb = "would change" if dry_run else "changed"
        lines = [
            f"From {manifest['calibrant']} to {installed}: {len(changes.contents)} files {verb}."
        ]
    groups = {"Kept as you left them": changes.kept, "Merged with your edits": changes.merged}
    groups["In conflict with your edits"] = changes.conflicts * dry_run
    lines += [f"{title}: {', '.join(names)}." for title, names in groups.items() if names]
    lines += _what_retrains(root, changes) if changes.contents else []
    if not dry_run:
        lines += _apply(root, changes)
        edited = [name for name in [*changes.kept, *changes.merged] if name in new]
        write_manifest(root, {name: new[name].decode() for name in edited})
        lines += ["Look at `git diff`, and commit."] * bool(changes.contents)
    return lines


def _changes(root: Path, manifest: dict[str, Any], new: dict[str, bytes]) -> Changes:
    changes = Changes()
    for name in sorted(new.keys() | manifest["files"].keys()):
        if not (root / name).resolve().is_relative_to(root.resolve()):
            raise CalibrantError(f"{name} leads out of the study, so it cannot be upgraded.")
        mine = (root / name).read_bytes() if (root / name).is_file() else None
        theirs, given = new.get(name), manifest["files"].get(name)
        if _digest(mine) == _digest(theirs):
            continue
        if _digest(mine) == given:
            changes.contents[name] = theirs
        elif _digest(theirs) == given or theirs is None:
            changes.kept.append(name)
        elif mine is None:
            changes.contents[name] = theirs
        elif (merged := _merge(mine, _original(root, manifest, name), theirs)) is not None:
            changes.contents[name] = merged
            changes.merged.append(name)
        else:
            changes.contents[name] = theirs
            changes.conflicts.append(name)
    return changes


def _original(root: Path, manifest: dict[str, Any], name: str) -> bytes | None:
    """The file as it was given: from the manifest, or from the commit that has its digest."""
    if name in manifest.get("originals", {}):
        return str(manifest["originals"][name]).encode()

    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True).stdout

    commits = git("log", "--format=%H", "--", name).decode().split()
    versions = (git("show", f"{commit}:./{name}") for commit in commits)
    return next((each for each in versions if _digest(each) == manifest["files"].get(name)), None)


def _merge(mine: bytes, original: bytes | None, theirs: bytes) -> bytes | None:
    if original is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"mine": mine, "original": original, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content.replace(b"\r\n", b"\n"))
        command = ["git", "merge-file", "--stdout", "mine", "original", "theirs"]
        done = subprocess.run(command, cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def _apply(root: Path, changes: Changes) -> list[str]:
    lines = []
    for name in changes.conflicts:
        names = (f"{name}.mine{number or ''}" for number in count())
        aside = next(each for each in names if not (root / each).exists())
        (root / name).rename(root / aside)
        lines.append(f"Your {name} is now {aside}. Carry its edits over.")
    for name, content in changes.contents.items():
        path = root / name
        if content is None:
            path.unlink()
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written aside first, so that a full disk cannot cut a merged file short.
        (partial := path.with_name(f"{path.name}~")).write_bytes(content)
        partial.replace(path)
    return lines


def _what_retrains(root: Path, changes: Changes) -> list[str]:
    """From the digests in each trained model's record."""
    records = [read_json(file) for file in sorted(root.glob("out/models/*/seed-*/model.json"))]
    params = read_yaml(root / "params.yaml")
    records = [
        r for r in records if r["plan"]["run"] in params["runs"] and r["seed"] in params["seeds"]
    ]
    if not records:
        return ["No model has been trained here yet."]
    causes = [record["plan"]["code"].keys() & changes.contents.keys() for record in records]
    runs = sorted({r["plan"]["run"] for r, cause in zip(records, causes, strict=True) if cause})
    lines = [f"{sum(map(bool, causes))} of {len(records)} models will train again."]
    if runs:
        lines[0] = f"{lines[0][:-1]}: {', '.join(runs)}."
        lines.append(f"They import {summarize_names(sorted(set().union(*causes)))}.")
    elif any(name.startswith("pipeline/calibrant/data/") for name in changes.contents):
        lines.append("Unless the data now reads otherwise, which `calibrant run --dry-run` tells.")
    return lines


def _digest(content: bytes | None) -> str | None:
    return None if content is None else text_digest(content)


def _numbers(release: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", release)[:3]]
