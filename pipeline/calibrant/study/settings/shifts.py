"""Checking the section `shift`, which lists labelled test sets under changed conditions.

An entry is a corruption that Calibrant applies, a file of CIFAR-C, or a set of the user's own.
"""

import os
from pathlib import Path
from typing import Any

from calibrant.data.plans import ShiftSpec
from calibrant.errors import SettingError
from calibrant.messages import nearest
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.checks import check
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.schema import Shift

PACKAGE = "data.shifts"
EVERY_SEVERITY = [1, 2, 3, 4, 5]


def resolve_shift(code: ImportGraph, values: Any, key: str, modality: str | None) -> ShiftSpec:
    """Check one entry, and find the files that it reads and its severities."""
    if not isinstance(values, dict) or not (values.get("corruption") or values.get("path")):
        raise SettingError(key, "needs a `corruption`, such as gaussian_noise, or a `path`.")
    shift, root = check(Shift, values, key), code.root
    path, files = shift.path, list[str]()
    if path is None:
        known = Catalogue(code, PACKAGE).names
        if shift.corruption not in known:
            problem = f"unknown corruption '{shift.corruption}'. {nearest(shift.corruption, known)}"
            raise SettingError(f"{key}.corruption", problem)
    elif shift.corruption or path.lower().endswith(".npy") or (root / path / "labels.npy").exists():
        files = _cifar_c_files(root, path, shift.corruption, key)
        path = files[0]
    else:
        if shift.severities:
            raise SettingError(f"{key}.severities", "only a corruption and CIFAR-C have them.")
        return ShiftSpec(
            **shift.model_dump(exclude={"severities"}),
            severities=[],
            files=_files_below(root, path),
        )
    if modality != "image":
        raise SettingError(key, f"corruptions are for images. For {modality}s, give a `path`.")
    for unused in ("text_column", "label_column", "labels", "ignore_files"):
        if unused in values:
            raise SettingError(f"{key}.{unused}", "this is for a set of your own. Remove it.")
    severities = sorted(shift.severities or EVERY_SEVERITY)
    keys = shift.model_dump(exclude={"path", "severities"})
    return ShiftSpec(**keys, path=path, severities=severities, files=files)


def corruption_modules(shifts: dict[str, ShiftSpec]) -> list[str]:
    made = (each.corruption for each in shifts.values() if not each.path)
    return [f"calibrant.{PACKAGE}.{name}" for name in made]


def _cifar_c_files(root: Path, path: str, corruption: str | None, key: str) -> list[str]:
    """Return the paths of CIFAR-C's file of images and of its file of labels."""
    file = Path(path)
    if (root / path).is_dir():
        known = {each.stem for each in (root / path).glob("*.npy")} - {"labels"}
        if corruption not in known:
            problem = f"name one of the .npy files in {path}. {nearest(corruption or '', known)}"
            raise SettingError(f"{key}.corruption", problem)
        file /= f"{corruption}.npy"
    elif corruption not in (None, file.stem):
        raise SettingError(key, "with a `corruption`, `path` is the folder of CIFAR-C. Remove one.")
    labels = file.with_name("labels.npy")
    if not (root / labels).is_file():
        raise SettingError(f"{key}.path", f"{labels} is missing. CIFAR-C's archive holds it.")
    return [file.as_posix(), labels.as_posix()]


def _files_below(root: Path, path: str) -> list[str]:
    if (root / path).is_file():
        return [path]
    found = []
    for parent, folders, names in os.walk(root / path):
        folders[:] = [name for name in folders if name[0] != "."]
        inner = Path(path, Path(parent).relative_to(root / path))
        found += [(inner / name).as_posix() for name in names if name[0] != "."]
    return sorted(file for file in found if (root / file).is_file())
