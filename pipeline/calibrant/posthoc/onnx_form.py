"""What the ONNX form of a calibrator or a detector reads and returns.

`calibrant export --onnx` traces torch operations into a graph, and NumPy cannot be traced. So each
calibrator and detector has a second method, which states its formula on float64 tensors. Only that
command calls it, so this package still loads without torch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from calibrant.io.storage.predictions import Kind

if TYPE_CHECKING:
    import torch

Tensor: TypeAlias = "torch.Tensor"
# A fitted state, with a tensor for each array. A single whole number is a Python int.
TensorState = Mapping[str, Any]
LOG_OF_ZERO = -1e30  # It is finite, since 0 times infinity is no number.


@dataclass(frozen=True)
class TensorPredictions:
    """`Predictions` as tensors. `logits` is (N, K), and is already divided by any temperature."""

    logits: Tensor
    kind: Kind
    features: Tensor
    variance: "Tensor | None" = None
    mutual_information: "Tensor | None" = None
    own_score: "Tensor | None" = None

    @property
    def has_scale(self) -> bool:
        """Whether the size of the logits means something, and not only their differences."""
        return self.kind == "logits"


def defines_onnx_form(plugin: object, method: str, base: type) -> bool:
    """Whether `plugin` has the ONNX form of `method`, which its `base` class leaves undefined.

    A form that it inherits does not count if it has overridden `method` since, because the graph
    would then compute its parent's formula.
    """
    for each in type(plugin).__mro__:
        if f"{method}_in_onnx" in vars(each):
            return each is not base
        if method in vars(each):
            return False
    return False


def entropy_in_onnx(logits: Tensor) -> Tensor:
    """The entropy of each row's softmax, in nats."""
    log_probabilities = logits.log_softmax(1)
    return -(log_probabilities.exp() * log_probabilities).sum(1)


def squared_lengths(rows: Tensor) -> Tensor:
    return (rows * rows).sum(1)


def to_nearest_in_onnx(points: Tensor, means: Tensor) -> Tensor:
    """The squared distance from each point to the nearest of the means."""
    nearest = (squared_lengths(means) - 2 * points @ means.T).argmin(1)
    return squared_lengths(points - means[nearest])
