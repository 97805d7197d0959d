"""Finds the sets of columns that may be a model's scores, and ranks them by their names."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from calibrant.io.class_matching import class_key
from calibrant.io.predictions.labels import Labels
from calibrant.io.predictions.raw_table import Column, some_of
from calibrant.io.tables.cells import plain_name

# Probabilities that were saved with two decimals still sum to 1 within this.
ROUNDING = 0.03
LOGITS = {"logit", "logits"}
PROBABILITIES = {"prob", "probs", "proba", "probas", "probability", "probabilities", "softmax", "p"}
SCORES = LOGITS | PROBABILITIES | {"score", "scores", "output", "outputs", "confidence", "conf"}
SCORES |= {"confidences", "pred", "preds", "prediction", "predictions", "predicted", "kernels"}
NO_CLASS = re.compile(
    r"(.*_)?(loss|nll|entropy|uncertainty|margin|correct|fold|epoch|seed|weights?|norm|total|std)"
    r"|.*_(id|max|min|mean|sum)|ood_.*"
)
NUMBERED = re.compile(r"(\D*?)(\d+)")


class Rank(IntEnum):
    """How plainly a set of columns holds the scores. Lower is plainer."""

    CLASSES = 0  # named after the labels, or with a word such as `logit`, or summing to 1
    SINGLE = 1  # one column with a word such as `score`
    OTHER = 2
    LONE = 3  # one column with no such word


@dataclass(frozen=True)
class Scores:
    """`classes` are the columns' own names for them. A single column may name none."""

    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    rank: Rank

    @property
    def is_single(self) -> bool:
        return len(self.columns) == 1 and not self.columns[0].is_wide

    @property
    def words(self) -> set[str]:
        """The words that all the columns' names have."""
        return set.intersection(*(words(each.name) for each in self.columns))


def words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def candidates(columns: list[Column], labels: Labels | None, with_predicted: bool) -> list[Scores]:
    """Return every set of columns that may be the scores. `columns` hold numbers, but no labels."""
    keys = labels.keys if labels else set()
    found = [
        Scores((each,), (), Rank.CLASSES if words(each.name) & SCORES else Rank.OTHER)
        for each in columns
        if each.is_wide
    ]
    narrow = [each for each in columns if not each.is_wide]
    any_fractions = any(each.has_fractions for each in columns)
    pool = [
        each
        for each in narrow
        if (each.name and class_key(each.name) in keys)
        or (
            not NO_CLASS.fullmatch(plain_name(each.name))
            and (each.has_fractions or not (each.role or (any_fractions and _varies(each))))
        )
    ]
    sets = {tuple(each): False for each in (pool, _summing_to_one(pool))}
    sets |= {tuple(family): True for family in _families(pool, narrow)}
    for group in (group for group in sets if len(group) > 1):
        scores = named(group)
        is_named = bool(keys) and keys <= set(map(class_key, scores.classes))
        is_plain = is_named and not all(map(str.isdecimal, keys))
        is_plain |= sum_to_one(list(group)) or (sets[group] and bool(scores.words & SCORES))
        found.append(
            Scores(scores.columns, scores.classes, Rank.CLASSES if is_plain else Rank.OTHER)
        )
    for each in pool if len(keys) < 3 or with_predicted or not found else ():
        own = named((each,))
        is_plain = bool(own.words & SCORES) or class_key(each.name) in keys
        found.append(Scores(own.columns, own.classes, Rank.SINGLE if is_plain else Rank.LONE))
    return found


def named(columns: tuple[Column, ...]) -> Scores:
    """Return the columns with the classes that their names give, in order if they are numbered."""
    names = [each.name for each in columns]
    if len(columns) == 1:
        rest = [w for w in re.split(r"[\s_.:()\[\]]+|(?<=\D)(?=\d+$)", names[0]) if w]
        own = "_".join(word for word in rest if word.lower() not in SCORES)
        names_a_class = own and not columns[0].is_wide
        return Scores(columns, (own,) if names_a_class else (), Rank.CLASSES)
    matches = [NUMBERED.fullmatch(plain_name(name)) for name in names]
    numbered = [match for match in matches if match]
    if len({int(m[2]) for m in numbered}) == len(names) and len({m[1] for m in numbered}) == 1:
        order = sorted(range(len(names)), key=lambda at: int(numbered[at][2]))
        classes = tuple(numbered[at][2] for at in order)
        return Scores(tuple(columns[at] for at in order), classes, Rank.CLASSES)
    prefix = re.sub(r"[^\s_.:(\[]+$", "", _common_start(names))
    suffix = re.sub(r"[^\s_.:)\]]+$", "", _common_start([name[::-1] for name in names]))[::-1]
    classes = tuple(name.removeprefix(prefix).removesuffix(suffix) for name in names)
    return Scores(columns, classes if all(names) else (), Rank.CLASSES)


def sum_to_one(columns: list[Column]) -> bool:
    return _distance_from_one(columns) <= ROUNDING


def _families(pool: list[Column], every: list[Column]) -> list[list[Column]]:
    """Group columns by a shared part of their names, as `z0, z1` or `cat_score, dog_score`."""
    families = defaultdict(list)
    for each in every:
        name = plain_name(each.name)
        if match := NUMBERED.fullmatch(name):
            families[match[1], "numbered"].append(each)
        if each in pool and (match := re.fullmatch(r"([^_]+)_(?:.+_)?([^_]+)", name)):
            for end in (1, 2):
                families[match[end], str(end)] += [each]
    return [family for family in families.values() if not set(pool).isdisjoint(family)]


def _summing_to_one(pool: list[Column]) -> list[Column]:
    """Return the columns that sum to 1, if any do. Least squares finds which to leave out."""
    units = [each for each in pool if each.values is not None and 0 <= _sample_of(each).min() <= 1]
    if len(units) < 2 or units[0].size <= 2 * len(units):
        return units if len(units) > 1 and sum_to_one(units) else []
    some = np.column_stack([_sample_of(each)[: 200 + 2 * len(units)] for each in units])
    weights = np.linalg.lstsq(some, np.ones(len(some)))[0]
    chosen = [
        each
        for each, w in zip(units, weights, strict=True)
        if w > 0.5 or not _sample_of(each).any()
    ]
    chosen = (
        chosen if chosen and _distance_from_one(chosen) < _distance_from_one(units) / 10 else units
    )
    return chosen if sum_to_one(chosen) else []


def _distance_from_one(columns: list[Column]) -> float:
    """Return the distance from 1 within which 90% of the row sums lie."""
    if len({each.size for each in columns}) > 1:
        return np.inf
    return float(np.quantile(np.abs(sum(map(_sample_of, columns)) - 1), 0.9, method="lower"))


def _sample_of(column: Column) -> np.typing.NDArray[np.float64]:
    assert column.values is not None
    return some_of(column.values)


def _varies(column: Column) -> bool:
    return bool(np.ptp(_sample_of(column)))


def _common_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)
