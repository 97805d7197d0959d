"""A deep ensemble (Lakshminarayanan et al., 2017) of the seeds that a run already has."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from calibrant.io.storage.predictions import Predictions
from calibrant.metrics.softmax import Floats, entropy, log_softmax
from calibrant.posthoc.onnx_form import TensorPredictions, entropy_in_onnx


def ensemble_name(row: str, baseline: str) -> str:
    return "ensemble" if row == baseline else f"{row}+ensemble"


def pool(members: Iterable[Predictions]) -> Predictions:
    """The mean of the members' probabilities, with their mutual information."""
    log_sum: Floats = np.array(-np.inf)
    entropies = []
    for member in members:
        log_probabilities = log_softmax(member.logits)
        log_sum = np.logaddexp(log_sum, log_probabilities)
        entropies.append(entropy(member.logits))
    pooled = log_sum - math.log(len(entropies))
    information = np.maximum(entropy(pooled) - np.mean(entropies, axis=0), 0)
    return Predictions(
        pooled.astype(np.float32),
        "log_probabilities",
        labels=member.labels,
        mutual_information=information.astype(np.float32),
        points=member.points,
    )


def pool_in_onnx(members: Sequence[TensorPredictions]) -> TensorPredictions:
    """`pool` on tensors. The ensemble's features are those of its first member."""
    import torch

    log_probabilities = torch.stack([each.logits.log_softmax(1) for each in members])
    pooled = log_probabilities.logsumexp(0).log_softmax(1)
    entropies = torch.stack([entropy_in_onnx(each.logits) for each in members])
    information = (entropy_in_onnx(pooled) - entropies.mean(0)).clamp(min=0)
    return TensorPredictions(
        pooled, "log_probabilities", members[0].features, mutual_information=information
    )
