"""Mending what a full disk or a crash has left of DVC's own files, which DVC itself does not."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, warn
from calibrant.launch.dvc_lock import LOCK, is_lock_damaged, locked_stages
from calibrant.launch.dvc_process import STAGE_LOCKS
from calibrant.launch.dvc_stages import open_repo, stages_by_name
from calibrant.runtime.digests import dvc_file_digest, dvc_folder_digest, stamp
from calibrant.storage.damage import is_cut_short
from calibrant.storage.whole import write_bytes

SECONDS_TO_WRITE = 1


def mend_stage_locks(root: Path) -> None:
    if _stays(locks := root / STAGE_LOCKS, lambda: is_cut_short(locks, ".json")):
        locks.unlink()


def mend_study(root: Path) -> None:
    mend_stage_locks(root)
    if not (lock := root / LOCK).is_file():
        return
    stages = locked_stages(lock.read_bytes())
    if stages is None and _stays(lock, lambda: is_lock_damaged(root)):
        stages = _replace_lock(root)
    with open_repo(root) as repo:
        for name, stage in (stages or {}).items():
            for output in (each for each in stage.get("outs", ()) if "md5" in each):
                _mend_cached(repo, name, root / output["path"], str(output["md5"]))


def _stays(file: Path, is_damaged: Callable[[], bool]) -> bool:
    """Another DVC may be just writing it."""
    while is_damaged():
        before = stamp(file)
        time.sleep(SECONDS_TO_WRITE)
        if stamp(file) == before:
            return True
    return False


def _replace_lock(root: Path) -> dict[str, Any] | None:
    """What ran since the last commit comes back from DVC's run cache."""
    if b"\n<<<<<<< " in b"\n" + (root / LOCK).read_bytes():
        raise CalibrantError(
            "dvc.lock holds a merge conflict. Take one side with `git checkout --ours dvc.lock`, "
            "and run again. The other side's models come back from DVC's run cache."
        )
    committed = subprocess.run(["git", "show", f"HEAD:./{LOCK}"], cwd=root, capture_output=True)
    if stages := locked_stages(committed.stdout):
        write_bytes(root / LOCK, committed.stdout)
    else:
        (root / LOCK).unlink()
    warn("dvc.lock was damaged, as by a full disk. It is made again from git and DVC's run cache.")
    return stages


def _mend_cached(repo: Any, stage: str, output: Path, digest: str) -> None:
    """DVC trusts its cache, and would restore a damaged file each time, even after `--force`."""

    def cached(oid: str) -> Path:
        return Path(repo.cache.local.oid_to_path(oid))

    files = {digest: output}
    if (is_folder := digest.endswith(".dir")) and cached(digest).is_file():
        listing = [] if is_cut_short(cached(digest)) else json.loads(cached(digest).read_bytes())
        files |= {each["md5"]: output / each["relpath"] for each in listing}
    damaged = {
        oid: file
        for oid, file in files.items()
        if is_cut_short(cached(oid), ".dir" if oid.endswith(".dir") else file.suffix)
    }
    if not damaged:
        return
    for oid in {*damaged, digest}:
        cached(oid).unlink(missing_ok=True)
    name = next(iter(damaged.values())).relative_to(repo.root_dir)
    is_intact = output.exists() and not any(map(is_cut_short, damaged.values()))
    found = is_intact and (dvc_folder_digest if is_folder else dvc_file_digest)(output)
    if found == digest and (owner := stages_by_name(repo).get(stage)):
        with repo.lock:
            next(each for each in owner.outs if Path(each.fs_path) == output).commit()
        warn(f"DVC's cached copy of {name} was cut short. It is replaced by the study's own.")
    else:
        warn(f"{name} is cut short, in DVC's cache too. `{stage}` will make it again.")
