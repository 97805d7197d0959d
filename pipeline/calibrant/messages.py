"""Sentences that many messages share: a "Did you mean" for a word or a path, and short lists."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

MOST_CHOICES_LISTED = 25
MOST_NAMED = 3


def wording(text: str) -> str:
    """Mark text that is only ever shown, so that editing it in a model's code trains nothing."""
    return text


def nearest(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice most like `word`, and the others when they are few."""
    ordered = sorted(choices)
    if not ordered:
        return "There is none to choose from."
    closest = max(ordered, key=lambda choice: _likeness(str(word), choice))
    listed = f" Choices: {', '.join(ordered)}." if len(ordered) <= MOST_CHOICES_LISTED else ""
    return f"Did you mean '{closest}'?{listed}"


def nearest_path(root: Path, missing: str) -> str:
    """A sentence that names the existing path most like `missing`, which is relative to `root`."""
    found = Path()
    for part in Path(missing).parts:
        if not os.path.exists(root / found / part):  # noqa: PTH110 (Path.exists can raise)
            try:
                names = sorted(entry.name for entry in (root / found).iterdir())
            except OSError as error:
                return f"'{found}' cannot be listed ({error.strerror})."
            close = difflib.get_close_matches(part, names, n=1)
            if not close:
                return f"The nearest folder that exists is '{found}'."
            part = close[0]
        found /= part
    return f"Did you mean '{found}'?"


def summarize_names(names: list[str], most: int = MOST_NAMED) -> str:
    """List the first few names, and say how many more there are."""
    shown = names[:most]
    separator = "; " if any("," in name for name in shown) else ", "
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(shown) + more


def _likeness(word: str, choice: str) -> float:
    return difflib.SequenceMatcher(None, word.lower(), choice.lower()).ratio()


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it, as in "40 s", "12 min" or "3.5 h"."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:,.0f} days"
