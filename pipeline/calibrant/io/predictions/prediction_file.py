"""Reads a file of predictions, and records how it was read.

`audit`, a study's `imports`, `--certify-on` and `predict` all read through `interpret`, so that a
file means the same to each of them.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.predictions.array_tables import from_arrays
from calibrant.io.predictions.choosing import Chooser
from calibrant.io.predictions.column_names import HEADER_NAMES, Role
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.kinds import as_logits
from calibrant.io.predictions.label_files import labels_of
from calibrant.io.predictions.labels import IGNORED
from calibrant.io.predictions.layouts import name_unnamed_columns
from calibrant.io.predictions.loading import from_table
from calibrant.io.predictions.nested import spread_nested_columns
from calibrant.io.predictions.one_hot import join_one_hot_labels
from calibrant.io.predictions.raw_table import Column, RawTable
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.top_labels import (
    FLAGGED,
    TOP_LABELS,
    as_flags,
    read_top_labels,
)
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.top_labels import OUTCOMES, TopLabels
from calibrant.io.tables.cells import name_in_words, plain_name
from calibrant.io.tables.formats import file_format, refuse_if_huge
from calibrant.io.tables.labels import refuse_too_many
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.split_names import split_named, splits_in
from calibrant.messages import nearest_path, summarize_names

NOT_READ = {"archive": "is an archive. Unpack it", "matlab": "is a MATLAB file. Use numpy.savez"}
SPLIT_NAME = re.compile(
    r"(.*_)?(split|subset|partition)(_name)?|set|dataset|phase|stage|mode|fold|usage"
    r"|train|training|(is|in)_(train|training|val|valid|validation|test|hold_?out)(_set)?"
)


@dataclass(frozen=True)
class PredictionFile:
    """A file's predictions, and how they were read.

    `taken_for` says in words what the numbers are. `columns` are those that were read, as the flags
    would name them, and `score_titles` those of the scores, in the order of the classes. `context`
    has the cells of unused columns that may say which split a row is of, or whose it is.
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
    as_probabilities: bool = False  # the file has probabilities, and `content` their logarithms
    has_one_score: bool = False  # the file scores only the second of two classes
    labels_are_positions: bool = False  # the labels count the columns, which have other names

    def __len__(self) -> int:
        return len(self.content.logits if isinstance(self.content, Predictions) else self.content)

    @property
    def labels(self) -> NDArray[Any] | None:
        return self.content.labels if isinstance(self.content, Predictions) else self.content.true

    @property
    def has_flags_only(self) -> bool:
        """Whether it says only if each answer is right, and names no class."""
        return self.classes == OUTCOMES

    def with_class_order(self, order: list[int], classes: tuple[str, ...]) -> "PredictionFile":
        """Return the file with these classes. `order` has the present column of each of them."""
        content, titles = self.content, self.score_titles
        assert isinstance(content, Predictions)
        if order == sorted(order):
            return replace(self, classes=classes)
        labels = None if content.labels is None else np.argsort(order)[content.labels]
        moved = replace(content, logits=content.logits[:, order], labels=labels)
        if len(titles) == len(order):
            titles = tuple(titles[column] for column in order)
        else:
            # The empty title records that the one column is no longer the second class's.
            titles = (*titles, "")
        return replace(self, content=moved, classes=classes, score_titles=titles)


def read_prediction_file(
    path: Path,
    labels_file: Path | None,
    kind: str | None,
    option: str | None,
    declared: Declared,
    is_optional: bool = False,
) -> PredictionFile:
    """Read a whole file. `kind` and `declared` are what the user said of its numbers and columns.

    `option` is the flag that can give this file's labels, and None for a file that needs none. With
    `is_optional`, a declared column that the file lacks is passed over, since it may be meant for
    another file.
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
    """Decide what the columns of a table mean. The arguments are `read_prediction_file`'s."""
    id_columns = [each for each in table.columns if each.role is Role.ID and each.cells]
    ids = {plain_name(each.name): each.ids for each in id_columns}
    given = None
    if labels_file:
        given = labels_of(read_raw_table(labels_file, declared), table, declared.label)
    elif option:
        join_one_hot_labels(table)
    name_unnamed_columns(table, needs_labels=bool(option and not given), may_be_top_labels=not kind)
    if is_optional:
        declared = declared.within(table, needs_labels=bool(option))
    reading = Chooser(table, given, declared, option, kind).reading()
    unused = _unused_columns(reading)
    table.notes += _notes_on_unused(table.path, unused)
    values = table.matrix(list(reading.scores.columns))
    context = {}
    if option:
        with_cells = [each for each in unused if each.name and each.cells and not each.is_wide]
        context = {each.name: each.ids for each in with_cells if each.size == len(values)}
    kept = _labelled_rows(reading)
    if kept is not None:
        ids = {name: [cells[row] for row in kept] for name, cells in ids.items()}
        context = {name: [cells[row] for row in kept] for name, cells in context.items()}
    if reading.correct:
        flagged = as_flags(reading.confidence, reading.is_right if option else None)
        file = PredictionFile(table.path, flagged, OUTCOMES, FLAGGED, table.notes)
    elif reading.predicted:
        content, classes = read_top_labels(reading, kept)
        file = PredictionFile(table.path, content, classes, TOP_LABELS, table.notes)
    else:
        file = _with_every_class(reading, values, kind, kept)
    titles = tuple(each.title for each in reading.scores.columns)
    return replace(file, ids=ids, columns=reading.declared, score_titles=titles, context=context)


