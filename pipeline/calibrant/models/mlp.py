"""A residual multilayer perceptron on points, as in SNGP's two-moons experiment."""

from typing import Any

from pydantic import PositiveInt
from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.models import Backbone

MODALITY = "point"


class Settings(BaseSettings):
    width: PositiveInt = 128
    depth: PositiveInt = 4


class ResidualMLP(Backbone):
    """(m, D) to (m, width): a linear map, then `depth` times x + ReLU(Wx + b)."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.width = settings.width
        self.stem = nn.Linear(len(preprocessing["mean"]), self.width)
        # The dropout does nothing until a method gives it a rate.
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(self.width, self.width), nn.ReLU(), nn.Dropout(0.0))
            for _ in range(settings.depth)
        )

    def forward(self, points: Tensor) -> Tensor:
        features: Tensor = self.stem(points)
        for block in self.blocks:
            features = features + block(features)
        return features
