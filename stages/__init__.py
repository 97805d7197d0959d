"""One script for each stage of dvc.yaml, run from the study's folder as `python -m stages.NAME`."""

import atexit
import gc
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path

# The study's own code comes before any installed copy. A queued experiment runs in a temporary
# folder, and would otherwise import the checkout's code and cache its results as its own.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))

from calibrant.errors import explain, warn

__all__ = ["run_stage", "warn"]

# Importing torch makes objects by the hundred thousand, none of them garbage. Searching them again
# and again, and once more at exit, takes longer than a small run trains for.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

# So that CUDA_VISIBLE_DEVICES counts the GPUs as nvidia-smi and Slurm do.
os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")

if not all(importlib.util.find_spec(name) for name in ("pydantic", "dvc", "torch")):
    sys.exit(
        f"error: {sys.executable} lacks Calibrant's dependencies. Activate the environment that "
        "has them (`source .venv/bin/activate`), or use `calibrant run`."
    )


def run_stage(main: Callable[..., None]) -> None:
    """Call `main` with the command's arguments. What a user can cause ends in one message."""
    try:
        main(*sys.argv[1:])
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"error: {message}")
    except KeyboardInterrupt:
        sys.exit(130)
