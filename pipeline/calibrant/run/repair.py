"""Repairing what a full disk or a crash has left of DVC's own files, which DVC does not do."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from calibrant.errors import warn
from calibrant.io.storage.atomic import copy, write_bytes
from calibrant.io.storage.damage import is_cut_short
from calibrant.io.storage.digests import dvc_digest, dvc_listing, stamp
from calibrant.io.storage.remembered import remembered_md5
from calibrant.run.dvc_lock import (
    LOADER,
    LOCK,
    is_lock_damaged,
    locked_stages,
    replace_lock_file,
)
from calibrant.run.dvc_process import STAGE_LOCKS
from calibrant.run.dvc_stages import open_repo

SECONDS_TO_WRITE = 1
MODEL_FOLDERS = ("out/models/", "out/imported")


def repair_study(root: Path) -> None:
    """Repair dvc.lock, and then the files in DVC's cache that the study would be restored from."""
    was_damaged = repair_lock_file(root)
    stages = locked_stages((root / LOCK).read_bytes()) if (root / LOCK).is_file() else None
    if not (stages or was_damaged):
        return
    records = list((stages or {}).values())
    with open_repo(root) as repo:
        if was_damaged:
            # DVC is about to restore these over the study's own files.
            records += _run_cache(Path(repo.stage_cache.cache_dir))
        cache = _Cache(root, repo.cache.local.oid_to_path)
        for record in records:
            for output in record.get("outs", ()):
                if isinstance(output, dict) and {"path", "md5"} <= output.keys():
                    cache.repair(output["path"], str(output["md5"]), output.get("size"))


def repair_lock_file(root: Path) -> bool:
    """Returns whether dvc.lock had to be replaced."""
    stage_locks = root / STAGE_LOCKS
    if _stays_damaged(stage_locks, lambda: _is_broken_json(stage_locks)):
        stage_locks.unlink()
    is_damaged = _stays_damaged(root / LOCK, lambda: is_lock_damaged(root))
    if is_damaged:
        replace_lock_file(root)
    return is_damaged


class _Cache:
    """DVC trusts its cache, and would restore a damaged file every time, even after `--force`."""

    def __init__(self, root: Path, path_of: Callable[[str], str]) -> None:
        self._root = root
        self._path_of = lambda digest: Path(path_of(digest))

    def repair(self, output: str, digest: str, size: int | None) -> None:
        files = self._files(output, digest)
        cached = [self._path_of(each) for each in files.values()]
        found_size = sum(file.stat().st_size for file in cached if file.is_file())
        # A model is always checked by its bytes, since it would still load if they had changed.
        needs_every_check = found_size != size or output.startswith(MODEL_FOLDERS)
        for name, expected in files.items():
            # Once DVC has restored a file that was cut short, it records that size as right.
            if needs_every_check or is_cut_short(self._path_of(expected), Path(name).suffix):
                self._repair_file(name, expected)

    def _files(self, output: str, digest: str) -> dict[str, str]:
        """The digest of each file of an output. A folder's entry in the cache lists them."""
        if not digest.endswith(".dir"):
            return {output: digest}
        listing = self._path_of(digest)
        if _is_broken_json(listing):
            listing.unlink()
            own = dvc_listing(self._root / output)
            if f"{dvc_digest(own)}.dir" == digest:
                write_bytes(listing, own)
        entries = json.loads(listing.read_bytes()) if listing.is_file() else []
        return {f"{output}/{entry['relpath']}": entry["md5"] for entry in entries}

    def _repair_file(self, name: str, digest: str) -> None:
        own, cached = self._root / name, self._path_of(digest)
        is_own_sound = own.is_file() and remembered_md5(own) == digest
        if own.is_file() and not is_own_sound:
            # DVC reads a file again only once its time or size has changed.
            with suppress(OSError):
                own.touch()
        if not cached.is_file() or remembered_md5(cached) == digest:
            return
        if is_own_sound:
            copy(own, cached)
            warn(f"DVC's cached copy of {name} was damaged. It is replaced by the study's own.")
        else:
            cached.unlink()
            warn(f"{name} is cut short or changed in DVC's cache. Its stage will make it again.")


def _run_cache(folder: Path) -> Iterator[dict[str, Any]]:
    for file in folder.glob("*/*/*"):
        with suppress(OSError, yaml.YAMLError):
            record = yaml.load(file.read_bytes(), LOADER)
            if isinstance(record, dict):
                yield record


def _stays_damaged(file: Path, is_damaged: Callable[[], bool]) -> bool:
    """A file also seems damaged while another DVC is writing it, so this waits for it to rest."""
    while is_damaged():
        before = stamp(file)
        time.sleep(SECONDS_TO_WRITE)
        if stamp(file) == before:
            return True
    return False


def _is_broken_json(file: Path) -> bool:
    try:
        json.loads(file.read_bytes())
    except OSError:
        return False
    except ValueError:
        return True
    return False
