"""One way to read a file: which columns hold its labels and scores, and how well the numbers agree.

`choosing.py` makes a `Reading` for each candidate, and compares them by the evidence that is
measured here.
"""

import math
import re
import shlex
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import class_key
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.raw_table import RawTable, require_fractions, some_of
from calibrant.io.predictions.score_columns import LOGITS, Rank, Scores, sum_to_one
from calibrant.io.tables.cells import plain_name
from calibrant.io.tables.table import is_positional

BEYOND_CHANCE = 3.0  # standard errors
FEWEST_ROWS_TO_JUDGE = 20
NEGATIVE = {"false", "neg", "negative", "no"}
OF_THE_TRUTH = {"true", "truth", "actual", "gold", "gt", "target"}
MOST_LISTED = 12  # columns


@dataclass(frozen=True)
class Declared:
    """The columns that the user named, with flags or with keys in params.yaml."""

    label: str | None = None
    scores: str | None = None
    predicted: str | None = None

    @property
    def flags(self) -> str:
        names = ("--label-column", "--score-columns", "--predicted-column")
        pairs = zip(names, vars(self).values(), strict=True)
        return " ".join(f"{name} {shlex.quote(value)}" for name, value in pairs if value)

    @property
    def keys(self) -> str:
        """The same as `flags`, as an item of a list under `imports` in params.yaml."""
        values = {"label_column": self.label, "score_columns": self.scores}
        lines = [f"{key}: {shlex.quote(value)}" for key, value in values.items() if value]
        return "- " + "\n    ".join(lines)

    @property
    def is_by_position(self) -> bool:
        """Whether it names a column that has no header, and so only a title such as `column 3`."""
        return any(
            is_positional(each) for each in (self.label, self.scores, self.predicted) if each
        )

    def within(self, table: RawTable) -> "Declared":
        """Return it without the parts that name columns which the table lacks."""
        titles = {plain_name(each.title) for each in table.columns}

        def kept(text: str | None) -> str | None:
            parts = (each.partition("=")[0] for each in re.split(r",|\.\.", text or ""))
            return text if set(map(plain_name, parts)) <= titles else None

        return Declared(*map(kept, vars(self).values()))


