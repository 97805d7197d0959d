"""Saves a model's predictions on each set, for the later stages. This file needs no torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.files import read_json, write_arrays, write_json
from calibrant.io.storage.layout import (
    MODEL_RECORD,
    NEARNESS,
    TRAINING_RECORD,
    features_file,
    shift_set,
)
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.training import nearness

MOST_TRAINING_FEATURES = 100_000
Embed = Callable[[Samples, str], Samples]  # from a named set to a frozen backbone's features


class AnyPredictor(Protocol):
    """A saved network or solved model. With a frozen backbone, its inputs are features."""

    record: ModelRecord

    @property
    def batch_size(self) -> int: ...

    def __call__(self, samples: Samples, with_features: bool = False) -> Predictions: ...

    def unseeded(self, samples: Samples, with_features: bool) -> Predictions: ...

    def features(self, samples: Samples) -> NDArray[np.float32]: ...

    def weight_norm(self) -> float | None: ...


def write_predictions(
    model_folder: Path,
    predictor: AnyPredictor | None,
    settings: dict[str, dict[str, Any]],
    sets: Mapping[str, Samples | Path],
    folder: Path,
    train: Path | None = None,
    embed: Embed | None = None,
) -> None:
    """Write a file for each set, and the model's record. A diverged model has no `predictor`.

    If the training set is among them, features are saved too, for the OOD detectors. A set that is
    given as a file is in memory only during its turn. With `train`, it also saves how near to
    that set the validation and test samples lie.
    """
    # A copy of model.json as it is stored: `export` compares the two to find stale results.
    stored = read_json(model_folder / MODEL_RECORD)
    if predictor:
        stored["weight_norm"] = predictor.weight_norm()
        stored["diverged"] = _save_sets(predictor, sets, folder, train, embed)
    # The preprocessing may hold a whole tokenizer, and no later stage reads it.
    del stored["preprocessing"]
    stored["prediction"] = settings
    write_json(folder / TRAINING_RECORD, stored)


def _save_sets(
    predictor: AnyPredictor,
    sets: Mapping[str, Samples | Path],
    folder: Path,
    train: Path | None,
    embed: Embed | None,
) -> str | None:
    """Write the sets' files. If any logits are not finite, leave none and return the cause."""

    def inputs_of(name: str, given: Samples | Path) -> Samples:
        samples = Samples.load(given) if isinstance(given, Path) else given
        return embed(samples, name) if embed else samples

    train_features = None
    if train:
        samples = inputs_of("train", train)
        train_features = predictor.features(samples.take(nearness.training_rows(len(samples))))
    distances = {}
    for name, given in sets.items():
        samples = inputs_of(name, given)
        if name == "train":
            samples = enough(samples)
        saves_features = "train" in sets and not name.startswith(shift_set(""))
        saves_distances = train is not None and name in ("validation", "test")
        found = predictor(samples, with_features=saves_features or saves_distances)
        if not np.isfinite(found.logits).all():
            for file in folder.rglob("*.npz"):
                file.unlink()
            return f"after training, the logits on {name} were not finite"
        found.save(folder / f"{name}.npz")
        if saves_features:
            write_arrays(features_file(folder, name), {"features": found.features})
        if saves_distances and train_features is not None and found.features is not None:
            distances[name] = nearness.distances(train_features, found.features)
            write_arrays(folder / NEARNESS, distances)
    return None


def enough(train: Samples) -> Samples:
    """At most MOST_TRAINING_FEATURES random samples, spread over the classes evenly."""
    if len(train) <= MOST_TRAINING_FEATURES:
        return train
    shuffled = np.random.RandomState(0).permutation(len(train))
    by_class = shuffled[train.known_labels[shuffled].argsort(kind="stable")]
    labels = train.known_labels[by_class]
    # A sample's turn is its position within its own class.
    turns = np.arange(len(train)) - np.searchsorted(labels, labels)
    return train.take(np.sort(by_class[turns.argsort(kind="stable")[:MOST_TRAINING_FEATURES]]))
