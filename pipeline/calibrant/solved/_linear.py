"""What the linear models share: their inputs, their file, and the logits x·W + b.

x holds each number, standardised on the training samples. For a table it also holds a 0 or 1 for
each column's gap, and one for each category.
"""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # Its parts are slow to import, and load when they are first used.
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from calibrant.errors import DamagedFileError
from calibrant.io.storage.atomic import write_bytes
from calibrant.io.storage.files import RESTORE
from calibrant.io.storage.layout import WEIGHTS
from calibrant.messages import wording
from calibrant.solved import Floats, Labelled, Solver

if TYPE_CHECKING:
    from torch import Tensor

# A table's standardised numbers are cut off here, so that one wild cell cannot decide a row.
MOST_DEVIATIONS = 10.0
# A column that varies by less than this share of the typical column's deviation is constant.
NO_SPREAD = 1e-12
TENSORS = ("mean", "std", "weight", "bias")


class LinearSolver(Solver):
    mean: Floats  # of each number, (numbers,)
    std: Floats
    weight: Floats  # (inputs, K)
    bias: Floats  # (K,)

    @abstractmethod
    def solve(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        """Set `weight` and `bias`. Both sets' `values` are the inputs x, and may be sparse."""

    def fit(self, train: Labelled, validation: Labelled, seed: int) -> dict[str, float]:
        self.mean, self.std = _moments(self._numbers(train.values))
        sets = (Labelled(self._inputs(each.values), each.labels) for each in (train, validation))
        return self.solve(*sets)

    def logits(self, values: Floats) -> Floats:
        return np.asarray(self._inputs(values) @ self.weight + self.bias)

    def logits_in_onnx(self, values: "Tensor") -> "Tensor":
        import torch

        def constant(array: NDArray[Any]) -> "Tensor":
            return torch.from_numpy(np.array(array))

        inputs = (self._numbers(values) - constant(self.mean)) / constant(self.std)
        if self.levels:
            gaps = inputs.isnan()
            numbers = inputs.masked_fill(gaps, 0).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
            marks = [
                values[:, at, None] == torch.arange(count + 1).double()
                for at, count in enumerate(self.levels)
                if count
            ]
            inputs = torch.cat([numbers, *(each.double() for each in (gaps, *marks))], dim=1)
        return inputs @ constant(self.weight) + constant(self.bias)

    def save(self, folder: Path) -> None:
        tensors = {name: np.ascontiguousarray(getattr(self, name)) for name in TENSORS}
        write_bytes(folder / WEIGHTS, save(tensors))

    def load(self, folder: Path) -> None:
        try:
            tensors = load_file(folder / WEIGHTS)
            self.mean, self.std, self.weight, self.bias = (tensors[name] for name in TENSORS)
        except (OSError, KeyError, SafetensorError) as error:
            cause = wording(f"{folder / WEIGHTS} cannot be loaded ({error})")
            raise DamagedFileError(cause, RESTORE) from error

    def parameters(self) -> int:
        return self.weight.size + self.bias.size

    def set_weights(self, weight: Floats, bias: Floats, labels: NDArray[np.int64]) -> None:
        """Take the weights of the classes that the training `labels` hold, and fill in the others.

        The logits are made to sum to 0, so that an absent class gets less than half a sample's
        share of the probability, and the energy means what it does for a network.
        """
        present = np.unique(labels)
        self.weight = np.zeros((len(weight), self.classes))
        self.bias = np.full(self.classes, np.log(0.5 / len(labels)))
        self.weight[:, present] = weight - weight.mean(axis=1, keepdims=True)
        self.bias[present] = bias - bias.mean()

    def _numbers(self, values: Any) -> Any:
        """The columns that hold numbers, of an array or a tensor."""
        if not any(self.levels):
            return values
        return values[:, [at for at, count in enumerate(self.levels) if not count]]

    def _inputs(self, values: Floats) -> Any:
        """The inputs x. With categories they are a sparse matrix, since most of them are 0."""
        numbers = self._numbers(values) - self.mean.astype(values.dtype)
        numbers /= self.std.astype(values.dtype)
        if not self.levels:
            return numbers
        gaps = np.isnan(numbers)
        dense = np.hstack([np.nan_to_num(numbers).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS), gaps])
        marks = [_marks(values[:, at], count) for at, count in enumerate(self.levels) if count]
        return scipy.sparse.hstack([dense, *marks], format="csr") if marks else dense


def _moments(numbers: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, over its finite numbers. A constant one gets the size 1."""
    is_finite = np.isfinite(numbers)
    counts = np.maximum(is_finite.sum(axis=0), 1)
    mean = numbers.sum(axis=0, where=is_finite, dtype=np.float64) / counts
    # Column by column, which spares a copy of all the numbers in float64.
    squares = [
        np.square(column[finite] - centre).sum()
        for column, finite, centre in zip(numbers.T, is_finite.T, mean, strict=True)
    ]
    std = np.sqrt(np.array(squares) / counts)
    typical = np.median(std) if len(std) else 0.0
    rounding = 10 * np.finfo(numbers.dtype).eps * np.abs(mean)
    return mean, np.where(std > np.maximum(rounding, NO_SPREAD * typical), std, 1.0)


def _marks(codes: Floats, categories: int) -> Any:
    """A 0 or 1 for each category, and one for a gap. They are all 0 for any other value."""
    rows = np.flatnonzero(~np.isnan(codes))
    places = rows.astype(np.int32), codes[rows].astype(np.int32)
    return scipy.sparse.csr_array((np.ones(len(rows)), places), shape=(len(codes), categories + 1))
