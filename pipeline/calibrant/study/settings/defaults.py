"""Reading methods/defaults.yaml, which names the baseline and each method's colour and marker.

They stand in that file so that no code outside `methods` has to name a method.
"""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.plugins import package_file

FILE = "methods/defaults.yaml"


class Defaults(BaseSettings):
    baseline: str
    looks: dict[str, Annotated[list[str], Field(min_length=2, max_length=2)]]


def defaults() -> Defaults:
    """The study's own defaults if it has that file, and otherwise the library's."""
    file = package_file(FILE)
    return _read(file, file.read_bytes())


@cache
def _read(file: Path, content: bytes) -> Defaults:
    """`content` only keys the cache, so that an edited file is read again."""
    try:
        return Defaults.model_validate(read_yaml(file))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise CalibrantError(f"{file}: {error['loc'][-1]}: {error['msg']}.") from None
