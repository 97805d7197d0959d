"""Deterministic uncertainty quantification (van Amersfoort et al., 2020). The coefficient is λ.

    K_c = exp(−mean((W_c·f − e_c)²) / (2σ²)),   e_c a moving average of W_c·f over the class c
    loss = mean over classes of BCE(K_c, y_c) + λ·(‖∇ₓ Σ_c K_c‖₂ − 1)²

Its logits are log K, so its probabilities are K/ΣK. Those grow more confident far from the data,
where every K is tiny, and so its OOD score is −max K.
"""

import math
from dataclasses import replace
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn.attention import SDPBackend, sdpa_kernel

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.methods import Output, Part
from calibrant.models import Backbone, Classifier

# Tokens have no gradient to penalise.
MODALITY = ("image", "point")
# Under a frozen backbone, the gradient is taken with respect to the features.
ON_FEATURES = True
FIRST_COUNT = 12.0  # about one batch's samples of a class
LARGEST_LOG_KERNEL = -1e-7


class Settings(BaseSettings):
    coefficient: NonNegativeFloat = 0.5
    sigma: PositiveFloat = 0.1
    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.999
    centroid_size: PositiveInt | None = None  # by default the features' width


class KernelHead(nn.Module):
    """Features (m, width) to log K (m, classes)."""

    counts: Tensor
    centroids: Tensor

    def __init__(self, width: int, classes: int, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        size = settings.centroid_size or width
        # Both start on the scale of σ, so that no kernel starts at 0 or at 1.
        spread = settings.sigma / math.sqrt(width)
        self.weight = nn.Parameter(spread * torch.randn(classes, size, width))
        self.register_buffer("centroids", settings.sigma * torch.randn(classes, size))
        self.register_buffer("counts", torch.full((classes, 1), FIRST_COUNT))

    def embed(self, features: Tensor) -> Tensor:
        return torch.einsum("mf,ksf->mks", features, self.weight)

    def forward(self, features: Tensor) -> Tensor:
        distances = (self.embed(features) - self.centroids).square().mean(dim=2)
        return -distances / (2 * self.settings.sigma**2)

    @torch.no_grad()
    def move_centroids(self, features: Tensor, targets: Tensor) -> None:
        """Update each centroid, which is a moving sum of embeddings over a moving count.

        features: (m, width); targets: (m, classes).
        """
        step = 1 - self.settings.gamma
        new_sums = torch.einsum("mks,mk->ks", self.embed(features), targets)
        sums = (self.centroids * self.counts).lerp(new_sums, step)
        self.counts.lerp_(targets.sum(dim=0)[:, None], step)
        # A class that no recent batch held keeps its centroid.
        self.centroids.copy_(torch.where(self.counts > 1e-20, sums / self.counts, self.centroids))


class DUQ(Part):
    settings: Settings

    def adapt(self, backbone: Backbone) -> None:
        forward = backbone.forward

        def twice_differentiable(inputs: Tensor) -> Any:
            if not inputs.requires_grad:
                return forward(inputs)
            # The fused attention kernels have no second derivative.
            with sdpa_kernel(SDPBackend.MATH):
                return forward(inputs)

        backbone.forward = twice_differentiable

    def head(self, width: int, classes: int) -> nn.Module:
        self._head = KernelHead(width, classes, self.settings)
        return self._head

    def prepare(self, batch: Batch, classes: int) -> Batch:
        return replace(batch, inputs=batch.inputs.requires_grad_(self.settings.coefficient > 0))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        # From log K and not from K, which underflows and would leave no gradient.
        targets = batch.probabilities(logits.shape[1])
        log_miss = (-logits.clamp(max=LARGEST_LOG_KERNEL).expm1()).log()
        return -(targets * logits + (1 - targets) * log_miss).mean()

    def penalty(self, logits: Tensor, batch: Batch) -> Tensor | None:
        if not self.settings.coefficient:
            return None
        (gradient,) = torch.autograd.grad(logits.exp().sum(), batch.inputs, create_graph=True)
        slopes: Tensor = vector_norm(gradient.flatten(1), dim=1)
        return self.settings.coefficient * (slopes - 1).square().mean()

    @torch.no_grad()
    def after_step(self, model: Classifier, batch: Batch) -> None:
        features = model.backbone.eval()(batch.inputs.detach())
        model.backbone.train()
        with torch.autocast(features.device.type, enabled=False):
            targets = batch.probabilities(len(self._head.centroids))
            self._head.move_centroids(features.float(), targets)

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        return Output(model(inputs), "log_kernels", ood_score="max_kernel")
