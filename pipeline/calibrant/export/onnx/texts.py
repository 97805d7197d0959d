"""What torch cannot put into a graph: a table's columns as its inputs, and names as outputs."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from onnx import TensorProto, helper

from calibrant.tables.cells import GAP, TRUTH_VALUES, as_number, category_key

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
    (whole,), nodes, cells = [each.name for each in graph.input], list[Any](), list[str]()
    del graph.input[:]
    graph.initializer.append(helper.make_tensor(axis := f"{INNER}one", TensorProto.INT64, [1], [1]))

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
    nodes += [helper.make_node("Concat", cells, [whole], axis=1), *graph.node]
    copies = [type(each).FromString(each.SerializeToString()) for each in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def _loosely(pattern: str) -> str:
    """In any letter case, and between any blanks."""
    return rf"(?i)[\s\pZ]*(?:{pattern})[\s\pZ]*"


def _spellings(category: str) -> str:
    """Those that `category_key` takes for this category."""
    key = category_key(category)
    if (number := as_number(key)) is not None and math.isfinite(number):
        words = [word for word, value in TRUTH_VALUES.items() if value == number]
        return "|".join([*_numerals(Decimal(key)), *words])
    return "".join(map(_letters, re.findall(f"{_several_letters()}|.", key, re.DOTALL)))


def _numerals(number: Decimal) -> list[str]:
    """As 0.00001, as 1e-05 and as 0.001%, with either decimal mark and with any spare zeros."""

    def digits(value: Decimal) -> str:
        whole, _, fraction = f"{abs(value).normalize():f}".partition(".")
        decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]0*)?"
        return f"0*{whole.lstrip('0') or ('' if fraction else '0')}{decimals}"

    sign = "[-−]" if number < 0 else "[+]?" if number else "[-−+]?"
    exponent = number.adjusted() if number else 0
    power = f"e{'[-−]' if exponent < 0 else '[+]?'}0*{abs(exponent)}"
    forms = digits(number), digits(number.scaleb(-exponent)) + power, digits(number * 100) + " ?%"
    return [sign + each for each in forms]


def _letters(folded: str) -> str:
    """With an accent as part of its letter or after it, and `ss` as ß too."""
    forms = {folded, unicodedata.normalize("NFD", folded), *_unfolded().get(folded, "")}
    return (
        re.escape(folded) if len(forms) == 1 else f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
    )


@cache
def _several_letters() -> str:
    return "|".join(sorted(_unfolded(), key=len, reverse=True))


@cache
def _unfolded() -> dict[str, str]:
    """The letters that `casefold` turns into several, such as ß and İ, by what they become."""
    found = defaultdict[str, str](str)
    for letter in map(chr, range(1 << 16)):
        if len(folded := letter.casefold()) > 1:
            found[folded] += letter
    return dict(found)
