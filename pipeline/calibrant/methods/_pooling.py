"""Pools the passes of MC dropout, or the draws of a Gaussian process, into one prediction.

p̄ = mean over passes of softmax(z)
mutual information = H(p̄) − mean over passes of H(softmax(z))
"""

from torch import Tensor
from torch.special import entr

from calibrant.methods import Output


def pool_passes(logits: Tensor) -> Output:
    """logits: (passes, m, K)."""
    passes = logits.log_softmax(dim=2)
    pooled = passes.logsumexp(dim=0).log_softmax(dim=1)
    information = entr(pooled.exp()).sum(dim=1) - entr(passes.exp()).sum(dim=2).mean(dim=0)
    return Output(pooled, "log_probabilities", mutual_information=information.clamp(min=0))
