"""A bound on batch norm's Lipschitz constant (Gouk et al., 2021). The coefficient is the bound c.

γ ← γ·min(1, c / maxᵢ|γᵢ/√(running varianceᵢ + ε)|)
"""

from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from calibrant.config.base import BaseSettings
from calibrant.methods import Part
from calibrant.models import Backbone


class Settings(BaseSettings):
    coefficient: PositiveFloat = 3.0


class SpectralBatchNorm(Part):
    settings: Settings
    bounds_weights = True

    def adapt(self, backbone: Backbone) -> None:
        for layer in list(backbone.modules()):
            if isinstance(layer, nn.BatchNorm2d):
                register_parametrization(layer, "weight", _Bound(layer, self.settings.coefficient))


class _Bound(nn.Module):
    def __init__(self, layer: nn.BatchNorm2d, bound: float) -> None:
        super().__init__()
        self.bound = bound
        # In a tuple, or the layer would become a child of its own child.
        self._layer = (layer,)

    def forward(self, weight: Tensor) -> Tensor:
        (layer,) = self._layer
        assert layer.running_var is not None
        gain = (weight * (layer.running_var + layer.eps).rsqrt()).abs().amax()
        return weight / (gain / self.bound).clamp(min=1)
