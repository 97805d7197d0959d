"""A saved model's predictions, always in float32."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from calibrant.batches import source_class
from calibrant.methods._composed import Method
from calibrant.runtime.allocator import keep_freed_memory
from calibrant.storage.files import write_json
from calibrant.storage.model_folder import load_weights, read_record
from calibrant.storage.predictions import TRAINING_RECORD, Predictions
from calibrant.storage.samples import Samples


class Predictor:
    """`settings` holds each part's prediction settings, by name."""

    def __init__(
        self, folder: Path, settings: dict[str, dict[str, Any]], device: torch.device
    ) -> None:
        self.record = read_record(folder)
        self.device = device
        if device.type == "cpu":
            keep_freed_memory()
        plan = self.record["plan"]
        method = Method.from_plan(plan["parts"], len(self.record["classes"]))
        self.model = method.build_model(plan["model"], self.record["preprocessing"])
        load_weights(folder, self.model)
        self.model.place(device)
        self.model.eval()
        self._predict = method.predictor(self.model, settings)

    def __call__(self, samples: Samples) -> Predictions:
        source = source_class(self.record["modality"])
        batches = source(samples, self.record["preprocessing"], self.device)
        recipe = self.record["plan"]["recipe"]
        pieces = recipe.get("accumulation", 1) * self.record.get("processes", 1)
        batch_size = max(1, recipe["batch_size"] // pieces)
        # Seeded for each set, so that a method that samples does not depend on the other sets.
        torch.manual_seed(self.record["seed"])
        # cuDNN would otherwise round float32 convolutions to TF32's ten bits.
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = [self._predict(batch.inputs) for batch in batches.in_order(batch_size)]
        fields: dict[str, Any] = {
            name: torch.cat([getattr(output, name) for output in outputs]).cpu().numpy()
            if isinstance(value, torch.Tensor)
            else value
            for name, value in vars(outputs[0]).items()
        }
        points = samples.inputs if samples.inputs.shape[1:] == (2,) else None
        return Predictions(**fields, labels=samples.labels, points=points)


def save_predictions(
    model_folder: Path,
    settings: dict[str, dict[str, Any]],
    sets: dict[str, Samples],
    device: torch.device,
    folder: Path,
) -> None:
    """Write a file for each set, and the model's record. A diverged model gets the record alone."""
    record = read_record(model_folder)
    if not record["diverged"]:
        predictor = Predictor(model_folder, settings, device)
        record["weight_norm"] = weight_norm(predictor.model)
        predicted = {name: predictor(samples) for name, samples in sets.items()}
        broken = [name for name, each in predicted.items() if not np.isfinite(each.logits).all()]
        if broken:
            record["diverged"] = f"after training, the logits on {broken[0]} were not finite"
        else:
            for name, predictions in predicted.items():
                predictions.save(folder / f"{name}.npz")
    # It may hold a whole tokenizer, and no later stage reads it.
    del record["preprocessing"]
    record["prediction"] = settings
    write_json(folder / TRAINING_RECORD, record)


def weight_norm(model: torch.nn.Module) -> float | None:
    """The sum of the Frobenius norms of the linear and convolutional layers, if it is finite."""
    layers = (
        each for each in model.modules() if isinstance(each, torch.nn.Linear | torch.nn.Conv2d)
    )
    total = sum(layer.weight.detach().double().norm().item() for layer in layers)
    return total if math.isfinite(total) else None
