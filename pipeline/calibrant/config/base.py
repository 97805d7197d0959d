"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class BaseSettings(BaseModel):
    """Refuses unknown keys, infinities, and values of another type (`true` or `"3"` for 3)."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, validate_default=True
    )
