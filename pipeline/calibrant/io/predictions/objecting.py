"""Which of the checks in `objections/scores.py` apply to a reading, and what is said if one fails.

The vaguer the names, the more the numbers must bear them out. A column that the user declared is
never objected to.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.io.class_matching import class_key
from calibrant.io.objections import scores as checks
from calibrant.io.predictions.column_names import (
    LOGITS,
    SCORES,
    TRUE,
    Role,
    says_logarithm,
)
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.layouts import Columns, says_confidence
from calibrant.io.predictions.raw_table import sampled
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.score_columns import families, scores_in
from calibrant.messages import summarize_names

NEGATIVE = {"false", "neg", "negative", "no", "not", "non"}


def objection(reading: Reading, declared: Declared, kind: str | None) -> str | None:
    """Return the first thing that speaks against the reading, as a clause, or None."""
    judge = Judge(reading)
    found = [] if declared.label else [judge.to_the_labels()]
    if not declared.scores:
        found.append(judge.to_the_scores(is_kind_stated=bool(kind)))
    return next((clause for clauses in found for clause in clauses), None)


class Judge:
    """Each `to_…` method yields its objections."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._scores = reading, reading.scores
        self._titles = summarize_names([each.title for each in reading.scores.columns])
        self._has_enough_rows = len(reading.some) >= checks.FEWEST_ROWS_TO_JUDGE

    def to_the_labels(self) -> Iterator[str]:
        """Programs often save their own predictions as `label`, but never as `y_true`."""
        column = self._reading.labels.column if self._reading.labels else None
        if column and column.role is not Role.TRUTH and self._has_enough_rows and self._is_perfect:
            yield (
                f"{column.title} follows from the scores in every row, as the model's own "
                "predictions would"
            )

    def to_the_scores(self, is_kind_stated: bool) -> Iterator[str]:
        if self._reading.is_confidence:
            yield from self._to_a_confidence()
        elif self._scores.is_single:
            yield from self._to_one_score()
        else:
            yield from self._to_the_columns_of_classes(is_kind_stated)

    @cached_property
    def rise(self) -> NDArray[np.float64] | None:
        """`checks.rises`, or None without labels or enough rows."""
        some, indices = self._reading.some, self._reading.indices
        if indices is None or not self._has_enough_rows or some.shape[1] > len(some):
            return None
        if len(np.unique(indices)) < 2:
            return None
        return checks.rises(np.c_[-some, some] if some.shape[1] == 1 else some, sampled(indices))

    @property
    def is_near_chance(self) -> bool:
        if self._reading.is_confidence:
            rise = self._rise_when_right
            return rise is not None and rise < checks.SOME_RISE
        return self.rise is not None and checks.is_near_chance(self.rise)

    def _to_the_columns_of_classes(self, is_kind_stated: bool) -> Iterator[str]:
        reading, words = self._reading, self._scores.words
        if checks.are_ranked(reading.some) and (reading.some.shape[1] > 2 or self._may_be_top_two):
            yield f"the scores in {self._titles} are sorted in every row, as a top-k list's are"
        if self.rise is not None and (at := checks.misplaced_column(self.rise)) is not None:
            columns = self._scores.columns
            title = columns[at].title if len(columns) > 1 else f"score {at} of {self._titles}"
            label = at if reading.is_by_position else reading.classes[at]
            yield f"{title} does not rise with the label {label}, which it would stand for"
        # If half of the rows sum to 1, the question on the kind of number names one that does not.
        if not checks.sum_to_one(reading.some, share=0.5):
            yield from self._to_scores_of_any_sum(is_kind_stated)
        has_no_header = len(self._scores.columns) > 1 and not self._scores.classes
        labels_inside = bool(reading.labels and reading.labels.column)
        is_vague = reading.is_by_position or (has_no_header and labels_inside)
        if self.is_near_chance and (is_vague or not (words & SCORES or self._names_fit_labels)):
            yield f"{self._titles} would predict the labels no better than chance"

    def _to_scores_of_any_sum(self, is_kind_stated: bool) -> Iterator[str]:
        """Nothing but the names shows that these are scores, and that none is missing or extra."""
        reading, scores = self._reading, self._scores
        is_named = scores.words & SCORES or self._names_fit_labels
        if not (is_named or is_kind_stated or self._may_be_logits):
            yield f"no name says that {self._titles} are scores, and they do not sum to 1"
        if reading.indices is None or not scores.classes or scores.are_numbered:
            return
        absent = np.setdiff1d(np.arange(len(reading.classes)), reading.indices)
        if len(absent) and (reading.is_by_position or not scores.words & LOGITS):
            yield f"no label is of {reading.classes[absent[0]]}, which may be no class"
        fractions = Columns(reading.table, reading.labels).fractions
        left_out = [each for each in fractions if each not in scores.columns]
        if left_out and not scores.words & SCORES:
            yield f"no label is of {left_out[0].title}, which may still be a class"

    def _to_one_score(self) -> Iterator[str]:
        reading, title = self._reading, self._titles
        if not reading.labels:
            return
        keys = reading.labels.keys
        names_its_class = scores_in(self._scores.columns, keys).names_any(keys)
        if not names_its_class:
            if self._scores.words & NEGATIVE - {class_key(reading.classes[1])}:
                yield f"the name {title} suggests the first class's score"
            if self._scores.words & (TRUE - {"true"}) or {"true", "class"} <= self._scores.words:
                yield f"the name {title} suggests the true class's score"
            is_high = 0.5 <= reading.some.min() <= reading.some.max() <= 1
            if is_high and len(reading.some) >= checks.FEWEST_ROWS_FOR_A_RANKING:
                yield f"{title} is never below 0.5, as the confidence in a prediction would be"
        if self.rise is not None and checks.misplaced_column(self.rise) is not None:
            yield f"{title} is lower for the class {reading.classes[1]} than for the other"
        if self.is_near_chance and not names_its_class:
            yield f"{title} would predict the labels no better than chance"

    def _to_a_confidence(self) -> Iterator[str]:
        reading, title = self._reading, self._titles
        if reading.predicted and self._scores.words & (TRUE | {"target"}):
            yield f"the name {title} suggests the true class's score, and not the predicted one's"
        if (self._rise_when_right or 0) < -checks.PLAIN_RISE:
            yield f"{title} is lower where the prediction is right"
        if says_confidence(self._scores):
            return
        if self.is_near_chance:
            yield f"{title} is no higher where the prediction is right"
        if reading.labels and reading.predicted:
            classes = len(reading.labels.keys | reading.predicted.keys)
            too_low = reading.confidence < 1 / classes - checks.ROUNDING
            # A short file need not have every class.
            if too_low.mean() > 0.01 and len(too_low) >= 10 * classes:
                yield f"{title} is often below 1/{classes}, the least that a top class can have"

    @cached_property
    def _rise_when_right(self) -> float | None:
        is_right = self._reading.is_right
        if is_right is None or not self._has_enough_rows:
            return None
        return checks.rise_when_right(self._reading.confidence, is_right)

    @property
    def _names_fit_labels(self) -> bool:
        """Whether the columns are named after the labels, only numbered, or have no names."""
        reading, names = self._reading, [each.name for each in self._scores.columns]
        if not any(names) or families(list(self._scores.columns)):
            return True
        has_words = bool(reading.labels and not all(map(str.isdecimal, reading.labels.keys)))
        return has_words and bool(self._scores.classes) and not reading.is_by_position

    @property
    def _may_be_logits(self) -> bool:
        """Whether columns that have no name of a score behave as logits do, unlike inputs."""
        columns = self._scores.columns
        if self.rise is None or self._scores.are_numbered or columns[0].is_wide:
            return False
        return not checks.are_unlike_logits(self._reading.some, self.rise)

    @property
    def _may_be_top_two(self) -> bool:
        """Of two classes, a rare one may rightly be second in every row."""
        some = self._reading.some
        is_part = some.min() >= 0 and some.sum(axis=1).max() <= 1 and not checks.sum_to_one(some)
        return self.is_near_chance or bool(is_part) or "top" in self._scores.words

    @property
    def _is_perfect(self) -> bool:
        reading = self._reading
        if reading.is_right is not None:
            return checks.is_too_good(reading.confidence, reading.is_right)
        if reading.indices is None:
            return False
        labels, chances = sampled(reading.indices), probabilities(reading)
        is_right = chances.argmax(axis=1) == labels
        if len(reading.classes) == 2 and checks.one_threshold_parts(chances[:, 1], labels == 1):
            is_right = np.ones(len(labels), bool)
        return checks.is_too_good(chances.max(axis=1), is_right)


def probabilities(reading: Reading) -> NDArray[np.float64]:
    """A rough view of the sampled scores as (n, K) probabilities, before their kind is settled."""
    some, words = reading.some, reading.scores.words
    if reading.scores.is_single and says_logarithm(words):
        some = np.exp(np.minimum(some, 0))
    if some.min() >= 0 and some.max() <= 1 + checks.ROUNDING and not words & LOGITS:
        return np.c_[1 - some, some] if reading.scores.is_single else some
    logits = np.c_[0 * some, some] if reading.scores.is_single else some
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
