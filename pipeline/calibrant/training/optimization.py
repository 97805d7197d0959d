"""Turns a loss into new weights: loss scaling, clipping, weight decay and the optimiser's step.

No step reads a value back from the device, since a fused optimiser skips an overflow by itself.
LAMB and Muon are not fused, so in float16 they wait for the device once a step.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.config.recipe import Recipe
from calibrant.training.fused import FusedOptimizer
from calibrant.training.muon import Muon

ADAM_SECOND_MOMENT = 0.999


class Updater:
    def __init__(
        self, model: nn.Module, recipe: Recipe, precision: str, device: torch.device
    ) -> None:
        self.recipe = recipe
        self.parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        groups = _groups(model, self.parameters, recipe)
        self.optimizer = _build_optimizer(groups, recipe, precision)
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
        """Apply the weight decay, unless it is coupled: the optimiser adds that to the gradient."""
        if self.recipe.decay_mode == "coupled":
            return
        for group in self.optimizer.param_groups:
            if group["decays"]:
                scale = group["lr"] if self.recipe.decay_mode == "decoupled" else 1.0
                torch._foreach_mul_(group["params"], 1 - scale * self.recipe.weight_decay)


def _is_vector(parameter: Tensor) -> bool:
    """Whether it has one real dimension, as a bias, a norm's scale or a class token has."""
    return sum(side > 1 for side in parameter.shape) <= 1


def _groups(model: nn.Module, parameters: list[Tensor], recipe: Recipe) -> list[dict[str, Any]]:
    """The optimiser's groups: parameters that share a decay, a rate and a kind of step."""
    head = {each for name, each in model.named_parameters() if name.startswith("head.")}
    layers = [each for each in model.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
    in_layers = {each for layer in layers for each in layer.parameters()}
    members = defaultdict(list)
    for parameter in parameters:
        is_vector = _is_vector(parameter)
        if parameter in head:
            rate = recipe.head_learning_rate or recipe.learning_rate
        elif is_vector:
            rate = recipe.vector_learning_rate or recipe.learning_rate
        else:
            rate = recipe.learning_rate
        is_inner_matrix = parameter in in_layers and parameter not in head and not is_vector
        orthogonal = recipe.optimizer == "muon" and is_inner_matrix
        decays = recipe.decay_vectors or not is_vector
        if orthogonal and parameter.ndim == 4:
            decays = False  # Muon rescales filters instead.
        members[decays, rate / recipe.learning_rate, orthogonal].append(parameter)

    coupled_decay = recipe.weight_decay if recipe.decay_mode == "coupled" else 0.0
    groups = [
        {
            "params": group,
            "decays": decays,
            "rate_factor": rate_factor,
            "weight_decay": coupled_decay if decays else 0.0,
            "orthogonal": orthogonal,
        }
        for (decays, rate_factor, orthogonal), group in members.items()
    ]
    # Groups that decay come first. A checkpoint stores the optimiser's state in this order.
    return sorted(groups, key=lambda group: not group["decays"])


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
