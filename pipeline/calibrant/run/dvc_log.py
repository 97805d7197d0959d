"""Keeps DVC's output in a log, and picks out of it what the user must see."""

import re
import sys
import time
from contextlib import suppress

from calibrant.errors import ERROR, NOTE, WARNING
from calibrant.run.display import Progress
from calibrant.run.jobs import LOGS

LOG = LOGS / "dvc.log"
STAGE_BEGINS = re.compile(r"Running stage '([^'@]+)")
DVCS_ADVICE = re.compile(r"^(\s|Updating lock|Generating lock|To track|To enable|Use `dvc).*")
MOST_LINES_OF_A_FAILURE = 60
STEPS = {
    "plan": "Checking the study",
    **dict.fromkeys(("download", "download_ood", "split"), "Reading the data"),
    **dict.fromkeys(("imports", "train", "predict"), "Recording the models"),
    **dict.fromkeys(("calibrate", "select"), "Calibrating"),
    "evaluate": "Judging the models",
    **dict.fromkeys(("figures", "report"), "Writing the report"),
}


class DvcLog:
    """The output of one `dvc repro`, which is given to it piece by piece."""

    def __init__(self, progress: Progress, command: str) -> None:
        self._progress = progress
        self._unfinished = b""
        self._stage_lines: list[str] = []
        self._step = ""
        self._is_in_message = False
        _append(f"--- {time.strftime('%Y-%m-%d %H:%M:%S')}, {command}\n".encode())

    def add(self, output: bytes) -> None:
        if not output:
            return
        _append(output)
        # A progress bar ends its lines with a carriage return.
        *lines, self._unfinished = re.split(rb"[\r\n]", self._unfinished + output)
        for line in filter(None, lines):
            self._read(line.decode(errors="replace"))
        if self._step:
            # Only reading can take long enough to need its own lines, as for a download.
            shown = self._stage_lines[-1:] if self._step == STEPS["download"] else []
            self._progress.show_step(self._step, DVCS_ADVICE.sub("", "".join(shown)))

    def show_failure(self) -> None:
        """Prints the stage's own error, or else its last lines, such as a traceback."""
        lines = self._stage_lines
        errors = [at for at, line in enumerate(lines) if line.startswith(ERROR)]
        if errors:
            # DVC only adds that the stage has failed.
            lines = [line for line in lines[errors[0] :] if not line.startswith("ERROR: ")]
        else:
            lines = [*lines[-MOST_LINES_OF_A_FAILURE:], f"All of DVC's output is in {LOG}."]
        print("\n".join(lines), file=sys.stderr, flush=True)

    def _read(self, line: str) -> None:
        # Indented lines continue a message.
        continues = self._is_in_message and line.startswith("  ")
        self._is_in_message = continues or line.startswith((WARNING, NOTE))
        if self._is_in_message:
            self._progress.say_once(line)
        elif stage := STAGE_BEGINS.match(line):
            self._step, self._stage_lines = STEPS.get(stage[1], f"Running {stage[1]}"), []
            self._progress.show_step(self._step)
        elif not line.startswith(("> ", "Stage '")):
            self._stage_lines.append(line)


def _append(output: bytes) -> None:
    # On a full disk, the run's own error matters more than its log.
    with suppress(OSError):
        LOG.parent.mkdir(parents=True, exist_ok=True)
        with LOG.open("ab") as log:
            log.write(output)
