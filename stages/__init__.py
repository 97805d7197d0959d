"""One script for each stage of dvc.yaml. It reads its plan, calls the library, and writes files.

A checkout starts one as `python -m stages.NAME`. Any other study runs the installed copy of this
folder, as `python -m calibrant stage NAME`. Either runs in the study's own folder.
"""

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path

# A checkout's own library comes before any installed one. A queued experiment runs in a temporary
# copy of the checkout, and would otherwise cache the results of other code as its own.
if (Path(__file__).resolve().parents[1] / "pipeline").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "pipeline"))

import calibrant.machine.quick_imports  # noqa: F401 (for its effect)
from calibrant.errors import ERROR, explain, warn
from calibrant.plugins import study_files

__all__ = ["run_stage", "warn"]

# So that CUDA_VISIBLE_DEVICES counts the GPUs as nvidia-smi and Slurm do.
os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")

if not all(importlib.util.find_spec(name) for name in ("pydantic", "dvc")):
    sys.exit(
        f"{ERROR}{sys.executable} lacks Calibrant's dependencies. Activate the environment that "
        "has them (`source .venv/bin/activate`), or use `calibrant run`."
    )


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the command's arguments. What a user can cause ends in one message."""
    try:
        with study_files(Path()):
            main(*sys.argv[1:])
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        sys.exit(f"{ERROR}{message}")
    except KeyboardInterrupt:
        sys.exit(130)
