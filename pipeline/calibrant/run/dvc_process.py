"""Running `dvc repro` as a child process, with this interpreter as the stages' `python`."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from calibrant.report.tables.markdown import QUIET_VARIABLE
from calibrant.run.display import Progress
from calibrant.run.dvc_lock import back_up_lock_file
from calibrant.run.dvc_log import DvcLog

# Where each DVC process lists the files of the stage that it is running.
STAGE_LOCKS = Path(".dvc/tmp/rwlock")
SECONDS_BETWEEN_POLLS = 0.1
# Another DVC counts as ended once it has run no stage for this many polls.
QUIET_POLLS = 30


class DvcError(Exception):
    """`dvc repro` failed. It has already printed the cause."""

    def __init__(self, status: int) -> None:
        self.status = status


def dvc_repro(progress: Progress, *arguments: str) -> None:
    """DVC refuses a stage whose files another DVC is using. Then this waits, and tries again."""
    while True:
        log = DvcLog(progress, " ".join(["dvc repro", *arguments]))
        status, met_another = _attempt(arguments, log)
        if not status:
            return
        if not met_another:
            log.show_failure()
            raise DvcError(status)
        print("Waiting for the other DVC in this study to end.", flush=True)
        quiet = 0
        while quiet < QUIET_POLLS:
            time.sleep(SECONDS_BETWEEN_POLLS)
            quiet = 0 if _stage_runners() else quiet + 1


def _attempt(arguments: tuple[str, ...], log: DvcLog) -> tuple[int, bool]:
    """Returns DVC's exit status, and whether another DVC ran a stage meanwhile."""
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # The launcher prints the verdict, so that it is also shown when the last stage need not run.
    environment = {**os.environ, "PATH": search_path, QUIET_VARIABLE: "1"}
    environment["PYTHONUNBUFFERED"] = "1"
    command = [sys.executable, "-P", "-m", "dvc", "--wait-for-lock", "repro", *arguments]
    back_up_lock_file(Path())
    seen: set[int] = set()
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as dvc:
        assert dvc.stdout is not None
        os.set_blocking(dvc.stdout.fileno(), False)
        try:
            while dvc.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    dvc.wait(SECONDS_BETWEEN_POLLS)
                log.add(dvc.stdout.read())
                seen |= _stage_runners()
        except KeyboardInterrupt:
            # DVC must get to release its locks before this process ends.
            dvc.send_signal(signal.SIGINT)
            os.set_blocking(dvc.stdout.fileno(), True)
            dvc.communicate()
            raise
    return dvc.returncode, bool(seen - {dvc.pid})


def _stage_runners() -> set[int]:
    """The ids of the DVC processes that are running a stage of this study."""
    try:
        writers = json.loads(STAGE_LOCKS.read_bytes()).get("write", {}).values()
    except (OSError, ValueError):
        return set()
    return {each["pid"] for each in writers if Path(f"/proc/{each['pid']}").exists()}
