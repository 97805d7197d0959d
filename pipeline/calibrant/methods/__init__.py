"""Methods: one file each, found by name. Files that begin with `_` are helpers.

A file defines one subclass of `Part`, or composes other files with `USES = ["a", "b"]`. It may
define `Settings`, which affect training, and `PredictSettings`, which do not. A field of
`Settings` named `coefficient` takes the number in the run's name.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.batches import Batch, BatchSource
from calibrant.io.storage.predictions import Kind
from calibrant.models import Backbone, Classifier


@dataclass(frozen=True)
class Output:
    """A prediction for m samples: `logits` is (m, K), the other tensors have m rows."""

    logits: Tensor
    kind: Kind = "logits"
    ood_score: str = "entropy"
    variance: Tensor | None = None
    mutual_information: Tensor | None = None


class Part:
    """One change to plain cross-entropy training. Override only the hooks that it needs.

    In a method of several parts, `head`, `loss` and `predict` come from one part at most; every
    part's other hooks run, in order. Whatever must be saved belongs in the model's modules.
    Hooks that run each step should not read a tensor's value: on a GPU that stalls the queue.
    """

    # A part that replaces layers adapts the backbone first, so that other parts reach its layers.
    replaces_layers = False
    # A part that bounds weights saves them unbounded, so they can be fine-tuned only with it.
    bounds_weights = False
    # Why an ONNX graph cannot hold this part. It is empty if one can.
    not_for_onnx = ""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def adapt(self, backbone: Backbone) -> None:
        """Change the new backbone in place."""

    def head(self, width: int, classes: int) -> nn.Module:
        """The module from features (m, width) to logits (m, classes)."""
        return nn.Linear(width, classes)

    def before_training(self, model: Classifier, train: BatchSource) -> None:
        """Initialise from the training data."""

    def prepare(self, batch: Batch, classes: int) -> Batch:
        """Change a training batch before the model sees it."""
        return batch

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The scalar data term. `logits` is float32, (m, K)."""
        return cross_entropy(logits, batch.targets)

    def penalty(self, logits: Tensor, batch: Batch) -> Tensor | None:
        """A scalar to add to the loss, coefficient included. `logits` is float32, (m, K)."""
        return None

    def after_step(self, model: Classifier, batch: Batch) -> None:
        """Update what the optimiser does not."""

    def after_training(self, model: Classifier, train: BatchSource) -> None:
        """Finish the model before it is saved."""

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        """Predict with a model in evaluation mode. `settings` is the file's `PredictSettings`."""
        return Output(model(inputs))
