"""Where a study's results came from."""

import platform
import subprocess
from pathlib import Path

from calibrant.analysis.results import Evaluation
from calibrant.installation import build
from calibrant.io.storage.layout import ood_set
from calibrant.io.storage.remembered import remembered_digest
from calibrant.machine.libraries import installed_version

LIBRARIES = ("dvc", "numpy", "scipy", "timm", "transformers", "gpytorch")
SOURCES = ("params.yaml", "dvc.yaml", "requirements.txt", "stages", "pipeline")


def provenance(root: Path, evaluation: Evaluation) -> dict[str, list[str]]:
    """The lines of the report's section on provenance, by heading."""
    sets = ["train", "validation", "test", *map(ood_set, evaluation.ood)]
    hardware = {each for row in evaluation.rows if row.cost for each in row.cost.hardware}
    metric = evaluation.selection and evaluation.selection.metric
    python = f"Python {platform.python_version()}"
    found = {
        "Commit when this page was made": [_commit(root)],
        "Seeds": [", ".join(map(str, evaluation.seeds))],
        "Coefficients chosen by": [f"{metric} on validation data"],
        "Trained on": sorted(hardware),
        "Data (SHA-256)": [f"{s}: {remembered_digest(root / f'data/split/{s}.npz')}" for s in sets],
        "Versions when this page was made": [
            ", ".join([f"Calibrant {build()}", python, *map(_version, LIBRARIES)])
        ],
    }
    return {heading: lines for heading, lines in found.items() if any(lines)}


def _commit(root: Path) -> str:
    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
        return "" if done.returncode else done.stdout.strip()

    commit = git("rev-parse", "HEAD")
    if not commit:
        return "none: the study has no commit"
    edited = [name for name in SOURCES if git("status", "--porcelain", "--", name)]
    return commit + (f", with uncommitted changes in {', '.join(edited)}" if edited else "")


def _version(library: str) -> str:
    return f"{library} {installed_version(library) or 'not installed'}"
