"""The stand-in for a frozen backbone in the model that trains.

The real backbone's features are computed once and stored. They are this module's inputs, so all
that is left for it to do is the dropout before the head.
"""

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
