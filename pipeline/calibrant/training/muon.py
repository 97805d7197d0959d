"""Muon (Jordan et al., 2024) for the backbone's filters and matrices, and SGD for the rest.

A step is the Nesterov momentum, made nearly orthogonal by Newton-Schulz iterations. As in airbench,
a bank of n filters is first rescaled to a norm of √n, which takes the place of its weight decay.

PyTorch's Muon takes no filters, and timm's does not rescale them. Importing either also takes a
tenth as long as a fast run trains for.
"""

from typing import Any

import torch
from torch import Tensor

from calibrant.training.precision import has_bfloat16

COEFFICIENTS = (3.4445, -4.7750, 2.0315)
ITERATIONS = 3
SGD_MOMENTUM = 0.85
# Muon's own steps have a fixed length. SGD's, at rates as high as it wants here, would run away
# under a steep loss such as DUQ's penalty. Cross-entropy's gradient stays under half of this norm.
SGD_LARGEST_NORM = 10.0
TINY = 1e-7


class Muon:
    """Each of `groups` has `params` and `weight_decay`, and says whether it is `orthogonal`."""

    def __init__(self, groups: list[dict[str, Any]], momentum: float, precision: str) -> None:
        self.param_groups, self._momentum = groups, momentum
        sgd_groups = [group for group in groups if not group["orthogonal"]]
        self._sgd_parameters = [p for group in sgd_groups for p in group["params"]]
        self._state = {p: torch.zeros_like(p) for group in groups for p in group["params"]}
        device = groups[0]["params"][0].device
        self._in_bfloat16 = precision == "bfloat16" and has_bfloat16(device)

    @torch.no_grad()
    def step(self) -> None:
        torch.nn.utils.clip_grad_norm_(self._sgd_parameters, SGD_LARGEST_NORM, foreach=True)
        for group in self.param_groups:
            parameters = [each for each in group["params"] if each.grad is not None]
            if not parameters:
                continue
            steps = [each.grad for each in parameters]
            moments = [self._state[each] for each in parameters]
            momentum = self._momentum if group["orthogonal"] else SGD_MOMENTUM
            if group["weight_decay"]:
                torch._foreach_add_(steps, parameters, alpha=group["weight_decay"])
            torch._foreach_mul_(moments, momentum)
            torch._foreach_add_(moments, steps)
            torch._foreach_add_(steps, moments, alpha=momentum)
            if group["orthogonal"]:
                steps = list(map(self._orthogonal, steps))
                for each in parameters:
                    if each.ndim == 4:  # a bank of filters
                        each.mul_(len(each) ** 0.5 / each.norm().clamp(min=TINY))
            torch._foreach_add_(parameters, steps, alpha=-group["lr"])

    def _orthogonal(self, step: Tensor) -> Tensor:
        # Filters lie channels-last, and the order of a matrix's columns does not matter.
        laid_out = step.movedim(1, -1)
        matrix = laid_out.flatten(1) / step.norm().clamp(min=TINY)
        found = newton_schulz(matrix.bfloat16() if self._in_bfloat16 else matrix)
        return found.reshape(laid_out.shape).movedim(-1, 1).to(step.dtype)

    def state_dict(self) -> list[Tensor]:
        return list(self._state.values())

    def load_state_dict(self, saved: list[Tensor]) -> None:
        for own, theirs in zip(self._state.values(), saved, strict=True):
            own.copy_(theirs)


def newton_schulz(matrix: Tensor) -> Tensor:
    """Move the singular values, which must be at most 1, towards 1. The vectors are kept."""
    if matrix.shape[0] > matrix.shape[1]:
        return newton_schulz(matrix.T).T
    a, b, c = COEFFICIENTS
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
