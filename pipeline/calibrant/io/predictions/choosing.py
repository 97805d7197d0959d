"""Chooses which columns of a file are the labels and the scores.

What the user declared is binding. Otherwise the names must fit one of the `layouts`, and the
numbers must not object. If that fails, or two readings differ, the user is asked.
"""

from dataclasses import dataclass, field

import numpy as np

from calibrant.errors import CalibrantError
from calibrant.io.objections.scores import FEWEST_ROWS_TO_JUDGE
from calibrant.io.predictions.column_names import LOGITS, Role, words
from calibrant.io.predictions.declared import Declared, declared_column, declared_scores
from calibrant.io.predictions.evidence import Evidence
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.layouts import (
    Columns,
    named_scores,
    one_plainly_named,
    one_vaguely_named,
    says_confidence,
)
from calibrant.io.predictions.objecting import objection
from calibrant.io.predictions.questions import DeclaredColumnError, OptionError
from calibrant.io.predictions.raw_table import Column, RawTable, most_plainly_labels
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.score_columns import Scores
from calibrant.io.predictions.suggestions import question, suggestions
from calibrant.messages import summarize_names

MOST_COLUMNS_NAMED = 8


@dataclass
class Chooser:
    """`given` are labels from another file.

    `option` is the flag that can give such labels, and None for a file that needs none.
    """

    table: RawTable
    given: Labels | None
    declared: Declared
    option: str | None
    kind: str | None
    _misfits: list[CalibrantError] = field(default_factory=list)

    def reading(self) -> Reading:
        """Return the one reading of the table, or raise with the choices."""
        for each in self.table.columns:
            if each.is_wide and each.fault and words(each.name) & LOGITS:
                raise CalibrantError(each.fault)
        truths = self._truths()
        readings = [each for labels in truths for each in self._readings(labels)]
        if not truths:
            readings = self._readings(None)
        if not readings:
            raise self._no_reading(truths)
        first, *others = sorted(readings, key=_preference)
        if not all(_are_the_same(first, other) for other in others):
            raise self._ask("its names fit several readings.", truths, readings)
        if clause := objection(first, self.declared, self.kind):
            raise self._ask(f"its names suggest a reading, but {clause}.", truths, [first])
        return first

    def _truths(self) -> list[Labels]:
        if self.given or not self.option or self.declared.correct:
            return [self.given] if self.given else []
        if self.declared.label:
            columns = [declared_column(self.table, self.declared.label, "label_column")]
        else:
            # An array of fractions under such a name holds soft labels, and is refused as that.
            columns = most_plainly_labels([c for c in self.table.columns if not c.has_fractions])
            columns = columns or most_plainly_labels([c for c in self.table.columns if c.is_wide])
        return [Labels.of(each, self.table) for each in columns if not self._is_predicted(each)]

    def _is_predicted(self, column: Column) -> bool:
        title = self.declared.predicted
        return bool(title) and column is declared_column(self.table, str(title), "predicted_column")

    def _readings(self, labels: Labels | None) -> list[Reading]:
        """Return the readings that the names allow with these labels, and note why others fail."""
        columns = Columns(self.table, labels)
        flags = self._flags(columns)
        if labels and labels.fault:
            self._misfits.append(labels.fault)
            # Beside a flag, the answers may be any text or number.
            columns = Columns(self.table, None)
        if self.declared.scores:
            candidates = [declared_scores(self.table, self.declared.scores, columns.label_keys)]
        else:
            candidates = named_scores(columns)
        if self.declared.predicted or self.declared.correct:
            candidates = self._confidences(columns, candidates)
        readings = []
        for scores in candidates:
            try:
                if scores.is_single:
                    readings += self._of_one_score(columns, scores, flags)
                elif columns.labels or not self.option:
                    readings.append(Reading(self.table, columns.labels, scores))
            except DeclaredColumnError:
                raise
            except CalibrantError as error:
                self._misfits.append(error)
        return readings

    def _confidences(self, columns: Columns, candidates: list[Scores]) -> list[Scores]:
        """A declared predicted label or flag goes with one score, whatever else the file has."""
        if not self.declared.scores:
            return one_plainly_named(columns) or one_vaguely_named(columns)
        if not candidates[0].is_single:
            cause = f"name only the column of {self.table.path} that holds the confidence."
            raise DeclaredColumnError("score_columns", cause)
        return candidates

    def _of_one_score(self, columns: Columns, scores: Scores, flags: list[Labels]) -> list[Reading]:
        """One score is a confidence beside a flag or a predicted label, and else one class's."""
        table, labels, declared = self.table, columns.labels, self.declared
        if (labels or not self.option) and self._is_no_confidence(scores, columns):
            return [Reading(table, labels, scores)]
        by_flag = [Reading(table, None, scores, correct=each) for each in flags]
        if declared.correct or (self.option and not labels):
            return by_flag
        by_label = [Reading(table, labels, scores, each) for each in self._predicted(columns)]
        as_one_class = [each.as_one_class() for each in by_label]
        if by_flag and by_label and by_label == as_one_class and not declared.predicted:
            # The flag decides what is right. If the labels agree with it, they add the classes.
            agreeing = [each for each in by_label if _are_the_same(each, by_flag[0])]
            return agreeing + by_flag if agreeing else by_flag
        if by_label:
            return as_one_class
        if by_flag and (says_confidence(scores) or len(columns.label_keys) > 2):
            return by_flag
        return [Reading(table, labels, scores)]

    def _is_no_confidence(self, scores: Scores, columns: Columns) -> bool:
        """Whether a single column names its class, or holds logits."""
        if self.declared.correct or self.declared.predicted:
            return False
        if scores.names_any(columns.label_keys) or "=" in (self.declared.scores or ""):
            return True
        values = self.table.matrix(list(scores.columns))
        has_both_signs = np.nanmin(values) < 0 < np.nanmax(values) and len(columns.label_keys) <= 2
        return bool(scores.words & LOGITS or self.kind == "logits" or has_both_signs)

    def _flags(self, columns: Columns) -> list[Labels]:
        """Return the columns that say whether each answer is right."""
        title = self.declared.correct
        if title and not self.option:
            # A file that needs no labels needs no flags either.
            return [Labels([1] * len(self.table.rows), self.table.place)]
        if title:
            return [Labels.of(declared_column(self.table, title, "correct_column"), self.table)]
        named = [Labels.of(each, self.table) for each in columns.with_role(Role.CORRECT)]
        return [each for each in named if each.are_flags] if self.option else []

    def _predicted(self, columns: Columns) -> list[Labels]:
        if title := self.declared.predicted:
            return [Labels.of(declared_column(self.table, title, "predicted_column"), self.table)]
        found = [Labels.of(each, self.table) for each in columns.with_role(Role.PREDICTED)]
        labels = columns.labels
        if not labels:
            return found
        if not found:
            # Hugging Face's pipelines call the predicted class `label`, beside its `score`.
            named = [each for each in columns.with_role(Role.LABEL) if "label" in words(each.name)]
            found = [Labels.of(each, self.table) for each in named]
            found = [each for each in found if not each.fault and not each.is_like(labels)]
            return [each for each in found if each.keys & labels.keys]
        if self._flags(columns):
            # The flags can stand in for answers that are worded freely.
            return [each for each in found if not each.fault and each.keys & labels.keys]
        # A file may have both the classes' names and their numbers.
        return [each for each in found if each.keys & labels.keys] or found

    def _no_reading(self, truths: list[Labels]) -> CalibrantError:
        path, titles = self.table.path, [each.title for each in self.table.columns]
        choices = suggestions(self.table, truths, self.declared, needs_labels=bool(self.option))
        if self._misfits:
            misfit = self._misfits[0]
            # In a few rows, nearly any reading passes the checks.
            can_judge = len(self.table.rows) >= FEWEST_ROWS_TO_JUDGE
            return question(str(misfit), choices) if choices and can_judge else misfit
        has = f"It has {summarize_names(titles, MOST_COLUMNS_NAMED)}."
        if len(self.table.rows) == 1:
            has += " Read as a table it has only one row, and it needs one for each sample."
        if self.option and not truths:
            cause = f"{path} has no labels under a name such as `label` or `y_true`. {has}"
            advice = f"Give {self.option} FILE, or use --label-column and --score-columns."
            with_keys = "Set label_column."
        elif choices or any(each.has_fractions for each in self.table.columns):
            cause = f"{path} fits no known layout. {has}"
            advice = "Use --score-columns, and for one confidence also --predicted-column."
            with_keys = "Set score_columns."
        else:
            return CalibrantError(
                f"no scores were found in {path}: no column holds fractions or lists of them. "
                f"{has} Predicted labels alone cannot be calibrated, so save a number for each "
                "class, or the confidence in each prediction."
            )
        if choices:
            return question(cause, choices)
        return OptionError(cause, f"{cause} {advice}", in_keys=f"{cause} {with_keys}")

    def _ask(self, cause: str, truths: list[Labels], readings: list[Reading]) -> OptionError:
        """The readings in question come last, for a user who knows that one of them is right."""
        choices = suggestions(self.table, truths, self.declared, bool(self.option), readings)
        return question(f"{self.table.path}: {cause}", choices)


def _preference(reading: Reading) -> tuple[bool, bool, bool, bool]:
    """Of readings that give the same result, the one that tells most comes first."""
    has_names = bool(reading.labels and reading.labels.are_names)
    is_logits = bool(reading.scores.words & LOGITS)
    return bool(reading.correct), reading.is_by_position, not is_logits, not has_names


def _are_the_same(first: Reading, other: Reading) -> bool:
    """Whether two readings give the same result, as a model's logits and probabilities do."""
    if first.is_confidence != other.is_confidence:
        return False
    if first.is_confidence:
        same_answers = np.array_equal(np.asarray(first.is_right), np.asarray(other.is_right))
        return same_answers and np.allclose(first.confidence, other.confidence, atol=0.01)
    if first.labels and other.labels and not first.labels.is_like(other.labels):
        return False
    if first.scores == other.scores:
        return True
    ours, theirs = Evidence(first).probabilities, Evidence(other).probabilities
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=0.01)
