"""Spreads cells that hold objects over ordinary columns, so that the same layouts apply to them.

Services and pipelines save a sample's scores in three such ways:

    {"cat": 0.9, "dog": 0.1}
    [{"label": "cat", "score": 0.9}, {"label": "dog", "score": 0.1}]
    "labels": ["cat", "dog"], "scores": [0.9, 0.1]

Where every row scores the same classes, each class gets a column such as `score.cat`. Where rows
score only their top few, the best of each row becomes a predicted label and its confidence.
"""

import ast
import json
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from calibrant.io.predictions.column_names import SCORES, words
from calibrant.io.predictions.raw_table import Column, RawTable, refuse_oversize

ByClass = list[dict[str, float]]  # each row's scores
LONGEST_TEXT = 1 << 20
MOST_LEVELS = 4


def spread_nested_columns(table: RawTable) -> RawTable:
    """Return the table with its nested columns replaced. Those of other shapes stay."""
    for _ in range(MOST_LEVELS):
        if not _spread_one_level(table):
            break
    return table


def _spread_one_level(table: RawTable) -> bool:
    """Return whether any column was replaced."""
    has_changed = False
    nested = {each: cells for each in table.columns if (cells := _objects(each))}
    for column, cells in nested.items():
        used, spread = [column], []
        if isinstance(cells[0], dict):
            spread = _of_objects(table, column.name, cells)
        elif isinstance(cells[0][0], dict):
            spread = _of_lists_of_objects(table, cells)
        elif partner := _parallel_scores(table, cells):
            assert partner.values is not None
            pairs = zip(cells, partner.values.tolist(), strict=True)
            by_class = [dict(zip(*pair, strict=True)) for pair in pairs]
            used, spread = [column, partner], _of_scores(table, partner.name, by_class)
        titles = {each.title for each in table.columns if each not in used}
        if spread and titles.isdisjoint(each.title for each in spread):
            table.columns = [each for each in table.columns if each not in used] + spread
            has_changed = True
    return has_changed


def _objects(column: Column) -> list[Any] | None:
    """Return the cells if all are objects, or all lists. A CSV file has them as text."""
    if column.has_fractions or not column.cells:
        return None
    first = _parsed(column.cells[0])
    if not isinstance(first, dict | list):
        return None
    cells = [_parsed(cell) for cell in column.cells]
    return cells if all(isinstance(cell, type(first)) and cell for cell in cells) else None


def _parsed(cell: Any) -> Any:
    if isinstance(cell, str) and cell[:1] in "[{" and len(cell) < LONGEST_TEXT:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return cell


def _of_objects(table: RawTable, name: str, cells: list[dict[Any, Any]]) -> list[Column]:
    if all(_is_number(value) for cell in cells for value in cell.values()) and words(name) & SCORES:
        by_class = [{str(key): value for key, value in cell.items()} for cell in cells]
        if not any(words(key) & SCORES for key in by_class[0]):
            return _of_scores(table, name, by_class)
    shared = [key for key in cells[0] if all(key in cell for cell in cells)]
    return [_column(f"{name}.{key}", [cell[key] for cell in cells]) for key in shared]


def _of_lists_of_objects(table: RawTable, cells: list[list[Any]]) -> list[Column]:
    """Each object must have one text, which names a class, and one number with a score's name."""
    example = cells[0][0]
    names = [key for key, value in example.items() if isinstance(value, str)]
    scores = [key for key, value in example.items() if _is_number(value) and words(key) & SCORES]
    if len(names) != 1 or len(scores) != 1:
        return []
    try:
        by_class = [{str(o[names[0]]): float(o[scores[0]]) for o in cell} for cell in cells]
    except (KeyError, TypeError, ValueError):
        return []
    return _of_scores(table, scores[0], by_class)


def _parallel_scores(table: RawTable, cells: list[list[Any]]) -> Column | None:
    """Return the one column of lists of scores, if these cells name a class for each score."""
    arrays = [each for each in table.columns if each.is_wide and words(each.name) & SCORES]
    if len(arrays) != 1 or arrays[0].values is None or arrays[0].fault:
        return None
    width = arrays[0].values.shape[1]
    are_names = all(isinstance(name, str) for cell in cells for name in cell)
    fits = are_names and all(len({*cell}) == len(cell) == width for cell in cells)
    # Lists that differ in every row, such as a question's choices, are no classes.
    return arrays[0] if fits and 2 * len({n for cell in cells for n in cell}) < len(cells) else None


def _of_scores(table: RawTable, name: str, by_class: ByClass) -> list[Column]:
    classes = sorted(by_class[0])
    if len(classes) > 1 and all(row.keys() == by_class[0].keys() for row in by_class):
        refuse_oversize(table.path, len(by_class), len(classes))
        return [_column(f"{name}.{key}", [row[key] for row in by_class]) for key in classes]
    best = [max(row.items(), key=lambda item: item[1]) for row in by_class]
    return [
        _column("predicted.label", [label for label, _ in best]),
        _column(f"top.{name}", [score for _, score in best]),
    ]


def _column(name: str, cells: list[Any]) -> Column:
    column = Column(name, name)
    are_lists = all(isinstance(cell, list) and len(cell) == len(cells[0]) > 1 for cell in cells)
    if all(map(_is_number, chain.from_iterable(cells) if are_lists else cells)):
        column.values = np.array(cells, dtype=np.float64)
    if not column.has_fractions:
        column.cells = cells
    return column


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
