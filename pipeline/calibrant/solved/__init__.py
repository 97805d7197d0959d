"""Models that are solved, and not trained by a recipe: one file each, found by name.

They read a table, points, or a frozen backbone's features, and need no torch. A file defines one
subclass of `Solver`. It may define `Settings`, and sets `IS_RANDOM = True` if its fit depends on
the seed. A model without randomness is fitted once, however many seeds the study has.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from calibrant.config.base import load_settings
from calibrant.io.storage.training_plan import PartSpec
from calibrant.plugins import find_class

if TYPE_CHECKING:
    from torch import Tensor

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Labelled:
    """`values` is (N, D), and `labels` (N,).

    A number stands as it is, and its gap is NaN. A category is its place in the column's list, a
    gap among categories is the place after the last, and any other value is NaN.
    """

    values: Floats
    labels: NDArray[np.int64]


class Solver(ABC):
    """For each column of a table, `levels` has its number of categories, or 0 for numbers.

    It is empty for points and features, which have neither categories nor gaps.
    """

    def __init__(self, settings: Any, classes: int, levels: Sequence[int]) -> None:
        self.settings = settings
        self.classes = classes
        self.levels = levels

    @abstractmethod
    def fit(self, train: Labelled, validation: Labelled, seed: int) -> dict[str, float]:
        """Fit the model, and return what `validation` chose, by name, for its record."""

    @abstractmethod
    def logits(self, values: Floats) -> Floats:
        """(N, D) to (N, K)."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the fitted model into files of this folder, none of them a pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote."""

    def parameters(self) -> int:
        """How many numbers were fitted, for the table of costs."""
        return 0

    def logits_in_onnx(self, values: "Tensor") -> "Tensor":
        """`logits` on float64 tensors. Only `--onnx` needs it."""
        raise NotImplementedError


def solver_class(name: str) -> type[Solver]:
    found: type[Solver] = find_class(__name__, name, Solver)
    return found


def build_solver(spec: PartSpec, classes: int, levels: Sequence[int] = ()) -> Solver:
    """A solver that has yet to be fitted or loaded."""
    settings = load_settings(f"{__name__}.{spec.name}", spec.settings)
    return solver_class(spec.name)(settings, classes, levels)


def validation_losses(logits: Floats, labels: NDArray[np.int64]) -> Floats:
    """Each sample's NLL, as if once in N + 2 times the label's likeliest rival had been true.

    Plain NLL would choose the most confident model wherever no validation sample is wrong. Platt
    (1999) softens the labels of two classes in the same way.
    """
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    log_total = np.log(np.exp(shifted).sum(axis=1))
    rows, doubt = np.arange(len(labels)), 1 / (len(labels) + 2)
    of_label = shifted[rows, labels]
    shifted[rows, labels] = -np.inf
    return np.asarray(log_total - (1 - doubt) * of_label - doubt * shifted.max(axis=1))
