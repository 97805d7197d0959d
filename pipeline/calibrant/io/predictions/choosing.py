"""Chooses which columns of a file are the labels and the scores.

A reading is taken only if it is the one that both the columns' names and the numbers support.
Otherwise the user is asked, and shown the flags for the likeliest readings.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import class_key
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.questions import DeclaredColumnError, OptionError
from calibrant.io.predictions.raw_table import SPLIT, TRUTHS, Column, RawTable, most_plainly_labels
from calibrant.io.predictions.readings import BEYOND_CHANCE, FEWEST_ROWS_TO_JUDGE, Declared, Reading
from calibrant.io.predictions.score_columns import LOGITS, Rank, Scores, candidates, named, words
from calibrant.io.tables.cells import find_column, plain_name
from calibrant.messages import nearest

MOST_CHOICES = 6
MOST_UNNAMED_LABELS = 12  # columns that are tried


def choose_reading(
    table: RawTable, given: Labels | None, declared: Declared, option: str | None
) -> Reading:
    """Return the one reading of the table, or raise with the choices.

    `given` are labels from another file. `option` is the flag that can give such labels, and None
    for a file that needs none.
    """
    errors: list[tuple[int, CalibrantError]] = []

    def tried(truths: list[Labels | None]) -> list[Reading]:
        return [each for labels in truths for each in _readings(table, labels, declared, errors)]

    plain, others = _truths(table, declared) if option and not given else ([given], [])
    readings = tried(plain)
    if not plain or (not declared.label and any(each.is_perfect for each in readings)):
        further = tried(others)
        readings += [r for r in further if not plain or (r.is_supported and not r.is_perfect)]
    if not plain and not readings:
        cause = f"{table.path} has no labels. Add a column or an array named `label`"
        raise OptionError(f"{cause}, or give {option} FILE.", in_keys=f"{cause}.")
    best = min((each.scores.rank for each in readings), default=Rank.LONE)
    for rank, error in sorted(errors, key=lambda each: each[0]):
        if not readings or (plain and rank == Rank.CLASSES < best):
            raise error
    if not readings:
        raise CalibrantError(
            f"{table.path} holds no probabilities, logits or confidences, and predicted labels "
            "alone cannot be calibrated. Save a number for each class, or the columns true_label, "
            "pred_label and confidence."
        )
    return _decide(table, readings, declared, is_truth_named=bool(plain))


def _decide(
    table: RawTable, readings: list[Reading], declared: Declared, is_truth_named: bool
) -> Reading:
    def narrowed(among: list[Reading], test: Callable[[Reading], bool]) -> list[Reading]:
        return list(filter(test, among)) or among

    readings.sort(key=lambda each: (each.scores.rank, not each.scores.words & LOGITS))
    if declared.scores and is_truth_named and len(readings) == 1:
        return readings[0]
    left = [each for each in readings if each.scores.rank == readings[0].scores.rank]
    left = narrowed(narrowed(left, lambda each: not each.doubt), lambda each: each.is_supported)
    left = narrowed(left, lambda each: not is_truth_named and not each.is_perfect)
    first, *rest = left
    rivals = [each for each in rest if not each.equals(first)]
    believed = [each for each in readings if each.is_supported and not each.doubt]
    if not first.predicted and first.support < 2 * BEYOND_CHANCE:
        # Noise under a plain name may be a little supported by chance.
        rivals += [each for each in believed if each.support > first.support + 3 * BEYOND_CHANCE]
    unused = {c for c in table.columns if c.has_fractions} - {*first.scores.columns}
    truth = first.labels and first.labels.column
    # A few rows may favour any reading by chance, and do not outweigh plain names or sums.
    stands = first.scores.rank == Rank.CLASSES and len(first.some) < FEWEST_ROWS_TO_JUDGE
    if first.doubt:
        cause = f"its plainest reading is in doubt, since {first.doubt}"
    elif rivals or (believed and first not in believed and not stands):
        cause = "it can be read in several ways"
    elif first.scores.rank == Rank.LONE and unused:
        cause = "no name says which column holds the scores"
    elif truth and truth.name and not is_truth_named and (first.is_perfect or not believed):
        cause = f"no name says that {truth.title} holds the true labels"
    else:
        return first
    doubted = [each for each in readings if each.doubt and each.scores.rank == first.scores.rank]
    shown = [each.reordered for each in doubted] + [each.declared for each in (*believed, *left)]
    choices = list(dict.fromkeys(each for each in shown if each))[:MOST_CHOICES]
    question = (
        f"{table.path}: {cause}. Say what the columns are. List the scores in the order of the "
        "classes, or as COLUMN=CLASS:"
    )
    raise OptionError(
        "\n  ".join([question, *(each.flags for each in choices)]),
        in_keys="\n  ".join([question, *(each.keys for each in choices)]),
    )


def _truths(table: RawTable, declared: Declared) -> tuple[list[Labels | None], list[Labels | None]]:
    """Return the columns that are most plainly named as labels, and the others that could be."""
    if declared.label:
        return [Labels.of(_column(table, declared.label, "label_column"), table)], []
    for each in table.columns:
        if each.is_wide and each.fault and words(each.name) & LOGITS:
            raise CalibrantError(each.fault)
    discrete = [c for c in table.columns if not c.has_fractions or c.cells]
    plain = most_plainly_labels(discrete)
    others = [c for c in discrete if c.cells and c.role in (None, *TRUTHS) and c not in plain]
    others = [c for c in others if not {"pred", "predicted"} & {*plain_name(c.name).split("_")}]
    others = [each for each in others if len(set(map(str, (each.cells or ())[:9999]))) > 1]
    others = others[:MOST_UNNAMED_LABELS]
    return [Labels.of(c, table) for c in plain], [Labels.of(c, table) for c in others]


def _readings(
    table: RawTable,
    labels: Labels | None,
    declared: Declared,
    errors: list[tuple[int, CalibrantError]],
) -> Iterator[Reading]:
    """Yield every reading with these labels. A failed one adds its rank and error to `errors`."""
    truth = labels.column if labels else None
    try:
        guesses = _predicted(table, labels, declared)
        numbers = [c for c in table.columns if c.values is not None and c is not truth]
        numbers = [c for c in numbers if not truth or len({_split(c), _split(truth)} - {""}) < 2]
        numbers = [c for c in numbers if c.has_fractions or c.role not in TRUTHS]
        found = [] if declared.scores else candidates(numbers, labels, bool(guesses))
    except CalibrantError as error:
        errors.append((Rank.OTHER, error))
        return
    for scores in [declared_scores(table, declared.scores)] if declared.scores else found:
        has_guesses = (
            scores.is_single and not scores.words & LOGITS and not _names_a_class(scores, labels)
        )
        for predicted in (guesses if has_guesses else None) or [None]:
            try:
                yield Reading(table, labels, scores, predicted)
            except CalibrantError as error:
                errors.append((scores.rank, error))
        if scores.is_single and labels and len(labels.keys) == 2 and not labels.pair(None):
            # Nothing says which of the two classes the score is of.
            for name in () if guesses or _names_a_class(scores, labels) else labels.distinct:
                with suppress(CalibrantError):
                    guess = Reading(table, labels, replace(scores, classes=(str(name),)))
                    guess.doubt = "nothing says which class the score is of"
                    yield guess


def _names_a_class(scores: Scores, labels: Labels | None) -> bool:
    return bool(labels and {*map(class_key, scores.classes)} & labels.keys)


def _predicted(table: RawTable, labels: Labels | None, declared: Declared) -> list[Labels | None]:
    if declared.predicted:
        return [Labels.of(_column(table, declared.predicted, "predicted_column"), table)]
    others = [c for c in table.columns if c.cells and not (labels and c is labels.column)]
    found = [each for each in others if each.role == "predicted" and not each.has_fractions]
    if not found and labels:
        # Hugging Face's pipelines call the predicted class `label`, beside its `score`.
        found = [each for each in others if plain_name(each.name) == "label"]
        found = [each for each in found if Labels.of(each, table).parsed != labels.parsed]
    return [Labels.of(each, table) for each in found]


def declared_scores(table: RawTable, text: str) -> Scores:
    """Return the columns that `text` names: A,B or FIRST..LAST or A=CLASS,B=CLASS."""
    titles = [each.title for each in table.columns]
    columns, classes = list[Column](), []
    for part in [text] if find_column(titles, [text]) else text.split(","):
        title, _, name = (part, "", "") if find_column(titles, [part]) else part.partition("=")
        ends = [title] if find_column(titles, [title]) else title.split("..", 1)
        places = [table.columns.index(_column(table, end, "score_columns")) for end in ends]
        columns += table.columns[places[0] : places[-1] + 1]
        if name:
            classes.append(name.strip())
    for each in columns:
        if each.values is None or columns.count(each) > 1:
            cause = f"{table.path}: {each.title} holds no numbers, or is named twice."
            raise DeclaredColumnError("score_columns", cause)
    if not columns or len(classes) not in (0, len(columns)):
        cause = f"name the scores of {table.path} as A,B or FIRST..LAST or A=CLASS,B=CLASS."
        raise DeclaredColumnError("score_columns", cause)
    if classes:
        return Scores(tuple(columns), tuple(classes), Rank.CLASSES)
    return named(tuple(columns))


def _column(table: RawTable, title: str, option: str) -> Column:
    by_title = {each.title: each for each in table.columns}
    found = find_column(by_title, [title, f"column {title}"])
    if found is None:
        cause = f"{table.path} has no column '{title}'. {nearest(title, by_title)}"
        raise DeclaredColumnError(option, cause)
    return by_title[found]


def _split(column: Column) -> str:
    """Return the split that a name mentions, so that `test_logits` go with `test_labels` only."""
    match = SPLIT.search(plain_name(column.name))
    return match[0].strip("_")[:3] if match else ""
