"""Saves dataclasses as versioned JSON files, and checks their fields' types on loading."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from calibrant.errors import DamagedFileError
from calibrant.io.storage.files import read_json, write_json

Kind = TypeVar("Kind")


def write_dataclass(path: Path, content: Any, version: int = 1) -> None:
    write_json(path, vars(content), version)


def read_dataclass(path: Path, kind: type[Kind]) -> Kind:
    try:
        return TypeAdapter(kind).validate_python(read_json(path))
    except ValidationError as error:
        raise DamagedFileError(f"{path} is of other code", "Run `dvc repro`.") from error
