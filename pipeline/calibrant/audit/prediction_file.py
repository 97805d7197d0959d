"""From a file of predictions to its content, with a word on how it was read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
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
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels
from calibrant.runtime.messages import nearest_path, summarize_names
from calibrant.storage.predictions import Predictions
from calibrant.tables.cells import plain_name
from calibrant.tables.formats import file_format, refuse_if_huge
from calibrant.tables.labels import refuse_too_many
from calibrant.tables.reading import TABLE_FORMATS, open_table
from calibrant.tables.table import ROWS_AT_A_TIME

CELLS_AT_A_TIME, MOST_BATCHES = 1 << 18, 32
NOT_READ = {"archive": "is an archive. Unpack it", "matlab": "is a MATLAB file. Use numpy.savez"}
SPLIT_NAMES = ("split", "subset", "partition")
HEADER_NAMES = [name for name, role in ROLE_OF.items() if role in TRUTHS] + ["confidence"]


@dataclass(frozen=True)
class PredictionFile:
    """`columns` are those that were read, as the flags would name them."""

    path: Path
    content: Predictions | TopLabels
    classes: tuple[str, ...]
    taken_for: str
    notes: list[str]
    ids: dict[str, list[str]] = field(default_factory=dict)  # the columns that name the samples
    columns: Declared = field(default_factory=Declared)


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
    return _interpret(_read_table(path, declared), labels_file, kind, option, declared, is_optional)


def read_in_pieces(path: Path, kind: str | None, declared: Declared) -> Iterator[PredictionFile]:
    """Without labels. A table is never held whole, and its first piece settles the columns."""
    if not path.is_file() or (file_kind := file_format(path)) not in TABLE_FORMATS:
        yield read_prediction_file(path, None, kind, None, declared, True)
        return
    table = open_table(path, file_kind, [*HEADER_NAMES, *filter(None, [declared.label])])
    batches, is_first = table.batches(), True
    count = 1 + CELLS_AT_A_TIME // (len(table.header) * ROWS_AT_A_TIME)
    while (some := list(islice(batches, min(count, MOST_BATCHES)))) or is_first:
        raw = from_table(table, iter(some))
        raw.notes = raw.notes if is_first else []
        yield (piece := _interpret(raw, None, kind, None, declared, is_optional=is_first))
        declared, is_first = piece.columns, False


def _interpret(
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
        given = labels_of(_read_table(labels_file, declared), table, declared.label)
    _name_the_unnamed(table, with_top_labels=not kind)
    reading = choose_reading(
        table, given, declared.within(table) if is_optional else declared, option
    )
    labels, predicted, scores = reading.labels, reading.predicted, reading.scores
    used = {*scores.columns, *(each.column for each in (labels, predicted) if each)}
    if unused := [c.name or c.title for c in table.columns if c not in used and c.role != "name"]:
        weights = " Every sample counts the same." * any("weight" in n.lower() for n in unused)
        table.notes.append(f"{path}: not used: {summarize_names(unused)}.{weights}")
    for each in (c for c in table.columns if plain_name(c.name) in SPLIT_NAMES and c not in used):
        if len(splits := sorted({*map(str, each.cells or ())})) > 1:
            table.notes.append(
                f"{path}: the rows of every {each.name} ({summarize_names(splits)}) are measured "
                "together. Keep only those that the model was not trained on."
            )
    kept = np.flatnonzero([label != IGNORED for label in labels.parsed]) if labels else None
    values = table.matrix(list(scores.columns))
    if kept is not None and len(kept) < len(values):
        left_out = f"{len(values) - len(kept):,} samples with the label {IGNORED} are left out"
        table.notes.append(f"{path}: {left_out}.")
        names = {name: [own[at] for at in kept] for name, own in names.items()}
    else:
        kept = None
    if predicted:
        content, classes, taken_for = read_top_labels(reading, values[:, 0], kept)
    else:
        content, classes, taken_for = _with_every_class(reading, values, kind, kept)
    return PredictionFile(path, content, classes, taken_for, table.notes, names, reading.declared)


def _read_table(path: Path, declared: Declared) -> RawTable:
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
