"""An epoch's running statistics, summed on the device and read once."""

import math

import torch
from torch import Tensor


class EpochStatistics:
    def __init__(self, device: torch.device) -> None:
        self._sums = torch.zeros(4, dtype=torch.float64, device=device)
        self._count = 0

    @torch.no_grad()
    def add(self, logits: Tensor, labels: Tensor) -> None:
        """logits: (m, K); labels: (m,)."""
        log_probabilities = logits.log_softmax(dim=1)
        top, predicted = log_probabilities.max(dim=1)
        of_label = log_probabilities.gather(1, labels[:, None])[:, 0]
        columns = [-of_label, (predicted == labels).float(), top, logits.square().sum(dim=1)]
        self._sums += torch.stack(columns).sum(dim=1)
        self._count += len(labels)

    def read(self) -> dict[str, float]:
        nll, accuracy, top, square = (self._sums / self._count).tolist()
        return {
            "nll": nll,
            "accuracy": accuracy,
            "max_log_probability": top,
            "logit_norm": math.sqrt(square),
        }
