"""The settings that the transformers for images and for points share."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from calibrant.config.base import BaseSettings
from calibrant.messages import wording

# Width, depth and heads.
SIZES = {"mini": (64, 4, 4), "ti": (192, 12, 3), "s": (384, 12, 6), "b": (768, 12, 12)}


class TransformerSettings(BaseSettings):
    """`width`, `depth` and `heads` replace those of `size`."""

    size: Literal["mini", "ti", "s", "b"] = "mini"
    width: PositiveInt | None = None
    depth: PositiveInt | None = None
    heads: PositiveInt | None = None
    mlp_ratio: PositiveFloat = 4.0
    drop_path: Annotated[float, Field(ge=0, lt=1)] = 0.0

    @property
    def dimensions(self) -> tuple[int, int, int]:
        width, depth, heads = SIZES[self.size]
        return self.width or width, self.depth or depth, self.heads or heads

    def misfit(self, theirs: dict[str, Any]) -> str | None:
        """Compare the numbers of heads, since no tensor's shape would show a difference."""
        _, _, heads_of_size = SIZES[theirs.get("size", "mini")]
        their_heads = theirs.get("heads") or heads_of_size
        _, _, heads = self.dimensions
        if their_heads == heads:
            return None
        return wording(f"has {their_heads} heads. Set model.heads to that.")

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        width, _, heads = self.dimensions
        if width % heads:
            raise ValueError(f"a width of {width} cannot be shared by {heads} heads; change one")
        return self
