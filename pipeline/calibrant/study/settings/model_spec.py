"""Checking a `model` section of params.yaml against the settings that its model's file declares."""

from dataclasses import replace
from pathlib import Path

from calibrant.errors import SettingError
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.messages import nearest
from calibrant.study.settings.checks import check, refuse_unknown
from calibrant.study.settings.composition import Layered
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.frozen import is_frozen
from calibrant.study.settings.outside_weights import check_pretrained, check_weights


def resolve_model(root: Path, models: Catalogue, model: Layered, key: str) -> ModelSpec:
    """Return the model as a plan holds it. A missing name is reported at `key`."""
    values = dict(model.values)
    name = values.pop("name", None)
    name_key = model.origins.get("name", f"{key}.name")
    if not isinstance(name, str) or name not in models.names:
        problem = "this key is required." if name is None else f"unknown model '{name}'."
        raise SettingError(name_key, f"{problem} {nearest(name, models.names)}")
    key = name_key.removesuffix(".name")
    weights, frozen = values.pop("weights", None), values.pop("frozen", False)
    schema = models[name].settings
    refuse_unknown(values, [*schema.model_fields, "weights", "frozen"], key, model.origins)
    settings = check(schema, values, key, model.origins)
    check_pretrained(root, values.get("pretrained"), model.origins.get("pretrained", key))
    if weights is not None:
        weights = check_weights(root, weights, model.origins["weights"])
    spec = ModelSpec(name, settings.model_dump(mode="json"), weights)
    return replace(spec, frozen=is_frozen(frozen, spec, model.origins.get("frozen", key)))
