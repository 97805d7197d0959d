"""Reads the labelled data that is to renew an export, as the export's first data was read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.audit.marks import marks_of
from calibrant.analysis.imported_predictions import in_the_order_of_classes
from calibrant.data.duplicates import find_duplicates
from calibrant.data.groups import GroupColumnError
from calibrant.data.pictures import resized
from calibrant.data.reading import read_labelled
from calibrant.data.shifted_sets import with_classes
from calibrant.errors import CalibrantError
from calibrant.export.column_limits import ColumnLimits
from calibrant.export.description import Description
from calibrant.export.folder import read_preprocessing
from calibrant.export.loading import load_network
from calibrant.export.scoring import Scorer
from calibrant.export.values import column_kinds
from calibrant.io.class_matching import ClassIndex
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.prediction_file import PredictionFile, read_prediction_file
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.messages import summarize_names
from calibrant.posthoc.decisions import Flags, HeldOut, Marks, Outputs


@dataclass(frozen=True)
class NewData:
    """The export's raw predictions, and what `HeldOut` knows of their samples."""

    name: str
    raw: Predictions | TopLabels
    marks: Marks
    notes: list[str]
    samples: Samples | None = None  # None for a file of predictions
    is_wild: Flags | None = None
    copies: NDArray[np.int64] | None = None

    def outputs(self, scorer: Scorer) -> Outputs:
        return replace(scorer(self.raw), is_wild=self.is_wild)

    def held_out(self, scorer: Scorer, classes: list[str]) -> HeldOut:
        return HeldOut(
            self.outputs(scorer),
            self.name,
            marks=self.marks,
            copies=self.copies,
            times=self.samples.times if self.samples else None,
            follows_validation=False,
            has_classes=tuple(classes) != OUTCOMES,
        )


def read_new_data(
    path: Path, folder: Path, made: Description, label_column: str | None, with_features: bool
) -> NewData:
    """It must be called where the export's own code can be imported."""
    try:
        if made.predictions:
            file = _prediction_file(path, made, label_column)
            return NewData(path.name, file.content, marks_of(file), file.notes)
        preprocessing = read_preprocessing(folder, made)
        samples = _samples(path, made, preprocessing, label_column)
    except GroupColumnError as error:
        raise CalibrantError(
            f"--certify-on: {path} must give each sample's {made.origin.reading['group_column']} "
            "as the model's first data did, since one sample of each group certifies."
        ) from error
    except CalibrantError as error:
        message = str(error).replace("data.label_column: ", "--label-column ")
        raise CalibrantError(f"--certify-on: {message}") from error
    raw = load_network(folder, made, None).predictor(with_features)(samples)
    is_wild = None
    if columns := preprocessing.get("columns"):
        is_wild = ColumnLimits.load(columns, made.limits or {}).is_wild(samples)
    copies = None if made.origin.independent else find_duplicates(samples, []).groups
    marks, name = Marks(groups=samples.groups), path.resolve().name
    return NewData(name, raw, marks, list(samples.notes), samples, is_wild, copies)


def _samples(
    path: Path, made: Description, preprocessing: dict[str, Any], label_column: str | None
) -> Samples:
    options: dict[str, Any] = made.origin.reading | {"modality": made.modality}
    options |= {"time_column": made.origin.time_column, "independent": made.origin.independent}
    if label_column:
        options["label_column"] = label_column
    if "columns" in preprocessing:
        options["columns"] = column_kinds(preprocessing["columns"])
    if made.modality == "image":
        options["shape"] = tuple(preprocessing["shape"])
    samples = read_labelled("", path.absolute(), "data", certifies=True, **options)
    samples = with_classes(samples, tuple(made.classes), "write those names instead")
    if samples.modality != made.modality:
        raise CalibrantError(f"{path} holds {samples.modality}s, and the model reads other inputs.")
    if made.modality == "image":
        return replace(samples, inputs=resized(samples.inputs, options["shape"]))
    if made.modality == "point" and "columns" not in preprocessing:
        width = len(preprocessing["mean"])
        if samples.inputs.shape[1:] != (width,):
            raise CalibrantError(f"{path} holds no vectors of {width} numbers.")
    return samples


def _prediction_file(path: Path, made: Description, label_column: str | None) -> PredictionFile:
    form, classes = made.predictions, tuple(made.classes)
    assert form is not None
    keys = form.reading
    declared = Declared(
        label_column or keys.label_column, keys.score_columns, keys.predicted_column
    )
    file = read_prediction_file(path, None, keys.kind, "--label-column", declared, is_optional=True)
    content = file.content
    kind = "top_labels" if isinstance(content, TopLabels) else content.kind
    is_same_kind = (kind, file.has_flags_only) == (form.kind, classes == OUTCOMES)
    if not is_same_kind or file.as_probabilities != form.as_probabilities:
        raise CalibrantError(
            f"{path} holds {file.taken_for}, and the model's first file did not. Give the model's "
            "own predictions with their labels, as at first, and not the output of `predict`."
        )
    if not isinstance(content, TopLabels):
        return in_the_order_of_classes(file, keys, classes)
    index = ClassIndex(classes)
    if unknown := index.unknown(file.classes):
        raise CalibrantError(
            f"{path} has the classes {summarize_names(unknown)}, which the model's first file did "
            "not. Save a new export of it with `calibrant audit --save`."
        )
    ours = np.array([index.find(name) for name in file.classes])
    moved = TopLabels(
        content.confidence, ours[content.predicted], ours[content.labels], len(classes)
    )
    return replace(file, content=moved, classes=classes)
