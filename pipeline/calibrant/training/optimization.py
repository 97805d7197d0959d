"""From a loss to new weights: loss scaling, clipping, weight decay and a fused optimiser."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.config.recipe import Recipe
from calibrant.training.fused import FusedOptimizer
from calibrant.training.muon import Muon

ADAM_SECOND_MOMENT = 0.999


class Updater:
    """No step reads a value back from the device: a fused optimiser skips an overflow itself.

    LAMB and Muon are not fused, so in float16 they wait once a step.
    """

    def __init__(
        self, model: nn.Module, recipe: Recipe, precision: str, device: torch.device
    ) -> None:
        self.recipe = recipe
        self.parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        self.optimizer = _build_optimizer(
            _groups(model, self.parameters, recipe), recipe, precision
        )
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == "float16")

    def backward(self, loss: Tensor) -> None:
        """Add to the gradients."""
        self.scaler.scale(loss).backward()

    def step(self, learning_rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate * group["rate_factor"]
        if self.recipe.clip_norm is not None:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.clip_norm, foreach=True)
        self._shrink_weights()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer.state_dict(), "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        # It is empty if the run began on hardware that needed no loss scaling.
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])

    @torch.no_grad()
    def _shrink_weights(self) -> None:
        if self.recipe.decay_mode == "coupled":
            return
        for group in (each for each in self.optimizer.param_groups if each["decays"]):
            scale = group["lr"] if self.recipe.decay_mode == "decoupled" else 1.0
            torch._foreach_mul_(group["params"], 1 - scale * self.recipe.weight_decay)


def _is_vector(parameter: Tensor) -> bool:
    """A bias, a norm's scale or a class token."""
    return sum(side > 1 for side in parameter.shape) <= 1


def _groups(model: nn.Module, parameters: list[Tensor], recipe: Recipe) -> list[dict[str, Any]]:
    """The parameters that share a decay, a rate and a kind of step."""
    head = {p for name, p in model.named_parameters() if name.startswith("head.")}
    layers = (each for each in model.modules() if isinstance(each, nn.Conv2d | nn.Linear))
    of_layers = {p for layer in layers for p in layer.parameters()}
    members = defaultdict(list)
    for each in parameters:
        own = recipe.vector_learning_rate if _is_vector(each) else None
        rate = (recipe.head_learning_rate if each in head else own) or recipe.learning_rate
        is_inner = each in of_layers and each not in head and not _is_vector(each)
        orthogonal = recipe.optimizer == "muon" and is_inner
        decays = not (orthogonal and each.ndim == 4) and (
            recipe.decay_vectors or not _is_vector(each)
        )
        members[decays, rate / recipe.learning_rate, orthogonal].append(each)
    decay = recipe.weight_decay if recipe.decay_mode == "coupled" else 0.0
    return [
        {"params": own, "decays": decays, "rate_factor": factor, "weight_decay": decay * decays}
        | {"orthogonal": orthogonal}
        for (decays, factor, orthogonal), own in sorted(members.items(), key=lambda m: not m[0][0])
    ]


def _build_optimizer(groups: list[dict[str, Any]], recipe: Recipe, precision: str) -> Any:
    if recipe.optimizer == "muon":
        return Muon(groups, recipe.momentum, precision)
    if recipe.optimizer == "lamb":
        from timm.optim import Lamb

        # timm would clip by itself, and without a weight decay it would be plain Adam.
        adapting = [group | {"always_adapt": group["decays"]} for group in groups]
        return Lamb(adapting, betas=(recipe.momentum, ADAM_SECOND_MOMENT), max_grad_norm=None)
    second_moment = ADAM_SECOND_MOMENT if recipe.optimizer == "adam" else None
    return FusedOptimizer(groups, recipe.momentum, second_moment)
