"""Checking settings against their types, with messages that name the key and the fix."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from calibrant.errors import SettingError
from calibrant.messages import nearest

Schema = TypeVar("Schema", bound=BaseModel)


def check(
    schema: type[Schema], values: Any, key: str, origins: Mapping[str, str] | None = None
) -> Schema:
    """Validate the `values` that stand at `key` of params.yaml, and return them as a `schema`.

    Some values may have come from other places in the file. `origins` has their keys, by name.
    """
    origins = origins or {}
    if not isinstance(values, dict):
        raise SettingError(key, f"must hold `key: value` pairs, not {values!r}.")
    refuse_unknown(values, schema.model_fields, key, origins)
    try:
        return schema.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name, *inner = error["loc"] or ("",)
        place = origins.get(str(name)) or _join(key, str(name))
        place += "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in inner)
        raise SettingError(place, _describe(error)) from None


def refuse_unknown(
    given: Iterable[str], known: Iterable[str], key: str, origins: Mapping[str, str] | None = None
) -> None:
    choices = set(known)
    for name in given:
        if name not in choices:
            place = (origins or {}).get(name) or _join(key, name)
            raise SettingError(place, f"unknown key '{name}'. {nearest(name, choices)}")


def _join(key: str, name: str) -> str:
    return ".".join(filter(None, [key, name]))


def _describe(error: ErrorDetails) -> str:
    """Reword one of pydantic's errors for someone who is editing a YAML file."""
    given = error["input"]
    if error["type"] == "missing":
        return "this key is required."
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{given!r} is not a choice. {nearest(given, choices)}"
    if error["type"] == "value_error":
        return f"{error['ctx']['error']}."
    if error["type"] == "too_short":
        return "needs at least one entry."
    wanted = re.sub(r"^\w+ should", "should", error["msg"])
    if error["type"] == "bool_type":
        wanted = "should be true or false"
    return f"{wanted}, not {'empty' if given is None else repr(given)}."
