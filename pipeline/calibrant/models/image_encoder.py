"""A pretrained image model of Hugging Face's transformers, such as ResNet, ViT or DINOv2."""

from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.errors import SettingError
from calibrant.models import Backbone
from calibrant.models._hugging_face import describe, read_config
from calibrant.models._image_features import (
    Way,
    build_network,
    features_of,
    pretrained_network,
    way_of,
)
from calibrant.models._image_processor import as_processed, read_processor

MODALITY = "image"


class Settings(BaseSettings):
    pretrained: Annotated[str, Field(min_length=1)]
    image_size: PositiveInt | None = None  # by default the size that it was pretrained at
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0  # on the features, before the head


class ImageEncoder(Backbone):
    """(m, C, H, W) to (m, width)."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.settings, self._preprocessing = settings, preprocessing
        self.size = (preprocessing["side"],) * 2
        self._way: Way = preprocessing.get("features", "pooled")
        self.encoder = build_network(preprocessing["config"], self._way)
        self.dropout = nn.Dropout(settings.dropout)
        # Configurations name the features' width in many ways, so a blank image measures it.
        blank = torch.zeros(1, len(preprocessing["mean"]), *self.size)
        try:
            with torch.no_grad():
                self.width = self.eval()(blank).shape[1]
        except (RuntimeError, TypeError, ValueError) as error:
            raise SettingError(
                "model",
                f"'{settings.pretrained}' cannot take images of {self.size[0]} pixels ({error}). "
                "Change model.image_size, or name an image encoder.",
            ) from error
        self.train()

    @staticmethod
    def fixed_preprocessing(settings: Settings) -> dict[str, Any]:
        config = read_config(settings.pretrained)
        found = read_processor(settings.pretrained, config)
        side = settings.image_size or found["own_side"]
        if way_of(config) != "pooled":
            found["features"] = way_of(config)
        return {"config": describe(config), "side": side, **found}

    def load_pretrained(self) -> None:
        described = self._preprocessing["config"]
        source = pretrained_network(self.settings.pretrained, described, self._way)
        self.encoder.load_state_dict(source.state_dict())

    def forward(self, images: Tensor) -> Tensor:
        pixels = as_processed(images, self._preprocessing)
        features: Tensor = self.dropout(features_of(self.encoder, pixels, self._way))
        return features
