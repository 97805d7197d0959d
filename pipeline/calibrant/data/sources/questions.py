"""Words the questions about a user's data, whose answers are lines to copy into params.yaml."""

import json
import re
from collections.abc import Iterable

from calibrant.data.sources.records import ReadOptions

PLAIN_TEXT = re.compile(r"[A-Za-z_][\w./-]*")
# YAML would not read these as text.
KEYWORDS = ("true", "false", "null")


def choices(meanings: dict[str, str], section: str = "data") -> str:
    """Return the end of a question. `meanings` says what each line of `section` would mean."""
    width = max(map(len, meanings))
    lines = (f"\n  {section}.{line:{width}}   # {meaning}" for line, meaning in meanings.items())
    opening = "Add one of these" if len(meanings) > 1 else "Add this"
    return f"{opening} to params.yaml:" + "".join(lines)


def listing(key: str, names: Iterable[object]) -> str:
    return f"{key}: [{', '.join(map(quoted, names))}]"


def adding(key: str, title: str, options: ReadOptions) -> str:
    """Return the line that adds a column to those which `key` lists already."""
    return listing(key, [*getattr(options, key), title])


def quoted(name: object) -> str:
    is_plain = PLAIN_TEXT.fullmatch(str(name)) and str(name).lower() not in KEYWORDS
    return str(name) if is_plain else json.dumps(name, ensure_ascii=False)
