"""Computing in full float32, whatever the program around us has set for itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Without autocast, and without TF32 or bfloat16 inside products and convolutions.

    cuDNN's `flags` would raise in a program that uses these newer switches.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    switches = backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn
    lowered = [(s, s.fp32_precision) for s in switches if s.fp32_precision not in ("ieee", "none")]
    # The search for the fastest kernel would be made again for each new shape.
    searches, cudnn.benchmark = cudnn.benchmark, False
    try:
        for switch, _ in lowered:
            switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        cudnn.benchmark = searches
        for switch, before in lowered:
            switch.fp32_precision = before
