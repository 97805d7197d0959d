"""The public layers and penalties, for a training loop of your own."""

from typing import Literal

import torch
from torch import Tensor, nn

from calibrant.batches import Batch
from calibrant.methods import Part, gp_head, l1, l2, per, sw1
from calibrant.methods.cobilir import CoBiLiRAttention

__all__ = [
    "CoBiLiRAttention",
    "GaussianProcessHead",
    "L1Penalty",
    "L2Penalty",
    "PERPenalty",
    "SlicedWassersteinPenalty",
]

Reduction = Literal["sum", "mean"]


class _Penalty(nn.Module):
    """Logits (m, K) to the scalar to add to the loss, coefficient included."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        self._part = part

    def forward(self, logits: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            exact = logits.to(torch.promote_types(logits.dtype, torch.float32))
            # No penalty looks at the batch's inputs or labels.
            penalty = self._part.penalty(exact, Batch(None, torch.empty(len(logits))))
        assert penalty is not None
        return penalty

    def extra_repr(self) -> str:
        return str(self._part.settings)


class L1Penalty(_Penalty):
    """λ · mean over the batch of Σⱼ |zⱼ|. `reduction` is over classes."""

    def __init__(self, coefficient: float, reduction: Reduction = "sum") -> None:
        super().__init__(l1.L1(l1.Settings(coefficient=float(coefficient), reduction=reduction)))


class L2Penalty(_Penalty):
    """λ · mean over the batch of Σⱼ zⱼ² / K. `reduction` is over classes."""

    def __init__(self, coefficient: float, reduction: Reduction = "mean") -> None:
        super().__init__(l2.L2(l2.Settings(coefficient=float(coefficient), reduction=reduction)))


class SlicedWassersteinPenalty(_Penalty):
    """λ · m · the batch's sliced W₁ distance to N(0, I). `reduction` is over the batch."""

    def __init__(
        self, coefficient: float, projections: int = 256, reduction: Reduction = "sum"
    ) -> None:
        settings = sw1.Settings(
            coefficient=float(coefficient), projections=projections, reduction=reduction
        )
        super().__init__(sw1.SlicedWasserstein(settings))


class PERPenalty(_Penalty):
    """λ · mean over the batch and directions θ of g(θᵀz). `reduction` is over the batch."""

    def __init__(
        self, coefficient: float, projections: int = 256, reduction: Reduction = "mean"
    ) -> None:
        settings = per.Settings(
            coefficient=float(coefficient), projections=projections, reduction=reduction
        )
        super().__init__(per.PER(settings))


class GaussianProcessHead(gp_head.GaussianProcessHead):
    """Features (m, width) to mean logits. Train it as a linear layer, then `fit_precision`.

    `settings` are those of the part `gp_head`: features, length_scale, amplitude, ridge,
    layer_norm and input_width.
    """

    def __init__(self, width: int, classes: int, **settings: float | bool | None) -> None:
        super().__init__(width, classes, gp_head.Settings.model_validate(settings))

    def mean_field_logits(self, features: Tensor, factor: float) -> Tensor:
        """The logits to predict with: mean/√(1 + factor·variance)."""
        mean: Tensor = self(features)
        return mean / (1 + factor * self.variance(features)[:, None]).sqrt()
