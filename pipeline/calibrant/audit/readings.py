"""One way to read a file: its labels, its scores, and what the numbers say of that."""

import math
import re
import shlex
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.audit.labels import Labels, key
from calibrant.audit.raw_table import RawTable, require_fractions, some_of
from calibrant.audit.score_columns import LOGITS, Rank, Scores, sum_to_one
from calibrant.errors import CalibrantError
from calibrant.tables.cells import plain_name

BEYOND_CHANCE = 3.0  # standard errors
FEWEST_ROWS_TO_JUDGE = 20
NEGATIVE = {"false", "neg", "negative", "no"}
OF_THE_TRUTH = {"true", "truth", "actual", "gold", "gt", "target"}
MOST_LISTED = 12  # columns


@dataclass(frozen=True)
class Declared:
    """What --label-column, --score-columns and --predicted-column say."""

    label: str | None = None
    scores: str | None = None
    predicted: str | None = None

    @property
    def flags(self) -> str:
        names = ("--label-column", "--score-columns", "--predicted-column")
        pairs = zip(names, vars(self).values(), strict=True)
        return " ".join(f"{name} {shlex.quote(value)}" for name, value in pairs if value)

    def within(self, table: RawTable) -> "Declared":
        """Without what names columns that this table lacks."""
        titles = {plain_name(each.title) for each in table.columns}

        def kept(text: str | None) -> str | None:
            parts = (each.partition("=")[0] for each in re.split(r",|\.\.", text or ""))
            return text if set(map(plain_name, parts)) <= titles else None

        return Declared(*map(kept, vars(self).values()))


@dataclass(eq=False)
class Reading:
    """With `predicted`, the one column of `scores` is the confidence in that label."""

    table: RawTable
    labels: Labels | None
    scores: Scores
    predicted: Labels | None = None

    def __post_init__(self) -> None:
        """It raises if the labels do not fit."""
        self.some = np.column_stack([self._column(at) for at in range(len(self.scores.columns))])
        width, own = self.some.shape[1], self.scores.classes
        self.classes: tuple[str, ...] = own if len(own) == width else tuple(map(str, range(width)))
        if listed := len(self.table.classes) == max(width, 2) and not any(map(str.isalpha, own)):
            self.classes = self.table.classes
        self.is_by_position, self.indices = False, None
        if self.predicted:
            require_fractions(self.table, self.scores.columns[0])
        if self.labels is None or self.predicted:
            self.classes = self.classes if len(self.classes) > 1 else ("0", "1")
            return
        if width == 1 and not listed:
            named = [
                str(each) for each in self.labels.distinct if (key(each),) == (*map(key, own),)
            ]
            self.classes = self.labels.pair(next(iter(named), None)) or ("0", "1")
        by_name = self.labels.by_name(self.classes)
        # Numbered from 1, the columns have no place for a label that is missing from the file.
        from_one = key(self.classes[0]) == "1" and not listed and 0 not in self.labels.distinct
        by_position = None if from_one else self.labels.by_position(len(self.classes))
        index = (by_position or by_name) if listed else (by_name or by_position)
        if index is None:
            raise self.labels.misfit(self.classes)
        self.is_by_position = not (by_name or listed or all(map(str.isdecimal, self.classes)))
        self.indices = self.labels.indices(index)

    @property
    def declared(self) -> Declared:
        """What chooses it."""
        columns, titles = self.scores.columns, [each.title for each in self.scores.columns]
        if self.scores.is_single and self.scores.classes == self.classes[1:]:
            titles[0] += f"={self.classes[1]}"
        start = self.table.columns.index(columns[0])
        in_a_row = tuple(self.table.columns[start : start + len(columns)]) == columns
        titles = (
            [f"{titles[0]}..{titles[-1]}"] if in_a_row and len(titles) > MOST_LISTED else titles
        )
        own = (each.column if each else None for each in (self.labels, self.predicted))
        label, predicted = (None if each is None else each.title for each in own)
        return Declared(label, ",".join(titles), predicted)

    @property
    def reordered(self) -> Declared | None:
        """With only each label's own column, as the numbers suggest."""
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
        """The scores rise with their own labels, beyond chance."""
        if self.predicted:
            return float(self._agreement.mean()) > self._chance
        return self.support > BEYOND_CHANCE - 1

    @cached_property
    def support(self) -> float:
        """How far they rise, in standard errors."""
        rises = self._rises.diagonal()
        return float(rises.sum() / math.sqrt(len(rises)))

    @cached_property
    def is_perfect(self) -> bool:
        """The labels are a function of the scores, as predictions are, at any threshold."""
        if len(self.some) < FEWEST_ROWS_TO_JUDGE:
            return False
        if self.indices is None or len(self.classes) != 2 or self._agreement.all():
            return bool(self._agreement.all())
        first, second = (self._chances[some_of(self.indices) == k, 1] for k in (0, 1))
        return bool(len(first) and len(second) and first.max() < second.min())

    @cached_property
    def doubt(self) -> str | None:
        """What speaks against it."""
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
        if self.scores.is_single and self.scores.words & NEGATIVE - {key(self.classes[1])}:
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
        """As a model's logits and its probabilities do."""
        if (self.labels and self.labels.parsed) != (other.labels and other.labels.parsed):
            return False
        ours, theirs = (each._chances for each in (self, other))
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
    def _chances(self) -> NDArray[np.float64]:
        if self.some.min() >= 0 and self.some.max() <= 1:
            return np.c_[1 - self.some, self.some] if self.scores.is_single else self.some
        logits = np.c_[0 * self.some, self.some] if self.scores.is_single else self.some
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def _agreement(self) -> NDArray[np.bool_]:
        if self.predicted and self.labels:
            pairs = zip(self.labels.parsed, self.predicted.parsed, strict=True)
            return np.array([str(a).casefold() == str(b).casefold() for a, b in pairs])
        if self.indices is None:
            return np.zeros(1, bool)
        return np.asarray(self._chances.argmax(axis=1) == some_of(self.indices))

    @property
    def _chance(self) -> float:
        share = 1 / max(len(self.labels.distinct) if self.labels else 0, 2)
        return share + (BEYOND_CHANCE - 1) * math.sqrt(share * (1 - share) / len(self._agreement))

    @cached_property
    def _rises(self) -> NDArray[np.float64]:
        """By label and column: how far its mean for that label is above the rest's, in errors."""
        some = np.c_[-self.some, self.some] if self.scores.is_single else self.some
        if self.indices is None or some.shape[1] > len(some):
            return np.zeros((2, 2))
        members = some_of(self.indices)[:, None] == np.arange(some.shape[1])
        counts = members.sum(axis=0)[:, None]
        spread = np.sqrt(counts * (1 - counts / len(some))) * some.std(axis=0)
        return np.asarray(members.T @ (some - some.mean(axis=0)) / np.maximum(spread, 1e-300)) * (
            spread > 1e-12
        )
