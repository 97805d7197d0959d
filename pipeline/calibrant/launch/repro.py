"""`dvc repro`, with this interpreter as the `python` that the stages call."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from calibrant.config.outside_weights import OutsideDigests
from calibrant.config.plans import PLAN_FOLDER
from calibrant.config.study import Study
from calibrant.errors import CalibrantError
from calibrant.reporting.tables.markdown import QUIET_VARIABLE, print_summary
from calibrant.storage.files import read_json


def require_repository(root: Path) -> None:
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        raise CalibrantError(f"{root} is not in a git repository, which DVC needs. Run `git init`.")


def reproduce(root: Path, study: Study) -> int:
    """Returns DVC's exit status."""
    if _outside_weights_changed(root, study):
        # DVC does not track them, and would skip `plan` or restore it from its run cache.
        status = _dvc(root, "repro", "--force", "--single-item", "plan")
        if status:
            return status
    status = _dvc(root, "repro")
    if status == 0:
        print_summary(read_json(root / "out/evaluation.json"))
        print("The report is results/report.html. Tables and figures are in folders beside it.")
    return status


def _outside_weights_changed(root: Path, study: Study) -> bool:
    digests = OutsideDigests(root)
    for run in study.runs:
        plan_file = root / PLAN_FOLDER / "train" / f"{run.name.text}.json"
        now = digests.of(run.model)
        if now and not (plan_file.is_file() and read_json(plan_file).get("outside") == now):
            return True
    return False


def _dvc(root: Path, *arguments: str) -> int:
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # The table is printed here, so that it is also shown when the last stage has no need to run.
    environment = {**os.environ, "PATH": search_path, QUIET_VARIABLE: "1"}
    command = [sys.executable, "-m", "dvc", *arguments]
    with subprocess.Popen(command, cwd=root, env=environment) as dvc:
        # Ctrl-C reaches DVC as well, which must get to release its locks before this process ends.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: dvc.terminate())
    return dvc.returncode
