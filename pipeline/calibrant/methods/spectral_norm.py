"""Soft spectral normalisation of the backbone's layers. The run's coefficient is the bound c.

    W ← W·min(1, c/σ),   σ the layer's operator norm, tracked by one power iteration a step

For a convolution that is the norm of the map between whole feature maps (Gouk et al., 2021). The
norm of the reshaped kernel can be several times smaller, and so bounds nothing.
"""

from collections.abc import Sequence
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn.functional import conv2d, linear
from torch.nn.grad import conv2d_input
from torch.nn.utils.parametrize import register_parametrization

from calibrant.config.base import BaseSettings
from calibrant.methods import Part
from calibrant.models import Backbone

FIRST_ITERATIONS = 20
TINY = 1e-12


class Settings(BaseSettings):
    coefficient: PositiveFloat = 6.0


class SpectralNorm(Part):
    settings: Settings
    bounds_weights = True

    def adapt(self, backbone: Backbone) -> None:
        for layer, shape in _input_shapes(backbone).items():
            bound_layer(layer, shape, self.settings.coefficient)


def bound_layer(layer: nn.Linear | nn.Conv2d, shape: Sequence[int], bound: float) -> None:
    """Keep the layer's operator norm at or below `bound`. `shape` is that of one input."""
    register_parametrization(layer, "weight", _SoftBound(layer, shape, bound))


class _SoftBound(nn.Module):
    direction: Tensor

    def __init__(self, layer: nn.Linear | nn.Conv2d, shape: Sequence[int], bound: float) -> None:
        super().__init__()
        self.bound = bound
        self.geometry: list[Any] = []  # It stays empty for a linear layer.
        if isinstance(layer, nn.Conv2d):
            self.geometry = [layer.stride, layer.padding, layer.dilation, layer.groups]
        self.register_buffer("direction", torch.randn(1, *shape))
        for _ in range(FIRST_ITERATIONS):
            self._iterate(layer.weight)

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            if self.training:
                self._iterate(weight)
            # A copy, since the next iteration may come before this step's backward pass.
            sigma: Tensor = vector_norm(self._image(weight, self.direction.clone()))
            return weight / (sigma / self.bound).clamp(min=1)

    @torch.no_grad()
    def _iterate(self, weight: Tensor) -> None:
        """One power iteration: direction ← WᵀW·direction, at unit length."""
        image = self._image(weight, self.direction)
        if self.geometry:
            back = conv2d_input(self.direction.shape, weight, image, *self.geometry)
        else:
            back = image @ weight
        self.direction.copy_(back / vector_norm(back).clamp(min=TINY))

    def _image(self, weight: Tensor, x: Tensor) -> Tensor:
        """W·x: the layer's output, without its bias."""
        return conv2d(x, weight, None, *self.geometry) if self.geometry else linear(x, weight)


def _input_shapes(backbone: Backbone) -> dict[Any, Sequence[int]]:
    """The shape of one input of each linear and convolutional layer.

    A convolution's norm depends on the size of its input, which a pass of a blank image shows.
    """
    layers = list(backbone.modules())
    shapes: dict[Any, Sequence[int]] = {
        layer: (layer.in_features,) for layer in layers if isinstance(layer, nn.Linear)
    }
    hooks = [
        layer.register_forward_pre_hook(lambda conv, x: shapes.update({conv: x[0].shape[1:]}))
        for layer in layers
        if isinstance(layer, nn.Conv2d)
    ]
    if hooks:
        with torch.no_grad():
            backbone.eval()(backbone.blank_input)
        backbone.train()
    for hook in hooks:
        hook.remove()
    return shapes
