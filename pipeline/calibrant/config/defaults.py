"""methods/defaults.yaml, so that no code outside `methods` names a method."""

from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from calibrant.config.base import BaseSettings
from calibrant.config.yaml_file import read_yaml
from calibrant.errors import CalibrantError

FILE = Path(__file__).resolve().parents[1] / "methods/defaults.yaml"


class Defaults(BaseSettings):
    baseline: str
    looks: dict[str, Annotated[list[str], Field(min_length=2, max_length=2)]]


@cache
def defaults() -> Defaults:
    try:
        return Defaults.model_validate(read_yaml(FILE))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise CalibrantError(f"{FILE}: {error['loc'][-1]}: {error['msg']}.") from None
