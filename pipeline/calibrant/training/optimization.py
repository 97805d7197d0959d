"""From a loss to new weights: loss scaling, clipping, weight decay and a fused optimiser."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from calibrant.config.recipe import Recipe
from calibrant.training.fused import FusedOptimizer

ADAM_SECOND_MOMENT = 0.999


class Updater:
    """No step reads a value back from the device: a fused optimiser skips an overflow itself.

    LAMB is not fused, so in float16 it waits once a step.
    """

    def __init__(
        self, model: nn.Module, recipe: Recipe, precision: str, device: torch.device
    ) -> None:
        self.recipe = recipe
        self.parameters: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        self.optimizer = _build_optimizer(_groups(model, self.parameters, recipe), recipe)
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
    """Those that decay and those that do not, and the head's apart if it has its own rate."""
    factor = (recipe.head_learning_rate or recipe.learning_rate) / recipe.learning_rate
    head = {p for name, p in model.named_parameters() if name.startswith("head.")}
    members = defaultdict(list)
    for each in parameters:
        decays = recipe.decay_vectors or not _is_vector(each)
        members[decays, factor if each in head else 1.0].append(each)
    decay = recipe.weight_decay if recipe.decay_mode == "coupled" else 0.0
    return [
        {"params": own, "decays": decays, "rate_factor": factor, "weight_decay": decay * decays}
        for (decays, factor), own in sorted(members.items(), key=lambda item: not item[0][0])
    ]


def _build_optimizer(groups: list[dict[str, Any]], recipe: Recipe) -> Any:
    if recipe.optimizer == "lamb":
        from timm.optim import Lamb

        # timm would clip by itself, and without a weight decay it would be plain Adam.
        adapting = [group | {"always_adapt": group["decays"]} for group in groups]
        return Lamb(adapting, betas=(recipe.momentum, ADAM_SECOND_MOMENT), max_grad_norm=None)
    second_moment = ADAM_SECOND_MOMENT if recipe.optimizer == "adam" else None
    return FusedOptimizer(groups, recipe.momentum, second_moment)
