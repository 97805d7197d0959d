"""BatchEnsemble (Wen et al., 2020): several members that share their weight matrices.

    member i has the weights W ∘ sᵢrᵢᵀ, and computes sᵢ ∘ W(rᵢ ∘ x) + b

Every linear and convolutional layer gets such factors. They start as random signs, or with `spread`
from N(1, spread²). Signs would destroy a pretrained backbone, so there they start near 1. Each
member has its own batch norm statistics, since the members' activations differ in mean and scale.

In training, a batch's samples go to the members in turn. With `repeat`, each goes to all members,
at that many times the cost. It predicts the mean of the members' probabilities. The first member
gives the features that detectors read, and the validation curves.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn
from torch.func import functional_call

from calibrant.batches import Batch
from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.methods import ExtraWork, Output, Part
from calibrant.methods._pooling import pool_passes
from calibrant.models import Classifier

ON_FEATURES = False  # Linear members on the same features would all learn the same.
SPREAD_WHEN_PRETRAINED = 0.05


class Settings(BaseSettings):
    members: Annotated[int, Field(ge=2)] = 4
    repeat: bool = False
    spread: PositiveFloat | None = None


@dataclass
class Turn:
    """What all layers know of the present pass."""

    members: int
    member: int = 0  # the one that predicts, outside training
    # In training, sample i of the batch goes to the member (first + i % active) % members.
    samples: int = 0
    first: int = 0
    active: int = 0

    def deal_out(self, backbone: nn.Module, arguments: tuple[Any, ...]) -> None:
        if backbone.training:
            inputs = arguments[0]
            self.samples = len(next(iter(inputs.values())) if isinstance(inputs, dict) else inputs)
            # Batch norm needs two samples of a member, so a tiny batch serves only some members.
            self.active = min(self.members, max(1, self.samples // 2))
            is_even = self.active == self.members and self.samples % self.members == 0
            self.first = 0 if is_even else int(torch.randint(self.members, ()))

    def scaled(self, layer: nn.Module, values: Tensor, factors: Tensor) -> Tensor:
        """Multiply each sample's channels by its member's row of `factors`, (members, C)."""
        by_member = factors.to(values.dtype)
        if not layer.training:
            return values * _along_channels(layer, by_member[self.member, None], values)
        if len(values) % self.samples:
            raise CalibrantError(
                f"batch_ensemble: {layer} reads {len(values)} rows in a batch of {self.samples}, "
                "so its rows cannot be given to the members. Use another architecture."
            )
        # A layer may see several rows for each sample, such as the windows of an image.
        samples = torch.arange(len(values), device=values.device) // (len(values) // self.samples)
        chosen = by_member.index_select(0, (self.first + samples % self.active) % self.members)
        return values * _along_channels(layer, chosen, values)


class Factors(nn.Module):
    """One layer's r and s, each (members, channels), and the hooks that apply them."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, turn: Turn, spread: float | None) -> None:
        super().__init__()
        self._turn = turn

        def start(size: int) -> nn.Parameter:
            noise = torch.randn(turn.members, size)
            return nn.Parameter(noise.sign() if spread is None else 1 + spread * noise)

        self.inputs = start(
            layer.in_features if isinstance(layer, nn.Linear) else layer.in_channels
        )
        self.outputs = start(len(layer.weight))

    def scale_inputs(self, layer: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
        return self._turn.scaled(layer, arguments[0], self.inputs)

    def scale_outputs(self, layer: Any, arguments: Any, outputs: Tensor) -> Tensor:
        if layer.bias is None:
            return self._turn.scaled(layer, outputs, self.outputs)
        bias = _along_channels(layer, layer.bias[None].to(outputs.dtype), outputs)
        return self._turn.scaled(layer, outputs - bias, self.outputs) + bias


class NormByMember(nn.Module):
    """A batch norm layer, run on each member's samples with that member's statistics."""

    means: Tensor
    variances: Tensor

    def __init__(self, norm: Any, turn: Turn) -> None:
        super().__init__()
        self.norm, self._turn = norm, turn
        self.register_buffer("means", norm.running_mean.repeat(turn.members, 1))
        self.register_buffer("variances", norm.running_var.repeat(turn.members, 1))

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return self._of(self._turn.member, values)
        turn, outputs = self._turn, torch.empty_like(values)
        # A single sample has no variance, and is normalised by the running statistics.
        self.norm.train(len(values) > 1)
        for place in range(turn.active):
            rows = slice(place, None, turn.active)
            outputs[rows] = self._of((turn.first + place) % turn.members, values[rows])
        return outputs

    def _of(self, member: int, values: Tensor) -> Tensor:
        # Copies, since autograd would object when the next member's row of the buffer changes.
        mean, variance = self.means[member].clone(), self.variances[member].clone()
        statistics = {"running_mean": mean, "running_var": variance}
        outputs: Tensor = functional_call(self.norm, statistics, (values,))
        if self.training:
            self.means[member], self.variances[member] = mean, variance
        return outputs


class BatchEnsemble(Part):
    settings: Settings

    def adapt_model(self, model: Classifier) -> None:
        self._turn = Turn(self.settings.members)
        model.backbone.register_forward_pre_hook(self._turn.deal_out)
        spread = self.settings.spread
        if spread is None and model.backbone.is_pretrained:
            spread = SPREAD_WHEN_PRETRAINED
        for name, layer in list(model.named_modules()):
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d) and layer.track_running_stats:
                model.set_submodule(name, NormByMember(layer, self._turn))
        layers = [each for each in model.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
        # Apart from the layers, so that they train at the recipe's plain rate. At the rates of the
        # head or of biases, one member can outgrow the others and take over the batch norm.
        model.backbone.member_factors = nn.ModuleList()
        for layer in layers:
            factors = Factors(layer, self._turn, spread)
            model.backbone.member_factors.append(factors)
            layer.register_forward_pre_hook(factors.scale_inputs)
            layer.register_forward_hook(factors.scale_outputs)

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

    def extra_work(self, train_size: int, settings: Any) -> ExtraWork:
        return ExtraWork(passes=self.settings.members)


def _along_channels(layer: nn.Module, rows: Tensor, values: Tensor) -> Tensor:
    """Shape (m or 1, C) to fit `values`, whose channels come second for images and else last."""
    others = [1] * (values.ndim - 2)
    if isinstance(layer, nn.Conv2d):
        return rows.view(*rows.shape, *others)
    return rows.view(rows.shape[0], *others, rows.shape[1])
