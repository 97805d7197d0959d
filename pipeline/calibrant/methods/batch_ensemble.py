"""BatchEnsemble (Wen et al., 2020): several members that share their weight matrices.

    member i has the weights W ∘ sᵢrᵢᵀ, and computes sᵢ ∘ W(rᵢ ∘ x) + b

Every linear and convolutional layer gets such factors. They start as random signs. Signs would
destroy a pretrained backbone, so there they start near 1.

In training, a batch's samples go to the members in turn. With `repeat`, each goes to all members,
at that many times the cost. It predicts the mean of the members' probabilities. The first member
gives the features that detectors read, and the validation curves.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.methods import Output, Part
from calibrant.methods._pooling import pool_passes
from calibrant.models import Classifier

ON_FEATURES = False  # Linear members on the same features would all learn the same.
SPREAD_WHEN_PRETRAINED = 0.05


class Settings(BaseSettings):
    members: Annotated[int, Field(ge=2)] = 4
    repeat: bool = False


@dataclass
class Turn:
    """What all layers know of the present pass."""

    members: int
    member: int = 0  # the one that predicts, outside training
    samples: int = 0  # in the training batch

    def count_samples(self, backbone: nn.Module, arguments: tuple[Any, ...]) -> None:
        if backbone.training:
            inputs = arguments[0]
            self.samples = len(next(iter(inputs.values())) if isinstance(inputs, dict) else inputs)

    def scaled(self, layer: nn.Module, values: Tensor, factors: Tensor) -> Tensor:
        """Multiply each sample's channels by the factors of its member."""
        by_member = factors.view(self.members, -1).to(values.dtype)
        if not layer.training:
            return values * _along_channels(layer, by_member[self.member, None], values)
        if len(values) % self.samples:
            raise CalibrantError(
                f"batch_ensemble: {layer} reads {len(values)} rows in a batch of {self.samples}, "
                "so its rows cannot be given to the members. Use another architecture."
            )
        # A layer may see several rows for each sample, such as the windows of an image.
        samples = torch.arange(len(values), device=values.device) // (len(values) // self.samples)
        chosen = by_member.index_select(0, samples % self.members)
        return values * _along_channels(layer, chosen, values)


class BatchEnsemble(Part):
    settings: Settings

    def adapt_model(self, model: Classifier) -> None:
        self._turn = Turn(self.settings.members)
        model.backbone.register_forward_pre_hook(self._turn.count_samples)
        for layer in list(model.modules()):
            if isinstance(layer, nn.Linear):
                sizes = layer.in_features, layer.out_features
            elif isinstance(layer, nn.Conv2d):
                sizes = layer.in_channels, layer.out_channels
            else:
                continue
            for name, size in zip(("input_factors", "output_factors"), sizes, strict=True):
                # Flat, so that optimisers treat them as they do a norm's scales, not as a matrix.
                noise = torch.randn(self.settings.members * size)
                is_pretrained = model.backbone.is_pretrained
                start = 1 + SPREAD_WHEN_PRETRAINED * noise if is_pretrained else noise.sign()
                layer.register_parameter(name, nn.Parameter(start))
            layer.register_forward_pre_hook(partial(_scale_inputs, self._turn))
            layer.register_forward_hook(partial(_scale_outputs, self._turn))

    def prepare(self, batch: Batch, classes: int) -> Batch:
        if not self.settings.repeat:
            return batch
        members = self.settings.members
        rows = torch.arange(members * len(batch.labels), device=batch.labels.device) // members
        repeated = batch.piece(rows)
        return Batch(repeated.inputs, repeated.labels, repeated.soft_labels)

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        passes = []
        # Backwards, so that the first member is the one that stays.
        for member in reversed(range(self.settings.members)):
            self._turn.member = member
            passes.append(model(inputs))
        return pool_passes(torch.stack(passes))


def _scale_inputs(turn: Turn, layer: Any, arguments: tuple[Tensor, ...]) -> Tensor:
    return turn.scaled(layer, arguments[0], layer.input_factors)


def _scale_outputs(turn: Turn, layer: Any, arguments: Any, outputs: Tensor) -> Tensor:
    if layer.bias is None:
        return turn.scaled(layer, outputs, layer.output_factors)
    bias = _along_channels(layer, layer.bias[None].to(outputs.dtype), outputs)
    return turn.scaled(layer, outputs - bias, layer.output_factors) + bias


def _along_channels(layer: nn.Module, rows: Tensor, values: Tensor) -> Tensor:
    """Shape (m or 1, C) to fit `values`, whose channels come second for images and else last."""
    others = [1] * (values.ndim - 2)
    if isinstance(layer, nn.Conv2d):
        return rows.view(*rows.shape, *others)
    return rows.view(rows.shape[0], *others, rows.shape[1])
