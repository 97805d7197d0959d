"""Checks of the machine, one file each. `calibrant doctor` makes them all, and `run` the quick
ones.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The result of a check. A `note` matters only for some work. `fix` says what to do."""

    subject: str
    level: Literal["ok", "note", "FAILED"]
    text: str
    fix: str = ""
