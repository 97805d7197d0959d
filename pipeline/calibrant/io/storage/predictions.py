"""A model's saved predictions.

They are all that passes from the stages that need torch to those that do not.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from calibrant.io.storage.files import read_arrays, write_arrays

Kind = Literal["logits", "log_probabilities", "log_kernels"]


@dataclass(frozen=True)
class Head:
    """A linear last layer: logits = features @ weight.T + bias. `weight` is (K, width)."""

    weight: NDArray[np.float64]
    bias: NDArray[np.float64]
    trained_on: int  # the number of samples, of which the saved training features may be a part

    def logits(self, features: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(features @ self.weight.T + self.bias)


@dataclass(frozen=True)
class Predictions:
    """One model's output on one set: `logits` is (N, K), the other arrays have N rows.

    `kind` is "log_probabilities" where probabilities were averaged over several passes. Their
    scale is then fixed, and energy, maximum logit and the logit norm mean nothing. It is
    "log_kernels" for the logarithms of kernels to the classes. With a `variance`, `logits` is the
    mean of a Gaussian process. `points` are the inputs, where those are points. `features` are the
    head's inputs, and `feature_scores` what each detector made of them. Only the training set has
    the `head`, and only if that is linear. None of these three is saved here. `own_score` is an OOD
    score that the method computes itself, and `ood_score` is then its name.

    The probabilities are softmax(logits / temperature). Dividing late spares a copy of the logits.
    """

    logits: NDArray[np.float32]
    kind: Kind = "logits"
    ood_score: str = "entropy"
    labels: NDArray[np.int64] | None = None
    variance: NDArray[np.float32] | None = None
    mutual_information: NDArray[np.float32] | None = None
    points: NDArray[np.float32] | None = None
    temperature: float = 1.0
    features: NDArray[np.float32] | None = None
    feature_scores: dict[str, NDArray[np.float64]] | None = None
    own_score: NDArray[np.float32] | None = None
    head: Head | None = None

    @property
    def known_labels(self) -> NDArray[np.int64]:
        assert self.labels is not None, "an OOD set has no labels"
        return self.labels

    def take(self, rows: NDArray[Any]) -> Self:
        arrays: dict[str, Any] = {k: v[rows] for k, v in vars(self).items() if np.ndim(v)}
        scores = {name: each[rows] for name, each in (self.feature_scores or {}).items()}
        return replace(self, **arrays, feature_scores=scores or None)

    def save(self, path: Path) -> None:
        arrays = vars(self) | {"features": None, "feature_scores": None, "head": None}
        if self.temperature == 1:
            del arrays["temperature"]
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_arrays(path))
