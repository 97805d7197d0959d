"""The layouts in which a file of predictions is read without flags.

Only the columns' names count here, and whether a column holds fractions. The first of `LAYOUTS`
that fits is taken, and docs/layouts.md describes them for users.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from calibrant.io.class_matching import class_key
from calibrant.io.predictions.column_names import (
    CONFIDENCES,
    PLAIN_SCORES,
    SCORES,
    TOP,
    TRUTHS,
    Role,
    may_be_a_score,
    split_in,
    words,
)
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.raw_table import Column, RawTable
from calibrant.io.predictions.score_columns import (
    Scores,
    families,
    named_after_labels,
    negative_first,
    scores_in,
)


@dataclass
class Columns:
    """The columns of a table that are left once its labels are known."""

    table: RawTable
    labels: Labels | None

    @cached_property
    def label_keys(self) -> set[str]:
        return self.labels.keys if self.labels else set()

    @cached_property
    def others(self) -> list[Column]:
        """All but the labels, and but the arrays of another split than theirs."""
        truth = self.labels.column if self.labels else None
        own_split = split_in(truth.name) if truth else ""
        return [
            each
            for each in self.table.columns
            if each is not truth and (not own_split or split_in(each.name) in ("", own_split))
        ]

    @cached_property
    def numbers(self) -> list[Column]:
        """The single columns of numbers, but for those whose names give them another role."""
        narrow = [each for each in self.others if each.values is not None and not each.is_wide]
        return [
            each
            for each in narrow
            if (each.name and class_key(each.name) in self.label_keys)
            or (may_be_a_score(each.name) and (each.has_fractions or not each.role))
        ]

    @cached_property
    def fractions(self) -> list[Column]:
        return [each for each in self.numbers if each.has_fractions]

    @cached_property
    def arrays(self) -> list[Scores]:
        wide = [each for each in self.others if each.is_wide]
        return [Scores((each,)) for each in wide if each.has_fractions or not each.role]

    @cached_property
    def groups(self) -> list[Scores]:
        """The families of columns that the labels can belong to."""
        found = [scores_in(family, self.label_keys) for family in families(self.numbers)]
        return [each for each in found if _may_be_scores(each) and self._may_fit(each)]

    def with_role(self, role: Role) -> list[Column]:
        discrete = [each for each in self.others if each.cells and not each.has_fractions]
        return [each for each in discrete if each.role is role and not each.is_wide]

    def _may_fit(self, scores: Scores) -> bool:
        has_names = bool(self.labels and self.labels.are_names)
        return not has_names or scores.are_numbered or scores.names_any(self.label_keys)


def plainly_named_for_each_class(columns: Columns) -> list[Scores]:
    """An array `logits`, or columns such as `prob_cat, prob_dog` and `p0, p1`."""
    return [each for each in columns.arrays + columns.groups if each.words & PLAIN_SCORES]


def named_after_the_classes(columns: Columns) -> list[Scores]:
    """Columns such as `cat, dog`, `score_cat, score_dog` or `z0, z1`, or an array `scores`."""
    keys = columns.label_keys
    found = [each for each in columns.groups if each.are_numbered or each.names_any(keys)]
    if columns.labels and not all(map(str.isdecimal, keys)):
        groups = [scores_in(each, keys) for each in named_after_labels(columns.numbers, keys)]
        taken = {column for each in found for column in each.columns}
        found += [
            each for each in groups if taken.isdisjoint(each.columns) and _may_be_scores(each)
        ]
    return found + [each for each in columns.arrays if each.words & SCORES]


def one_plainly_named(columns: Columns) -> list[Scores]:
    """One column such as `confidence`, `prob_spam` or `max_score`."""
    return [
        scores_in([each], columns.label_keys)
        for each in columns.numbers
        if words(each.name) & CONFIDENCES
        or (each.has_fractions and words(each.name) & PLAIN_SCORES)
        or (each.has_fractions and words(each.name) & TOP and words(each.name) & SCORES)
    ]


def vaguely_named_for_each_class(columns: Columns) -> list[Scores]:
    """Columns such as `cat_score, dog_score`, where the labels are numbers."""
    return columns.groups


def one_vaguely_named(columns: Columns) -> list[Scores]:
    """One column such as `score` or `y_pred`."""
    # A competition's submission has its probabilities under the name of the labels.
    named = [c for c in columns.fractions if words(c.name) & SCORES or c.role in TRUTHS]
    return [scores_in([each], columns.label_keys) for each in named]


def all_that_is_left(columns: Columns) -> list[Scores]:
    """The only array, or all columns of fractions. One alone must have a class's name, or none."""
    if columns.arrays:
        return columns.arrays
    if not columns.fractions:
        return []
    # A class that is never predicted may have a column of zeros.
    left = [each for each in columns.numbers if each.has_fractions or each.is_zero]
    if len(left) == 1 and left[0].name and class_key(left[0].name) not in columns.label_keys:
        return []
    return [scores_in(left, columns.label_keys)]


LAYOUTS: list[Callable[[Columns], list[Scores]]] = [
    plainly_named_for_each_class,
    named_after_the_classes,
    one_plainly_named,
    vaguely_named_for_each_class,
    one_vaguely_named,
    all_that_is_left,
]


def named_scores(columns: Columns) -> list[Scores]:
    """Return the sets of scores in the first layout that has any."""
    for layout in LAYOUTS:
        if found := layout(columns):
            return list(map(negative_first, found))
    return []


def says_confidence(scores: Scores) -> bool:
    """Whether the name of a single column says that it is of the predicted class."""
    return bool(scores.words & (CONFIDENCES | TOP))


def name_unnamed_columns(table: RawTable, needs_labels: bool, may_be_top_labels: bool) -> None:
    """Give roles to an index, and to the columns of a file that has no header.

    There, three columns are a true label, a predicted label and a confidence, if only the last
    holds fractions. Otherwise the labels are the one column without fractions.
    """
    first, *others = columns = table.columns
    is_only_unnamed = not first.name and all(each.name for each in others)
    if others and (is_only_unnamed or _names_the_rows(first)):
        first.title, first.role = first.name or "the index", Role.ID
        columns = others
    if any(each.name for each in columns):
        return
    have_fractions = [each.has_fractions for each in columns if not each.is_wide]
    discrete = [each for each in columns if not (each.has_fractions or each.is_zero)]
    if may_be_top_labels and len(columns) == 3 and have_fractions == [False, False, True]:
        columns[0].role, columns[1].role = Role.LABEL, Role.PREDICTED
        columns[2].name = "confidence"
    elif needs_labels and len(discrete) == 1 < len(columns):
        discrete[0].role = Role.LABEL


def _names_the_rows(column: Column) -> bool:
    """Whether it counts the rows, or has no header and another text in each."""
    if column.size <= 10 or not column.cells:
        return False
    if column.values is None:
        return not column.name and len(set(column.ids)) == column.size
    if (
        column.values.ndim > 1
        or column.values[0] not in (0, 1)
        or column.values[-1] < column.size - 1
    ):
        return False
    numbers = list(map(str, range(column.size + 1)))
    return column.ids in (numbers[:-1], numbers[1:])


def _may_be_scores(scores: Scores) -> bool:
    """Whole numbers under names such as `pred_1, pred_2` are labels. A tree's `p0, p1` are not."""
    has_fractions = any(each.has_fractions for each in scores.columns)
    return has_fractions or bool(scores.words & PLAIN_SCORES) or not scores.words & SCORES
