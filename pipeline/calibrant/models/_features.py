"""What stands for a frozen backbone in the model that trains: its inputs are the features."""

from typing import Any

from torch import Tensor, nn

from calibrant.config.base import BaseSettings
from calibrant.models import Backbone


class Settings(BaseSettings):
    dropout: float


class Features(Backbone):
    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        self.width = preprocessing["width"]
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, features: Tensor) -> Tensor:
        kept: Tensor = self.dropout(features)
        return kept
