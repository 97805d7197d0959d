"""`recipe.keep: best`: remembers the weights of the epoch with the lowest validation NLL."""

from dataclasses import dataclass

from torch import Tensor, nn

from calibrant.io.storage.model_folder import state_on_the_host


@dataclass(frozen=True)
class BestEpoch:
    epoch: int  # counted from 1
    nll: float
    weights: dict[str, Tensor]  # on the host, where a second copy costs the GPU nothing


def better_of(best: BestEpoch | None, epoch: int, nll: float, model: nn.Module) -> BestEpoch:
    """The best epoch so far, after one more. Of two equal ones, the earlier stays."""
    if best is not None and best.nll <= nll:
        return best
    return BestEpoch(epoch, nll, state_on_the_host(model))