@dataclass(eq=False)
class Reading:
    """The labels and scores of a table, and the classes that they imply.

    With `predicted`, the one column of `scores` is the confidence in that label. `some` is a sample
    of the scores' rows, and `indices` has each row's class.
    """

    table: RawTable
    labels: Labels | None
    scores: Scores
    predicted: Labels | None = None

    def __post_init__(self) -> None:
        """Name the classes and match the labels to them. Raises if the labels do not fit."""
        self.some = np.column_stack([self._column(at) for at in range(len(self.scores.columns))])
        width, own = self.some.shape[1], self.scores.classes
        self.classes: tuple[str, ...] = own if len(own) == width else tuple(map(str, range(width)))
        # The file may list its classes apart from the columns' names.
        listed = len(self.table.classes) == max(width, 2) and not any(map(str.isalpha, own))
        if listed:
            self.classes = self.table.classes
        self.is_by_position, self.indices = False, None
        if self.predicted:
            require_fractions(self.table, self.scores.columns[0])
        if self.labels is None or self.predicted:
            self.classes = self.classes if len(self.classes) > 1 else ("0", "1")
            return
        if width == 1 and not listed:
            own_keys = [class_key(name) for name in own]
            named = [str(each) for each in self.labels.distinct if [class_key(each)] == own_keys]
            self.classes = self.labels.pair(named[0] if named else None) or ("0", "1")
        by_name = self.labels.by_name(self.classes)
        # Numbered from 1, the columns have no place for a label that is missing from the file.
        from_one = (
            class_key(self.classes[0]) == "1" and not listed and 0 not in self.labels.distinct
        )
        by_position = None if from_one else self.labels.by_position(len(self.classes))
        index = (by_position or by_name) if listed else (by_name or by_position)
        if index is None:
            raise self.labels.misfit(self.classes)
        self.is_by_position = not (by_name or listed or all(map(str.isdecimal, self.classes)))
        self.indices = self.labels.indices(index)

    @property
    def declared(self) -> Declared:
        """The flags that would choose this reading."""
        columns, titles = self.scores.columns, [each.title for each in self.scores.columns]
        if self.scores.is_single and self.scores.classes == self.classes[1:]:
            titles[0] += f"={self.classes[1]}"
        start = self.table.columns.index(columns[0])
        in_a_row = tuple(self.table.columns[start : start + len(columns)]) == columns
        if in_a_row and len(titles) > MOST_LISTED:
            titles = [f"{titles[0]}..{titles[-1]}"]
        label, predicted = _title_of(self.labels), _title_of(self.predicted)
        return Declared(label, ",".join(titles), predicted)

    @property
    def reordered(self) -> Declared | None:
        """The flags that give each class the column that rises most with it, if those differ."""
        if self.labels is None or self.indices is None or len(self._rises) != len(self.classes):
            return None
        if self.scores.is_single and self._rises[0, 0] < 0:
            return replace(
                self.declared, scores=f"{self.scores.columns[0].title}={self.classes[0]}"
            )
        best = self._rises[np.unique(self.indices[self.indices >= 0])].argmax(axis=1).tolist()
        if len(self.scores.columns) < 2 or len({*best}) < max(len(best), 2):
            return None
        return replace(self.declared, scores=",".join(self.scores.columns[k].title for k in best))

    @cached_property
    def is_supported(self) -> bool:
        """Whether the scores rise with their own labels, beyond chance."""
        if self.predicted:
            return float(self._agreement.mean()) > self._chance_accuracy
        return self.support > BEYOND_CHANCE - 1

    @cached_property
    def support(self) -> float:
        """How far the scores rise with their own labels, in standard errors."""
        rises = self._rises.diagonal()
        return float(rises.sum() / math.sqrt(len(rises)))

    @cached_property
    def is_perfect(self) -> bool:
        """Whether the labels follow from the scores, as they would if they were predictions."""
        if len(self.some) < FEWEST_ROWS_TO_JUDGE:
            return False
        if self.indices is None or len(self.classes) != 2 or self._agreement.all():
            return bool(self._agreement.all())
        first, second = (self._probabilities[some_of(self.indices) == k, 1] for k in (0, 1))
        return bool(len(first) and len(second) and first.max() < second.min())

    @cached_property
    def doubt(self) -> str | None:
        """What speaks against this reading, as a clause for a message, or None if nothing does."""
        columns, own = list(self.scores.columns), self._rises.diagonal()
        if self.predicted and self.labels:
            return self._doubt_of_a_confidence()
        if self.indices is None:
            return None
        beyond = BEYOND_CHANCE + 1.5 * math.log10(len(own) / 2)
        is_guessed = len(self.scores.classes) > 1 and not all(map(str.isdecimal, self.classes))
        is_guessed &= not sum_to_one(columns)
        absent = np.setdiff1d(np.arange(len(own)), self.indices)
        if is_guessed and len(absent) and (self.is_by_position or not self.scores.words & LOGITS):
            return f"no label is of {self.classes[absent[0]]}, which may be no class"
        if self.scores.is_single and self.scores.words & NEGATIVE - {class_key(self.classes[1])}:
            return f"{columns[0].title} seems to be the first class's"
        if len(self.some) < FEWEST_ROWS_TO_JUDGE:
            return None
        if (own < -beyond).mean() >= 0.5 or (
            self.is_by_position and (self._rises.max(axis=0) - own > 1.5 * beyond).any()
        ):
            return "its scores rise with other labels than their own"
        if is_guessed and self.is_by_position and (varies := np.ptp(self.some, axis=0) > 0).any():
            spreads = self.some.std(axis=0)[varies]
            if own.max() > beyond > 3 * own[varies].min() or spreads.max() > 4 * spreads.min():
                return "its columns do not behave alike"
        if self.scores.is_single and 0.5 <= self.some.min() <= 1 and not self.is_supported:
            return "the score is never below 0.5, as if it were the confidence in a prediction"
        return None

    def equals(self, other: "Reading") -> bool:
        """Whether both readings give the same result, as a model's logits and probabilities do."""
        if (self.labels and self.labels.parsed) != (other.labels and other.labels.parsed):
            return False
        ours, theirs = (each._probabilities for each in (self, other))
        same = ours.shape == theirs.shape and np.allclose(ours, theirs, atol=0.01)
        return same and self.classes == other.classes

    def _doubt_of_a_confidence(self) -> str | None:
        """A confidence is higher where the prediction is right."""
        column, values = self.scores.columns[0], self.some[:, 0]
        right = some_of(self._agreement)
        spread = math.sqrt(len(right)) * right.std() * values.std()
        rise = right @ (values - values.mean()) / spread if spread > 1e-12 else 0
        if self.scores.words & OF_THE_TRUTH:
            return f"{column.title} seems to be the true class's, and not the predicted one's"
        if rise < -BEYOND_CHANCE:
            return f"{column.title} is lower where the prediction is right"
        if self.scores.rank == Rank.LONE and column.name and rise < BEYOND_CHANCE:
            return f"neither its name nor its values show that {column.title} is a confidence"
        return None

    def _column(self, at: int) -> NDArray[np.float64]:
        """Return a sample of a score column's rows, after checking that all columns are as long."""
        column, first = self.scores.columns[at], self.scores.columns[0]
        assert column.values is not None
        for other in (first, *(each.column for each in (self.labels, self.predicted) if each)):
            if other and other.size != column.size:
                ratio, advice = column.size / other.size, ""
                if ratio % 1 == 0 and not column.is_wide:
                    advice = f" If it is a flat vector, reshape it to ({other.size}, {ratio:g})."
                raise CalibrantError(
                    column.fault
                    or f"{self.table.path}: {column.title} has {column.size:,} rows, and "
                    f"{other.title} {other.size:,}.{advice}"
                )
        if column.is_wide and column.fault:
            raise CalibrantError(column.fault)
        return some_of(column.values)

    @cached_property
    def _probabilities(self) -> NDArray[np.float64]:
        if self.some.min() >= 0 and self.some.max() <= 1:
            return np.c_[1 - self.some, self.some] if self.scores.is_single else self.some
        logits = np.c_[0 * self.some, self.some] if self.scores.is_single else self.some
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def _agreement(self) -> NDArray[np.bool_]:
        """For each row, whether the prediction equals the label."""
        if self.predicted and self.labels:
            pairs = zip(self.labels.spelt_as(self.predicted), self.predicted.parsed, strict=True)
            return np.array([true == predicted for true, predicted in pairs])
        if self.indices is None:
            return np.zeros(1, bool)
        return np.asarray(self._probabilities.argmax(axis=1) == some_of(self.indices))

    @property
    def _chance_accuracy(self) -> float:
        """The accuracy that guessing would seldom exceed."""
        share = 1 / max(len(self.labels.distinct) if self.labels else 0, 2)
        return share + (BEYOND_CHANCE - 1) * math.sqrt(share * (1 - share) / len(self._agreement))

    @cached_property
    def _rises(self) -> NDArray[np.float64]:
        """By label and column: how far that label's rows lie above the rest, in standard errors."""
        some = np.c_[-self.some, self.some] if self.scores.is_single else self.some
        if self.indices is None or some.shape[1] > len(some):
            return np.zeros((2, 2))
        members = some_of(self.indices)[:, None] == np.arange(some.shape[1])
        counts = members.sum(axis=0)[:, None]
        spread = np.sqrt(counts * (1 - counts / len(some))) * some.std(axis=0)
        rises = members.T @ (some - some.mean(axis=0)) / np.maximum(spread, 1e-300)
        return np.where(spread > 1e-12, rises, 0)


def _title_of(labels: Labels | None) -> str | None:
    return labels.column.title if labels and labels.column else None
