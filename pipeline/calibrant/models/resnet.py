"""Pre-activation ResNet (He et al., 2016), with a 3×3 stem and no max-pool."""

from typing import Any, Literal

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from calibrant.models import Backbone
from calibrant.models._staged_settings import StagedSettings

MODALITY = "image"
BOTTLENECK_EXPANSION = 4


class Settings(StagedSettings):
    widths: list[PositiveInt] = Field(default=[16, 32, 64], min_length=1)
    blocks: list[PositiveInt] = Field(default=[1, 1, 1], min_length=1)
    block: Literal["basic", "bottleneck"] = "basic"
    stem_width: PositiveInt | None = None
    stem_stride: PositiveInt = 1


class Block(nn.Module):
    """x + F(ReLU(BN(x))), with a 1×1 projection of the activation where the shape changes."""

    def __init__(self, channels: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.out_channels = width * BOTTLENECK_EXPANSION if bottleneck else width
        if bottleneck:
            layers = [_conv(channels, width, 1), *_activation(width)]
            layers += [_conv(width, width, 3, stride)]
        else:
            layers = [_conv(channels, width, 3, stride)]
        last = _conv(width, self.out_channels, 1 if bottleneck else 3)
        self.activation = nn.Sequential(*_activation(channels))
        # The dropout does nothing until a method gives it a rate.
        self.residual = nn.Sequential(*layers, *_activation(width), nn.Dropout(0.0), last)
        reshapes = stride != 1 or channels != self.out_channels
        self.projection = _conv(channels, self.out_channels, 1, stride) if reshapes else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activation(x)
        shortcut = x if self.projection is None else self.projection(activated)
        output: Tensor = self.residual(activated) + shortcut
        return output


class PreActResNet(Backbone):
    """(m, C, H, W) to (m, width). Each stage after the first halves the resolution."""

    def __init__(self, settings: Settings, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        channels = settings.stem_width or settings.widths[0]
        self.stem = _conv(len(preprocessing["mean"]), channels, 3, settings.stem_stride)
        self.blocks = nn.Sequential()
        for stage, (width, count) in enumerate(zip(settings.widths, settings.blocks, strict=True)):
            for index in range(count):
                stride = 2 if stage > 0 and index == 0 else 1
                block = Block(channels, width, stride, settings.block == "bottleneck")
                self.blocks.append(block)
                channels = block.out_channels
        self.pool = nn.Sequential(*_activation(channels), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.width = channels

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.pool(self.blocks(self.stem(images)))
        return features


def _conv(channels: int, out_channels: int, size: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(channels, out_channels, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
