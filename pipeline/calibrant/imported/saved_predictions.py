"""Saved predictions, read as `audit` reads them and lined up with the study's own samples."""

from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.marks import marks_of
from calibrant.audit.prediction_file import PredictionFile, read_prediction_file
from calibrant.audit.readings import Declared
from calibrant.data.splits import at_most, hold_out
from calibrant.errors import CalibrantError
from calibrant.imported.classes import are_positions, output_order
from calibrant.posthoc.decisions._held_out import Marks
from calibrant.storage.files import write_json
from calibrant.storage.predictions import MARKS, TRAINING_RECORD, Predictions, ood_set
from calibrant.storage.samples import Samples


def import_predictions(plan: dict[str, Any], seed: int, data: Path, folder: Path) -> None:
    """`data` is the study's folder of that name."""
    raw = Samples.load(data / "raw/test.npz")
    # The same cuts as `split` makes, on the samples' positions.
    test, _ = hold_out(replace(raw, inputs=np.arange(len(raw))), plan["cut"]["held_out_classes"])
    test, notes = at_most(test, plan["cut"]["test_samples"]), []
    files = {"validation": plan["validation"], "test": plan["test"]}
    files |= {ood_set(name): file for name, file in plan["ood"].items()}
    taken_for: dict[str, str] = {}
    validation = None
    for stem, name in files.items():
        file, found = _read_scores(Path(name), plan, test.classes, stem in ("validation", "test"))
        if stem == "test":
            rows = _in_the_order_of(test, len(raw), file, found)
            found, titles = found.take(rows), _score_titles(file, plan, test.classes)
            marks_of(file, validation).take(rows).save(folder / MARKS)
        elif stem == "validation":
            validation = file
        else:
            _require_size(file, found, len(Samples.load(data / f"split/{stem}.npz")), stem)
        found.save(folder / f"{stem}.npz")
        notes += file.notes
        taken_for[file.taken_for] = name
    if len(taken_for) > 1:
        kinds = ", and ".join(f"{name} {kind}" for kind, name in taken_for.items())
        raise CalibrantError(f"its files must hold the same kind of number, but hold: {kinds}.")
    imported = {
        "from": plan["outside"],
        "notes": [f"{plan['run']} is imported from saved {file.taken_for}.", *notes],
        "sets": list(files),
        "reading": {k: plan[k] for k in ("kind", "label_column", "score_columns", "classes")},
        "as_probabilities": file.taken_for.startswith("probabilities"),
        "kind": found.kind,
        "score_titles": titles,
    }
    record = {"plan": {"run": plan["run"], "code": {}}, "seed": seed, "classes": list(test.classes)}
    record |= {"modality": "predictions", "imported": imported, "diverged": None, "prediction": {}}
    write_json(folder / TRAINING_RECORD, record)


def read_labelled(
    path: Path, saved: dict[str, Any], classes: tuple[str, ...]
) -> tuple[Predictions, Marks, list[str]]:
    """Further predictions of the same model, read as the study read the first ones."""
    file, scores = _read_scores(path, saved["reading"], classes, is_labelled=True)
    if scores.kind != saved["kind"]:
        raise CalibrantError(f"{path} holds {file.taken_for}, and the study's files did not.")
    return scores, marks_of(file), file.notes


def _read_scores(
    path: Path, reading: dict[str, Any], classes: tuple[str, ...], is_labelled: bool
) -> tuple[PredictionFile, Predictions]:
    """The predictions have their columns in the order of `classes`."""
    declared = Declared(reading["label_column"], reading["score_columns"])
    option = "--labels" if is_labelled else None
    try:
        file = read_prediction_file(path, None, reading["kind"], option, declared, not is_labelled)
    except CalibrantError as error:
        raise CalibrantError(_in_keys(str(error))) from error
    return file, in_the_classes_order(file, reading, classes)


def in_the_classes_order(
    file: PredictionFile, reading: dict[str, Any], classes: tuple[str, ...]
) -> Predictions:
    if not isinstance(found := file.content, Predictions):
        raise CalibrantError(f"{file.path} has no score for every class, which calibrators need.")
    order = _order(file, reading, classes)
    labels = None if found.labels is None else np.argsort(order)[found.labels]
    return replace(found, logits=found.logits[:, order], labels=labels)


def _order(file: PredictionFile, reading: dict[str, Any], classes: tuple[str, ...]) -> list[int]:
    declared = reading["classes"] if are_positions(file.classes) else None
    return output_order(declared or file.classes, len(file.classes), classes)


def _score_titles(
    file: PredictionFile, reading: dict[str, Any], classes: tuple[str, ...]
) -> list[str]:
    """In the order of `classes`. A single column is listed only if it is the second class's."""
    order, titles = _order(file, reading, classes), file.score_titles
    if len(titles) == len(order):
        return [titles[at] for at in order]
    return list(titles) if order == sorted(order) else [*titles, ""]


def _in_keys(message: str) -> str:
    """`audit`'s advice names its flags, which are keys here."""
    message = message.replace(", or give --labels FILE", "").replace("--kind ", "kind: ")
    message = message.replace(" --score-columns ", "\n    score_columns: ")
    return message.replace(" --label-column ", " - label_column: ").replace("--label-", "label_")


def _in_the_order_of(
    test: Samples, whole: int, file: PredictionFile, found: Predictions
) -> NDArray[np.intp]:
    """The file's row for each test sample. `test.inputs` are positions in the `whole` split."""
    rows = _by_names(test, file)
    if rows is None and len(found.logits) == whole:
        rows = test.inputs
    rows = np.arange(len(found.logits)) if rows is None else rows
    found = found.take(rows)
    _require_size(file, found, len(test), "test")
    if len(differ := np.flatnonzero(found.known_labels != test.known_labels)):
        is_shuffled = Counter(found.known_labels.tolist()) == Counter(test.known_labels.tolist())
        at, cause = differ[0], "another order" if is_shuffled else "other labels"
        sample = f"sample {at + 1:,}" if test.names is None else test.names[at]
        raise CalibrantError(
            f"{file.path} has {cause} than the study's test set: {sample} is "
            f"{test.classes[test.known_labels[at]]!r} there, and "
            f"{test.classes[found.known_labels[at]]!r} in the file. Keep the test set's order, or "
            "name each image in a column `file`. If the model numbers the classes differently, "
            "list them in its order under `classes`."
        )
    return rows


def _by_names(test: Samples, file: PredictionFile) -> NDArray[np.intp] | None:
    """By the fewest last parts of their paths that tell the samples apart."""
    known = [] if test.names is None else list(test.names)
    for column in file.ids.values() if known else ():
        ours, theirs = (
            [PurePosixPath(name.replace("\\", "/")).parts for name in names]
            for names in (known, column)
        )
        for depth in (1, 2, 3):
            rows = {parts[-depth:]: at for at, parts in enumerate(theirs)}
            wanted = [parts[-depth:] for parts in ours]
            if (
                len(rows) == len(theirs)
                and len({*wanted}) == len(ours)
                and rows.keys() >= {*wanted}
            ):
                return np.array([rows[each] for each in wanted])
    return None


def _require_size(file: PredictionFile, found: Predictions, size: int, stem: str) -> None:
    if len(found.logits) != size:
        raise CalibrantError(
            f"{file.path} has {len(found.logits):,} samples, and the study's set {stem} {size:,}. "
            f"Rows are compared on the same samples, which are in data/split/{stem}.npz."
        )
