"""One way to read a file: which columns hold its labels and scores, and which classes they have."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import class_key
from calibrant.io.objections.scores import are_ranked
from calibrant.io.predictions.column_names import says_logarithm
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.labels import Labels, in_one_spelling
from calibrant.io.predictions.raw_table import RawTable, some_of
from calibrant.io.predictions.score_columns import Scores, scores_in
from calibrant.messages import summarize_names

MOST_LISTED = 12  # More columns than these are named as FIRST..LAST.
# fastText adds 0.00001 to each probability, and rounding does the like.
OVER_ONE = 1e-3


@dataclass(eq=False)
class Reading:
    """The labels and scores of a table. Making one raises if they do not fit each other.

    With `predicted`, the one column of `scores` is the confidence in that label. With `correct`, it
    is the confidence in an answer of which the file says only whether it was right.
    Then `confidence` has its values, and `is_right` each row's outcome, if the file tells.

    Otherwise `indices` has each row's class. `is_by_position` says that the labels are
    numbers, and were matched by their order alone with columns that have other names.
    """

    table: RawTable
    labels: Labels | None
    scores: Scores
    predicted: Labels | None = None
    correct: Labels | None = None

    def __post_init__(self) -> None:
        self._require_sound_columns()
        if self.labels and self.predicted:
            self.labels, self.predicted = in_one_spelling(self.labels, self.predicted)
        self.confidence = self._confidences() if self.is_confidence else np.empty(0)
        self.classes = self._classes_of_the_columns()
        self.is_by_position = False
        self.indices: NDArray[np.int64] | None = None
        if self.labels and not self.is_confidence:
            self._match(self.labels)
        self.is_right = self._which_are_right()
        if self.labels and self.predicted:
            _require_alike(self.table, self.labels, self.predicted)

    @property
    def is_confidence(self) -> bool:
        return bool(self.predicted or self.correct)

    @cached_property
    def some(self) -> NDArray[np.float64]:
        """A sample of the scores' rows, as (n, columns)."""
        arrays = [each.values for each in self.scores.columns if each.values is not None]
        return np.column_stack([some_of(each) for each in arrays])

    @property
    def declared(self) -> Declared:
        """The flags that would choose this reading."""
        label, predicted, correct = map(_title, (self.labels, self.predicted, self.correct))
        return Declared(label, self._declared_scores(), predicted, correct)

    def as_one_class(self) -> "Reading":
        """Return the reading of a "confidence" that can only be the probability of one class.

        Of two classes, the predicted one never has under half. A number that does, and that is
        high for just one predicted class, is that class's. Any other reading is returned as it is.
        """
        if not self.predicted or self.confidence.min() >= 0.5:
            return self
        guesses = self.predicted.parsed
        truths = self.labels.parsed if self.labels else []
        classes = sorted({*guesses, *truths}, key=str)
        if len(classes) != 2:
            return self
        for name in reversed(classes):
            is_predicted = np.array([guess == name for guess in guesses])
            lowest = self.confidence[is_predicted].min(initial=1)
            if lowest >= self.confidence[~is_predicted].max(initial=0):
                scores = replace(self.scores, classes=(str(name),))
                reading = Reading(self.table, self.labels, scores)
                if not self.labels:
                    reading.classes = self.predicted.pair(str(name)) or reading.classes
                return reading
        return self

    def _confidences(self) -> NDArray[np.float64]:
        values = self.table.matrix(list(self.scores.columns))[:, 0].astype(np.float64)
        if says_logarithm(self.scores.words):
            values = np.exp(values)
        is_fraction = (values >= 0) & (values <= 1 + OVER_ONE)
        if not is_fraction.all():
            row = int(is_fraction.argmin())
            raise CalibrantError(
                f"{self.table.place(row)}: the confidence is {values[row]:g}, not a fraction from "
                "0 to 1. Write a percentage as 0.95 or as 95%."
            )
        return np.minimum(values, 1)

    def _which_are_right(self) -> NDArray[np.bool_] | None:
        if self.correct:
            return self.correct.as_flags()
        if self.predicted and self.labels:
            pairs = zip(self.labels.parsed, self.predicted.parsed, strict=True)
            return np.array([true == predicted for true, predicted in pairs])
        return None

    def _require_sound_columns(self) -> None:
        for column in self.scores.columns:
            if column.fault:
                raise CalibrantError(column.fault)
        # The arrays of an `.npz` file, unlike the columns of a table, may differ in length.
        first = self.scores.columns[0]
        others = [each.column for each in (self.labels, self.predicted, self.correct) if each]
        for other in (*self.scores.columns, *others):
            if other and other.size != first.size:
                ratio, advice = first.size / other.size, ""
                if ratio % 1 == 0 and not first.is_wide:
                    advice = f" If it is a flat vector, reshape it to ({other.size}, {ratio:g})."
                raise CalibrantError(
                    f"{self.table.path}: {first.title} has {first.size:,} rows, and "
                    f"{other.title} {other.size:,}.{advice}"
                )

    @property
    def _classes_are_listed(self) -> bool:
        """Whether the file lists its classes apart from the columns, which do not name them."""
        has_a_list = len(self.table.classes) == max(self.scores.width, 2)
        are_declared = self.scores.columns[0].is_wide and self.scores.classes
        return has_a_list and not (are_declared or any(map(str.isalpha, self.scores.classes)))

    def _classes_of_the_columns(self) -> tuple[str, ...]:
        if self._classes_are_listed:
            return self.table.classes
        if len(self.scores.classes) == self.scores.width > 1:
            return self.scores.classes
        return tuple(map(str, range(max(self.scores.width, 2))))

    def _match(self, labels: Labels) -> None:
        is_listed = self._classes_are_listed
        if self.scores.width == 1 and not is_listed:
            own_keys = [class_key(name) for name in self.scores.classes]
            named = [str(each) for each in labels.distinct if [class_key(each)] == own_keys]
            self.classes = labels.pair(named[0] if named else None) or self.classes
        by_name = labels.by_name(self.classes)
        # Numbered from 1, the columns have no place for a label that is missing from the file.
        from_one = class_key(self.classes[0]) == "1" and not is_listed and 0 not in labels.distinct
        by_position = None if from_one else labels.by_position(len(self.classes))
        are_indices = is_listed and not self.table.classes_are_numbers
        index = (by_position or by_name) if are_indices else (by_name or by_position)
        index = index or labels.by_pair(self.classes)
        if index is None:
            raise self._misfit(labels)
        self.is_by_position = not (by_name or is_listed or all(map(str.isdecimal, self.classes)))
        self.indices = labels.indices(index)

    def _misfit(self, labels: Labels) -> CalibrantError:
        path, title = self.table.path, self.scores.columns[0].title
        found = summarize_names([f"{label!r:.40}" for label in labels.distinct])
        if self.scores.width == 1 and len(labels.distinct) == 2:
            return CalibrantError(
                f"{path}: nothing says which of the labels {found} {title} is of."
            )
        if self.scores.width == 1 and len(labels.distinct) > 2:
            return CalibrantError(
                f"{path}: one score, {title}, serves for two classes, and the labels are {found}. "
                "More classes need a score each, or a confidence beside a predicted label."
            )
        if are_ranked(self.some) and len(labels.distinct) > self.scores.width:
            return CalibrantError(
                f"{path} has {self.scores.width} scores, sorted in every row as a top-k list's "
                f"are, for {len(labels.distinct):,} labels. Save a score for every class, or the "
                "predicted label and its confidence."
            )
        return labels.misfit(self.classes)

    def _declared_scores(self) -> str:
        columns, titles = self.scores.columns, [each.title for each in self.scores.columns]
        if self.scores.is_single:
            own_keys = [class_key(name) for name in self.scores.classes]
            names_its_class = own_keys == [class_key(self.classes[1])] and not self.is_confidence
            return f"{titles[0]}={self.classes[1]}" if names_its_class else titles[0]
        if columns[0].is_wide and self.scores.classes:
            return f"{titles[0]}={','.join(self.scores.classes)}"
        # A file without labels must give the same classes.
        if self.scores != scores_in(columns):
            pairs = zip(titles, self.scores.classes, strict=True)
            return ",".join(f"{title}={name}" for title, name in pairs)
        start = self.table.columns.index(columns[0])
        in_a_row = tuple(self.table.columns[start : start + len(columns)]) == columns
        if in_a_row and len(titles) > MOST_LISTED:
            return f"{titles[0]}..{titles[-1]}"
        return ",".join(titles)


def _require_alike(table: RawTable, labels: Labels, predicted: Labels) -> None:
    """Refuse true and predicted labels that have none in common, or that count from 0 and 1."""
    truths, guesses = set(labels.distinct), set(predicted.distinct)
    numbers = [label for label in guesses if isinstance(label, int)]
    is_off_by_one = truths in ({n + 1 for n in numbers}, {n - 1 for n in numbers})
    if len(labels.cells) > 10 and (is_off_by_one or truths.isdisjoint(guesses)):
        true_names, guessed_names = (sorted(map(repr, each)) for each in (truths, guesses))
        raise CalibrantError(
            f"{table.path}: the true labels ({summarize_names(true_names)}) and the predicted ones "
            f"({summarize_names(guessed_names)}) do not name the classes alike."
        )


def _title(labels: Labels | None) -> str | None:
    return labels.column.title if labels and labels.column else None
