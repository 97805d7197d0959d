"""Mending what a full disk or a crash has left of DVC's own files, which DVC itself does not."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from calibrant.errors import CalibrantError, warn
from calibrant.launch.dvc_lock import LOADER, LOCK, is_lock_damaged, locked_stages
from calibrant.launch.dvc_process import STAGE_LOCKS
from calibrant.launch.dvc_stages import open_repo
from calibrant.runtime.digests import dvc_digest, dvc_file_digest, dvc_listing, stamp
from calibrant.runtime.remembered import remembered_md5
from calibrant.storage.damage import is_cut_short
from calibrant.storage.whole import copy, write_bytes

SECONDS_TO_WRITE = 1


def mend_stage_locks(root: Path) -> None:
    if _stays(locks := root / STAGE_LOCKS, lambda: is_cut_short(locks, ".json")):
        locks.unlink()


def mend_study(root: Path) -> None:
    mend_stage_locks(root)
    if not (lock := root / LOCK).is_file():
        return
    stages = locked_stages(lock.read_bytes())
    is_replaced = stages is None and _stays(lock, lambda: is_lock_damaged(root))
    records = [*(_replace_lock(root) if is_replaced else stages or {}).values()]
    with open_repo(root) as repo:
        if is_replaced:
            # DVC is about to restore these over the study's own files.
            records += _run_cache(Path(repo.stage_cache.cache_dir))
        for output in (each for record in records for each in record.get("outs", ())):
            if isinstance(output, dict) and {"path", "md5"} <= output.keys():
                _mend_cached(repo, root, output)


def _run_cache(folder: Path) -> Iterator[dict[str, Any]]:
    for file in folder.glob("*/*/*"):
        with suppress(OSError, yaml.YAMLError):
            if isinstance(record := yaml.load(file.read_bytes(), LOADER), dict):
                yield record


def _stays(file: Path, is_damaged: Callable[[], bool]) -> bool:
    """Another DVC may be just writing it."""
    while is_damaged():
        before = stamp(file)
        time.sleep(SECONDS_TO_WRITE)
        if stamp(file) == before:
            return True
    return False


def _replace_lock(root: Path) -> dict[str, Any]:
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
    return stages or {}


def _mend_cached(repo: Any, root: Path, output: dict[str, Any]) -> None:
    """DVC trusts its cache, and would restore a damaged file each time, even after `--force`."""

    def cached(oid: str) -> Path:
        return Path(repo.cache.local.oid_to_path(oid))

    name, digest = Path(output["path"]), str(output["md5"])
    files = [(digest, name)]
    if digest.endswith(".dir"):
        if is_cut_short(cached(digest)):
            if dvc_digest(listing := dvc_listing(root / name)) == digest.removesuffix(".dir"):
                write_bytes(cached(digest), listing)
            else:
                cached(digest).unlink()
        if not cached(digest).is_file():
            return
        files = [(f["md5"], name / f["relpath"]) for f in json.loads(cached(digest).read_bytes())]
    sizes = [seen[0] for oid, _ in files if (seen := stamp(cached(oid)))]
    is_suspect = len(sizes) == len(files) and sum(sizes) != output.get("size", sum(sizes))
    # Changed bytes of a model may keep its size, and it would still load.
    is_a_model = name.is_relative_to("out/models") or name.is_relative_to("out/imported")
    for oid, file in files:
        if is_a_model and _differs(root / file, oid):
            # DVC looks at a file again only once its time or size has changed.
            with suppress(OSError):
                (root / file).touch()
        # DVC may have recorded a damaged file as the right one, so its form counts too.
        if not (
            is_cut_short(cached(oid), file.suffix)
            or ((is_suspect or is_a_model) and _differs(cached(oid), oid))
        ):
            continue
        if (own := root / file).is_file() and not is_cut_short(own) and dvc_file_digest(own) == oid:
            copy(own, cached(oid))
            warn(
                f"DVC's cached copy of {file} was cut short or changed. It is replaced by the "
                "study's own."
            )
        else:
            for each in (oid, digest):
                cached(each).unlink(missing_ok=True)
            warn(f"{file} is cut short or changed in DVC's cache. Its stage will make it again.")


def _differs(file: Path, oid: str) -> bool:
    return file.is_file() and remembered_md5(file) != oid
