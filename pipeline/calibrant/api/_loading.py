"""The API's function that loads an export. It imports the export's code only when called."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrant.export.model import ExportedModel


def load_export(
    folder: str | os.PathLike[str], *, device: str | None = None, trust_code: bool = False
) -> "ExportedModel":
    """The model that `calibrant export` wrote. `trust_code` lets its own method files run."""
    from calibrant.export.model import ExportedModel

    return ExportedModel(Path(folder), device, trust_code)
