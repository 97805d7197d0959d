"""Builds timm's Vision Transformer from our settings, for the models `vit` and `point_vit`."""

from functools import partial
from typing import Any

from timm.models.vision_transformer import VisionTransformer
from torch import nn

from calibrant.models._transformer_settings import TransformerSettings


def build_transformer(
    settings: TransformerSettings, norm_eps: float = 1e-6, **embedding: Any
) -> VisionTransformer:
    """A ViT without a head. `embedding` has timm's options for cutting an image into tokens."""
    width, depth, heads = settings.dimensions
    return VisionTransformer(
        num_classes=0,
        embed_dim=width,
        depth=depth,
        num_heads=heads,
        mlp_ratio=settings.mlp_ratio,
        drop_path_rate=settings.drop_path,
        norm_layer=partial(nn.LayerNorm, eps=norm_eps),
        **embedding,
    )
