"""The content of `training.json`, which lies beside a model's predictions and says what made them.

`predict` writes it as a copy of the model's record with a few more keys. `imports` writes a shorter
one for saved predictions, which come without a network.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.prediction_form import PredictionForm

PREDICTIONS = "predictions"  # the modality of a model that is known only by its predictions


@dataclass(frozen=True)
class PredictionRecord:
    classes: list[str]
    modality: str
    diverged: str | None  # when and how, in training or in prediction
    settings: dict[str, dict[str, Any]]  # those that each part of the method predicted with
    weight_norm: float | None
    import_notes: list[str]  # how an imported model was read
    # The network's record, without its preprocessing. Saved predictions have none.
    model: ModelRecord | None
    # Only saved predictions have these: their files' form, and the stems of the sets they cover.
    form: PredictionForm | None
    sets: list[str] | None
    passes: int = 1  # through the backbone, for one prediction

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        imported = content.get("imported", {})
        model, form = None, None
        if content["modality"] == PREDICTIONS:
            form = PredictionForm.from_json(imported)
        else:
            model = ModelRecord.from_json({**content, "preprocessing": {}})
        return cls(
            classes=content["classes"],
            modality=content["modality"],
            diverged=content["diverged"],
            settings=content["prediction"],
            weight_norm=content.get("weight_norm"),
            import_notes=imported.get("notes", []),
            model=model,
            form=form,
            sets=imported.get("sets"),
            passes=content.get("passes", 1),
        )
