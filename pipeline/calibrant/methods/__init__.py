"""Methods: one file each, found by name. Files that begin with `_` are helpers.

A file defines one subclass of `Part`, or composes other files with `USES = ["a", "b"]`. It may
define `Settings`, which affect training, and `PredictSettings`, which do not. A field of
`Settings` named `coefficient` takes the number in the run's name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from calibrant.batches import Batch, BatchSource
from calibrant.config.recipe import Recipe
from calibrant.io.storage.predictions import Kind
from calibrant.models import Backbone, Classifier


@dataclass(frozen=True)
class Output:
    """A prediction for m samples: `logits` is (m, K), the other tensors have m rows.

    `ood_score` names the score by which tables judge it on unfamiliar inputs. That is a detector's
    name, or a new name for `own_score`, which is (m,) and higher for a less familiar sample.
    """

    logits: Tensor
    kind: Kind = "logits"
    ood_score: str = "entropy"
    variance: Tensor | None = None
    mutual_information: Tensor | None = None
    own_score: Tensor | None = None


@dataclass(frozen=True)
class ExtraWork:
    """What a part costs beyond its training steps, for `calibrant run --estimate`."""

    passes: int = 1  # through the network, for one prediction
    closing_samples: int = 0  # that `after_training` puts through the network
    saved_copies: int = 1  # of the weights, in the model's file


@dataclass
class Loop:
    """Where training stands, for a part to read as `self.loop`. A resumed run has the same."""

    recipe: Recipe
    seed: int
    steps_an_epoch: int
    samples_at_a_time: int  # in one pass of one process, and so known to fit on the device
    scheduled_rate: Callable[[int], float]  # the recipe's learning rate at a step
    step: int = 0  # the present one, counted from 0 over the whole run
    # It is built after `before_training`. Whatever its kind, it has `param_groups` and `step`.
    optimizer: Any = None

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.steps_an_epoch

    @property
    def epoch(self) -> int:
        """The present epoch, counted from 1."""
        return self.step // self.steps_an_epoch + 1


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
    # A part that gathers its result until training ends is not set back by `recipe.keep: best`.
    needs_the_last_epoch = False

    loop: Loop  # It is there from `before_training` to `after_training`, and not in `predict`.

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def adapt(self, backbone: Backbone) -> None:
        """Change the new backbone in place."""

    def head(self, width: int, classes: int) -> nn.Module:
        """The module from features (m, width) to logits (m, classes)."""
        return nn.Linear(width, classes)

    def adapt_model(self, model: Classifier) -> None:
        """Change the new model in place, backbone and head, or add parameters and modules to it."""

    def before_training(self, model: Classifier, train: BatchSource) -> None:
        """Initialise from the training data. Buffers that it registers are saved with the model."""

    def step_rate(self, rate: float) -> float:
        """The learning rate of the present step, given the recipe's."""
        return rate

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

    def after_epoch(self, model: Classifier) -> None:
        """Called after an epoch's last step, before validation and the checkpoint."""

    def after_training(self, model: Classifier, train: BatchSource) -> None:
        """Finish the model before it is saved."""

    def predict(self, model: Classifier, inputs: Any, settings: Any) -> Output:
        """Predict with a model in evaluation mode. `settings` is the file's `PredictSettings`."""
        return Output(model(inputs))

    def extra_work(self, train_size: int, settings: Any) -> ExtraWork:
        """For the forecast of time and disk. `settings` is the file's `PredictSettings`."""
        return ExtraWork()
