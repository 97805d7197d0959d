"""The error that a user can cause."""


class CalibrantError(Exception):
    """Shown without a traceback, so the message names the file or key, the cause and the mend."""
