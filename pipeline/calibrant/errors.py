"""The errors that a user, or the machine, can cause."""

import errno

OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "ALLOC_FAILED")


class CalibrantError(Exception):
    """Shown without a traceback, so the message names the file or key, the cause and the mend."""


def explain(error: Exception) -> str | None:
    """The one message for it. None means a fault in the code, which keeps its traceback."""
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(words in cause for words in OUT_OF_MEMORY)
    ):
        return (
            f"out of memory ({cause or 'on the host':.200}). Use fewer jobs or a device with more "
            "room, and training resumes from its last checkpoint. Or raise recipe.accumulation, "
            "which splits each batch."
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk or your quota is full ({cause}). Free some space, and run again."
    return str(error) if isinstance(error, CalibrantError | OSError) else None
