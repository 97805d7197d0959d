"""Which of the checks in `objections/scores.py` apply to a reading, and what is said if one fails.

The vaguer the names, the more the numbers must bear them out. A column that the user declared is
never objected to. Each objection is a clause for the question that the user then gets.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from calibrant.io.class_matching import class_key
from calibrant.io.objections import scores as checks
from calibrant.io.predictions import rivals
from calibrant.io.predictions.column_names import (
    CONFIDENCES,
    LOGITS,
    PLAIN_SCORES,
    PREDICTED,
    SCORES,
    TRUE,
    Role,
)
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.evidence import Evidence
from calibrant.io.predictions.layouts import Columns, says_confidence
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.score_columns import families, scores_in
from calibrant.messages import summarize_names

NEGATIVE = {"false", "neg", "negative", "no", "not", "non"}
MOST_UNKNOWN_ANSWERS = 0.1  # of the rows


def objection(reading: Reading, declared: Declared, kind: str | None) -> str | None:
    """Return the first thing that speaks against the reading, or None."""
    judge, clauses = Judge(reading), list[Iterator[str]]()
    if not declared.label:
        clauses += [judge.to_the_labels(), rivals.better_labels(reading)]
    if not declared.correct:
        clauses.append(rivals.flags_as_labels(reading))
    if not declared.predicted:
        clauses += [rivals.other_verdict(reading), judge.to_the_answers()]
    if not declared.scores:
        clauses.append(judge.to_the_scores(is_kind_stated=bool(kind)))
        if reading.labels and reading.scores.is_single and not reading.is_confidence:
            clauses.append(rivals.better_score(reading))
    return next(chain.from_iterable(clauses), None)


class Judge:
    """Each `to_…` method yields its objections."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._scores = reading, reading.scores
        self._titles = summarize_names([each.title for each in reading.scores.columns])
        self.evidence = Evidence(reading)

    def to_the_labels(self) -> Iterator[str]:
        """Programs often save their own predictions as `label`, but never as `y_true`."""
        labels = self._reading.labels
        column = labels.column if labels else None
        if not (labels and column) or column.role is Role.TRUTH:
            return
        if len(labels.distinct) == 1 and len(labels.cells) >= checks.FEWEST_ROWS_TO_JUDGE:
            yield f"{column.title} has the same value in every row"
        if self.evidence.is_perfect:
            yield (
                f"{column.title} follows from the scores in every row, as the model's own "
                "predictions would"
            )

    def to_the_answers(self) -> Iterator[str]:
        """Answers in free text cannot be compared with the true ones letter by letter."""
        labels, predicted = self._reading.labels, self._reading.predicted
        if not (labels and predicted and self._has_every_class):
            return
        unknown = [label for label in predicted.parsed if label not in labels.distinct]
        if len(unknown) > MOST_UNKNOWN_ANSWERS * len(predicted.parsed):
            yield f"{len(unknown):,} predictions, such as {unknown[0]!r:.40}, are no true label"

    def to_the_scores(self, is_kind_stated: bool) -> Iterator[str]:
        if self._reading.is_confidence:
            yield from self._to_a_confidence()
        elif self._scores.is_single:
            yield from self._to_one_score()
        else:
            yield from self._to_the_columns_of_classes(is_kind_stated)

    def _to_the_columns_of_classes(self, is_kind_stated: bool) -> Iterator[str]:
        reading, rise = self._reading, self.evidence.rise
        if checks.are_ranked(reading.some) and (reading.some.shape[1] > 2 or self._may_be_top_two):
            yield f"the scores in {self._titles} are sorted in every row, as a top-k list's are"
        if rise is not None and (at := checks.misplaced_column(rise)) is not None:
            columns = self._scores.columns
            title = columns[at].title if len(columns) > 1 else f"score {at} of {self._titles}"
            label = self._label_of(at)
            yield f"{title} does not rise with the label {label}, which it would stand for"
        # If half of the rows sum to 1, the question on the kind of number names one that does not.
        if not checks.sum_to_one(reading.some, share=0.5):
            yield from self._to_scores_of_any_sum(is_kind_stated)
        has_no_header = len(self._scores.columns) > 1 and not self._scores.classes
        labels_inside = bool(reading.labels and reading.labels.column)
        is_vague = reading.is_by_position or (has_no_header and labels_inside)
        if self.evidence.is_near_chance and (is_vague or not self._are_named_as_scores):
            yield f"{self._titles} would predict the labels no better than chance"

    def _to_scores_of_any_sum(self, is_kind_stated: bool) -> Iterator[str]:
        """Nothing but the names shows that these are scores, and that none is missing or extra."""
        reading, scores = self._reading, self._scores
        if not (self._are_named_as_scores or is_kind_stated or self._may_be_logits):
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
        reading, title, words = self._reading, self._titles, self._scores.words
        if not reading.labels:
            return
        keys, rise = reading.labels.keys, self.evidence.rise
        names_its_class = scores_in(self._scores.columns, keys).names_any(keys)
        if not names_its_class:
            if words & NEGATIVE - {class_key(reading.classes[1])}:
                yield f"the name {title} suggests the first class's score"
            if self._is_named_for_the_true_class:
                yield f"the name {title} suggests the true class's score"
            if words & CONFIDENCES and reading.labels.are_flags:
                yield f"{title} may be the confidence in answers that the labels mark as right"
            if self._may_be_a_confidence:
                yield f"{title} is never below 0.5, as the confidence in a prediction would be"
        if rise is not None and checks.misplaced_column(rise) is not None:
            yield f"{title} is lower for the class {reading.classes[1]} than for the other"
        if self.evidence.is_near_chance and not names_its_class:
            yield f"{title} would predict the labels no better than chance"

    def _to_a_confidence(self) -> Iterator[str]:
        reading, title = self._reading, self._titles
        # Beside a flag, `p_true` is the chance that the answer is true.
        says_true = reading.predicted and "true" in self._scores.words
        if self._is_named_for_the_true_class or says_true:
            yield f"the name {title} suggests the true class's score, and not the predicted one's"
        if (self.evidence.rise_when_right or 0) < -checks.PLAIN_RISE:
            yield f"{title} is lower where the prediction is right"
        if says_confidence(self._scores):
            return
        if (
            reading.correct
            and self._scores.words & PREDICTED
            and not self._scores.words & PLAIN_SCORES
        ):
            yield f"{title} may be a prediction of the flag, which would then be the label"
        if self.evidence.is_near_chance:
            yield f"{title} is no higher where the prediction is right"
        if reading.labels and reading.predicted and self._has_every_class:
            classes = len(reading.labels.keys | reading.predicted.keys)
            if (reading.confidence < 1 / classes - checks.ROUNDING).mean() > 0.01:
                yield f"{title} is often below 1/{classes}, the least that a top class can have"

    def _label_of(self, column: int) -> object:
        """Return the label, as the file spells it, that a column of scores was matched with."""
        labels, indices = self._reading.labels, self._reading.indices
        assert labels is not None
        assert indices is not None
        rows = np.flatnonzero(indices == column)
        return labels.parsed[rows[0]] if len(rows) else self._reading.classes[column]

    @property
    def _has_every_class(self) -> bool:
        """Whether the file is so long that each class is likely to be among its true labels."""
        labels = self._reading.labels
        return bool(labels and len(labels.cells) >= 10 * len(labels.keys))

    @property
    def _is_named_for_the_true_class(self) -> bool:
        words = self._scores.words
        return bool(words & (TRUE - {"true"})) or (
            "true" in words and bool(words & {"class", "label"})
        )

    @property
    def _are_named_as_scores(self) -> bool:
        """Whether the columns have a score's word, the labels' names, only numbers or no names."""
        reading, scores = self._reading, self._scores
        has_no_names = not any(each.name for each in scores.columns)
        if scores.words & SCORES or has_no_names or families(list(scores.columns)):
            return True
        has_words = bool(reading.labels and not all(map(str.isdecimal, reading.labels.keys)))
        return has_words and bool(scores.classes) and not reading.is_by_position

    @property
    def _may_be_logits(self) -> bool:
        """Whether columns that have no name of a score behave as logits do, unlike inputs."""
        rise = self.evidence.rise
        if rise is None or self._scores.are_numbered or self._scores.columns[0].is_wide:
            return False
        return not checks.are_unlike_logits(self._reading.some, rise)

    @property
    def _may_be_top_two(self) -> bool:
        """Of two classes, a rare one may rightly be second in every row."""
        some = self._reading.some
        is_part = some.min() >= 0 and some.sum(axis=1).max() <= 1 and not checks.sum_to_one(some)
        return self.evidence.is_near_chance or bool(is_part) or "top" in self._scores.words

    @property
    def _may_be_a_confidence(self) -> bool:
        """The score of a class that nearly all samples have may rightly be high in every row."""
        some, indices = self._reading.some, self._reading.indices
        if len(some) < checks.FEWEST_ROWS_FOR_A_RANKING or not 0.5 <= some.min() <= some.max() <= 1:
            return False
        is_nearly_all = indices is not None and (indices == 1).mean() >= 0.9
        return says_confidence(self._scores) or not is_nearly_all
