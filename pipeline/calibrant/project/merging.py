"""A three-way merge of the installed code into a study's own copy."""

import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.runtime.digests import text_digest
from calibrant.runtime.releases import LIBRARY, MOVED_FILES, module_name
from calibrant.storage.whole import whole


@dataclass
class Changes:
    """`contents` has each file's new bytes, or None to remove it."""

    contents: dict[str, bytes | None] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    reimported: list[str] = field(default_factory=list)


def find_changes(root: Path, manifest: dict[str, Any], new: dict[str, bytes]) -> Changes:
    changes, given = Changes(), manifest["files"]
    moved = {to: old for old, to in MOVED_FILES.items() if old in given and to not in given}
    for name in sorted((new.keys() | given.keys()) - set(moved.values())):
        old = moved.get(name, name)
        # An upgrade that was cut short may have moved it already.
        source = old if (root / old).is_file() else name
        if not all((root / each).resolve().is_relative_to(root.resolve()) for each in (old, name)):
            raise CalibrantError(f"{name} leads out of the study, so it cannot be upgraded.")
        mine, theirs, there = _read(root / source), new.get(name), _read(root / name)
        result = theirs
        if _digest(mine) in (given.get(old), _digest(theirs)):
            pass
        elif _digest(theirs) == given.get(old):
            result = mine
            changes.kept.append(name)
        elif mine is not None:
            if merged := _merge(mine, _original(root, manifest, old), theirs):
                result = merged
                changes.merged.append(name)
            else:
                changes.conflicts.append(source)
        if source != name and _digest(there) not in (None, _digest(result)):
            changes.conflicts.append(name)
        if _digest(there) != _digest(result):
            changes.contents[name] = result
        if source != name:
            changes.contents[old] = None
    if moved:
        _follow_moves(root, changes, unedited=new)
    return changes


def apply_changes(root: Path, changes: Changes) -> list[str]:
    """Every file is written before any is replaced, so a full disk leaves the old code whole."""
    lines = []
    with ExitStack() as stack:
        for name, content in changes.contents.items():
            if content is not None:
                stack.enter_context(whole(root / name)).write_bytes(content)
        for name in changes.conflicts:
            names = (f"{name}.mine{number or ''}" for number in count())
            aside = next(each for each in names if not (root / each).exists())
            (root / name).rename(root / aside)
            lines.append(f"Your {name} is now {aside}. Carry its edits over.")
    for path in (root / name for name, content in changes.contents.items() if content is None):
        path.unlink(missing_ok=True)
        if {each.name for each in path.parent.glob("*")} == {"__pycache__"}:
            shutil.rmtree(path.parent)
    return lines


def _follow_moves(root: Path, changes: Changes, unedited: dict[str, bytes]) -> None:
    """In the user's files and edits, import each module from where it is now."""
    modules = {module_name(old): module_name(new) for old, new in MOVED_FILES.items()}
    names = "|".join(map(re.escape, modules))
    pattern = re.compile(rf"^(\s*from )({names})(?= import\b)".encode(), re.MULTILINE)
    files = [*root.glob("*.py"), *root.glob("stages/*.py"), *root.glob(f"{LIBRARY}/**/*.py")]
    for name in sorted({f.relative_to(root).as_posix() for f in files} | changes.contents.keys()):
        content = changes.contents[name] if name in changes.contents else _read(root / name)
        if content and _digest(content) != _digest(unedited.get(name)):
            mended = pattern.sub(
                lambda found: found[1] + modules[found[2].decode()].encode(), content
            )
            if mended != content:
                changes.contents[name] = mended
                changes.reimported.append(name)


def _original(root: Path, manifest: dict[str, Any], name: str) -> bytes | None:
    """The file as it was given: from the manifest, or from the commit that has its digest."""
    if name in manifest.get("originals", {}):
        return str(manifest["originals"][name]).encode()

    def git(*arguments: str) -> bytes:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True).stdout

    commits = git("log", "--format=%H", "--", name).decode().split()
    versions = (git("show", f"{commit}:./{name}") for commit in commits)
    return next((each for each in versions if _digest(each) == manifest["files"].get(name)), None)


def _merge(mine: bytes, original: bytes | None, theirs: bytes | None) -> bytes | None:
    if original is None or theirs is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"mine": mine, "original": original, "theirs": theirs}.items():
            Path(folder, name).write_bytes(content.replace(b"\r\n", b"\n"))
        command = ["git", "merge-file", "--stdout", "mine", "original", "theirs"]
        done = subprocess.run(command, cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _digest(content: bytes | None) -> str | None:
    return None if content is None else text_digest(content)
