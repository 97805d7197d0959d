"""What the timing of one model is asked for, and what it finds. This file needs no torch."""

import resource
import sys
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import psutil

from calibrant.io.storage.samples import Samples
from calibrant.io.storage.training_plan import TrainingPlan

GROWTH = 4  # from one size that is tried to the next


@dataclass(frozen=True)
class Request:
    plan: TrainingPlan
    predict_settings: dict[str, dict[str, Any]]
    some: Samples
    train_size: int
    processes: int
    seconds: float  # about how long to time it for
    stored_sets: list[str]  # the stems of the sets in data/split, if those are up to date
    room: int | None = None  # bytes of memory, in place of what the device has free
    sharing: int = 1  # the processes that share the device's memory
    same_backbone: "Rates | None" = None  # of an earlier run on the same frozen backbone


@dataclass(frozen=True)
class Embedding:
    """Of a frozen backbone. Runs with the same `folder` share their features."""

    folder: str
    seconds_a_sample: float
    backbone_bytes: int
    stored: dict[str, int]  # how many samples of each set have their features already


@dataclass(frozen=True)
class Rates:
    """Times are in seconds, and sizes in bytes. A solved model has `once` and no steps."""

    device: str
    is_gpu: bool
    memory: int  # at its peak, on the device
    room: int
    width: int  # of its features
    once: float = 0.0  # building the model, or solving for it
    step: float = 0.0
    to_validate: float = 0.0  # a sample
    to_predict: float = 0.0  # a sample, with all its passes
    closing: float = 0.0
    to_checkpoint: float = 0.0
    model_bytes: int = 0
    checkpoint_bytes: int = 0
    pretrained_bytes: int = 0
    # If the batch does not fit: the accumulation with which it would, or 0 if none would do.
    needs_accumulation: int | None = None
    embedding: Embedding | None = None
    head_start: float = 0.0  # solving for a head's first weights, which its runs share


@dataclass(frozen=True)
class Line:
    """A cost that grows with a size, through the last two sizes at which it was measured."""

    sizes: list[int]
    costs: list[float]

    @property
    def slope(self) -> float:
        if len(self.sizes) < 2:
            return self.costs[-1] / self.sizes[-1]
        return max(0.0, (self.costs[-1] - self.costs[-2]) / (self.sizes[-1] - self.sizes[-2]))

    def at(self, size: int) -> float:
        return self.costs[-1] + self.slope * (size - self.sizes[-1])


def sizes_up_to(first: int, last: int) -> list[int]:
    sizes = [min(first, last)]
    while sizes[-1] < last:
        sizes.append(min(GROWTH * sizes[-1], last))
    return sizes


def mean_seconds(work: Callable[[], object], seconds: float, wait: Callable[[], None]) -> float:
    """Repeat `work` for about so long, and at least once. `wait` waits for the device."""
    wait()
    started, count = perf_counter(), 0
    while not count or perf_counter() - started < seconds:
        work()
        count += 1
        # Now and then, so that a GPU's queue cannot run far ahead of the clock.
        if count & (count - 1) == 0:
            wait()
    wait()
    return (perf_counter() - started) / count


def peak_of_this_process() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def room_on_the_host() -> int:
    return int(psutil.virtual_memory().available + psutil.Process().memory_info().rss)
