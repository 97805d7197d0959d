"""Telling a stored file that was cut short, from its ends alone where it is large."""

import json
import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open


def is_cut_short(file: Path, suffix: str | None = None) -> bool:
    """`suffix` is its kind, where its name does not say. One that cannot be opened is not."""
    try:
        with file.open("rb") as content:
            match suffix or file.suffix:
                case ".npz":
                    return not zipfile.is_zipfile(content)
                case ".json" | ".dir":
                    json.load(content)
                case ".safetensors":
                    safe_open(file, "numpy")
    except (ValueError, SafetensorError):
        return True
    except OSError:
        pass
    return False
