"""A run's parts, put together into the one object that training and prediction call."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from calibrant.batches import Batch
from calibrant.config.base import load_settings
from calibrant.errors import CalibrantError
from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.messages import wording
from calibrant.methods import ExtraWork, Output, Part
from calibrant.models import Classifier, build_backbone
from calibrant.plugin_faults import wrong_result
from calibrant.plugins import find_class

PACKAGE = "calibrant.methods"


class Method:
    """`head`, `loss` and `predict` come from one part each. The other hooks of all parts run."""

    def __init__(self, parts: dict[str, Part], classes: int) -> None:
        self.parts = parts
        self.classes = classes
        owner = parts[self._owner("loss")]
        self._loss = owner.loss
        self._has_own_loss = type(owner).loss is not Part.loss

    @classmethod
    def from_plan(cls, specs: list[PartSpec], classes: int) -> "Method":
        parts = {}
        for spec in specs:
            settings = load_settings(f"{PACKAGE}.{spec.name}", spec.settings)
            parts[spec.name] = find_class(PACKAGE, spec.name, Part)(settings)
        return cls(parts, classes)

    def build_model(
        self, spec: ModelSpec, preprocessing: dict[str, Any], pretrained: bool = False
    ) -> Classifier:
        """A backbone that the parts have adapted, and a head. `pretrained` fetches its weights."""
        backbone = build_backbone(spec, preprocessing)
        if pretrained:
            backbone.load_pretrained()
        for part in sorted(self.parts.values(), key=lambda part: not part.replaces_layers):
            part.adapt(backbone)
        owner = self.parts[self._owner("head")]
        head = owner.head(backbone.width, self.classes)
        if not isinstance(head, nn.Module):
            raise wrong_result(owner.head, wording("a torch.nn.Module"), head)
        model = Classifier(backbone, head)
        for part in self.parts.values():
            part.adapt_model(model)
        return model

    @property
    def may_add_buffers(self) -> bool:
        """Whether a trained model can have buffers that a newly built one lacks."""
        hooks = ("before_training", "after_step", "after_epoch", "after_training")
        return any(self._overriders(hook) for hook in hooks)

    @property
    def needs_the_last_epoch(self) -> bool:
        return any(part.needs_the_last_epoch for part in self.parts.values())

    def step_rate(self, rate: float) -> float:
        for part in self.parts.values():
            rate = part.step_rate(rate)
            if not isinstance(rate, int | float):
                raise wrong_result(part.step_rate, wording("a number"), rate)
        return rate

    def prepare(self, batch: Batch) -> Batch:
        for part in self.parts.values():
            batch = part.prepare(batch, self.classes)
            if not isinstance(batch, Batch):
                raise wrong_result(part.prepare, wording("a Batch"), batch)
        return batch

    def objective(self, logits: Tensor, batch: Batch, loss: str = "cross_entropy") -> Tensor:
        """The loss plus every part's penalty. A part's own loss replaces the recipe's `loss`."""
        if loss == "binary_cross_entropy" and not self._has_own_loss:
            # Summed over classes, so that a penalty weighs about as it does on cross-entropy.
            targets = batch.probabilities(self.classes)
            total = self.classes * binary_cross_entropy_with_logits(logits, targets)
        else:
            total = _one_number(self._loss, self._loss(logits, batch))
        for part in self.parts.values():
            penalty = part.penalty(logits, batch)
            if penalty is not None:
                total = total + _one_number(part.penalty, penalty)
        return total

    def predictor(
        self, model: Classifier, settings: dict[str, dict[str, Any]]
    ) -> Callable[[Any], Output]:
        """The function that predicts. `settings` holds each part's `PredictSettings`, by name."""
        name = self._owner("predict")
        own = _predict_settings(name, settings)
        hook = self.parts[name].predict

        def predict(inputs: Any) -> Output:
            output = hook(model, inputs, own)
            if not isinstance(output, Output):
                raise wrong_result(hook, wording("an Output"), output)
            if output.logits.shape[1:] != (self.classes,):
                wanted = wording(f"logits of the shape (samples, {self.classes})")
                raise wrong_result(hook, wanted, output.logits)
            if output.own_score is not None and output.own_score.shape != output.logits.shape[:1]:
                raise wrong_result(hook, wording("one own_score for each sample"), output.own_score)
            return output

        return predict

    def extra_work(self, train_size: int, settings: dict[str, dict[str, Any]]) -> ExtraWork:
        """That of all the parts together. `settings` is as for `predictor`."""
        works = [
            part.extra_work(train_size, _predict_settings(name, settings))
            for name, part in self.parts.items()
        ]
        return ExtraWork(
            max(each.passes for each in works),
            sum(each.closing_samples for each in works),
            max(each.saved_copies for each in works),
        )

    def _overriders(self, hook: str) -> list[str]:
        default = getattr(Part, hook)
        return [n for n, part in self.parts.items() if getattr(type(part), hook) is not default]

    def _owner(self, hook: str) -> str:
        """The part that overrides `hook`; where none does, any part has the default."""
        owners = self._overriders(hook)
        if len(owners) > 1:
            raise CalibrantError(f"{' and '.join(owners)} both define `{hook}`. Use one of them.")
        return owners[0] if owners else next(iter(self.parts))


def _predict_settings(name: str, settings: dict[str, dict[str, Any]]) -> Any:
    return load_settings(f"{PACKAGE}.{name}", settings.get(name, {}), "PredictSettings")


def _one_number(hook: Callable[..., Any], result: Any) -> Any:
    if not isinstance(result, int | float) and not (
        torch.is_tensor(result) and result.numel() == 1
    ):
        raise wrong_result(hook, wording("one number, such as a mean over the batch"), result)
    return result


def misfit_of_parts(theirs: list[PartSpec], ours: list[PartSpec]) -> str | None:
    """Why weights that were trained with `theirs` cannot be fine-tuned with `ours`, or None."""

    def bounds(specs: list[PartSpec]) -> dict[str, Any]:
        # The other study may have had methods of its own.
        known = [spec for spec in specs if find_spec(f"{PACKAGE}.{spec.name}")]
        return {
            spec.name: spec.settings
            for spec in known
            if find_class(PACKAGE, spec.name, Part).bounds_weights
        }

    their_bounds = bounds(theirs)
    if not their_bounds or their_bounds == bounds(ours):
        return None
    return wording("is under a spectral bound. Fine-tune it with a method that has the same bound.")
