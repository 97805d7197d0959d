"""Objections that come from the columns which a reading leaves unused.

A file often holds the model's inputs too, and one of them may be called `credit_score` or `class`.
The sign is an unused column that fits far better.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from calibrant.errors import CalibrantError
from calibrant.io.objections.scores import PLAIN_RISE
from calibrant.io.predictions.column_names import PLAIN_SCORES, SCORES, Role
from calibrant.io.predictions.evidence import Evidence
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.layouts import Columns
from calibrant.io.predictions.raw_table import RawTable
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.score_columns import Scores

MOST_TRIED = 30  # columns
MOST_DISAGREEING = 0.02  # of the rows


def discrete_columns(table: RawTable, most: int = MOST_TRIED) -> list[Labels]:
    """Return the first columns that could hold labels: their values are several, and recur."""
    narrow = [each for each in table.columns if each.cells and not each.is_wide]
    columns = (Labels.of(each, table) for each in narrow if each.role is not Role.ID)
    return list(islice((each for each in columns if each.may_be_classes), most))


def better_labels(reading: Reading) -> Iterator[str]:
    """Object to labels under a vague name such as `class`, if the scores predict another column."""
    column = reading.labels.column if reading.labels else None
    if not column or column.role is not Role.CLASS:
        return
    own = Evidence(reading).strength
    for other in discrete_columns(reading.table):
        if not other.column or other.column.role:
            continue
        with suppress(CalibrantError):
            rival = Evidence(Reading(reading.table, other, reading.scores, reading.predicted))
            if rival.strength > own + PLAIN_RISE and not rival.is_perfect:
                yield f"the scores fit {other.column.title} far better than {column.title}"


def better_score(reading: Reading) -> Iterator[str]:
    """Object to one score for two classes, unless it is plainly named, if another fits better."""
    scores, own = reading.scores, Evidence(reading).strength
    is_unqualified = scores.words <= SCORES | {"y"}
    if is_unqualified and scores.words & PLAIN_SCORES:
        return
    # A name such as `credit_score` is so weak that any better column objects.
    lead = PLAIN_RISE if is_unqualified or scores.words & PLAIN_SCORES else 0
    fractions = Columns(reading.table, reading.labels).fractions
    for other in [each for each in fractions if each not in scores.columns][:MOST_TRIED]:
        with suppress(CalibrantError):
            rival = Evidence(Reading(reading.table, reading.labels, Scores((other,))))
            if rival.strength > own + lead:
                yield f"{other.title} predicts the labels better than {scores.columns[0].title}"


def other_verdict(reading: Reading) -> Iterator[str]:
    """Object to comparing answers exactly, where a column seems to say which of them are right.

    A judge accepts every answer that equals the true one, and others that are worded differently.
    """
    is_equal = reading.is_right
    if not reading.predicted or not reading.labels or is_equal is None or not is_equal.any():
        return
    used = (reading.labels.column, reading.predicted.column)
    for other in discrete_columns(reading.table):
        if not other.column or other.column in used or not other.are_flags:
            continue
        with suppress(CalibrantError):
            is_accepted = other.as_flags()
            accepts_equal_ones = is_accepted[is_equal].mean() > 1 - MOST_DISAGREEING
            rejects_many = not is_equal.all() and is_accepted[~is_equal].mean() < 0.8
            if accepts_equal_ones and rejects_many and (is_accepted != is_equal).any():
                yield f"{other.column.title} seems to accept answers that are worded differently"


def flags_as_labels(reading: Reading) -> Iterator[str]:
    """Object to flags that may be the true labels, since the predictions take the same values."""
    flags, columns = reading.correct, Columns(reading.table, None)
    if (
        not flags
        or not flags.column
        or columns.with_role(Role.TRUTH) + columns.with_role(Role.LABEL)
    ):
        return
    for column in columns.with_role(Role.PREDICTED):
        predicted = Labels.of(column, reading.table)
        if not predicted.fault and not flags.fault and predicted.keys == flags.keys:
            yield f"{flags.column.title} may be the true label, as it has {column.title}'s values"
