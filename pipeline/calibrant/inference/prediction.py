"""A saved model's predictions, always in float32."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from calibrant.batches import Batch, source_class
from calibrant.inference import nearness
from calibrant.methods._composed import Method
from calibrant.pretrained.feature_cache import FeatureCache
from calibrant.pretrained.frozen import trained_part
from calibrant.runtime.allocator import keep_freed_memory
from calibrant.runtime.float32 import full_float32
from calibrant.storage.files import write_arrays, write_json
from calibrant.storage.model_folder import load_weights, read_record
from calibrant.storage.predictions import (
    NEARNESS,
    TRAINING_RECORD,
    Predictions,
    features_file,
    shift_set,
)
from calibrant.storage.samples import Samples

MOST_TRAINING_FEATURES = 100_000


class Predictor:
    """`settings` holds each part's prediction settings, by name.

    With a frozen backbone, it takes the samples' features.
    """

    def __init__(
        self, folder: Path, settings: dict[str, dict[str, Any]], device: torch.device
    ) -> None:
        self.record = read_record(folder)
        self.device = device
        if device.type == "cpu":
            keep_freed_memory()
        plan = self.record["plan"]
        method = Method.from_plan(plan["parts"], len(self.record["classes"]))
        spec, self._preprocessing = trained_part(self.record)
        self.model = method.build_model(spec, self._preprocessing)
        load_weights(folder, self.model)
        self.model.place(device)
        self.model.eval()
        self.predict = method.predictor(self.model, settings)

    @property
    def batch_size(self) -> int:
        recipe = self.record["plan"]["recipe"]
        pieces = recipe.get("accumulation", 1) * self.record.get("processes", 1)
        return int(max(1, recipe["batch_size"] // pieces))

    def __call__(self, samples: Samples, with_features: bool = False) -> Predictions:
        # Seeded for each set, so that a method that samples does not depend on the other sets.
        torch.manual_seed(self.record["seed"])
        return self.unseeded(samples, with_features)

    def unseeded(self, samples: Samples, with_features: bool) -> Predictions:
        outputs, features, passes = [], [], list[torch.Tensor]()
        with (
            torch.no_grad(),
            full_float32(self.device),
            self.model.backbone.register_forward_hook(lambda _, __, out: passes.append(out)),
        ):
            for batch in self._batches(samples):
                outputs.append(self.predict(batch.inputs))
                if with_features:
                    features.append(self._features(batch.inputs, passes, len(outputs[-1].logits)))
                passes.clear()
        fields: dict[str, Any] = {
            name: torch.cat([getattr(output, name) for output in outputs]).cpu().numpy()
            if isinstance(value, torch.Tensor)
            else value
            for name, value in vars(outputs[0]).items()
        }
        points = samples.inputs if samples.is_plane else None
        fields["features"] = np.concatenate(features) if features else None
        return Predictions(**fields, labels=samples.labels, points=points)

    def features(self, samples: Samples) -> NDArray[np.float32]:
        with torch.no_grad(), full_float32(self.device):
            return np.concatenate([self._features(b.inputs, [], 0) for b in self._batches(samples)])

    def _batches(self, samples: Samples) -> Iterator[Batch]:
        source = source_class(samples.modality)(samples, self._preprocessing, self.device)
        return source.in_order(self.batch_size)

    def _features(self, inputs: Any, passes: list[torch.Tensor], size: int) -> NDArray[np.float32]:
        """From the prediction's own pass. A method that makes several, or none, takes another."""
        if len(passes) == 1 and len(passes[0]) == size:
            return passes[0].float().cpu().numpy()
        # Its random numbers must stay those of a study without features.
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            return np.asarray(self.model.backbone(inputs).float().cpu())


def save_predictions(
    model_folder: Path,
    settings: dict[str, dict[str, Any]],
    sets: Mapping[str, Samples | Path],
    device: torch.device,
    folder: Path,
    train: Path | None = None,
) -> None:
    """Write a file for each set, and the model's record. A diverged model gets the record alone.

    If the training set is among them, features are saved too, for the OOD detectors. A set that is
    given as a file is in memory only during its turn. With `train`, it also saves how near to
    that set the validation and test samples lie.
    """
    record = read_record(model_folder)
    if not record["diverged"]:
        predictor = Predictor(model_folder, settings, device)
        record["weight_norm"] = weight_norm(predictor.model)
        cache = FeatureCache.of_model(record, device) if "frozen" in record else None
        known, near = None, {}
        if train:
            samples = cache.embed(Samples.load(train), "train") if cache else Samples.load(train)
            known = predictor.features(samples.take(nearness.training_rows(len(samples))))
        for name, given in sets.items():
            samples = Samples.load(given) if isinstance(given, Path) else given
            samples = cache.embed(samples, name) if cache else samples
            with_features = "train" in sets and not name.startswith(shift_set(""))
            is_measured = known is not None and name in ("validation", "test")
            samples = enough(samples) if name == "train" else samples
            found = predictor(samples, with_features or is_measured)
            if not np.isfinite(found.logits).all():
                record["diverged"] = f"after training, the logits on {name} were not finite"
                for file in folder.rglob("*.npz"):
                    file.unlink()
                break
            found.save(folder / f"{name}.npz")
            if with_features:
                write_arrays(features_file(folder, name), {"features": found.features})
            if is_measured and known is not None and found.features is not None:
                near[name] = nearness.distances(known, found.features)
                write_arrays(folder / NEARNESS, near)
    # It may hold a whole tokenizer, and no later stage reads it.
    del record["preprocessing"]
    record["prediction"] = settings
    write_json(folder / TRAINING_RECORD, record)


def enough(train: Samples) -> Samples:
    """Of a large training set, a random part that takes from the classes in turn."""
    if len(train) <= MOST_TRAINING_FEATURES:
        return train
    shuffled = np.random.RandomState(0).permutation(len(train))
    by_class = shuffled[train.known_labels[shuffled].argsort(kind="stable")]
    labels = train.known_labels[by_class]
    turns = np.arange(len(train)) - np.searchsorted(labels, labels)
    return train.take(np.sort(by_class[turns.argsort(kind="stable")[:MOST_TRAINING_FEATURES]]))


def weight_norm(model: torch.nn.Module) -> float | None:
    """The sum of the Frobenius norms of the linear and convolutional layers, if it is finite."""
    layers = (
        each for each in model.modules() if isinstance(each, torch.nn.Linear | torch.nn.Conv2d)
    )
    total = sum(layer.weight.detach().double().norm().item() for layer in layers)
    return total if math.isfinite(total) else None
