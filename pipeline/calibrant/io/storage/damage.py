"""Tells whether a stored file was cut short, as by a full disk, without reading a large one."""

import json
import zipfile
from pathlib import Path

from safetensors import SafetensorError, safe_open


def is_cut_short(file: Path, suffix: str | None = None) -> bool:
    """`suffix` gives the file's kind where its name does not. An unreadable file gives False."""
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
