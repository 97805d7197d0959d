"""The small files in data/sources that say where a built-in set comes from.

DVC cannot depend on a path that may be null, so a set without a local copy points at one of these.
"""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.io.storage.yaml_file import read_yaml

BUILT_IN = ("digits", "moons", "cifar10", "cifar100", "svhn", "20newsgroups", "wos", "imagenet")


class Download(BaseSettings):
    url: Annotated[str, Field(pattern=r"^https?://")]
    checksum: Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")]
    splits: list[Literal["train", "test"]]


class SourceFile(BaseSettings):
    """One file of data/sources. A set that lists no downloads ships with a dependency."""

    name: str
    credit: str
    downloads: list[Download] = Field(default=[])


def is_source_file(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml") and path.is_file()


def read_source_file(path: Path) -> SourceFile:
    try:
        return SourceFile.model_validate(read_yaml(path))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise CalibrantError(
            f"{path} does not describe a data source: {'.'.join(map(str, error['loc']))}: "
            f"{error['msg']}. The files in data/sources show the form."
        ) from None
