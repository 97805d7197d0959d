"""Random one-dimensional views of the logits, for the sliced penalties."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def project(logits: Tensor, count: int) -> Tensor:
    """θᵀz for `count` new directions θ, uniform on the unit sphere: (m, K) to (count, m)."""
    directions = torch.randn(count, logits.shape[1], device=logits.device, dtype=logits.dtype)
    return normalize(directions, dim=1) @ logits.T
