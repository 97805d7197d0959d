"""The one rule by which two lists of classes, or a label and a class, are matched by name.

A name first matches the class that is spelt exactly like it. Failing that, letter case, the
separators between words and the spelling of a number do not count, as long as only one class fits.
Every path that meets class names from two sources uses this rule, so that they cannot disagree.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from calibrant.errors import CalibrantError
from calibrant.io.tables.labels import Label, parse_label

# Signs at a name's end stay, so that `A-` is not `A`, and `C#` is not `C`.
BETWEEN_WORDS = re.compile(r"(?<=[^\s_.-])[\s_.-]+(?=[^\s_.-])")
NUMBERS, TRUTH_WORDS = ["0", "1"], ["false", "true"]


def class_key(name: Label) -> str:
    """Return what all spellings of a class share: `Sea lion` is `sea_lion`, and `01` is `1.0`."""
    with suppress(CalibrantError):
        name = parse_label(name, place="")
    if isinstance(name, int):
        return str(name)
    return BETWEEN_WORDS.sub("_", name.casefold()).strip(" _.") or name


class ClassIndex:
    """Finds the position of a name in a list of classes."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(classes)}
        self._by_key: dict[str, list[int]] = defaultdict(list)
        keys = [class_key(name) for name in classes]
        for position, key in enumerate(keys):
            self._by_key[key].append(position)
        if keys in (NUMBERS, TRUTH_WORDS):
            # Programs save `True` as 1 just as often.
            self._by_key = {"0": [0], "false": [0], "1": [1], "true": [1]}

    def find(self, name: Label) -> int | None:
        """Return the position of the class, or None if no class fits or several do."""
        if str(name) in self._exact:
            return self._exact[str(name)]
        fitting = self._by_key.get(class_key(name), [])
        return fitting[0] if len(fitting) == 1 else None

    def unknown(self, names: Sequence[str]) -> list[str]:
        """Return those of the names that match no class."""
        return [name for name in names if self.find(name) is None]


def order_by_name(theirs: Sequence[str], ours: Sequence[str]) -> list[int] | None:
    """Return the position in `theirs` of each of our classes, or None unless they pair off."""
    index = ClassIndex(ours)
    their_position = {index.find(name): position for position, name in enumerate(theirs)}
    if len(theirs) != len(ours) or their_position.keys() != set(range(len(ours))):
        return None
    return [their_position[position] for position in range(len(ours))]


def class_order(theirs: Sequence[str], ours: Sequence[str]) -> list[int] | None:
    """Match two lists by name, or by position if one of them merely counts 0, 1, 2 and so on."""
    order = order_by_name(theirs, ours)
    is_counted = are_positions(theirs) or are_positions(ours)
    if order is None and is_counted and len(theirs) == len(ours):
        return list(range(len(ours)))
    return order


def mentions(title: str, name: str) -> bool:
    """Whether a column's title has a class's name among its words, as `prob_cat` has `Cat`."""
    return f"_{class_key(name)}_" in f"_{class_key(title)}_"


def are_positions(names: Sequence[str]) -> bool:
    return all(class_key(name) == str(position) for position, name in enumerate(names))


def united_classes(known: Sequence[str], names: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return `known` followed by the names that match none of it, and each name's position there.

    This is for files of top labels, which need not mention every class.
    """
    index, classes = ClassIndex(known), list(known)
    positions: dict[str, int] = {}
    for name in dict.fromkeys(names):
        position = index.find(name)
        if position is None:
            position = len(classes)
            classes.append(name)
        positions[name] = position
    return classes, [positions[name] for name in names]
