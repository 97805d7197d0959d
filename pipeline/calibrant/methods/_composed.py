"""A run's parts, put together into the one object that training and prediction call."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from calibrant.batches import Batch
from calibrant.config.base import load_settings
from calibrant.errors import CalibrantError
from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.messages import wording
from calibrant.methods import Output, Part
from calibrant.models import Classifier, build_backbone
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
        head = self.parts[self._owner("head")].head(backbone.width, self.classes)
        return Classifier(backbone, head)

    def prepare(self, batch: Batch) -> Batch:
        for part in self.parts.values():
            batch = part.prepare(batch, self.classes)
        return batch

    def objective(self, logits: Tensor, batch: Batch, loss: str = "cross_entropy") -> Tensor:
        """The loss plus every part's penalty. A part's own loss replaces the recipe's `loss`."""
        if loss == "binary_cross_entropy" and not self._has_own_loss:
            # Summed over classes, so that a penalty weighs about as it does on cross-entropy.
            targets = batch.probabilities(self.classes)
            total = self.classes * binary_cross_entropy_with_logits(logits, targets)
        else:
            total = self._loss(logits, batch)
        for part in self.parts.values():
            penalty = part.penalty(logits, batch)
            if penalty is not None:
                total = total + penalty
        return total

    def predictor(
        self, model: Classifier, settings: dict[str, dict[str, Any]]
    ) -> Callable[[Any], Output]:
        """The function that predicts. `settings` holds each part's `PredictSettings`, by name."""
        name = self._owner("predict")
        own = load_settings(f"{PACKAGE}.{name}", settings.get(name, {}), "PredictSettings")
        return lambda inputs: self.parts[name].predict(model, inputs, own)

    def _owner(self, hook: str) -> str:
        """The part that overrides `hook`; where none does, any part has the default."""
        owners = [
            name
            for name, part in self.parts.items()
            if getattr(type(part), hook) is not getattr(Part, hook)
        ]
        if len(owners) > 1:
            raise CalibrantError(f"{' and '.join(owners)} both define `{hook}`. Use one of them.")
        return owners[0] if owners else next(iter(self.parts))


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
