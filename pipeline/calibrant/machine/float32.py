"""Computes in full float32, so that predictions do not depend on the calling program's settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Turns off autocast, and TF32 and bfloat16 inside products and convolutions, for a block.

    It sets the `fp32_precision` switches one by one, since `cudnn.flags` raises in a program that
    uses them.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    # A switch inherits from those before it, and would stop doing so if it were set needlessly.
    switches = [backends, cudnn, mkldnn, backends.cuda.matmul, cudnn.conv, cudnn.rnn]
    switches += [mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    changed = []
    # The search for the fastest kernel would be made again for each new shape.
    was_benchmarking = cudnn.benchmark
    cudnn.benchmark = False
    try:
        for switch in switches:
            if switch.fp32_precision != "ieee":
                changed.append((switch, switch.fp32_precision))
                switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        cudnn.benchmark = was_benchmarking
        for switch, before in reversed(changed):
            switch.fp32_precision = before
