"""Reads and writes versioned JSON and `.npz` files.

Their bytes depend on their content alone, so DVC reruns nothing when a stage gives the same result.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.io.storage.atomic import write_bytes

# A file has the version in which its own kind last changed, so a new format of one kind leaves the
# bytes of the others, and all that depends on them, as they are.
NEWEST_FORMAT = 4
RESTORE = "Run `calibrant run`, which restores it or makes it again."


def json_text(content: Mapping[str, Any], version: int = 1, *, sort_keys: bool = False) -> str:
    versioned = {"format_version": version, **content}
    text = json.dumps(versioned, indent=1, sort_keys=sort_keys, allow_nan=False, default=vars)
    return text + "\n"


def write_text(path: Path, text: str) -> None:
    # The text may hold a file's name that is not UTF-8.
    write_bytes(path, text.encode(errors="replace"))


def write_json(path: Path, content: Mapping[str, Any], version: int = 1) -> None:
    write_text(path, json_text(content, version))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DamagedFileError(f"{path} cannot be read ({error})", RESTORE) from error
    _check_version(path, content.pop("format_version", None))
    return content


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write the arrays that are not None."""
    # Imported here because most stages of a large study only collect a result, without NumPy.
    from calibrant.io.storage.npz import write_npz

    present = {name: array for name, array in arrays.items() if array is not None}
    write_npz(path, {"format_version": 1, **present})


def read_arrays(path: Path) -> dict[str, Any]:
    """Return the arrays by name. Scalars become Python values, and large images `LazyRows`."""
    from calibrant.io.storage.npz import DAMAGE, read_npz

    try:
        arrays = read_npz(path, lazy_from_dimensions=4)
    except DAMAGE as error:
        raise DamagedFileError(f"{path} cannot be read ({error})", RESTORE) from error
    content = {name: array if array.shape else array.item() for name, array in arrays.items()}
    _check_version(path, content.pop("format_version", None))
    return content


def _check_version(path: Path, version: object) -> None:
    if version is None:
        raise CalibrantError(f"{path} has no format version: Calibrant did not write it.")
    if version not in range(1, NEWEST_FORMAT + 1):
        raise CalibrantError(
            f"{path} has format {version}, and this Calibrant reads up to {NEWEST_FORMAT}. "
            "Use the version that wrote it, or a later one."
        )
