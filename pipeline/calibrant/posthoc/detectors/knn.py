"""The distance to the k-th nearest training feature, all at a length of 1 (Sun et al., 2022).

k is the paper's 50, or half of the smallest class if that is less: a familiar sample must be able
to find k neighbours of its own class.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.posthoc.detectors import Floats, State
from calibrant.posthoc.detectors._features import FeatureDetector, Features, unit_rows
from calibrant.posthoc.onnx_form import Tensor, TensorState, squared_lengths

MOST_NEIGHBOURS = 50
PAIRS_AT_A_TIME = 1 << 23


class NearestNeighbours(FeatureDetector):
    def fit_features(self, features: Features, labels: NDArray[np.int64]) -> State:
        train = np.empty(features.shape, np.float32)
        for rows, units in unit_rows(features):
            train[rows] = units
        smallest = np.unique(labels, return_counts=True)[1].min()
        k = np.array(np.clip(smallest // 2, 1, MOST_NEIGHBOURS))
        return {"train": train, "half_squares": np.vecdot(train, train) / 2, "k": k}

    def score_units(self, state: State, units: Floats) -> Floats:
        train, rank, found = state["train"], int(state["k"]) - 1, []
        step = max(1, PAIRS_AT_A_TIME // len(train))
        for start in range(0, len(units), step):
            # float32 finds the neighbour, but would round a small distance to it away.
            order = state["half_squares"] - units[start : start + step].astype(np.float32) @ train.T
            found.append(order.argpartition(rank, axis=1)[:, rank].copy())
        return np.asarray(np.linalg.norm(units - train[np.concatenate(found)], axis=1))

    def score_units_in_onnx(self, state: TensorState, units: Tensor) -> Tensor:
        order = state["half_squares"] - units.float() @ state["train"].T
        neighbours = order.topk(state["k"], dim=1, largest=False).indices[:, -1]
        return squared_lengths(units - state["train"][neighbours].double()).sqrt()
