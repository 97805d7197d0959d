"""MC dropout (Gal and Ghahramani, 2016). The run's coefficient is the dropout rate.

The rate applies to every dropout layer of the backbone; the ResNet has one in each block.
"""

from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt
from torch import nn

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.messages import wording
from calibrant.methods import ExtraWork, Output, Part
from calibrant.methods._pooling import pool_passes
from calibrant.models import Backbone, Classifier


class Settings(BaseSettings):
    coefficient: Annotated[float, Field(ge=0, lt=1)]


class PredictSettings(BaseSettings):
    passes: PositiveInt = 100


class MCDropout(Part):
    settings: Settings
    not_for_onnx = wording("draws new masks for every prediction")

    def adapt(self, backbone: Backbone) -> None:
        layers = _dropout_layers(backbone)
        if not layers:
            raise CalibrantError(f"mc_dropout: {type(backbone).__name__} has no nn.Dropout layer.")
        for layer in layers:
            layer.p = self.settings.coefficient

    def predict(self, model: Classifier, inputs: Any, settings: PredictSettings) -> Output:
        # Batch norm must keep its running statistics, so only dropout leaves evaluation mode.
        # A fused attention layer applies its dropout by itself, when its own flag is set.
        for layer in model.modules():
            owns_dropout = any(isinstance(child, nn.Dropout) for child in layer.children())
            if isinstance(layer, nn.Dropout) or (
                owns_dropout and "Attention" in type(layer).__name__
            ):
                layer.training = True
        passes = torch.stack([model(inputs) for _ in range(settings.passes)])
        model.eval()
        return pool_passes(passes)

    def extra_work(self, train_size: int, settings: PredictSettings) -> ExtraWork:
        return ExtraWork(passes=settings.passes)


def _dropout_layers(module: nn.Module) -> list[nn.Dropout]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Dropout)]
