"""The settings that convolutional networks of several stages share."""

from typing import Self

from pydantic import PositiveInt, model_validator

from calibrant.config.base import BaseSettings


class StagedSettings(BaseSettings):
    """Each stage has a width, in channels, and a number of blocks."""

    widths: list[PositiveInt]
    blocks: list[PositiveInt]

    @model_validator(mode="after")
    def _one_entry_a_stage(self) -> Self:
        if len(self.widths) != len(self.blocks):
            raise ValueError(
                f"`widths` has {len(self.widths)} entries and `blocks` has {len(self.blocks)}; "
                "give both one entry a stage"
            )
        return self
