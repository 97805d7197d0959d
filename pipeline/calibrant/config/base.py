"""The base class of every group of settings, a method's or a model's `Settings` among them."""

import importlib
from typing import Any

from pydantic import BaseModel, ConfigDict


class BaseSettings(BaseModel):
    """Refuses unknown keys, infinities, and values of another type (`true` or `"3"` for 3)."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, validate_default=True
    )


def load_settings(module: str, values: dict[str, Any], name: str = "Settings") -> BaseSettings:
    """Import the module, and return `values` as an instance of its settings class."""
    schema: type[BaseSettings] = getattr(importlib.import_module(module), name, BaseSettings)
    return schema.model_validate(values)
