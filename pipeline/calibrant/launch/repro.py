"""`dvc repro`, with this interpreter as the `python` that the stages call."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.reporting.tables.markdown import QUIET_VARIABLE, print_summary
from calibrant.storage.files import read_json


def require_repository(root: Path) -> None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        raise CalibrantError(f"{root} is not in a git repository, which DVC needs. Run `git init`.")


def reproduce(root: Path) -> int:
    """Returns DVC's exit status."""
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # The table is printed here, so that it is also shown when the last stage has no need to run.
    environment = {**os.environ, "PATH": search_path, QUIET_VARIABLE: "1"}
    command = [sys.executable, "-m", "dvc", "repro"]
    with subprocess.Popen(command, cwd=root, env=environment) as dvc:
        # Ctrl-C reaches DVC as well, which must get to release its locks before this process ends.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: dvc.terminate())
    if dvc.returncode == 0:
        print_summary(read_json(root / "out/evaluation.json"))
        print("Full tables are in results/tables, and figures in results/figures.")
    return dvc.returncode
