"""Turns true labels that are saved as a column of 0 and 1 for each class into one column."""

import re
from collections import defaultdict

import numpy as np

from calibrant.io.predictions.column_names import TRUTHS, role_of
from calibrant.io.predictions.raw_table import Column, RawTable, most_plainly_labels
from calibrant.io.tables.labels import is_one_hot

STEM_AND_CLASS = re.compile(r"((?:y_)?[A-Za-z]+)[\s_.]+(.+)")


def join_one_hot_labels(table: RawTable) -> None:
    """Replace columns such as `true_cat, true_dog` by a column `true`, if there are no labels."""
    whole = [each for each in table.columns if each.values is not None and not each.has_fractions]
    groups: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in whole:
        named = STEM_AND_CLASS.fullmatch(column.name)
        if named and role_of(named[1]) in TRUTHS and not (column.is_wide or column.fault):
            groups[named[1]][named[2]] = column
    if len(groups) != 1 or most_plainly_labels([c for c in table.columns if not c.has_fractions]):
        return
    ((stem, by_class),) = groups.items()
    flags = table.matrix(list(by_class.values()))
    if len(by_class) > 1 and is_one_hot(flags):
        labels = Column(stem, stem, cells=np.array(list(by_class))[flags.argmax(axis=1)].tolist())
        table.columns = [each for each in table.columns if each not in by_class.values()] + [labels]
