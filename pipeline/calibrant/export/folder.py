"""The files of an export's folder, and reading and writing its description with their checksums."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.export.checksums import CHECKSUMS, WAY_OUT, verify_checksums, write_checksums
from calibrant.export.description import FORMAT, Description, is_todays_format
from calibrant.io.storage.files import json_text, read_json, write_json
from calibrant.io.storage.layout import MODEL_RECORD, seed_folder

DESCRIPTION = "export.json"
CARD = "model-card.md"
GRAPH = "model.onnx"
TOKENIZER = "tokenizer.json"


@contextmanager
def reading_an_export() -> Iterator[None]:
    """Give the right advice for a damaged file: unlike a study's, DVC cannot restore it."""
    try:
        yield
    except DamagedFileError as error:
        raise CalibrantError(f"{error.cause}. {WAY_OUT}") from error


@reading_an_export()
def read_description(folder: Path) -> Description:
    """Check every file of an export against its checksum, and then read its description."""
    file = folder / DESCRIPTION
    if not file.is_file():
        raise CalibrantError(f"{folder} has no {DESCRIPTION}. Make it with `calibrant export`.")
    # Earlier formats have no checksums.
    if (folder / CHECKSUMS).exists() or is_todays_format(read_json(file)):
        verify_checksums(folder, optional=(CARD, GRAPH, f"{GRAPH}.data", TOKENIZER))
    try:
        return Description.load(read_json(file))
    except (KeyError, ValidationError) as error:
        raise CalibrantError(f"{file} lacks an entry, or has a wrong one. {WAY_OUT}") from error


def write_description(folder: Path, description: Description) -> None:
    """Finish an export. Call it last, since it also writes the checksums of all files."""
    write_json(folder / DESCRIPTION, description.stored(), version=FORMAT)
    write_checksums(folder)


def as_read_back(description: Description) -> Description:
    """Return what a reader of export.json would get, for checks before that file is written."""
    return Description.load(json.loads(json_text(description.stored())))


@reading_an_export()
def read_preprocessing(folder: Path, description: Description) -> dict[str, Any]:
    """How the export's network prepares its inputs. It is empty if there is no network."""
    if description.predictions:
        return {}
    record = read_json(seed_folder(folder, description.members[0].seed) / MODEL_RECORD)
    return dict(record["preprocessing"])


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
