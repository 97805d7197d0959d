"""An exported model, from raw inputs to calibrated probabilities."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from calibrant.data.pictures import Picture, decoded
from calibrant.data.sources.records import ReadOptions, Record, TableRow
from calibrant.data.sources.table_rows import as_array
from calibrant.errors import CalibrantError
from calibrant.export.own_code import own_code
from calibrant.export.writing import PREDICTIONS, STATE, read_description, reading_an_export
from calibrant.inference.prediction import Predictor
from calibrant.metrics.scored_set import ScoredSet
from calibrant.posthoc.calibrators import Fitted, find_calibrator
from calibrant.posthoc.decisions.abstention import certainty
from calibrant.posthoc.ensemble import pool
from calibrant.posthoc.mean_field import mean_field
from calibrant.pretrained.frozen import FrozenBackbone
from calibrant.runtime.devices import detect_device
from calibrant.storage.files import read_arrays
from calibrant.storage.predictions import Predictions, seed_folder
from calibrant.storage.samples import Samples


@dataclass(frozen=True)
class Answers:
    """For N inputs: `probabilities` is (N, K), in the order of the model's `classes`."""

    labels: list[str]
    confidence: NDArray[np.float64]
    abstain: NDArray[np.bool_]
    probabilities: NDArray[np.float64]


class ExportedModel:
    @reading_an_export()
    def __init__(self, folder: Path, device: str | None, trust_code: bool) -> None:
        described = read_description(folder)
        self.classes: list[str] = described["classes"]
        self.temperature: float = described["temperature"]
        self.threshold: float = described["threshold"]
        self.modality: str = described["modality"]
        self._device = detect_device(device)
        self._factors = [member["factor"] for member in described["members"]]
        with own_code(folder, described["own_code"], trust_code), self._own_random_state():
            self._calibrator = _calibrator(folder, described)
            self._saved: dict[str, Any] | None = described.get(PREDICTIONS)
            if self._saved:
                return
            self._members = [
                Predictor(
                    seed_folder(folder, member["seed"]), described["prediction"], self._device
                )
                for member in described["members"]
            ]
            record = self._members[0].record
            self._preprocessing, self._frozen = record["preprocessing"], None
            if "frozen" in record:
                spec = record["plan"]["model"]
                self._frozen = FrozenBackbone(spec, self._preprocessing, folder, self._device)

    def predict(self, inputs: Iterable[Any]) -> Answers:
        """Texts, feature vectors, a table's rows, or images as paths, PIL images or arrays."""
        inputs = inputs.to_dict("records") if hasattr(inputs, "to_dict") else inputs
        shape = inputs.shape if isinstance(inputs, np.ndarray) and self.modality == "image" else ()
        one_image = len(shape) == 2 or shape[2:] in ((1,), (3,), (4,))
        if one_image or isinstance(inputs, str | bytes | os.PathLike | Image.Image | Mapping):
            raise CalibrantError("predict takes a list of inputs. Put a single one in brackets.")
        values = list(inputs)
        if not values:
            return Answers([], np.empty(0), np.empty(0, bool), np.empty((0, len(self.classes))))
        raw = _saved(values, self._saved, len(self.classes)) if self._saved else self._raw(values)
        scored = ScoredSet(self._calibrator(raw) if self._calibrator else raw)
        return Answers(
            [self.classes[index] for index in scored.predicted],
            scored.confidence,
            ~(certainty(raw, scored.confidence) >= self.threshold),
            np.exp(scored.log_probabilities),
        )

    def _raw(self, values: list[Any]) -> Predictions:
        samples = self._samples(values)
        samples = self._frozen.embed(samples) if self._frozen else samples
        with self._own_random_state():
            members = [
                mean_field(member(samples), factor)
                for member, factor in zip(self._members, self._factors, strict=True)
            ]
        return pool(members) if len(members) > 1 else members[0]

    def _own_random_state(self) -> Any:
        return torch.random.fork_rng(devices=[self._device] * (self._device.type == "cuda"))

    def _samples(self, values: list[Any]) -> Samples:
        if self.modality == "image":
            pictures = [_picture(value, f"input {row}") for row, value in enumerate(values)]
            images = decoded(pictures, tuple(self._preprocessing["shape"]))
            return Samples(images.in_memory_if_small())
        if "columns" in self._preprocessing:
            return _table(values, self._preprocessing["columns"])
        width = len(self._preprocessing.get("mean", ()))
        for row, value in enumerate(values):
            if self.modality == "text" and not isinstance(value, str):
                raise CalibrantError(f"input {row} is no text, and the model reads texts.")
            if self.modality == "point" and not (
                np.shape(value) == (width,) and np.isfinite(value).all()
            ):
                raise CalibrantError(f"input {row} is no vector of {width} finite numbers.")
        if self.modality == "text":
            return Samples.of_texts(values)
        return Samples(np.array(values, dtype=np.float32), modality="point")


def _calibrator(folder: Path, described: dict[str, Any]) -> Fitted | None:
    if "calibrator" not in described:
        # Format 1 has a temperature alone.
        name, state = "ts", {"temperature": described["temperature"]}
    elif name := described["calibrator"]:
        state = read_arrays(folder / STATE)
    else:
        return None
    return Fitted(name, find_calibrator(name), {key: np.asarray(v) for key, v in state.items()})


def _saved(rows: list[Any], saved: dict[str, Any], classes: int) -> Predictions:
    """Of a model that the study knew by its predictions alone, and of the same kind as those."""
    wanted = "probabilities" if saved["as_probabilities"] else "logits"
    for at, row in enumerate(map(np.asarray, rows)):
        fits = row.shape == (classes,) and row.dtype.kind in "iuf" and np.isfinite(row.max())
        if not fits or (saved["as_probabilities"] and not row.min() >= 0 < row.max() <= 1):
            raise CalibrantError(f"input {at} is no vector of {classes} {wanted}.")
    values: Any = np.array(rows, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return Predictions(np.log(values) if saved["as_probabilities"] else values, saved["kind"])


def _table(rows: list[Any], fitted: dict[str, Any]) -> Samples:
    records, headers = [], dict[tuple[str, ...], tuple[str, ...]]()
    for at, row in enumerate(rows):
        if isinstance(row, Mapping):
            titles = tuple(map(str, row))
            row = Record(
                f"input {at}", TableRow(headers.setdefault(titles, titles), [*row.values()])
            )
        if not (isinstance(row, Record) and isinstance(row.value, TableRow)):
            raise CalibrantError(
                f"input {at} is no mapping from the columns' names to their cells."
            )
        records.append(row)
    kinds = {name: each.get("categories") for name, each in fitted.items()}
    return as_array(records, ReadOptions(key="", columns=kinds))


def _picture(value: Any, place: str) -> Picture:
    if isinstance(value, Picture):
        return value
    if isinstance(value, str | os.PathLike):
        return Picture.of(str(value), os.fspath(value))
    if isinstance(value, Image.Image):
        return Picture(place, lambda: value, (value.height, value.width, 3))
    pixels = np.atleast_3d(value)
    if np.ndim(value) not in (2, 3) or pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3, 4):
        raise CalibrantError(
            f"{place} is no image. Give a path, a PIL image, or a uint8 array of shape (height, "
            "width) or (height, width, channels)."
        )
    return Picture(place, lambda: pixels, pixels.shape)
