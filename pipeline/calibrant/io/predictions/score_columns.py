"""Groups columns of numbers by their names, and reads from the names which class each is of."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from calibrant.io.class_matching import class_key
from calibrant.io.predictions.column_names import SCORES, words
from calibrant.io.predictions.labels import PAIRS
from calibrant.io.predictions.raw_table import Column
from calibrant.io.tables.cells import name_in_words, plain_name

NUMBERED = re.compile(r"(\D*?)(\d+)(\D*)")
# What may stand before the number of a class's column, apart from a word for a score.
BEFORE_A_NUMBER = ("", "class", "cls", "c", "label", "y")
SEPARATOR = r"[\s_.:=()\[\]]"
# Where a word of a name ends. In `choiceA`, that is before the capital.
BETWEEN_WORDS = re.compile(rf"(?<={SEPARATOR})|(?={SEPARATOR})|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Scores:
    """`classes` are the columns' own names for them. A single column or an array may name none."""

    columns: tuple[Column, ...]
    classes: tuple[str, ...] = ()

    @property
    def is_single(self) -> bool:
        return len(self.columns) == 1 and not self.columns[0].is_wide

    @property
    def width(self) -> int:
        """How many numbers a sample has."""
        arrays = [each.values for each in self.columns if each.values is not None]
        return sum(each.shape[1] if each.ndim > 1 else 1 for each in arrays)

    @property
    def words(self) -> set[str]:
        """The words that all the columns' names have."""
        return set.intersection(*(words(each.name) for each in self.columns))

    @property
    def are_numbered(self) -> bool:
        return bool(self.classes) and all(map(str.isdecimal, self.classes))

    def names_any(self, label_keys: Collection[str]) -> bool:
        return any(class_key(name) in label_keys for name in self.classes)


def scores_in(columns: Sequence[Column], label_keys: Collection[str] = ()) -> Scores:
    """Return the columns with the classes that their names give. Numbered ones are put in order.

    `Grade1, Grade2` name the classes 1 and 2, unless the labels are `Grade1` and `Grade2`. So of
    the ways to read the names, the one that fits the most labels is taken.
    """
    if len(columns) == 1:
        return Scores(tuple(columns), _class_of_one(columns[0], label_keys))
    if not all(each.name for each in columns):
        return Scores(tuple(columns))
    ways = []
    if numbers := _numbers([each.name for each in columns]):
        order = sorted(range(len(columns)), key=lambda at: int(numbers[at]))
        columns = [columns[at] for at in order]
        ways.append([numbers[at] for at in order])
    names = [each.name for each in columns]
    ways += _without_common_words(names)

    def labels_named(classes: list[str]) -> int:
        return sum(class_key(name) in label_keys for name in classes)

    return Scores(tuple(columns), tuple(max(ways, key=labels_named)))


def negative_first(scores: Scores) -> Scores:
    """Put `prob_pos, prob_neg` and the like in the order of the labels 0 and 1."""
    if tuple(map(class_key, reversed(scores.classes))) in PAIRS:
        return Scores(scores.columns[::-1], scores.classes[::-1])
    return scores


def families(columns: list[Column]) -> list[list[Column]]:
    """Group columns whose names differ only in the class: `prob_cat, prob_dog` or `z0, z1`."""
    by_stem = defaultdict(list)
    for column in columns:
        if (stem := _stem(column.name)) is not None:
            by_stem[stem].append(column)
    return [family for family in by_stem.values() if len(family) > 1]


def named_after_labels(columns: list[Column], label_keys: Collection[str]) -> list[list[Column]]:
    """Group the columns whose names end in a label, by what comes before it.

    A column that lies between two of a group belongs to it, as a class that has no sample.
    """
    places = defaultdict(list)
    for at, column in enumerate(columns):
        starts = [0, *(match.start() for match in BETWEEN_WORDS.finditer(column.name))]
        start = next((k for k in starts if class_key(column.name[k:] or " ") in label_keys), None)
        if start is not None:
            places[plain_name(column.name[:start])].append(at)
    groups = []
    for stem, (first, *others) in places.items():
        if others:
            between = columns[first : others[-1] + 1]
            groups.append([each for each in between if plain_name(each.name).startswith(stem)])
    return groups


def _stem(name: str) -> tuple[str, str] | None:
    """Return what a name has before and after its class, or None if it is of no family."""
    if class_key(name or " ").removeprefix("-").isdecimal():
        return "", ""
    parts = re.findall(r"\d+|[^\W\d_]+", name_in_words(name))
    is_score = [part in SCORES for part in parts]
    if not any(is_score):
        match = NUMBERED.fullmatch(plain_name(name))
        if match and not match[3] and match[1].strip("_") in BEFORE_A_NUMBER:
            return match[1], ""
        return None
    start = end = is_score.index(True)
    while end < len(parts) and is_score[end]:
        end += 1
    if end < len(parts):
        return "_".join(parts[:end]), ""
    return ("", "_".join(parts[start:])) if start else None


def _numbers(names: list[str]) -> list[str]:
    """Return the number in each name, if the names differ in nothing else."""
    matches = [match for name in names if (match := NUMBERED.fullmatch(name.casefold().strip()))]
    surroundings = {(match[1], match[3]) for match in matches}
    numbers = [match[2] for match in matches]
    return numbers if len(surroundings) == 1 and len({*map(int, numbers)}) == len(names) else []


def _without_common_words(names: list[str]) -> list[list[str]]:
    """Return the names without the words that they all begin and end with, and then with more."""
    start = os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)
    end = os.path.commonprefix([name[::-1] for name in names])  # noqa: RUF071
    word_ends = [{match.start() for match in BETWEEN_WORDS.finditer(name)} for name in names]
    from_the_end = [{len(n) - at for at in ends} for n, ends in zip(names, word_ends, strict=True)]
    heads = [at for at in {0} | set.intersection(*word_ends) if at <= len(start)]
    tails = [at for at in {0} | set.intersection(*from_the_end) if at <= len(end)]
    ways = [
        [name[head : len(name) - tail].strip(" _") for name in names]
        for head in sorted(heads, reverse=True)
        for tail in sorted(tails, reverse=True)
    ]
    return [way for way in ways if all(way)]


def _class_of_one(column: Column, label_keys: Collection[str]) -> tuple[str, ...]:
    """Return what a lone column's name has apart from words for a score, as `spam` in `p_spam`."""
    if column.is_wide or not column.name:
        return ()
    if class_key(column.name) in label_keys:
        return (column.name,)
    parts = re.split(rf"{SEPARATOR}+|(?<=[^\d-])(?=\d+$)|(?<=[a-z])(?=[A-Z])", column.name)
    rest = [part for part in parts if part and part.lower() not in SCORES]
    # In `prob_class_0`, only the last word is the class.
    endings = ["_".join(rest[at:]) for at in range(len(rest)) if _are_fillers(rest[:at])]
    fitting = [ending for ending in endings if class_key(ending) in label_keys]
    return tuple((fitting or endings)[:1])


def _are_fillers(parts: list[str]) -> bool:
    return all(part.lower() in (*BEFORE_A_NUMBER, "of", "is", "for") for part in parts)
