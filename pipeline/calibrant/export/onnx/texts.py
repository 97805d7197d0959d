"""What torch cannot put into a graph: a table's columns as its inputs, and names as outputs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from onnx import TensorProto, helper

from calibrant.tables.cells import as_number

BATCH = "batch"
OUTPUTS = ("probabilities", "confidence", "predicted", "status", "sets")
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
        cells += [upright] * ("categories" not in column)
        for category in column.get("categories", ()):
            matches = node("RegexFullMatch", upright, pattern=_spellings(category))
            cells.append(node("Cast", matches, to=TensorProto.DOUBLE))
    nodes += [helper.make_node("Concat", cells, [whole], axis=1), *graph.node]
    copies = [type(each).FromString(each.SerializeToString()) for each in nodes]
    del graph.node[:]
    graph.node.extend(copies)


def _spellings(category: str) -> str:
    """As the table's reader has it: `Red` is `red`, and 1.0 is 1."""
    pattern = re.sub(
        "|".join(sorted(_unfolded(), key=len, reverse=True)),
        lambda found: f"(?:{found[0]}|[{_unfolded()[found[0]]}])",
        re.escape(category),
    )
    if as_number(category) is not None and (number := re.fullmatch(r"(-?)(\d+)\.?(\d*)", category)):
        sign, whole, fraction = number.groups()
        decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]0*)?"
        pattern = f"{sign or '[+]?'}0*{whole.lstrip('0') or '0' * (not fraction)}{decimals}"
    return rf"(?i)[\s\pZ]*{pattern}[\s\pZ]*"


@cache
def _unfolded() -> dict[str, str]:
    """The letters that `casefold` turns into several, such as ß and İ, by what they become."""
    found = defaultdict[str, str](str)
    for letter in map(chr, range(1 << 16)):
        if len(folded := letter.casefold()) > 1:
            found[folded] += letter
    return dict(found)
