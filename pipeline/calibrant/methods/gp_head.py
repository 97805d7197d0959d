"""A Gaussian-process head on random Fourier features (Liu et al., 2020; Ye et al., equation 5).

    φ(x) = amplitude·cos(Wx + b),   W ~ N(0, 2/(d·length_scale²)),   b ~ U(0, 2π),   both frozen
    mean = βφ(x),   β learned
    variance = ridge·φᵀP⁻¹φ,   P = ridge·I + Σ φφᵀ over the training set, once it is trained

It predicts the mean and the variance. `calibrate` chooses among `factors` for the mean-field
logits, mean/√(1 + factor·variance).
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import linear

from calibrant.batches import BatchSource
from calibrant.config.base import BaseSettings
from calibrant.methods import ExtraWork, Output, Part
from calibrant.models import Classifier

SAMPLES_AT_A_TIME = 128


class Settings(BaseSettings):
    features: PositiveInt = 1024
    length_scale: PositiveFloat = 1.0
    amplitude: PositiveFloat = 1.0
    ridge: PositiveFloat = 1.0
    layer_norm: bool = True
    input_width: PositiveInt | None = None  # of a frozen random projection that comes first


class PredictSettings(BaseSettings):
    # Not 0: validation data has no far samples, so it cannot show what the variance is worth.
    factors: list[NonNegativeFloat] = Field(default=[1, 2, 5, 10, 20, 50, 100], min_length=1)


class GaussianProcessHead(nn.Module):
    """Features (m, width) to the mean logits (m, classes)."""

    frequencies: Tensor
    phases: Tensor
    precision: Tensor
    projection: Tensor | None

    def __init__(self, width: int, classes: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        inner = settings.input_width or width
        projection = torch.randn(inner, width) / math.sqrt(inner) if settings.input_width else None
        self.register_buffer("projection", projection)
        self.norm = nn.LayerNorm(inner) if settings.layer_norm else nn.Identity()
        spread = math.sqrt(2 / inner) / settings.length_scale
        self.register_buffer("frequencies", spread * torch.randn(settings.features, inner))
        self.register_buffer("phases", 2 * math.pi * torch.rand(settings.features))
        # float32 would lose the ridge beside the sum over a large training set.
        self.register_buffer("precision", self._prior())
        self.output = nn.Linear(settings.features, classes, bias=False)
        self._cholesky: Tensor | None = None
        self._whitening: Tensor | None = None
        self.register_load_state_dict_post_hook(_forget_cholesky)

    def random_features(self, features: Tensor) -> Tensor:
        # In half precision an angle keeps too few digits, and the variance is far off.
        with torch.autocast(features.device.type, enabled=False):
            features = features.to(self.frequencies.dtype)
            if self.projection is not None:
                features = linear(features, self.projection)
            angles = linear(self.norm(features), self.frequencies, self.phases)
            return self.settings.amplitude * angles.cos()

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            mean: Tensor = self.output(self.random_features(features))
        return mean

    @torch.no_grad()
    def fit_precision(self, batches: Iterable[Tensor]) -> None:
        """Compute P. `batches` must hold the features of every training sample, once each."""
        self.precision.copy_(self._prior())
        for features in batches:
            phi = self.random_features(features).double()
            self.precision.addmm_(phi.T, phi)
        _forget_cholesky(self)

    def variance(self, features: Tensor) -> Tensor:
        """The predictive variance, of shape (m,). It is the same for every class."""
        phi = self.random_features(features).double()
        if self._whitening is not None:
            whitened = self._whitening @ phi.T
        else:
            if self._cholesky is None or self._cholesky.device != features.device:
                self._cholesky = torch.linalg.cholesky(self.precision)
            whitened = torch.linalg.solve_triangular(self._cholesky, phi.T, upper=False)
        variance: Tensor = self.settings.ridge * whitened.square().sum(dim=0).float()
        return variance

    def prepare_for_onnx(self) -> None:
        """Invert the Cholesky factor ahead of time, since ONNX has no triangular solver."""
        self._whitening = torch.linalg.cholesky(self.precision).inverse().contiguous()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Keep P in float64 when `to`, `float` or `half` convert the module. It does move."""
        exact = self.precision
        super()._apply(fn, recurse)
        if self.precision.dtype != exact.dtype:
            self.precision = exact.to(self.precision.device)
        return self

    def _prior(self) -> Tensor:
        return self.settings.ridge * torch.eye(self.settings.features, dtype=torch.float64)


def _forget_cholesky(head: GaussianProcessHead, *_: Any) -> None:
    head._cholesky = None


class GPHead(Part):
    settings: Settings

    def head(self, width: int, classes: int) -> nn.Module:
        self._head = GaussianProcessHead(width, classes, self.settings)
        return self._head

    def after_training(self, model: Classifier, train: BatchSource) -> None:
        model.eval()
        batches = train.in_order(SAMPLES_AT_A_TIME)
        self._head.fit_precision(model.backbone(batch.inputs) for batch in batches)

    def predict(self, model: Classifier, inputs: Any, settings: PredictSettings) -> Output:
        features = model.backbone(inputs)
        return Output(self._head(features), variance=self._head.variance(features))

    def extra_work(self, train_size: int, settings: PredictSettings) -> ExtraWork:
        return ExtraWork(closing_samples=train_size)
