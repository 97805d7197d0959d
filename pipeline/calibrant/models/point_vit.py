"""A ViT's blocks on points, for the two-moons picture."""

from typing import Any, Literal

from torch import Tensor

from calibrant.models import Backbone
from calibrant.models._transformer import build_transformer
from calibrant.models._transformer_settings import TransformerSettings

MODALITY = "point"


class Settings(TransformerSettings):
    token: Literal["point", "coordinate"] = "point"  # what makes one token


class PointViT(Backbone):
    """(m, D) to (m, width). A point is read as an image of one pixel, or of one row."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings = settings
        dimensions = len(preprocessing["mean"])
        self.channels = dimensions if settings.token == "point" else 1
        self.transformer = build_transformer(
            settings,
            img_size=(1, dimensions // self.channels),
            patch_size=1,
            in_chans=self.channels,
        )
        self.width = self.transformer.embed_dim

    def misfit(self, theirs: dict[str, Any]) -> str | None:
        return self.settings.misfit(theirs)

    def forward(self, points: Tensor) -> Tensor:
        features: Tensor = self.transformer(points.reshape(len(points), self.channels, 1, -1))
        return features
