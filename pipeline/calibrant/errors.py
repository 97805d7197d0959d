"""The errors that a user or the machine can cause. They end in a message, not a traceback."""

import errno
import sys
from typing import NamedTuple

# How a line of output begins. `calibrant run` finds its jobs' messages in their logs by these.
ERROR, WARNING, NOTE = "error: ", "warning: ", "note: "
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "ALLOC_FAILED")


class CalibrantError(Exception):
    """Shown without a traceback, so the message names the file or key, the cause and the fix."""


class SettingError(CalibrantError):
    """A problem with one key of params.yaml. A caller can report it under another key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"params.yaml: {self.key}: {self.problem}"


class DamagedFileError(CalibrantError):
    """A stored file cannot be read. `fix` suits a study, and a caller may know a better one."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"


class Fault(NamedTuple):
    """A problem of the machine. The fix ends in a command, with no full stop to be copied too."""

    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause}.\n  {self.fix}"


def warn(message: str) -> None:
    print(f"{WARNING}{message}", file=sys.stderr, flush=True)


def explain(error: Exception) -> str | None:
    """The message to show for an error, or None for a bug, which keeps its traceback."""
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(words in cause for words in OUT_OF_MEMORY)
    ):
        return (
            f"out of memory ({cause or 'on the host':.200}). Use fewer jobs, or name a device with "
            "more room, as in CALIBRANT_DEVICE=cuda:1 or CALIBRANT_DEVICE=cpu. Training resumes "
            "from its last checkpoint, and needs less with a higher recipe.accumulation."
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk or your quota is full ({cause}). Free some space, and run again."
    return str(error) if isinstance(error, CalibrantError | OSError) else None
