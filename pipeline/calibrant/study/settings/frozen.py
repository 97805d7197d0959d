"""Checking a run that has `model.frozen`.

Such a run trains only a head, on features that are computed once. So it cannot augment its inputs,
or use a method that changes the backbone.
"""

from typing import Any

from calibrant.errors import SettingError
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.study.settings.composition import Composition
from calibrant.study.settings.declarations import Declaration

# `train` loads these by name.
HEAD_MODULES = ["calibrant.models._features", "calibrant.batches.features"]
SOLVED_HEAD_MODULE = "calibrant.training.pretrained.solved_head"
# The code that gives a linear head the weights that it starts from.
HEAD_START_MODULES = [
    SOLVED_HEAD_MODULE,
    "calibrant.solved.logistic",
    "calibrant.solved.discriminant",
]
EMBEDDING_MODULE = "calibrant.training.pretrained.frozen"


def is_frozen(given: Any, spec: ModelSpec, key: str) -> bool:
    """Check the value `given` for `frozen` at `key`. `spec` has the model's other settings."""
    if not isinstance(given, bool):
        raise SettingError(key, f"should be true or false, not {given!r}.")
    if given and not (spec.weights or spec.settings.get("pretrained")):
        raise SettingError(
            key,
            f"this {spec.name} would keep its random weights. Name a model that has "
            "`pretrained` or `weights`, or remove `frozen`.",
        )
    return given


def require_a_head_to_train(
    composition: Composition, augmentations: list[str], method: str, key: str
) -> None:
    """Refuse a method that needs more than features. `augmentations` are the run's own keys."""
    reasons = {part.file.name: _why_not(part.file) for part in composition.parts}
    unsuited = [name for name, reason in reasons.items() if reason]
    if unsuited:
        refused = unsuited[0]
        subject = method if refused == method else f"{method} uses {refused}, which"
        rest = [name for name in reasons if not reasons[name]]
        instead = f"Run {' and '.join(rest)} alone" if rest else "Remove the run"
        raise SettingError(
            key,
            f"{subject} {reasons[refused]}. With model.frozen, only a head trains, on features "
            f"that are computed once. {instead}, or fine-tune for this method: set "
            f"methods.{method}.model to {{frozen: false}}.",
        )
    if augmentations:
        raise SettingError(
            augmentations[0],
            "with model.frozen, each sample is embedded once, so nothing can be augmented. "
            f"Remove {', '.join(augmentations)}.",
        )


def _why_not(part: Declaration) -> str | None:
    """Why the part cannot train on features, or None if it can."""
    if part.on_features is not None:
        return None if part.on_features else "declares that it cannot train on features"
    if "adapt" in part.hooks or part.models:
        return "changes the backbone's layers"
    if part.modalities and "point" not in part.modalities:
        return f"works on the {part.modalities[0]}s themselves"
    return None
