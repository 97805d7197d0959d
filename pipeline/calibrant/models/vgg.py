"""VGG (Simonyan and Zisserman, 2015) with batch norm and no hidden linear layer.

The defaults are configuration D, VGG-16.
"""

from typing import Any

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from calibrant.models import Backbone
from calibrant.models._staged_settings import StagedSettings

MODALITY = "image"


class Settings(StagedSettings):
    widths: list[PositiveInt] = Field(default=[64, 128, 256, 512, 512], min_length=1)
    blocks: list[PositiveInt] = Field(default=[2, 2, 3, 3, 3], min_length=1)


class VGG(Backbone):
    """(m, C, H, W) to (m, width). Each stage is `blocks` 3×3 convolutions and a 2×2 max-pool."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        channels = len(preprocessing["mean"])
        self.layers = nn.Sequential()
        for width, count in zip(settings.widths, settings.blocks, strict=True):
            for _ in range(count):
                conv = nn.Conv2d(channels, width, 3, padding=1, bias=False)
                nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
                self.layers.extend([conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
                channels = width
            # ceil_mode lets an image smaller than 32 pixels through. The dropout does nothing
            # until a method gives it a rate.
            self.layers.extend([nn.MaxPool2d(2, ceil_mode=True), nn.Dropout(0.0)])
        self.layers.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
        self.width = channels

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.layers(images)
        return features
