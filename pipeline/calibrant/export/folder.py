"""The files of an export's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.storage.files import read_json, write_json
from calibrant.storage.predictions import seed_folder

DESCRIPTION = "export.json"
RECORD = "model.json"
CARD = "model-card.md"
GRAPH = "model.onnx"
PREDICTIONS = "predictions"  # what an export without a network reads
TOP_LABELS = "top_labels"  # the kind of those that have one label and its confidence
Description = dict[str, Any]


@contextmanager
def reading_an_export() -> Iterator[None]:
    """DVC cannot restore its files."""
    try:
        yield
    except DamagedFileError as error:
        raise CalibrantError(f"{error.fault}. Copy the export again, or make a new one.") from error


@reading_an_export()
def read_description(folder: Path) -> Description:
    if not (folder / DESCRIPTION).is_file():
        raise CalibrantError(f"{folder} has no {DESCRIPTION}. Make it with `calibrant export`.")
    return read_json(folder / DESCRIPTION)


def write_description(folder: Path, description: Description) -> None:
    """A reader of format 2 would answer unfamiliar inputs, so it must refuse such an export."""
    write_json(folder / DESCRIPTION, description, version=3 if description["statuses"] else 2)


@reading_an_export()
def read_preprocessing(folder: Path, description: Description) -> dict[str, Any]:
    if PREDICTIONS in description:
        return {}
    record = read_json(seed_folder(folder, description["members"][0]["seed"]) / RECORD)
    return dict(record["preprocessing"])


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
