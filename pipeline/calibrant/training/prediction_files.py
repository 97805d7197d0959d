"""Saves a model's predictions on each set, for the later stages. This file needs no torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.files import read_json, write_arrays, write_json
from calibrant.io.storage.layout import (
    HEAD,
    MODEL_RECORD,
    NEARNESS,
    TRAINING_RECORD,
    features_file,
    shift_set,
)
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.predictions import Head, Predictions
from calibrant.io.storage.samples import Samples
from calibrant.training import nearness

MOST_TRAINING_FEATURES = 100_000
SAMPLES_TO_TRY_A_HEAD = 16
HEAD_TOLERANCE = 1e-3  # of the largest logit
Floats = NDArray[np.float64]
Embed = Callable[[Samples, str], Samples]  # from a named set to a frozen backbone's features


class AnyPredictor(Protocol):
    """A saved network or solved model. With a frozen backbone, its inputs are features."""

    record: ModelRecord
    passes: int

    @property
    def batch_size(self) -> int: ...

    def __call__(self, samples: Samples, with_features: bool = False) -> Predictions: ...

    def unseeded(self, samples: Samples, with_features: bool) -> Predictions: ...

    def features(self, samples: Samples) -> NDArray[np.float32]: ...

    def last_layer(self, width: int) -> tuple[Floats, Floats] | None:
        """The weights (K, width) and biases that may give its logits. `linear_head` checks that."""

    def weight_norm(self) -> float | None: ...


def write_predictions(
    model_folder: Path,
    predictor: AnyPredictor | None,
    settings: dict[str, dict[str, Any]],
    sets: Mapping[str, Samples | Path],
    folder: Path,
    train: Path | None = None,
    embed: Embed | None = None,
    shifted_features: bool = False,
) -> None:
    """Write a file for each set, and the model's record. A diverged model has no `predictor`.

    If the training set is among them, the features and the head are saved too, for detectors and
    calibrators. Those of the shifted sets need `shifted_features`. A set that is given as a file is
    in memory only during its turn. With `train`, it also saves how near to that set the validation
    and test samples lie.
    """
    # A copy of model.json as it is stored: `export` compares the two to find stale results.
    stored = read_json(model_folder / MODEL_RECORD)
    if predictor:
        stored["weight_norm"] = predictor.weight_norm()
        stored["diverged"] = _save_sets(predictor, sets, folder, train, embed, shifted_features)
        stored["passes"] = predictor.passes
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
    shifted_features: bool,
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
            if head := linear_head(predictor, samples):
                write_arrays(folder / HEAD, vars(head))
            samples = enough(samples)
        is_shifted = name.startswith(shift_set(""))
        saves_features = "train" in sets and (shifted_features or not is_shifted)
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


def linear_head(predictor: AnyPredictor, train: Samples) -> Head | None:
    """The model's last layer, if its logits are that layer's output. A mean of passes is not."""
    found = predictor(train.take(np.arange(min(len(train), SAMPLES_TO_TRY_A_HEAD))), True)
    assert found.features is not None
    layer = predictor.last_layer(found.features.shape[1])
    if layer is None or found.kind != "logits" or found.variance is not None:
        return None
    head = Head(*layer, trained_on=len(train))
    gap = np.abs(head.logits(found.features) - found.logits).max()
    return head if gap <= HEAD_TOLERANCE * np.abs(found.logits).max() else None


def enough(train: Samples, most: int | None = None) -> Samples:
    """At most so many random samples, spread over the classes evenly."""
    most = most or MOST_TRAINING_FEATURES
    if len(train) <= most:
        return train
    shuffled = np.random.RandomState(0).permutation(len(train))
    by_class = shuffled[train.known_labels[shuffled].argsort(kind="stable")]
    labels = train.known_labels[by_class]
    # A sample's turn is its position within its own class.
    turns = np.arange(len(train)) - np.searchsorted(labels, labels)
    return train.take(np.sort(by_class[turns.argsort(kind="stable")[:most]]))
