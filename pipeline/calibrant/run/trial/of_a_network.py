"""One training step of a run, with a checkpoint, a resume, and the saving of the model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from calibrant.errors import CalibrantError, DamagedFileError
from calibrant.io.storage.model_folder import save_model
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan
from calibrant.messages import summarize_names
from calibrant.models import Backbone, Classifier
from calibrant.plugin_faults import wrong_result
from calibrant.training.checkpoints import Checkpoints
from calibrant.training.loop import Trainer
from calibrant.training.prediction import Predictor
from calibrant.training.pretrained.frozen import head_spec
from calibrant.training.run import build_trainer, fit_and_record

CPU = torch.device("cpu")
SMALL = {"epochs": 1, "batch_size": 8, "accumulation": 1, "precision": "float32", "keep": "last"}


def before_and_after_saving(
    plan: TrainingPlan,
    settings: dict[str, dict[str, Any]],
    train: Samples,
    tried: Samples,
    folder: Path,
) -> tuple[Predictions | None, Predictions]:
    """The predictions of the trained model and of its saved copy. It has none if it diverged."""
    spec = head_spec(plan.model) if plan.model.frozen else plan.model
    plan = replace(plan, model=spec, recipe=plan.recipe | SMALL, averaging=None)
    checkpoints = Checkpoints(folder)

    def new_trainer() -> Trainer:
        return build_trainer(plan, 0, train, CPU, most_steps=1)

    trainer = new_trainer()
    with trainer.model.backbone.register_forward_hook(_require_features):
        record = fit_and_record(trainer, plan, tried, checkpoints)
    if record.diverged:
        return None, Predictions(torch.empty(0).numpy())
    new_trainer().resume(checkpoints)
    save_model(folder, record, trainer.model)
    try:
        loaded = Predictor(folder, settings, CPU)
    except DamagedFileError as error:
        raise CalibrantError(_unloadable(trainer, plan)) from error
    after = loaded(tried)
    loaded.model = trainer.model.eval()
    loaded.predict = trainer.method.predictor(trainer.model, settings)
    return loaded(tried), after


def _require_features(backbone: Any, inputs: Any, features: Any) -> None:
    assert isinstance(backbone, Backbone)
    if not torch.is_tensor(features) or features.shape[1:] != (backbone.width,):
        wanted = f"features of the shape (samples, {backbone.width}), as its `width` says"
        raise wrong_result(backbone.forward, wanted, features)


def _unloadable(trainer: Trainer, plan: TrainingPlan) -> str:
    def shapes(model: Classifier) -> set[tuple[str, torch.Size]]:
        return {(name, tensor.shape) for name, tensor in model.state_dict().items()}

    new = trainer.method.build_model(plan.model, trainer.train.preprocessing)
    changed = sorted({name for name, _ in shapes(trainer.model) ^ shapes(new)})
    return (
        f"the trained model cannot be loaded, since it differs from a new one in "
        f"{summarize_names(changed)}. Add modules and parameters in `adapt_model`, at their final "
        "shapes. Later hooks may add only buffers."
    )
