"""Backbones: one architecture a file, found by name.

A file defines `Settings`, the `MODALITY` of its inputs, and one subclass of `Backbone` that is
built from its settings and the preprocessing.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.config.base import load_settings
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.plugins import find_class


class Backbone(nn.Module):
    """Maps a batch's inputs to features of shape (m, width)."""

    width: int
    blank_input: Tensor  # a batch of one image or point, on the CPU
    is_pretrained = False  # whether its settings name weights to start from

    @staticmethod
    def fixed_preprocessing(settings: Any) -> dict[str, Any]:
        """What the model decides and the training data does not, such as a tokenizer."""
        return {}

    @staticmethod
    def usual_standardisation(settings: Any) -> dict[str, Any]:
        """The `mean` and `std` that the architecture is published with, for an import."""
        return {}

    def load_pretrained(self) -> None:
        """Fetch the weights that training starts from. A saved model is built without this."""

    def start_from_inputs(self, batches: Iterable[Any]) -> None:
        """Set what the training data decides, before training. Take as few batches as needed."""

    def freeze(self) -> None:
        """Prepare for use as a frozen backbone, which gives features and never trains."""
        self.eval()

    def misfit(self, theirs: dict[str, Any]) -> str | None:
        """Why weights from a backbone with those settings do not fit, though their shapes may."""
        return None


class Classifier(nn.Module):
    """A backbone and a head, giving logits of shape (m, K)."""

    def __init__(self, backbone: Backbone, head: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def forward(self, inputs: Any) -> Tensor:
        features = self.backbone(inputs)
        # bfloat16 keeps under three digits, too few for the logits whose scale is under study.
        with torch.autocast(features.device.type, enabled=False):
            logits: Tensor = self.head(features.float())
        return logits

    def place(self, device: torch.device) -> None:
        """Move to the device, with convolution kernels channels-last."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def fixed_preprocessing(spec: ModelSpec) -> dict[str, Any]:
    """The part of the preprocessing that the model decides, whatever the training data."""
    settings = load_settings(f"{__name__}.{spec.name}", spec.settings)
    backbone: type[Backbone] = find_class(__name__, spec.name, Backbone)
    return backbone.fixed_preprocessing(settings)


def build_backbone(spec: ModelSpec, preprocessing: dict[str, Any]) -> Backbone:
    """A new backbone with random weights."""
    settings = load_settings(f"{__name__}.{spec.name}", spec.settings)
    backbone: Backbone = find_class(__name__, spec.name, Backbone)(settings, preprocessing)
    backbone.is_pretrained = bool(spec.settings.get("pretrained"))
    if "mean" in preprocessing:  # Images and points have one, and texts do not.
        sides = preprocessing.get("shape", [])[:2]
        backbone.blank_input = torch.zeros(1, len(preprocessing["mean"]), *sides)
    return backbone