def read_raw_table(path: Path, declared: Declared) -> RawTable:
    if not path.is_file():
        missing = f"does not exist. {nearest_path(Path(), str(path))}"
        raise CalibrantError(f"'{path}' {'is a folder.' if path.is_dir() else missing}")
    refuse_if_huge(path)
    if (kind := file_format(path)) in ("npy", "npz", "safetensors"):
        return from_arrays(path, kind)
    if kind in TABLE_FORMATS:
        return spread_nested_columns(from_table(open_table(path, kind, header_names(declared))))
    raise CalibrantError(
        f"{path} {NOT_READ.get(kind, 'is empty, or in an unknown format')}. `audit` reads .npz, "
        ".npy, safetensors, CSV, TSV, JSON Lines, Parquet, Feather and numpy.savetxt text."
    )


def header_names(declared: Declared) -> list[str]:
    """Return the names by which the header of a file of predictions is recognised."""
    return [*HEADER_NAMES, declared.label] if declared.label else HEADER_NAMES


def _unused_columns(reading: Reading) -> list[Column]:
    used = {each.column for each in (reading.labels, reading.predicted, reading.correct) if each}
    used.update(reading.scores.columns)
    return [each for each in reading.table.columns if each not in used and each.role is not Role.ID]


def _notes_on_unused(path: Path, unused: list[Column]) -> list[str]:
    """Name the unused columns, and warn where one shows that training rows are measured too."""
    if not unused:
        return []
    names = [each.name or each.title for each in unused]
    notes = [f"{path}: not used: {summarize_names(names)}."]
    if any("weight" in name.lower() for name in names):
        notes[0] += " Every sample counts the same."
    for column in unused:
        splits = sorted({str(cell) for cell in column.cells or ()})
        is_named = is_split_name(column.name) and any(map(splits_in, [column.name, *splits]))
        if len(splits) > 1 and (is_named or all(map(split_named, splits))):
            notes.append(
                f"{path}: the rows of every {column.name} ({summarize_names(splits)}) are measured "
                "together. Keep only those that the model was not trained on."
            )
    return notes


def _labelled_rows(reading: Reading) -> NDArray[np.intp] | None:
    """Return the rows whose label is not IGNORED, or None if there is no row to leave out."""
    if reading.labels is None or IGNORED not in reading.labels.parsed:
        return None
    labels, table = reading.labels.parsed, reading.table
    table.notes.append(
        f"{table.path}: {labels.count(IGNORED):,} samples with the label {IGNORED} are left out."
    )
    return np.flatnonzero([label != IGNORED for label in labels])


def _with_every_class(
    reading: Reading, values: NDArray[Any], kind: str | None, kept: NDArray[np.intp] | None
) -> PredictionFile:
    table, classes, scores = reading.table, reading.classes, reading.scores
    refuse_too_many(values.shape[1], table.path)
    logits, logit_kind, held = as_logits(table, values, scores.words, kind)
    if reading.is_by_position:
        order = [f"{label} for {column.name}" for label, column in enumerate(scores.columns)]
        table.notes.append(
            f"{table.path}: the labels were taken in order: {summarize_names(order)}."
        )
    if reading.indices is not None:
        absent = [classes[label] for label in np.setdiff1d(range(len(classes)), reading.indices)]
        if absent:
            table.notes.append(f"{table.path}: no label is of {summarize_names(absent)}.")
    content = Predictions(logits, logit_kind, labels=reading.indices)
    return PredictionFile(
        table.path,
        content if kept is None else content.take(kept),
        classes,
        f"{held} of class {classes[1]}" if scores.is_single else held,
        table.notes,
        as_probabilities=held == "probabilities",
        has_one_score=scores.is_single,
        labels_are_positions=reading.is_by_position,
    )
