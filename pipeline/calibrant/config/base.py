"""The base of every group of settings."""

import importlib
from typing import Any

from pydantic import BaseModel, ConfigDict


class BaseSettings(BaseModel):
    """Refuses unknown keys, infinities, and values of another type (`true` or `"3"` for 3)."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, validate_default=True
    )


def load_settings(module: str, values: dict[str, Any], name: str = "Settings") -> BaseSettings:
    """`values` as an instance of that module's settings class."""
    schema: type[BaseSettings] = getattr(importlib.import_module(module), name, BaseSettings)
    return schema.model_validate(values)
