"""From a file of predictions to its content, with a word on how it was read."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.array_tables import from_arrays
from calibrant.audit.choosing import choose_reading
from calibrant.audit.kinds import as_logits
from calibrant.audit.label_files import ids, labels_of
from calibrant.audit.labels import IGNORED
from calibrant.audit.raw_table import ROLE_OF, TRUTHS, RawTable, from_table
from calibrant.audit.readings import Declared, Reading
from calibrant.audit.top_labels import read_top_labels
from calibrant.data.sources.records import splits_in
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.runtime.messages import nearest_path, summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.tables.cells import name_in_words, plain_name
from calibrant.tables.formats import file_format, refuse_if_huge
from calibrant.tables.labels import refuse_too_many
from calibrant.tables.reading import TABLE_FORMATS, open_table

NOT_READ = {"archive": "is an archive. Unpack it", "matlab": "is a MATLAB file. Use numpy.savez"}
SPLIT_NAME = re.compile(
    r"(.*_)?(split|subset|partition)(_name)?|set|dataset|phase|stage|mode|fold|usage"
    r"|train|training|(is|in)_(train|training|val|valid|validation|test|hold_?out)(_set)?"
)
HEADER_NAMES = [name for name, role in ROLE_OF.items() if role in TRUTHS] + ["confidence"]


@dataclass(frozen=True)
class PredictionFile:
    """`columns` are those that were read, as the flags would name them.

    `score_titles` are those of the scores, in the order of the classes. `context` has the cells of
    unused columns that may say which split a row is of, or whose it is.
    """

    path: Path
    content: Predictions | TopLabels
    classes: tuple[str, ...]
    taken_for: str
    notes: list[str]
    ids: dict[str, list[str]] = field(default_factory=dict)  # the columns that name the samples
    columns: Declared = field(default_factory=Declared)
    score_titles: tuple[str, ...] = ()
    context: dict[str, list[str]] = field(default_factory=dict)


def read_prediction_file(
    path: Path,
    labels_file: Path | None,
    kind: str | None,
    option: str | None,
    declared: Declared,
    is_optional: bool = False,
) -> PredictionFile:
    """`option` is the one that gives this file's labels; an OOD set has none, and needs none.

    What is declared `is_optional` if it may be meant for another file.
    """
    return interpret(
        read_raw_table(path, declared), labels_file, kind, option, declared, is_optional
    )


def is_split_name(title: str) -> bool:
    return bool(SPLIT_NAME.fullmatch(name_in_words(title)))


def interpret(
    table: RawTable,
    labels_file: Path | None,
    kind: str | None,
    option: str | None,
    declared: Declared,
    is_optional: bool,
) -> PredictionFile:
    path = table.path
    names = {plain_name(c.name): ids(c) for c in table.columns if c.role == "name" and c.cells}
    given = None
    if labels_file:
        given = labels_of(read_raw_table(labels_file, declared), table, declared.label)
    _name_the_unnamed(table, with_top_labels=not kind)
    reading = choose_reading(
        table, given, declared.within(table) if is_optional else declared, option
    )
    labels, predicted, scores = reading.labels, reading.predicted, reading.scores
    used = {*scores.columns, *(each.column for each in (labels, predicted) if each)}
    if unused := [c.name or c.title for c in table.columns if c not in used and c.role != "name"]:
        weights = " Every sample counts the same." * any("weight" in n.lower() for n in unused)
        table.notes.append(f"{path}: not used: {summarize_names(unused)}.{weights}")
    for each in (c for c in table.columns if is_split_name(c.name) and c not in used):
        splits = sorted({*map(str, each.cells or ())})
        if len(splits) > 1 and any(map(splits_in, [each.name, *splits])):
            table.notes.append(
                f"{path}: the rows of every {each.name} ({summarize_names(splits)}) are measured "
                "together. Keep only those that the model was not trained on."
            )
    spare = (c for c in table.columns if labels and c.cells and c not in used and c.role != "name")
    size = scores.columns[0].size
    context = {c.name: ids(c) for c in spare if c.name and not c.is_wide and c.size == size}
    kept = np.flatnonzero([label != IGNORED for label in labels.parsed]) if labels else None
    values = table.matrix(list(scores.columns))
    if kept is not None and len(kept) < len(values):
        left_out = f"{len(values) - len(kept):,} samples with the label {IGNORED} are left out"
        table.notes.append(f"{path}: {left_out}.")
        names = {name: [own[at] for at in kept] for name, own in names.items()}
        context = {name: [own[at] for at in kept] for name, own in context.items()}
    else:
        kept = None
    if predicted:
        content, classes, taken_for = read_top_labels(reading, values[:, 0], kept)
    else:
        content, classes, taken_for = _with_every_class(reading, values, kind, kept)
    titles = tuple(each.title for each in scores.columns)
    return PredictionFile(
        path, content, classes, taken_for, table.notes, names, reading.declared, titles, context
    )


def read_raw_table(path: Path, declared: Declared) -> RawTable:
    if not path.is_file():
        missing = f"does not exist. {nearest_path(Path(), str(path))}"
        raise CalibrantError(f"'{path}' {'is a folder.' if path.is_dir() else missing}")
    refuse_if_huge(path)
    if (kind := file_format(path)) in ("npy", "npz", "safetensors"):
        return from_arrays(path, kind)
    if kind in TABLE_FORMATS:
        return from_table(open_table(path, kind, [*HEADER_NAMES, *filter(None, [declared.label])]))
    raise CalibrantError(
        f"{path} {NOT_READ.get(kind, 'is empty, or in an unknown format')}. `audit` reads .npz, "
        ".npy, safetensors, CSV, TSV, JSON Lines, Parquet, Feather and numpy.savetxt text."
    )


def _name_the_unnamed(table: RawTable, with_top_labels: bool) -> None:
    """An index, and without a header two columns of labels before one of fractions."""
    first, columns = table.columns[0], table.columns
    counts = first.size > 10 and ids(first) in (
        [*map(str, range(n, n + first.size))] for n in (0, 1)
    )
    if len(columns) > 1 and (counts or (not first.name and all(c.name for c in columns[1:]))):
        first.title, first.role = first.name or "the index", "name"
        columns = columns[1:]
    is_plain = [c.has_fractions for c in columns if not (c.name or c.is_wide)] == [
        False,
        False,
        True,
    ]
    if with_top_labels and is_plain and len(columns) == 3:
        columns[0].role, columns[1].role, columns[2].name = "label", "predicted", "confidence"


def _with_every_class(
    reading: Reading, values: NDArray[Any], kind: str | None, kept: NDArray[np.intp] | None
) -> tuple[Predictions, tuple[str, ...], str]:
    table, classes = reading.table, reading.classes
    refuse_too_many(values.shape[1], table.path)
    logits, logit_kind, taken_for = as_logits(table, values, reading.scores.words, kind)
    taken_for += f" of class {classes[1]}" * reading.scores.is_single
    if reading.is_by_position:
        order = [f"{at} for {each.name}" for at, each in enumerate(reading.scores.columns)]
        table.notes.append(
            f"{table.path}: the labels were taken in order: {summarize_names(order)}."
        )
    if reading.indices is not None and len(
        absent := np.setdiff1d(range(len(classes)), reading.indices)
    ):
        table.notes.append(
            f"{table.path}: no label is of {summarize_names([classes[at] for at in absent])}."
        )
    content = Predictions(logits, logit_kind, labels=reading.indices)
    return content if kept is None else content.take(kept), classes, taken_for
