"""PyTorch's fused SGD and Adam, called through their functional forms.

The optimiser classes import PyTorch's compiler, which takes longer than a small run trains for.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

ADAM_EPSILON = 1e-8


class FusedOptimizer:
    """Adam with the betas `momentum` and `second_moment`, or SGD if the latter is None.

    Each of `groups` has `params` and `weight_decay`, and is given its `lr` before a step.
    """

    # So GradScaler sets `grad_scale` and `found_inf` for a step, and does not wait for the device.
    _step_supports_amp_scaling = True

    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, second_moment: float | None
    ) -> None:
        self.param_groups = groups
        self._momentum, self._second_moment = momentum, second_moment
        self._state = {p: self._first_state(p) for group in groups for p in group["params"]}

    def _first_state(self, parameter: Tensor) -> list[Tensor]:
        """SGD's momentum, or Adam's two moments and its count of steps."""
        if self._second_moment is None:
            return [torch.zeros_like(parameter)]
        steps = torch.zeros((), device=parameter.device)
        return [torch.zeros_like(parameter), torch.zeros_like(parameter), steps]

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            parameters = [each for each in group["params"] if each.grad is not None]
            if not parameters:
                continue
            gradients = [each.grad for each in parameters]
            states = [self._state[each] for each in parameters]
            first_moments: list[Any] = [state[0] for state in states]
            options: dict[str, Any] = {
                "lr": group["lr"],
                "weight_decay": group["weight_decay"],
                "grad_scale": getattr(self, "grad_scale", None),
                "found_inf": getattr(self, "found_inf", None),
                "fused": True,
                "foreach": False,
                "maximize": False,
            }
            if self._second_moment is None:
                options |= {"momentum": self._momentum, "dampening": 0.0, "nesterov": False}
                sgd(parameters, gradients, first_moments, **options)
            else:
                options |= {"beta1": self._momentum, "beta2": self._second_moment}
                options |= {"eps": ADAM_EPSILON, "amsgrad": False}
                second_moments = [state[1] for state in states]
                steps = [state[2] for state in states]
                adam(parameters, gradients, first_moments, second_moments, [], steps, **options)

    def state_dict(self) -> list[list[Tensor]]:
        return list(self._state.values())

    def load_state_dict(self, saved: list[list[Tensor]]) -> None:
        for own, theirs in zip(self._state.values(), saved, strict=True):
            for tensor, value in zip(own, theirs, strict=True):
                tensor.copy_(value)
