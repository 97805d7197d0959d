"""Where the running Calibrant's files are, and which build of Calibrant they make up.

A study runs the installed package. The exception is a checkout of Calibrant's own repository,
which is a study that holds the library, and runs that.
"""

import hashlib
import os
from functools import cache
from pathlib import Path

VERSION = "0.4.0"

LIBRARY = Path(__file__).resolve().parent
# The stages, presets and dvc.yaml lie beside `pipeline` in a checkout. A wheel carries them along.
_IN_A_WHEEL = LIBRARY / "_top_level"
TOP_LEVEL = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else LIBRARY.parents[1]

# Where a checkout has the library, and where any other study has its user's own files.
PACKAGE_FOLDER = Path("pipeline/calibrant")
# Up to 0.3.0 a study got a copy of the library, and this file listed what it was given.
OLD_MANIFEST = ".calibrant.json"

_SOURCE_SUFFIXES = (".py", ".jinja", ".yaml")


def holds_the_library(study: Path) -> bool:
    return (study / PACKAGE_FOLDER / "cli/main.py").is_file()


def stage_module(stage: str) -> list[str]:
    """The words after `python -m` that start a stage in the current folder's study."""
    return [f"stages.{stage}"] if holds_the_library(Path()) else ["calibrant", "stage", stage]


@cache
def build() -> str:
    """The version and a digest of the source, as in 0.4.0+3fa9c1d2e4b5.

    The digest tells apart the commits between two releases. It is the same however the code was
    installed.
    """
    digest = hashlib.sha256()
    for folder in (LIBRARY, TOP_LEVEL / "stages"):
        for name in sorted(_source_files(folder)):
            content = (folder / name).read_bytes().replace(b"\r\n", b"\n")
            digest.update(name.encode() + b"\0" + content + b"\0")
    return f"{VERSION}+{digest.hexdigest()[:12]}"


def _source_files(folder: Path) -> list[str]:
    found = []
    for parent, subfolders, names in os.walk(folder):
        skipped = (".", "__pycache__", _IN_A_WHEEL.name)
        subfolders[:] = [name for name in subfolders if not name.startswith(skipped)]
        for name in names:
            if name.endswith(_SOURCE_SUFFIXES) and not name.startswith("."):
                found.append(Path(parent, name).relative_to(folder).as_posix())
    return found
