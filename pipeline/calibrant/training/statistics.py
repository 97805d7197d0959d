"""An epoch's mean NLL, accuracy and size of logits.

They are summed on the device and read once an epoch, since reading makes the host wait for a GPU.
"""

import math

import torch
from torch import Tensor

from calibrant.machine.process_group import SINGLE_PROCESS, ProcessGroup


class EpochStatistics:
    def __init__(self, device: torch.device, group: ProcessGroup = SINGLE_PROCESS) -> None:
        # The four statistics of `read`, and the number of samples.
        self._sums = torch.zeros(5, dtype=torch.float64, device=device)
        self._group = group

    @torch.no_grad()
    def add(self, logits: Tensor, labels: Tensor) -> None:
        """logits: (m, K); labels: (m,)."""
        log_probabilities = logits.log_softmax(dim=1)
        top, predicted = log_probabilities.max(dim=1)
        of_label = log_probabilities.gather(1, labels[:, None])[:, 0]
        columns = [-of_label, (predicted == labels).float(), top, logits.square().sum(dim=1)]
        self._sums += torch.stack([*columns, torch.ones_like(top)]).sum(dim=1)

    def read(self) -> dict[str, float]:
        """The means over all the processes of the group. Each process must call this."""
        sums = self._group.total(self._sums.clone())
        nll, accuracy, top, square = (sums[:-1] / sums[-1]).tolist()
        return {
            "nll": nll,
            "accuracy": accuracy,
            "max_log_probability": top,
            "logit_norm": math.sqrt(square),
        }
