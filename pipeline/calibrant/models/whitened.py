"""A small network that learns in few epochs, after Jordan's airbench (2024).

It begins with a frozen 2×2 convolution that whitens the training images' patches: plus and minus
each eigenvector of their second moment, over √(eigenvalue + ε). Convolutions start as the identity
where they can, and batch norm has no scale to learn. Airbench's label smoothing, scaled head and
test-time augmentation are left out, since each would change the confidence under study.

Airbench has GELU and ends in a maximum. ReLU, and a mean with batch norm, learned sooner here.
"""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import conv2d

from calibrant.models import Backbone
from calibrant.models._staged_settings import StagedSettings

MODALITY = "image"
PATCH = 2
EPSILON = 5e-4
MOST_PATCHES = 200_000
# The weights change fast, so the running statistics must too.
NORM_MOMENTUM = 0.4


class Settings(StagedSettings):
    widths: list[PositiveInt] = Field(default=[32, 64, 256], min_length=1)
    blocks: list[PositiveInt] = Field(default=[1, 1, 1], min_length=1)
    stem_stride: Literal[1, 2] = 2


class Whitened(Backbone):
    """(m, C, H, W) to (m, width). A stage has `blocks` convolutions, and pools after the first."""

    filters: Tensor

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        colours, self._stride = len(preprocessing["mean"]), settings.stem_stride
        channels = 2 * colours * PATCH**2
        self.register_buffer("filters", torch.zeros(channels, colours, PATCH, PATCH))
        self.layers = nn.Sequential(nn.ReLU(inplace=True))
        for width, count in zip(settings.widths, settings.blocks, strict=True):
            for index in range(count):
                self.layers.append(_conv(channels, width))
                if index == 0:
                    # ceil_mode lets a small image through.
                    self.layers.append(nn.MaxPool2d(2, ceil_mode=True))
                self.layers.extend([_norm(width), nn.ReLU(inplace=True)])
                channels = width
            # The dropout does nothing until a method gives it a rate.
            self.layers.append(nn.Dropout(0.0))
        self.layers.extend([nn.AdaptiveAvgPool2d(1), _norm(channels), nn.Flatten()])
        self.width = channels

    @torch.no_grad()
    def start_from_inputs(self, batches: Iterable[Tensor]) -> None:
        """Set the whitening filters from the patches of training images."""
        moment, count = torch.zeros(()), 0
        for images in batches:
            windows = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH)
            patches = windows.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(0, 2)
            moment = moment + (patches.T @ patches).cpu().double()
            count += len(patches)
            if count >= MOST_PATCHES:
                break
        values, vectors = torch.linalg.eigh(moment / count)
        scaled = (vectors / (values + EPSILON).sqrt()).T
        self.filters.copy_(torch.cat([scaled, -scaled]).view(self.filters.shape))

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.layers(conv2d(images, self.filters, stride=self._stride))
        return features


def _conv(channels: int, width: int) -> nn.Module:
    conv = nn.Conv2d(channels, width, 3, padding=1, bias=False)
    nn.init.dirac_(conv.weight[:channels])
    return conv


def _norm(width: int) -> nn.Module:
    norm = nn.BatchNorm2d(width, momentum=NORM_MOMENTUM)
    norm.weight.requires_grad_(False)
    return norm
