"""Finds the columns of a log's file by their names, and says what their cells mean."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.export.inputs import require_paths
from calibrant.export.kept_columns import OUR_COLUMNS
from calibrant.export.monitoring.rows import NO_CLASS, NO_LABEL
from calibrant.io.class_matching import ClassIndex
from calibrant.io.storage.top_labels import OUTCOMES
from calibrant.io.tables.cells import category_key, find_column, is_gap, plain_name
from calibrant.io.tables.formats import file_format
from calibrant.io.tables.labels import LABEL_NAMES, is_missing_label
from calibrant.io.tables.reading import TABLE_FORMATS, open_table
from calibrant.io.tables.table import TextCells
from calibrant.io.tables.times import is_time_name
from calibrant.messages import nearest, summarize_names
from calibrant.posthoc.decisions import ANSWER, STATUSES, UNSURE

TRUE_LABELS = (*LABEL_NAMES, "true_label", "y_true", "truth", "ground_truth", "actual")
FLAG_NAMES = ("correct", "is_correct", "right")
NOT_YET = ("pending", "unknown", "tbd", "todo", "unlabelled", "unlabeled", "none")
TRUTH_VALUES = {"1": 1, "yes": 1, "right": 1, "correct": 1, "0": 0, "no": 0, "wrong": 0}
NO_STATUS = -1
MOST_CELLS_REMEMBERED = 1 << 16
SET_MEMBER = re.compile(r"(?:\\.|[^|\\])+")


@dataclass(frozen=True)
class Declared:
    """The options that name a log's columns."""

    label_column: str | None = None
    time_column: str | None = None


class LogFile:
    """One table. Each attribute for a column is its position, or None if the file lacks it."""

    def __init__(self, path: Path, classes: Sequence[str], declared: Declared) -> None:
        require_paths([path])
        kind = file_format(path)
        if kind not in TABLE_FORMATS:
            raise CalibrantError(f"{path} is empty, or is no table. A log is `predict`'s output.")
        known = [*OUR_COLUMNS, *TRUE_LABELS, *filter(None, vars(declared).values())]
        self.path, self.table = path, open_table(path, kind, known, keeps_every_row=True)
        self.predicted, self.confidence = self.find("predicted"), self.find("confidence")
        self.status, self.abstain, self.sets = map(self.find, ("status", "abstain", "set"))
        self.label = self._label(declared.label_column, tuple(classes) == OUTCOMES)
        times = (each for each in self.table.header if is_time_name(each) or each == "time")
        self.time = self.find(declared.time_column or next(times, "time"))
        by_title = {title.strip(): at for at, title in enumerate(self.table.header)}
        titles = [f"probability_{name}".strip() for name in classes]
        self.probabilities = [by_title[each] for each in titles if each in by_title]

    @property
    def has_answers(self) -> bool:
        return self.status is not None or self.abstain is not None

    @property
    def spare_titles(self) -> list[str]:
        """The named columns that are neither `predict`'s own nor the times."""
        used = [self.time, *self.probabilities, *map(self.find, OUR_COLUMNS)]
        return [title for at, title in enumerate(self.table.header) if title and at not in used]

    def find(self, *names: str) -> int | None:
        title = find_column(self.table.header, names)
        if title and self.table.header.count(title) > 1:
            raise CalibrantError(f"{self.path} has two columns named {title}. Rename one.")
        return None if title is None else self.table.header.index(title)

    def _label(self, declared: str | None, has_flags: bool) -> int | None:
        if declared:
            return self.find(declared)
        names = (*FLAG_NAMES, "label") if has_flags else TRUE_LABELS
        rivals = [title for title in self.table.header if plain_name(title) in names]
        if len(rivals) > 1 and self.find("label") is None:
            raise CalibrantError(
                f"{self.path}: the labels could be in {summarize_names(rivals)}. Name their column "
                "with --label-column."
            )
        return self.find(*names)


def require_declared_columns(files: list[LogFile], declared: Declared) -> None:
    """A column that the user named must be in one file at least."""
    for option, name in vars(declared).items():
        if name and all(file.find(name) is None for file in files):
            titles = files[0].table.titles
            raise CalibrantError(
                f"--{option.replace('_', '-')}: no file has a column {name!r}. "
                + nearest(name, titles)
            )


class Meanings:
    """Turns cells into numbers. A log repeats few texts, and each is looked at once."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._index, self.has_flags = ClassIndex(classes), tuple(classes) == OUTCOMES
        remembered = lru_cache(MOST_CELLS_REMEMBERED)
        self.of_class, self.of_label = remembered(self._class), remembered(self._label)
        self.of_status, self.of_abstain = remembered(self._status), remembered(self._abstain)
        self.of_set = remembered(self._set)

    def _class(self, text: str) -> int:
        found = self._index.find(text.strip())
        return NO_CLASS if found is None else found

    def _label(self, text: str) -> int:
        is_right = TRUTH_VALUES.get(category_key(text)) if self.has_flags else None
        found = self._class(text) if is_right is None else 1 - is_right
        is_missing = is_gap(text) or is_missing_label(text) or plain_name(text) in NOT_YET
        return NO_LABEL if found == NO_CLASS and is_missing else found

    def _status(self, text: str) -> int:
        name = plain_name(text)
        return STATUSES.index(name) if name in STATUSES else NO_STATUS

    def _abstain(self, text: str) -> int:
        abstains = TRUTH_VALUES.get(category_key(text))
        return NO_STATUS if abstains is None else STATUSES.index(UNSURE if abstains else ANSWER)

    def _set(self, text: str) -> frozenset[int]:
        members = SET_MEMBER.findall(text)
        return frozenset(self._class(re.sub(r"\\(.)", r"\1", each)) for each in members)


def texts_of(cells: Any) -> list[str]:
    """A batch's column as texts. A gap is empty, and so is a cell of a row that is damaged."""
    if isinstance(cells, TextCells):
        return list(cells[:])
    return ["" if isinstance(each, CalibrantError | None) else str(each) for each in cells]


def coded(texts: list[str], meaning: Callable[[str], int]) -> NDArray[Any]:
    return np.fromiter(map(meaning, texts), np.int64, len(texts))
