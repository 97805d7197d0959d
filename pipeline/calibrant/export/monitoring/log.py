"""Streams the files of a log as `Rows`, in the order of time, with their labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.description import Description
from calibrant.export.monitoring.columns import (
    NO_STATUS,
    Declared,
    LogFile,
    Meanings,
    coded,
    require_declared_columns,
    texts_of,
)
from calibrant.export.monitoring.late_labels import LateLabels
from calibrant.export.monitoring.overlaps import Overlaps
from calibrant.export.monitoring.rows import NO_CLASS, NO_LABEL, PLACE, Rows
from calibrant.export.monitoring.tally import Tally
from calibrant.io.tables.cells import is_gap
from calibrant.io.tables.times import read_times
from calibrant.messages import summarize_names
from calibrant.posthoc.decisions import STATUSES, UNREADABLE

SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".jsonl", ".parquet", ".gz")


@dataclass(frozen=True)
class Piece:
    """`scores` has the cells of the probabilities, or else of the confidence, column by column.

    They are not parsed, since only the latest are needed. `rows` are those at `kept`.
    """

    rows: Rows
    scores: list[Any]
    kept: NDArray[np.intp]


class Log:
    def __init__(self, paths: Sequence[Path], made: Description, declared: Declared) -> None:
        self._classes = made.classes
        # A model that is known by its top labels may name classes that its audit did not.
        self._takes_new_classes = bool(made.predictions and made.predictions.has_top_labels)
        self._meanings, self._tally = Meanings(made.classes), Tally(made.classes)
        self._notes: list[str] = []
        files = [LogFile(path, made.classes, declared) for path in self._distinct(paths)]
        require_declared_columns(files, declared)
        self._files = _in_order([file for file in files if file.has_answers])
        of_labels = [file for file in files if not file.has_answers]
        if not self._files:
            raise CalibrantError(
                f"{files[0].path} has no column `abstain` or `status`. Give the output of "
                "`calibrant predict`, and not its input."
            )
        for file in self._files:
            if file.predicted is None and not self._meanings.has_flags:
                raise CalibrantError(f"{file.path} has no column `predicted`.")
        self._late = None
        if of_labels:
            self._late = LateLabels(of_labels, self._files[0], self._meanings, self._tally)
        self._overlaps = Overlaps(self._files)
        spare = self._files[0].spare_titles
        if spare and all(file.label is None for file in files):
            self._notes.append(
                f"The log has no column `label`. If the labels are in {summarize_names(spare)}, "
                "name their column with --label-column."
            )
        self.has_statuses = all(file.status is not None for file in self._files)

    def pieces(self) -> Iterator[Piece]:
        for file in self._files:
            for numbers, columns in file.table.batches():
                self._overlaps.add(file, columns)
                piece = self._piece(file, np.asarray(numbers), columns)
                if len(piece.rows):
                    yield piece

    def notes(self) -> list[str]:
        """What was not used, once all pieces are read. It raises if that is most of the log."""
        of_labels = self._late.notes() if self._late else []
        return [*self._notes, *self._tally.notes(), *self._overlaps.notes(), *of_labels]

    def _distinct(self, paths: Sequence[Path]) -> list[Path]:
        """Each file once, with a folder's tables in the order of their names."""
        found: dict[Path, Path] = {}
        for path in paths:
            below = sorted(path.glob("[!.]*")) if path.is_dir() else None
            tables = [each for each in below or () if each.name.lower().endswith(SUFFIXES)]
            for file in [path] if below is None else tables:
                found.setdefault(file.resolve(), file)
        files = list(found.values())
        # A file that was just opened for the next hour has nothing in it yet.
        filled = [file for file in files if not file.exists() or file.stat().st_size]
        if not filled:
            raise CalibrantError("the log is empty. Give files that `calibrant predict` wrote.")
        self._notes += [f"{file} is empty." for file in files if file not in filled]
        return filled

    def _piece(self, file: LogFile, numbers: NDArray[Any], columns: list[Any]) -> Piece:
        statuses, predicted, is_usable = self._answers(file, numbers, columns)
        kept = np.flatnonzero(is_usable)
        labels = self._labels(file, columns)[kept]
        places = np.zeros(len(kept), PLACE)
        places["position"] = self._tally.rows + np.arange(len(kept))
        places["file"], places["row"], places["time"] = str(file.path), numbers[kept], None
        if file.time is not None:
            places["time"] = np.array(texts_of(columns[file.time]), object)[kept]
        self._tally.rows += len(kept)
        is_in_set = None
        if file.sets is not None:
            sets, is_in_set = texts_of(columns[file.sets]), np.zeros(len(kept), bool)
            for at in np.flatnonzero(labels >= 0).tolist():
                is_in_set[at] = labels[at] in self._meanings.of_set(sets[kept[at]])
        has_every_class = len(file.probabilities) == len(self._classes)
        scored = file.probabilities if has_every_class else [file.confidence]
        scores = [columns[at] for at in scored if at is not None]
        return Piece(Rows(predicted[kept], statuses[kept], labels, places, is_in_set), scores, kept)

    def _answers(
        self, file: LogFile, numbers: NDArray[Any], columns: list[Any]
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
        """Each row's status and predicted class, and whether it has both."""
        meanings = self._meanings
        column, meaning = file.status, meanings.of_status
        if column is None:
            column, meaning = file.abstain, meanings.of_abstain
        assert column is not None
        said = texts_of(columns[column])
        names = [""] * len(said) if file.predicted is None else texts_of(columns[file.predicted])
        statuses, predicted = coded(said, meaning), coded(names, meanings.of_class)
        is_unreadable = statuses == STATUSES.index(UNREADABLE)
        for at in np.flatnonzero(predicted == NO_CLASS):
            is_unreadable[at] |= names[at] == UNREADABLE
        if meanings.has_flags:
            predicted[:] = 0  # Every answer claims the first outcome, which is to be right.
        elif self._takes_new_classes:
            predicted[predicted == NO_CLASS] = len(self._classes)
        is_usable = (statuses != NO_STATUS) & (predicted != NO_CLASS) & ~is_unreadable
        self._tally.unreadable += int(is_unreadable.sum())
        damaged = [
            at
            for at in np.flatnonzero(~is_usable & ~is_unreadable)
            if said[at] or names[at] or isinstance(columns[column][at], CalibrantError)
        ]
        if damaged:
            example = f"{names[damaged[0]]!r:.40} and {said[damaged[0]]!r:.40}"
            self._tally.note_damage(file.path, numbers[damaged].tolist(), example)
        return statuses, predicted, is_usable

    def _labels(self, file: LogFile, columns: list[Any]) -> NDArray[np.int64]:
        labels = np.full(len(columns[0]), NO_LABEL)
        if file.label is not None:
            texts = texts_of(columns[file.label])
            labels = coded(texts, self._meanings.of_label)
            self._tally.note_unknown_labels(texts, labels)
        if self._late:
            late = self._late.of(file, columns)
            labels = np.where(late == NO_LABEL, labels, late)
        return labels


def _in_order(files: list[LogFile]) -> list[LogFile]:
    """Sorts the files by their first times, if all have times. Otherwise they stay as given."""
    firsts = [_first_times(file) for file in files]
    cells = [cell for each in firsts for cell in each]
    times: dict[str, float] = {}
    # Times only name rows, so any that cannot be put in order do no harm.
    with suppress(CalibrantError):
        times = dict(zip(cells, read_times(cells, cells), strict=True)) if cells else {}
    for file, own in zip(files, firsts, strict=True):
        steps = np.diff([times[cell] for cell in own]) if times else np.empty(0)
        if (steps < 0).sum() > 3 * (steps > 0).sum():
            raise CalibrantError(f"{file.path} has its newest rows first. Put the oldest first.")
    if not (times and all(firsts)):
        return files
    return [files[at] for at in np.argsort([times[own[0]] for own in firsts], kind="stable")]


def _first_times(file: LogFile) -> list[str]:
    """The first distinct times of a file."""
    if file.time is None:
        return []
    for _, columns in file.table.batches():
        return [cell for cell in dict.fromkeys(texts_of(columns[file.time])) if not is_gap(cell)]
    return []
