"""Room and file locks, in each place that a study writes to."""

import errno
import os
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from calibrant.doctor import Finding
from calibrant.errors import CalibrantError

TRIAL_BYTES = 1 << 20  # A quota shows only on writing.
FULL, LOW = 100e6, 2e9
NODE_BY_NODE = {"nolock", "localflock", "local_lock=all", "local_lock=flock"}


@dataclass(frozen=True)
class Place:
    """`elsewhere` is the command that moves it."""

    title: str
    folder: Path
    elsewhere: str

    @property
    def existing(self) -> Path:
        return next(each for each in (self.folder, *self.folder.parents) if os.path.isdir(each))  # noqa: PTH112


def study_place(root: Path) -> Place:
    return Place("the study", root, f"mv {shlex.quote(str(root))} OTHER_DISK")


def places(root: Path | None) -> list[Place]:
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
    """A line for each disk, and for each place that cannot be written."""
    findings, disks = [], dict[int, list[Place]]()
    for place in every:
        if fault := write_fault(place):
            findings.append(fault)
        else:
            disks.setdefault(place.existing.stat().st_dev, []).append(place)
    for first, *others in disks.values():
        free = shutil.disk_usage(first.existing).free
        text = f"{free / 1e9:,.1f} GB free for {', '.join(p.title for p in (first, *others))}"
        if free < FULL:
            findings.append(_full(first, f"with {free / 1e6:.0f} MB free, the disk"))
        elif free < LOW:
            findings.append(Finding("Disk", "note", f"only {text}", _make_room(first)))
        else:
            findings.append(Finding("Disk", "ok", text))
    return findings


def check_locks(place: Place) -> Finding:
    """With the library that the jobs use."""
    mend = f"Have it mounted with locks, or use another place: {place.elsewhere}"
    try:
        with tempfile.TemporaryDirectory(dir=place.existing, prefix=".locks-") as folder:
            file = Path(folder, "lock")
            with FileLock(file, timeout=0), FileLock(file, timeout=0):
                cause = "two holders got the same lock"
    except Timeout:
        if options := NODE_BY_NODE & _mount_options(place.existing):
            text = f"they hold on one node only ({options.pop()}), which is too little for --slurm"
            return Finding("Locks", "note", text, mend)
        return Finding("Locks", "ok", f"they work in {place.folder}")
    except (NotImplementedError, OSError) as error:
        if write_fault(place):
            return Finding("Locks", "note", "they cannot be tried until the disk is mended")
        cause = getattr(error, "strerror", None) or "the file system has none"
    return Finding("Locks", "FAILED", f"file locks do not work in {place.folder} ({cause})", mend)


def _mount_options(folder: Path) -> set[str]:
    mounts = psutil.disk_partitions(all=True)
    above = [each for each in mounts if folder.resolve().is_relative_to(each.mountpoint)]
    return set(max(above, key=lambda each: len(each.mountpoint)).opts.split(",") if above else ())


def _full(place: Place, what: str) -> Finding:
    text = f"{what} is full at {place.folder}, which holds {place.title}"
    return Finding("Disk", "FAILED", text, _make_room(place))


def _make_room(place: Place) -> str:
    survey = f"du -h -d 1 {shlex.quote(str(place.existing))}"
    return f"Free some space (`{survey}` shows what takes it), or move: {place.elsewhere}"
