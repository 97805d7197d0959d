"""An exported model, from raw inputs to calibrated probabilities and a status.

`api.load_export` returns it, and `calibrant predict` prints its answers. It works on some inputs at
a time, and an unreadable input gets a status of its own and does not stop the others.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from calibrant.data.sources.records import Record
from calibrant.errors import CalibrantError
from calibrant.export import values
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.description import Description
from calibrant.export.folder import read_description, reading_an_export
from calibrant.export.frames import Frame
from calibrant.export.loading import load_network
from calibrant.export.own_code import own_code
from calibrant.export.scoring import Scorer
from calibrant.export.table_pieces import TablePiece
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import CHARACTERS_A_TOKEN, Samples
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.posthoc.decisions import ANSWER, UNREADABLE
from calibrant.posthoc.decisions.conformal import Sets

INPUTS_AT_A_TIME = 1024
BYTES_AT_A_TIME = 16 << 20  # of images


@dataclass(frozen=True)
class Answers:
    """The answers to N inputs. `probabilities` is (N, K), in the order of the model's `classes`.

    `errors` says why an input is unreadable. Its numbers are then NaN. Each of `sets` begins with
    its likeliest class, and is None where the export has none. `causes` names the cells that made
    a table's row unfamiliar.
    """

    labels: list[str]
    confidence: NDArray[np.float64]
    abstain: NDArray[np.bool_]
    probabilities: NDArray[np.float64]
    status: list[str] = field(default_factory=list)
    sets: list[list[str] | None] = field(default_factory=list)
    errors: list[str | None] = field(default_factory=list)
    causes: list[list[str]] = field(default_factory=list)


class ExportedModel:
    @reading_an_export()
    def __init__(
        self,
        folder: Path,
        device: str | None,
        trust_code: bool,
        described: Description | None = None,
    ) -> None:
        """`described` is the folder's description, if the caller has read it already."""
        described = described or read_description(folder)
        self.classes: list[str] = described.classes
        self.temperature: float = described.temperature
        self.threshold: float = described.rule.threshold
        self.modality: str = described.modality
        self._rule = described.rule
        self.promises = [each.sentence(self.classes) for each in self._rule.promises]
        self.has_sets = self._rule.first(Sets) is not None
        self._limits: ColumnLimits | None = None
        self._form = described.predictions
        with own_code(folder, described.own_code, trust_code):
            self._scorer = Scorer.load(folder, described)
            if not self._form:
                self._network = load_network(folder, described, device)
                if columns := self._network.record.preprocessing.get("columns"):
                    self._limits = ColumnLimits.load(columns, described.limits or {})

    def predict(self, inputs: Iterable[Any]) -> Answers:
        """Answer texts, feature vectors, a table's rows, or images (paths, PIL images, arrays)."""
        pieces = [self._unread([]), *self.stream(inputs)]
        joined: dict[str, Any] = {}
        for name, empty in vars(pieces[0]).items():
            parts = [getattr(piece, name) for piece in pieces]
            if isinstance(empty, list):
                joined[name] = list(chain.from_iterable(parts))
            else:
                joined[name] = np.concatenate(parts)
        return Answers(**joined)

    def stream(self, inputs: Iterable[Any]) -> Iterator[Answers]:
        """Yield `predict`'s answers for some inputs at a time, so that memory stays bounded."""
        if hasattr(inputs, "columns"):
            inputs = self._of_a_frame(Frame(inputs))
        if self._is_one_input(inputs):
            raise CalibrantError("predict takes a list of inputs. Put a single one in brackets.")
        numbered, size, predictor = enumerate(inputs), INPUTS_AT_A_TIME, None
        if not self._form:
            pixels = math.prod(self._network.record.preprocessing.get("shape", ()))
            batch = self._network.members[0].batch_size
            size = batch * math.ceil(min(size, BYTES_AT_A_TIME / pixels) / batch)
            predictor = self._network.predictor(self._scorer.needs_features)
        if self.modality == "text":
            longest = CHARACTERS_A_TOKEN * self._network.record.preprocessing["max_tokens"]
            numbered = enumerate(
                each[:longest] if isinstance(each, str) else each for each in inputs
            )
        while given := dict(islice(numbered, size)):
            yield self._answers(given, predictor)

    def _is_one_input(self, inputs: object) -> bool:
        if isinstance(inputs, np.ndarray) and self.modality == "image":
            # (height, width), or (height, width, channels).
            return inputs.ndim == 2 or inputs.shape[2:] in ((1,), (3,), (4,))
        return isinstance(inputs, str | bytes | os.PathLike | Image.Image | Mapping)

    def _of_a_frame(self, frame: Frame) -> Iterable[Any]:
        if self._form and tuple(self.classes) == OUTCOMES:
            return frame.confidences(self._form)
        if self._form and self._form.has_top_labels:
            return frame.top_labels(self._form)
        if self._form:
            return frame.scores(self._form, self.classes)
        if self.modality == "point":
            return frame.records() if self._limits else frame.rows()
        return frame.samples(self.modality)

    def _answers(
        self, given: values.Values, predictor: Callable[[Samples], Predictions] | None
    ) -> Answers:
        """Answer some inputs, which `given` has by their numbers. One may be a reader's error."""
        errors = {at: each for at, each in given.items() if isinstance(each, CalibrantError)}
        readable = {at: each for at, each in given.items() if at not in errors}
        raw: Predictions | TopLabels | None = None
        samples, names = None, self.classes
        if readable and predictor:
            samples, unreadable = self._samples(readable)
            errors |= unreadable
            raw = predictor(samples) if len(samples) else None
        elif readable and self._form and self._form.has_top_labels:
            raw, names = values.as_top_labels(readable, self.classes)
        elif readable and self._form:
            raw = values.as_predictions(readable, self._form, len(names))
        causes = [str(errors[at]) if at in errors else None for at in given]
        return self._filled(self._unread(causes), raw, samples, names)

    def of_table(self, records: Iterable[Record]) -> Iterator[tuple[list[str], Answers]]:
        """Yield the places and answers of each `TablePiece`. A record may hold a file's error."""
        predictor = self._network.predictor(self._scorer.needs_features)
        for record in records:
            if isinstance(record.value, CalibrantError):
                yield [record.place], self._unread([str(record.value)])
                continue
            piece: TablePiece = record.value
            errors: list[str | None] = [None] * len(piece.places)
            for row, fault in piece.faults.items():
                errors[row] = str(fault)
            raw = predictor(piece.samples) if len(piece.samples) else None
            yield piece.places, self._filled(self._unread(errors), raw, piece.samples, self.classes)

    def _filled(
        self,
        answers: Answers,
        raw: Predictions | TopLabels | None,
        samples: Samples | None,
        names: list[str],
    ) -> Answers:
        """Fill in the answers that have no error, from the predictions for just those inputs."""
        if raw is None:
            return answers
        rows = [row for row, error in enumerate(answers.errors) if error is None]
        found = self._scorer(raw)
        wild = self._limits.wild_cells(samples) if self._limits and samples else {}
        if wild:
            found = replace(found, is_wild=np.any([*wild.values()], axis=0))
        for cause, flags in wild.items():
            for at in np.flatnonzero(flags).tolist():
                answers.causes[rows[at]].append(cause)
        statuses, sets = self._rule.statuses(found), self._rule.sets(found)
        places = np.array(rows)
        answers.confidence[places], answers.abstain[places] = found.confidence, statuses != ANSWER
        answers.probabilities[places] = found.probabilities
        for row, label, status in zip(
            rows, found.predicted.tolist(), statuses.tolist(), strict=True
        ):
            answers.labels[row], answers.status[row] = names[label], status
        if sets is not None:
            for row, chances, members in zip(rows, found.probabilities, sets, strict=True):
                likeliest = np.argsort(-chances, kind="stable")
                answers.sets[row] = [names[each] for each in likeliest[members[likeliest]]]
        return answers

    def _unread(self, errors: list[str | None]) -> Answers:
        """Answers in which every input is unreadable, for the readable ones to be filled in."""
        size = len(errors)
        width = 0 if self._form and self._form.has_top_labels else len(self.classes)
        return Answers(
            labels=[UNREADABLE] * size,
            confidence=np.full(size, np.nan),
            abstain=np.ones(size, bool),
            probabilities=np.full((size, width), np.nan),
            status=[UNREADABLE] * size,
            sets=[None] * size,
            errors=errors,
            causes=[[] for _ in errors],
        )

    def _samples(self, given: values.Values) -> tuple[Samples, values.Faults]:
        preprocessing = self._network.record.preprocessing
        if self.modality == "image":
            return values.as_images(given, tuple(preprocessing["shape"]))
        if self.modality == "text":
            return values.as_texts(given)
        if "columns" in preprocessing:
            return values.as_table(given, preprocessing["columns"]), {}
        return values.as_points(given, len(preprocessing["mean"])), {}
