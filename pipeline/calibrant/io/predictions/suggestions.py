"""Finds the flags to offer when a file of predictions cannot be read by its names.

Nothing is read on the strength of a suggestion. It only spares the user from working out the flags.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from calibrant.errors import CalibrantError
from calibrant.io.objections.scores import misplaced_column, sum_to_one
from calibrant.io.predictions.column_names import SCORES, TRUTHS, Role, words
from calibrant.io.predictions.declared import Declared
from calibrant.io.predictions.evidence import Evidence
from calibrant.io.predictions.labels import Labels, in_one_spelling
from calibrant.io.predictions.layouts import LAYOUTS, Columns, says_confidence
from calibrant.io.predictions.objecting import Judge
from calibrant.io.predictions.questions import OptionError
from calibrant.io.predictions.raw_table import RawTable
from calibrant.io.predictions.readings import Reading
from calibrant.io.predictions.rivals import discrete_columns
from calibrant.io.predictions.score_columns import Scores, scores_in

MOST_CHOICES = 6
MOST_TRIED = 12  # columns for each role


def question(cause: str, choices: list[Declared]) -> OptionError:
    """An error that offers each choice as flags, and those that a study can import as keys."""
    asked = "Say what the columns are. If one of these lines is right, add it:"
    importable = [each for each in choices if not (each.predicted or each.correct)]
    in_keys = "\n  ".join([f"{cause} {asked}", *(each.keys for each in importable)])
    return OptionError(
        cause,
        "\n  ".join([f"{cause} {asked}", *(each.flags for each in choices)]),
        in_keys=in_keys if importable else cause,
    )


def suggestions(
    table: RawTable,
    truths: Sequence[Labels],
    declared: Declared,
    needs_labels: bool,
    doubted: Sequence[Reading] = (),
) -> list[Declared]:
    """Return the readings that nothing speaks against, and then the `doubted` ones."""
    discrete = discrete_columns(table, MOST_TRIED)
    sound = _sound_readings(table, [*truths] if needs_labels else [None], discrete)
    if needs_labels and not declared.label and all(each.column for each in truths):
        own = [each.column for each in truths]
        others = [each for each in discrete if each.column and each.column not in own]
        others = [each for each in others if each.column and each.column.role is not Role.PREDICTED]
        sound += _sound_readings(table, [*others], discrete)
    if needs_labels and not declared.label:
        sound += filter(_is_sound, _with_flags(Columns(table, None), discrete))
    doubted_flags = [each.declared for each in doubted]
    sound = [each for each in sound if each.declared not in doubted_flags]
    # Columns that are not named as scores are offered only for want of any others.
    sound = [each for each in sound if _has_named_scores(each)] or sound
    sound.sort(key=lambda each: not _is_likely(each))
    last = doubted_flags[: MOST_CHOICES - 1]
    first = list(dict.fromkeys(each.declared for each in sound))[: MOST_CHOICES - len(last)]
    return list(dict.fromkeys(first + last))


def _sound_readings(
    table: RawTable, truths: list[Labels | None], discrete: list[Labels]
) -> list[Reading]:
    readings = [each for labels in truths for each in _readings(Columns(table, labels), discrete)]
    readings += [each for reading in readings for each in _reordered(reading)]
    return list(filter(_is_sound, readings))


def _readings(columns: Columns, discrete: list[Labels]) -> Iterator[Reading]:
    table, labels = columns.table, columns.labels
    if labels and labels.fault:
        return
    guesses = [each for each in discrete if labels and _may_predict(each, labels)]
    for scores in dict.fromkeys(_scores(columns)):
        with suppress(CalibrantError):
            yield Reading(table, labels, scores)
        for named in _with_the_labels_names(scores, labels):
            with suppress(CalibrantError):
                yield Reading(table, labels, named)
        for guess in guesses if scores.is_single else ():
            with suppress(CalibrantError):
                yield Reading(table, labels, scores, guess).as_one_class()


def _may_predict(guess: Labels, labels: Labels) -> bool:
    """Whether another column agrees with the labels clearly more often than guessing would."""
    if guess.column is labels.column or len(guess.parsed) != len(labels.parsed):
        return False
    pairs = zip(*(each.parsed for each in in_one_spelling(labels, guess)), strict=True)
    return sum(true == other for true, other in pairs) > 1.2 * len(guess.parsed) / len(labels.keys)


def _scores(columns: Columns) -> Iterator[Scores]:
    """Yield those of every layout, each run of as many columns as there are labels, and singles."""
    for layout in LAYOUTS:
        yield from layout(columns)
    keys, fractions = columns.label_keys, columns.fractions
    unnamed = [each for each in fractions if not words(each.name) & SCORES]
    for pool in (fractions, unnamed) if len(keys) > 1 else ():
        starts = range(len(pool) - len(keys) + 1)
        for start in dict.fromkeys([*starts[:MOST_TRIED], *starts[-MOST_TRIED:]]):
            yield scores_in(pool[start : start + len(keys)], keys)
    for column in fractions[:MOST_TRIED] + fractions[-MOST_TRIED:]:
        yield scores_in([column], keys)


def _with_the_labels_names(scores: Scores, labels: Labels | None) -> list[Scores]:
    """Name unnamed columns after the sorted labels, which is how most libraries order them."""
    if not labels or labels.by_position(len(labels.distinct)):
        return []
    keys = labels.keys
    names = [str(each) for each in sorted(labels.distinct, key=lambda x: (isinstance(x, str), x))]
    if scores.is_single and len(names) == 2 and not (scores.names_any(keys) or labels.pair(None)):
        return [replace(scores, classes=(name,)) for name in reversed(names)]
    if len(names) == scores.width and not labels.by_name(scores.classes):
        return [replace(scores, classes=tuple(names))]
    return []


def _with_flags(columns: Columns, discrete: list[Labels]) -> Iterator[Reading]:
    of_classes = {column for scores in columns.groups for column in scores.columns}
    singles = [each for each in columns.fractions if each not in of_classes]
    for flags, column in product(discrete, singles[:MOST_TRIED]):
        role, scores = flags.column and flags.column.role, scores_in([column])
        may_be_flags = role in (None, Role.CORRECT) or (role in TRUTHS and says_confidence(scores))
        if may_be_flags and flags.are_flags:
            with suppress(CalibrantError):
                yield Reading(columns.table, None, scores, correct=flags)


def _has_named_scores(reading: Reading) -> bool:
    return bool(reading.scores.words & SCORES) or sum_to_one(reading.some)


def _is_likely(reading: Reading) -> bool:
    return says_confidence(reading.scores) if reading.is_confidence else sum_to_one(reading.some)


def _is_sound(reading: Reading) -> bool:
    judge = Judge(reading)
    objections = [*judge.to_the_labels(), *judge.to_the_scores(is_kind_stated=True)]
    return not (objections or judge.evidence.is_near_chance)


def _reordered(reading: Reading) -> list[Reading]:
    """Return the reading that gives each column the class that it rises most with, if any does."""
    rise, scores = Evidence(reading).rise, reading.scores
    if rise is None or reading.labels is None:
        return []
    best = rise.argmax(axis=0).tolist()
    if misplaced_column(rise) is None or best == sorted(best) or len({*best}) < len(best):
        return []
    if scores.is_single:
        reordered = replace(scores, classes=reading.classes[:1])
    elif reading.is_by_position and len(scores.columns) > 1:
        order = rise.argmax(axis=0).argsort()
        reordered = scores_in([scores.columns[at] for at in order])
    else:
        reordered = replace(scores, classes=tuple(reading.classes[label] for label in best))
    return [Reading(reading.table, reading.labels, reordered)]
