"""CoBiLiR self-attention (Ye, Ma and Cao, equation 3). The run's coefficient is α.

    Sᵢⱼ = −α·‖qᵢ − qⱼ‖² / (‖Q‖_F · maxₜ‖xₜ‖₂ + ε)

Keys are the queries. ‖Q‖_F is taken for each sample and head, and x is the layer's input, the
class token included. The best α depends on the number of tokens.
"""

from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn
from torch.linalg import vector_norm
from torch.nn.functional import scaled_dot_product_attention

from calibrant.config.base import BaseSettings
from calibrant.methods import Part
from calibrant.models import Backbone

MODELS = ("vit", "point_vit")
EPSILON = 1e-6


class Settings(BaseSettings):
    coefficient: PositiveFloat = 100.0  # the default of the authors' code, at 197 tokens


class CoBiLiR(Part):
    settings: Settings
    replaces_layers = True

    def adapt(self, backbone: Backbone) -> None:
        transformer: Any = backbone.transformer
        for block in transformer.blocks:
            block.attn = CoBiLiRAttention(
                backbone.width, block.attn.num_heads, self.settings.coefficient
            )


class CoBiLiRAttention(nn.Module):
    """(m, T, width) to the same."""

    def __init__(self, width: int, heads: int, alpha: float) -> None:
        super().__init__()
        self.heads = heads
        self.alpha = alpha
        self.qv = nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(width, width)
        self.dropout = nn.Dropout(0.0)
        # As timm starts the layers that these replace.
        nn.init.trunc_normal_(self.qv.weight, std=0.02)
        nn.init.trunc_normal_(self.out.weight, std=0.02)
        nn.init.zeros_(self.out.bias)

    def forward(self, x: Tensor, **_: Any) -> Tensor:
        """Further arguments are ignored: timm's block passes a mask, which is None in a ViT."""
        queries, values = self.qv(x).unflatten(2, (2, self.heads, -1)).unbind(dim=2)
        longest = vector_norm(x, dim=2).amax(dim=1)
        mixed = attend(queries.transpose(1, 2), values.transpose(1, 2), self.alpha, longest)
        output: Tensor = self.dropout(self.out(mixed.transpose(1, 2).flatten(2)))
        return output


def attend(queries: Tensor, values: Tensor, alpha: float, longest: Tensor) -> Tensor:
    """softmax(S)·V. queries, values: (m, heads, T, d); longest: (m,), each sample's maxₜ‖xₜ‖₂.

    With c the factor on the distance, Sᵢⱼ = 2c·qᵢᵀqⱼ − c‖qⱼ‖² − c‖qᵢ‖², and softmax ignores the
    last term. The rest is the dot product of [2c·qᵢ, −c] and [qⱼ, ‖qⱼ‖²], which a fused kernel
    takes without forming the T×T matrix.
    """
    exact = torch.promote_types(queries.dtype, torch.float32)
    norm = vector_norm(queries, dim=(2, 3), keepdim=True, dtype=exact)
    factor = alpha / (norm * longest[:, None, None, None] + EPSILON)
    # Distances ignore a shift. Without their mean, the two terms that nearly cancel are smaller,
    # and lose less in bfloat16.
    centred = (queries - queries.mean(dim=2, keepdim=True, dtype=exact)) * (2 * factor).sqrt()
    squares = centred.square().sum(dim=3, keepdim=True)
    # Fused kernels want one width for all three inputs, and a multiple of 8.
    width = queries.shape[3]
    padding = values.new_zeros(()).expand(*values.shape[:3], 8 - width % 8)
    centred, squares = centred.to(values.dtype), squares.to(values.dtype)
    mixed = scaled_dot_product_attention(
        torch.cat([centred, torch.full_like(squares, -0.5), padding[..., 1:]], dim=3),
        torch.cat([centred, squares, padding[..., 1:]], dim=3),
        torch.cat([values, padding], dim=3),
        scale=1.0,
    )
    return mixed[..., :width]
