"""Joins models in LightGBM's text format, for which LightGBM itself has no function.

The text is a header, then a block for each tree, then `end of trees` and notes on the training.
"""

import re

END = "end of trees\n"


def mean_of_models(texts: list[str]) -> str:
    """One model whose scores are the mean of these models' scores."""

    def scaled(line: re.Match[str]) -> str:
        return f"{line[1]}=" + " ".join(repr(float(each) / len(texts)) for each in line[2].split())

    trees = []
    for text in texts:
        header, *own = re.split(r"(?m)^Tree=\d+\n", text.partition(END)[0])
        trees += [re.sub(r"(?m)^(leaf_value|internal_value)=(.*)", scaled, tree) for tree in own]
    blocks = [f"Tree={at}\n{tree}" for at, tree in enumerate(trees)]
    return "".join([_without_ranges(re.sub(r"(?m)^tree_sizes=.*\n", "", header)), *blocks, END])


def _without_ranges(header: str) -> str:
    """Blank each column's least and largest number, which are values of single samples."""
    return re.sub(r"\[[^\s:\]]+:[^\s:\]]+\]", "[0:0]", header)
