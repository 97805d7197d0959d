"""Checks of the machine, one file each. `calibrant doctor` makes all, and `run` the quick ones."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A `note` is of something that matters only for some work."""

    subject: str
    level: Literal["ok", "note", "FAILED"]
    text: str
    mend: str = ""
