"""Loads a saved network, and predicts with it.

It always computes in float32, whatever the precision of training, since the logits are what is
measured.
"""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from calibrant.batches import Batch, source_class
from calibrant.io.storage.model_folder import load_weights
from calibrant.io.storage.model_record import read_record
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.machine.allocator import keep_freed_memory
from calibrant.machine.float32 import full_float32
from calibrant.methods._composed import Method
from calibrant.training.batch_sizes import prediction_batch_size, with_batches_that_fit
from calibrant.training.prediction_files import AnyPredictor, Floats, write_predictions
from calibrant.training.pretrained.feature_cache import FeatureCache
from calibrant.training.pretrained.frozen import trained_part
from calibrant.training.solving import SolvedPredictor


class Predictor:
    """The model in `folder`, ready to predict. With a frozen backbone, its inputs are features.

    `settings` holds each part's prediction settings, by the part's name.
    """

    passes = 1  # how often its last prediction put each sample through the backbone

    def __init__(
        self, folder: Path, settings: dict[str, dict[str, Any]], device: torch.device
    ) -> None:
        self.record = read_record(folder)
        self.device = device
        if device.type == "cpu":
            keep_freed_memory()
        method = Method.from_plan(self.record.plan.parts, len(self.record.classes))
        spec, self._preprocessing = trained_part(self.record)
        # Found now, because an export's own files can be imported only while it loads.
        modality = "features" if self.record.frozen else self.record.modality
        self._source_class = source_class(modality)
        self.model = method.build_model(spec, self._preprocessing)
        load_weights(folder, self.model, with_new_buffers=method.may_add_buffers)
        self.model.place(device)
        self.model.eval()
        self.predict = method.predictor(self.model, settings)
        recipe = self.record.plan.recipe
        pieces = recipe.get("accumulation", 1) * (self.record.processes or 1)
        in_training = max(1, recipe["batch_size"] // pieces)
        self.batch_size = prediction_batch_size(in_training, modality, device)

    def __call__(self, samples: Samples, with_features: bool = False) -> Predictions:
        # Seeded for each set, so that a method that samples does not depend on the other sets.
        torch.manual_seed(self.record.seed)
        return self.unseeded(samples, with_features)

    def unseeded(self, samples: Samples, with_features: bool) -> Predictions:
        """Predict from the present random state, for a caller that sets the seed itself."""
        work = partial(self._in_batches, samples, with_features)
        found, self.batch_size = with_batches_that_fit(work, self.batch_size)
        return found

    def _in_batches(self, samples: Samples, with_features: bool, size: int) -> Predictions:
        self.model.eval()  # A pass that ran out of memory may have left dropout on.
        outputs, features = [], []
        passes: list[torch.Tensor] = []  # what the backbone gave for the current batch
        with (
            torch.no_grad(),
            full_float32(self.device),
            self.model.backbone.register_forward_hook(lambda _, __, out: passes.append(out)),
        ):
            for batch in self._batches(samples, size):
                outputs.append(self.predict(batch.inputs))
                self.passes = max(1, sum(map(len, passes)) // len(batch.labels))
                if with_features:
                    # A method that makes one plain pass has computed the features already.
                    is_one_pass = len(passes) == 1 and len(passes[0]) == len(outputs[-1].logits)
                    found = passes[0] if is_one_pass else self._backbone_pass(batch.inputs)
                    features.append(found.float().cpu().numpy())
                passes.clear()
        fields: dict[str, Any] = dict(vars(outputs[0]))
        for name, value in fields.items():
            if isinstance(value, torch.Tensor):
                fields[name] = torch.cat([getattr(each, name) for each in outputs]).cpu().numpy()
        fields["features"] = np.concatenate(features) if features else None
        points = samples.inputs if samples.is_plane else None
        return Predictions(**fields, labels=samples.labels, points=points)

    def features(self, samples: Samples) -> NDArray[np.float32]:
        """The backbone's output, (n, width), without a prediction."""

        def in_batches(size: int) -> list[torch.Tensor]:
            return [self._backbone_pass(each.inputs).cpu() for each in self._batches(samples, size)]

        with torch.no_grad(), full_float32(self.device):
            found, self.batch_size = with_batches_that_fit(in_batches, self.batch_size)
        return torch.cat(found).float().numpy()

    def last_layer(self, width: int) -> tuple[Floats, Floats] | None:
        head = self.model.head
        if not isinstance(head, torch.nn.Linear) or head.in_features != width:
            return None
        bias = head.weight.new_zeros(len(head.weight)) if head.bias is None else head.bias
        return head.weight.detach().cpu().double().numpy(), bias.detach().cpu().double().numpy()

    def weight_norm(self) -> float | None:
        return weight_norm(self.model)

    def _batches(self, samples: Samples, size: int) -> Iterator[Batch]:
        source = self._source_class(samples, self._preprocessing, self.device)
        return source.in_order(size)

    def _backbone_pass(self, inputs: Any) -> torch.Tensor:
        # The random state is put back, so that asking for features changes no prediction.
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            features: torch.Tensor = self.model.backbone(inputs)
        return features


def open_predictor(
    folder: Path, settings: dict[str, dict[str, Any]], device: torch.device
) -> AnyPredictor:
    record = read_record(folder)
    if record.plan.solver:
        return SolvedPredictor(folder, record)
    return Predictor(folder, settings, device)


def save_predictions(
    model_folder: Path,
    settings: dict[str, dict[str, Any]],
    sets: Mapping[str, Samples | Path],
    device: torch.device,
    folder: Path,
    train: Path | None = None,
    shifted_features: bool = False,
) -> None:
    """`write_predictions` for a model that needs torch, for itself or for its frozen backbone."""
    record, predictor, embed = read_record(model_folder), None, None
    if not record.diverged:
        predictor = open_predictor(model_folder, settings, device)
        embed = FeatureCache.of_model(record, device).embed if record.frozen else None
    write_predictions(
        model_folder, predictor, settings, sets, folder, train, embed, shifted_features
    )


def weight_norm(model: torch.nn.Module) -> float | None:
    """The sum of the Frobenius norms of the linear and convolutional layers, if it is finite."""
    layers = (
        each for each in model.modules() if isinstance(each, torch.nn.Linear | torch.nn.Conv2d)
    )
    total = sum(layer.weight.detach().double().norm().item() for layer in layers)
    return total if math.isfinite(total) else None
