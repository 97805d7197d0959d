"""Where a study's results came from."""

import hashlib
import platform
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from calibrant.storage.predictions import ood_set

LIBRARIES = ("calibrant", "dvc", "numpy", "scipy", "timm", "transformers", "gpytorch")
SOURCES = ("params.yaml", "dvc.yaml", "stages", "pipeline")


def provenance(root: Path, evaluation: dict[str, Any]) -> dict[str, list[str]]:
    """A heading to its lines."""
    sets = ["train", "validation", "test", *map(ood_set, evaluation["ood"])]
    hardware = {each for row in evaluation["rows"] for each in row["cost"]["hardware"]}
    return {
        "Commit when this page was made": [_commit(root)],
        "Seeds": [", ".join(map(str, evaluation["seeds"]))],
        "Coefficients chosen by": [f"{evaluation['selection']['metric']} on validation data"],
        "Trained on": sorted(hardware),
        "Data (SHA-256)": [f"{s}: {_sha256(root / f'data/split/{s}.npz')}" for s in sets],
        "Versions when this page was made": [
            ", ".join([f"Python {platform.python_version()}", *map(_version, LIBRARIES)])
        ],
    }


def _commit(root: Path) -> str:
    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
        return "" if done.returncode else done.stdout.strip()

    commit = git("rev-parse", "HEAD")
    if not commit:
        return "none: the study has no commit"
    edited = [name for name in SOURCES if git("status", "--porcelain", "--", name)]
    return commit + (f", with uncommitted changes in {', '.join(edited)}" if edited else "")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _version(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        return f"{library} not installed"
