"""Checks that each place that a study writes to has room, and that file locks work in the study."""

import errno
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from calibrant.errors import CalibrantError
from calibrant.run.doctor import Finding

TRIAL_BYTES = 1 << 20  # A quota shows only on writing.
LEAST_FREE_BYTES = 100e6


@dataclass(frozen=True)
class Place:
    """A folder that a study writes to. `elsewhere` is the command that moves it to another disk."""

    title: str
    folder: Path
    elsewhere: str

    @property
    def existing(self) -> Path:
        """The folder, or the nearest one above it if it has not been made yet."""
        # Path.is_dir raises in a folder that may not be read.
        return next(each for each in (self.folder, *self.folder.parents) if os.path.isdir(each))  # noqa: PTH112


def study_place(root: Path) -> Place:
    return Place("the study", root, f"mv {shlex.quote(str(root))} OTHER_DISK")


def places(root: Path | None) -> list[Place]:
    """Every place that the study at `root` writes to, with the study itself first."""
    # Imported here, since `calibrant run` checks the study's own folder alone.
    from dvc.config import Config, ConfigError
    from dvc.dirs import site_cache_dir
    from huggingface_hub.constants import HF_HUB_CACHE

    from calibrant.data.sources.download import CACHE_VARIABLE, downloads_folder

    found = [study_place(root) if root else Place("this folder", Path.cwd(), "cd OTHER_DISK")]
    try:
        cache = root and Config(str(root / ".dvc"))["cache"].get("dir")
    except ConfigError as error:
        raise CalibrantError(
            f"DVC cannot read its settings ({error}). Correct them, or: git checkout .dvc/config"
        ) from error
    if cache:
        found.append(Place("DVC's cache", Path(cache), "dvc cache dir OTHER_DISK"))
    by_variable = {
        CACHE_VARIABLE: ("downloads", downloads_folder()),
        "HF_HUB_CACHE": ("pretrained models", HF_HUB_CACHE),
        "DVC_SITE_CACHE_DIR": ("DVC's index", site_cache_dir()),
        "TMPDIR": ("temporary files", os.environ.get("TMPDIR") or "/tmp"),
    }
    return found + [
        Place(title, Path(folder).absolute(), f"export {variable}=OTHER_DISK")
        for variable, (title, folder) in by_variable.items()
    ]


def write_fault(place: Place) -> Finding | None:
    """Writes a trial file, and returns the finding if that fails."""
    try:
        with tempfile.TemporaryFile(dir=place.existing) as file:
            # Random, or a disk that compresses would need no room for it.
            file.write(os.urandom(TRIAL_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _full(place, "your quota" if error.errno == errno.EDQUOT else "the disk")
        text = f"{place.title} cannot be written in {place.folder} ({error.strerror})"
        return Finding("Disk", "FAILED", text, f"Use another place: {place.elsewhere}")
    return None


def check_room(every: list[Place]) -> list[Finding]:
    """A finding for each place that cannot be written, and one for each disk of the others."""
    findings = []
    by_disk: dict[int, list[Place]] = {}
    for place in every:
        if fault := write_fault(place):
            findings.append(fault)
        else:
            by_disk.setdefault(place.existing.stat().st_dev, []).append(place)
    for sharing in by_disk.values():
        free = shutil.disk_usage(sharing[0].existing).free
        if free < LEAST_FREE_BYTES:
            findings.append(_full(sharing[0], f"with {free / 1e6:.0f} MB free, the disk"))
        else:
            titles = ", ".join(place.title for place in sharing)
            findings.append(Finding("Disk", "ok", f"{free / 1e9:,.1f} GB free for {titles}"))
    return findings


def check_locks(place: Place) -> Finding:
    """Takes one lock twice, with the jobs' own library. The second attempt must time out."""
    fix = f"Have it mounted with locks, or use another place: {place.elsewhere}"
    try:
        with tempfile.TemporaryDirectory(dir=place.existing, prefix=".locks-") as folder:
            file = Path(folder, "lock")
            with FileLock(file, timeout=0), FileLock(file, timeout=0):
                cause = "two holders got the same lock"
    except Timeout:
        return Finding("Locks", "ok", f"they work in {place.folder}")
    except (NotImplementedError, OSError) as error:
        if write_fault(place):
            return Finding("Locks", "note", "they cannot be tried until the disk can be written")
        cause = getattr(error, "strerror", None) or "the file system has none"
    return Finding("Locks", "FAILED", f"file locks do not work in {place.folder} ({cause})", fix)


def _full(place: Place, what: str) -> Finding:
    text = f"{what} is full at {place.folder}, which holds {place.title}"
    survey = f"du -h -d 1 {shlex.quote(str(place.existing))}"
    fix = f"Free some space (`{survey}` shows what takes it), or move: {place.elsewhere}"
    return Finding("Disk", "FAILED", text, fix)
