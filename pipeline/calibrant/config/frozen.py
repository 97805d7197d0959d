"""What a run with `model.frozen` cannot have, since all that it sees are the features."""

from typing import Any

from calibrant.config.checks import SettingError
from calibrant.config.composition import Composition
from calibrant.config.declarations import Declaration

# `train` loads these by name.
HEAD_MODULES = ["calibrant.models._features", "calibrant.batches.features"]
EMBEDDING_MODULE = "calibrant.pretrained.frozen"


def is_frozen(given: Any, spec: dict[str, Any], key: str) -> bool:
    """`given` is the value at `key`, and `spec` the rest of the model."""
    if not isinstance(given, bool):
        raise SettingError(key, f"should be true or false, not {given!r}.")
    if given and not (spec.get("weights") or spec["settings"].get("pretrained")):
        raise SettingError(
            key,
            f"this {spec['name']} would keep its random weights. Name a model that has "
            "`pretrained` or `weights`, or remove `frozen`.",
        )
    return given


def require_a_head_to_train(
    composition: Composition, augmentations: list[str], method: str, key: str
) -> None:
    """`augmentations` are the keys of those that the run's recipe turns on."""
    reasons = {part.file.name: _why_not(part.file) for part in composition.parts}
    if refused := next((name for name in reasons if reasons[name]), None):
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
    if part.on_features is not None:
        return None if part.on_features else "declares that it cannot train on features"
    if "adapt" in part.hooks or part.models:
        return "changes the backbone's layers"
    if part.modalities and "point" not in part.modalities:
        return f"works on the {part.modalities[0]}s themselves"
    return None
