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
    # A switch inherits from those before it, and would stop doing so if it were set needlessly.
    switches = [backends, cudnn, mkldnn, backends.cuda.matmul, cudnn.conv, cudnn.rnn]
    switches += [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    changed = []
    # The search for the fastest kernel would be made again for each new shape.
    searches, cudnn.benchmark = cudnn.benchmark, False
    try:
        for switch in switches:
            if switch.fp32_precision != "ieee":
                changed.append((switch, switch.fp32_precision))
                switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        cudnn.benchmark = searches
        for switch, before in reversed(changed):
            switch.fp32_precision = before
