"""Matches an imported model's outputs to the study's classes, and checks the match on real data.

A model whose classes are in another order, or whose inputs are prepared wrongly, runs without an
error. Only its accuracy shows it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from calibrant.errors import CalibrantError
from calibrant.io.class_matching import ClassIndex, class_order
from calibrant.messages import summarize_names

NEAR_CHANCE = 0.1  # of the way from chance to no error: Cohen's kappa
STANDARD_ERRORS = 2
MOST_CLASSES_LISTED = 200
DECLARE = "List the data's names for them under `classes`, in the model's order."


def output_order(theirs: Sequence[Any] | None, outputs: int, ours: Sequence[str]) -> list[int]:
    """Return the model's output for each of our classes. `theirs` are its names, if it has any."""
    names = [str(name) for name in theirs or ours]
    if outputs != len(ours) or outputs != len(names):
        listed = f", {len(theirs)} names for them" if theirs and len(theirs) != outputs else ""
        raise CalibrantError(f"it has {outputs} outputs{listed}, and the data {len(ours)} classes.")
    order = class_order(names, ours)
    if order is None:
        unknown = [repr(name) for name in ClassIndex(ours).unknown(names)] or names
        raise CalibrantError(f"the data has no class {summarize_names(unknown)}. {DECLARE}")
    return order


def is_near_chance(predicted: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether the accuracy is near what these predictions would score in a random order."""
    size = max(predicted.max(), labels.max()) + 1
    shares = (np.bincount(each, minlength=size) / len(labels) for each in (predicted, labels))
    chance = float(np.dot(*shares))
    error = math.sqrt(chance * max(1 - chance, 0) / len(labels))
    gain = float((predicted == labels).mean()) - chance
    return gain <= max(NEAR_CHANCE * (1 - chance), STANDARD_ERRORS * error)


def better_order(
    outputs: NDArray[Any], labels: NDArray[Any], order: list[int]
) -> tuple[list[int], float] | None:
    """If another order is plainly better, return each output's class in it, and its accuracy.

    The order is found on one half of the samples and tried on the other, or noise would always win.
    """

    def best(rows: slice) -> NDArray[np.intp]:
        counts = np.zeros((len(order), len(order)))
        np.add.at(counts, (outputs[rows], labels[rows]), 1)
        # Ties go to the declared order.
        counts[order, range(len(order))] += 0.5
        return np.asarray(linear_sum_assignment(counts, maximize=True)[1])

    tried = slice(1, None, 2)
    before = np.argsort(order)[outputs[tried]] == labels[tried]
    after = best(slice(0, None, 2))[outputs[tried]] == labels[tried]
    won, lost = int((after & ~before).sum()), int((before & ~after).sum())
    if won - lost <= 2 * STANDARD_ERRORS * math.sqrt(won + lost) or won < 3 * lost:
        return None
    return best(slice(None)).tolist(), float(after.mean())


def require_skill(
    outputs: NDArray[Any], labels: NDArray[Any], order: list[int], ours: Sequence[str], inputs: str
) -> None:
    """Raise if the model seems to be misread.

    `outputs` has each sample's highest output, and `inputs` says how the samples were prepared.
    """
    predicted = np.argsort(order)[outputs]
    found = f"its validation accuracy is {(predicted == labels).mean():.3f}"
    if better := better_order(outputs, labels, order):
        names = [ours[at] for at in better[0]]
        listed = f"\n  classes: {names!a}" if len(ours) <= MOST_CLASSES_LISTED else ""
        raise CalibrantError(
            f"{found}, and {better[1]:.3f} in another class order. If the order is right, check "
            f"the preprocessing ({inputs}). Otherwise declare the model's own.{listed}"
        )
    if is_near_chance(predicted, labels):
        raise CalibrantError(
            f"{found}, which is near chance. The likely causes are its preprocessing ({inputs}) "
            "and its class order. Declare them with `mean`, `std`, `image_size` and `classes`. If "
            "the model really is this weak, set `allow_chance: true`."
        )
