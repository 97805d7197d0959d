"""Runs the model through torch.compile if the environment has CALIBRANT_COMPILE=1.

It is off by default, because only a long run repays the time that compiling takes.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from calibrant.errors import warn

VARIABLE = "CALIBRANT_COMPILE"
Forward = Callable[[Any], Tensor]


def compiled_if_asked(model: Forward) -> Forward:
    """The model's forward pass. If compiling fails, it warns and goes on without."""
    if os.environ.get(VARIABLE, "0") in ("", "0"):
        return model
    compiled: Forward | None = torch.compile(model)

    def forward(inputs: Any) -> Tensor:
        nonlocal compiled
        # A penalty on the inputs' gradient needs a second derivative, which compiled code lacks.
        if compiled is None or getattr(inputs, "requires_grad", False):
            return model(inputs)
        try:
            return compiled(inputs)
        except torch._dynamo.exc.TorchDynamoException as error:
            cause = str(error).strip().partition("\n")[0]
            warn(f"training goes on without compiling ({cause:.200}).")
            compiled = None
            return model(inputs)

    return forward
