"""Adds to a traced graph what torch cannot trace, since it has no tensors of texts.

Class names and statuses become outputs, and each column of a table becomes an input. A category is
recognised by a regular expression, in all the spellings that `calibrant predict` accepts.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from onnx import TensorProto, helper

from calibrant.io.tables.cells import GAP, TRUTH_VALUES, as_number, category_key

BATCH = "batch"
OUTPUTS = ("probabilities", "confidence", "predicted", "status", "sets")
# After a column's categories come a cell for a gap, and one for a new value.
MARKS_OF_A_CATEGORY = 2
INNER = "calibrant/"  # before every name but those of the inputs and outputs


def name_output(graph: Any, index: str, name: str, names: Sequence[str]) -> None:
    """The output `name` takes the place of the output `index`, which points into `names`."""
    texts = [each.encode(errors="replace") for each in names]
    table = helper.make_tensor(f"{INNER}{name}s", TensorProto.STRING, [len(texts)], texts)
    graph.initializer.append(table)
    graph.node.append(helper.make_node("Gather", [table.name, index], [name]))
    replaced = next(each for each in graph.output if each.name == index)
    replaced.CopyFrom(helper.make_tensor_value_info(name, TensorProto.STRING, [BATCH]))


def input_names(columns: Sequence[str]) -> list[str]:
    """A graph has each name once, so a column named as an output gets a suffix."""
    names = []
    for name in columns:
        if name in OUTPUTS or name.startswith(INNER):
            while name in (*columns, *OUTPUTS):
                name += "_column"
        names.append(name)
    return names


def take_columns(graph: Any, fitted: dict[str, Any]) -> None:
    """An input for each column takes the place of the one that holds them all as numbers."""
    (all_cells,) = [each.name for each in graph.input]
    del graph.input[:]
    axis = f"{INNER}one"
    graph.initializer.append(helper.make_tensor(axis, TensorProto.INT64, [1], [1]))
    nodes: list[Any] = []
    cells: list[str] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{INNER}column_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    for name, column in zip(input_names(list(fitted)), fitted.values(), strict=True):
        kind = TensorProto.STRING if "categories" in column else TensorProto.DOUBLE
        graph.input.append(helper.make_tensor_value_info(name, kind, [BATCH]))
        upright = node("Unsqueeze", name, axis)
        if "categories" not in column:
            cells.append(upright)
            continue
        patterns = [*map(_spellings, column["categories"]), GAP.pattern]
        matches = [node("RegexFullMatch", upright, pattern=_loosely(each)) for each in patterns]
        is_known = node("RegexFullMatch", upright, pattern=_loosely("|".join(patterns)))
        for flags in [*matches, node("Not", is_known)]:
            cells.append(node("Cast", flags, to=TensorProto.DOUBLE))
    nodes += [helper.make_node("Concat", cells, [all_cells], axis=1), *graph.node]
    # The new nodes must come first, and clearing the list would invalidate the old ones.
    copies = [type(each).FromString(each.SerializeToString()) for each in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def _loosely(pattern: str) -> str:
    """Widen a pattern to any letter case, and to blanks around it."""
    return rf"(?i)[\s\pZ]*(?:{pattern})[\s\pZ]*"


def _spellings(category: str) -> str:
    """A pattern for every text that `category_key` takes for this category."""
    key = category_key(category)
    number = as_number(key)
    if number is not None and math.isfinite(number):
        words = [word for word, value in TRUTH_VALUES.items() if value == number]
        return "|".join([*_numerals(Decimal(key)), *words])
    return "".join(map(_letters, re.findall(f"{_several_letters()}|.", key, re.DOTALL)))


def _numerals(number: Decimal) -> list[str]:
    """Patterns for a number as 0.00001, 1e-05 or 0.001%, with any decimal mark and spare zeros."""

    def digits(value: Decimal) -> str:
        whole, _, fraction = f"{abs(value).normalize():f}".partition(".")
        decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]0*)?"
        whole = whole.lstrip("0")
        if not whole and not fraction:
            whole = "0"
        return f"0*{whole}{decimals}"

    if number < 0:
        sign = "[-−]"
    elif number > 0:
        sign = "[+]?"
    else:
        sign = "[-−+]?"
    exponent = number.adjusted() if number else 0
    power = f"e{'[-−]' if exponent < 0 else '[+]?'}0*{abs(exponent)}"
    forms = digits(number), digits(number.scaleb(-exponent)) + power, digits(number * 100) + " ?%"
    return [sign + each for each in forms]


def _letters(folded: str) -> str:
    """A pattern for a letter, with its accent composed or apart. For `ss` it takes ß too."""
    forms = {folded, unicodedata.normalize("NFD", folded), *_unfolded().get(folded, "")}
    if len(forms) == 1:
        return re.escape(folded)
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"


@cache
def _several_letters() -> str:
    return "|".join(sorted(_unfolded(), key=len, reverse=True))


@cache
def _unfolded() -> dict[str, str]:
    """The letters that `casefold` turns into several, such as ß and İ, by what they become."""
    found = defaultdict[str, str](str)
    for letter in map(chr, range(1 << 16)):
        folded = letter.casefold()
        if len(folded) > 1:
            found[folded] += letter
    return dict(found)
