"""Imports a model's saved predictions as a row of a study.

The files are read as `audit` reads them, and are then put in the order of the study's own classes
and samples, so that the row can be compared with the trained ones sample by sample.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibrant.analysis.audit.marks import marks_of
from calibrant.data.splits import at_most, hold_out
from calibrant.errors import CalibrantError
from calibrant.io.class_matching import are_positions
from calibrant.io.output_order import output_order
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.prediction_file import PredictionFile, read_prediction_file
from calibrant.io.predictions.questions import OptionError
from calibrant.io.row_matching import label_mismatch, rows_by_path
from calibrant.io.storage.files import write_json
from calibrant.io.storage.import_plans import SavedPlan
from calibrant.io.storage.layout import MARKS, TRAINING_RECORD, ood_set
from calibrant.io.storage.prediction_form import PredictionForm, ReadingKeys
from calibrant.io.storage.prediction_record import PREDICTIONS
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.posthoc.decisions import Marks


def import_predictions(plan: SavedPlan, seed: int, data: Path, folder: Path) -> None:
    """Write into `folder` what `predict` would. `data` is the study's folder of that name."""
    entry, reading = plan.saved, plan.saved.reading
    raw = Samples.load(data / "raw/test.npz")
    # The same cuts as `split` makes, on the samples' positions.
    test, _ = hold_out(replace(raw, inputs=np.arange(len(raw))), plan.held_out_classes)
    test = at_most(test, plan.test_samples)

    paths = {"validation": entry.validation, "test": entry.test}
    paths |= {ood_set(name): path for name, path in entry.ood.items()}
    files: dict[str, PredictionFile] = {}
    for stem, path in paths.items():
        # Without labels, the names alone may not show the scores, so the test file's are used.
        like = None if stem in ("validation", "test") else files["test"]
        files[stem] = _read(Path(path), reading, test.classes, like)
    for stem, file in files.items():
        scores = scores_of(file)
        if stem == "test":
            rows = _test_rows(test, len(raw), file)
            scores = scores.take(rows)
            marks_of(file, files["validation"]).take(rows).save(folder / MARKS)
        elif stem != "validation":
            _require_size(file, len(file), len(Samples.load(data / f"split/{stem}.npz")), stem)
        scores.save(folder / f"{stem}.npz")
    _require_one_kind(files.values())

    test_file = files["test"]
    notes = [note for file in files.values() for note in file.notes]
    form = PredictionForm(
        reading, test_file.as_probabilities, scores_of(test_file).kind, test_file.score_titles
    )
    imported = {
        "from": plan.outside,
        "notes": [f"{plan.run} is imported from saved {test_file.taken_for}.", *notes],
        "sets": list(files),
        **asdict(form),
    }
    record = {
        "plan": {"run": plan.run, "code": {}},
        "seed": seed,
        "classes": list(test.classes),
        "modality": PREDICTIONS,
        "imported": imported,
        "diverged": None,
        "prediction": {},
    }
    write_json(folder / TRAINING_RECORD, record)


def read_labelled(
    path: Path, form: PredictionForm, classes: tuple[str, ...]
) -> tuple[Predictions, Marks, list[str]]:
    """Read the file of `--certify-on` as the study read the model's first files.

    Returns its predictions, the rows that cannot certify, and the notes on how it was read.
    """
    file = _read(path, form.reading, classes)
    scores = scores_of(file)
    if scores.kind != form.kind:
        raise CalibrantError(f"{path} holds {file.taken_for}, and the study's files did not.")
    return scores, marks_of(file), file.notes


def in_the_order_of_classes(
    file: PredictionFile, reading: ReadingKeys, classes: tuple[str, ...]
) -> PredictionFile:
    """Match a file's columns to `classes` by name. Numbered ones may have declared names."""
    width = scores_of(file).logits.shape[1]
    names = reading.classes if reading.classes and are_positions(file.classes) else file.classes
    try:
        order = output_order(names, width, classes)
    except CalibrantError as error:
        raise CalibrantError(f"{file.path}: {error}") from error
    return file.with_class_order(order, classes)


def scores_of(file: PredictionFile) -> Predictions:
    if not isinstance(file.content, Predictions):
        raise CalibrantError(f"{file.path} has no score for every class, which calibrators need.")
    return file.content


def _read(
    path: Path, reading: ReadingKeys, classes: tuple[str, ...], like: PredictionFile | None = None
) -> PredictionFile:
    """Read a labelled file, or one without labels that has the columns of `like`."""
    declared, is_labelled = Declared(reading.label_column, reading.score_columns), like is None
    if like and not like.columns.is_by_position:
        declared = like.columns
    option = "--labels" if is_labelled else None
    try:
        file = read_prediction_file(
            path, None, reading.kind, option, declared, is_optional=not is_labelled
        )
    except OptionError as error:
        raise CalibrantError(error.in_keys) from error
    return in_the_order_of_classes(file, reading, classes)


def _test_rows(test: Samples, uncut_size: int, file: PredictionFile) -> NDArray[np.intp]:
    """Return the file's row for each test sample.

    `test.inputs` are the samples' positions in the uncut test split, which the file may cover too.
    """
    rows = _rows_by_file_name(test, file)
    if rows is None:
        rows = test.inputs if len(file) == uncut_size else np.arange(len(file))
    _require_size(file, len(rows), len(test), "test")
    ours, theirs = test.known_labels, scores_of(file).known_labels[rows]
    if mismatch := label_mismatch(ours, theirs):
        row, cause = mismatch.row, "another order" if mismatch.is_reordered else "other labels"
        sample = f"sample {row + 1:,}" if test.names is None else test.names[row]
        raise CalibrantError(
            f"{file.path} has {cause} than the study's test set: {sample} is "
            f"{test.classes[ours[row]]!r} there, and {test.classes[theirs[row]]!r} in the file. "
            "Keep the test set's order, or name each image in a column `file`. If the model "
            "numbers the classes differently, list them in its order under `classes`."
        )
    return rows


def _rows_by_file_name(test: Samples, file: PredictionFile) -> NDArray[np.intp] | None:
    if test.names is None:
        return None
    for ids in file.ids.values():
        rows = rows_by_path(list(test.names), ids)
        if rows is not None:
            return rows
    return None


def _require_size(file: PredictionFile, found: int, expected: int, stem: str) -> None:
    if found != expected:
        raise CalibrantError(
            f"{file.path} has {found:,} samples, and the study's set {stem} {expected:,}. "
            f"Rows are compared on the same samples, which are in data/split/{stem}.npz."
        )


def _require_one_kind(files: Iterable[PredictionFile]) -> None:
    examples = {file.taken_for: file.path for file in files}
    if len(examples) > 1:
        kinds = ", and ".join(f"{path} {kind}" for kind, path in examples.items())
        raise CalibrantError(f"its files must hold the same kind of number, but hold: {kinds}.")
