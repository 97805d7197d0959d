"""Chooses the device and the number of threads to compute on.

Both are settings of the machine and not of the study, so they never make a stage stale.
"""

import os
import re
import warnings
from functools import cache

import torch

from calibrant.errors import CalibrantError, Fault, warn
from calibrant.machine.cores import CHOSEN, SINCE_THE_START, THREADS, processor_name
from calibrant.machine.nvidia import DriverError, cards, first_sentence
from calibrant.machine.torch_builds import (
    Build,
    build_fault,
    card_fault,
    driver_fault,
    unexplained_fault,
)

VARIABLE = "CALIBRANT_DEVICE"
_warn_once = cache(warn)


def detect_device(asked: str | None = None, first: int = 0) -> torch.device:
    """The device named by `asked` or CALIBRANT_DEVICE. By default, a GPU that works, or the CPU.

    `first` is added to the GPU's index, so that each process of one run gets its own.
    """
    name = str(asked or os.environ.get(VARIABLE) or "auto")
    setting = "device" if asked else VARIABLE
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise CalibrantError(f"{setting}={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")

    visible = 0 if cuda_error() else torch.cuda.device_count()
    index = first
    if ":" in name:
        index += int(name.removeprefix("cuda:"))
    elif visible:
        index += torch.cuda.current_device()

    fault = None
    if not visible:
        fault = cuda_fault()
    elif index < visible:
        fault = gpu_fault(index)
    if name == "auto" and (fault or not visible):
        if fault:
            _warn_once(f"the CPU is used, because {fault}")
        return torch.device("cpu")
    if fault:
        raise CalibrantError(f"{setting}={name}, but {fault}")
    if index >= visible:
        raise CalibrantError(
            f"{setting}={name}, but PyTorch sees {visible} CUDA devices, and "
            f"{index + 1} are needed. "
            f"Check CUDA_VISIBLE_DEVICES and the driver, or set {setting}=cpu."
        )
    return torch.device("cuda", index)


def use_device(first: int = 0) -> torch.device:
    """Detects the device, and makes it the one that plain "cuda" means in this process.

    Code that runs inside a user's program calls `detect_device`, which changes nothing.
    """
    device = detect_device(first=first)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def cuda_error() -> str | None:
    """Starts CUDA, and returns PyTorch's error if that fails.

    torch.cuda.is_available() is not enough, since it may only have counted the cards.
    """
    try:
        # PyTorch would warn of an unsupported card, which `gpu_fault` explains with a fix.
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return first_sentence(str(error))
    return None


def installed_build() -> Build:
    return Build(torch.version.cuda, tuple(torch.cuda.get_arch_list()))


def gpu_fault(index: int) -> Fault | None:
    """Why PyTorch cannot use this GPU although CUDA has started, or None if it can."""
    if not torch.version.cuda:
        return None  # a build for AMD's cards
    card = torch.cuda.get_device_properties(index)
    return build_fault(installed_build(), card.name, (card.major, card.minor))


def cuda_fault() -> Fault | None:
    """Why PyTorch sees no GPU, or None if the machine has none for it to see."""
    try:
        seen = cards()
    except DriverError as error:
        return driver_fault(error)
    if not seen:
        return None
    build, message = installed_build(), cuda_error() or "it finds no device"
    return card_fault(build, seen[0], message) or unexplained_fault(build, seen[0], message)


def choose_threads(earlier: int | None = None) -> int:
    """Sets PyTorch's threads to one for each free core, and returns their number.

    A run that resumes keeps its `earlier` number, since sums depend on it in their last bits. A
    user's own OMP_NUM_THREADS overrides both.
    """
    if not os.environ.get(THREADS):
        torch.set_num_threads(earlier or min(torch.get_num_threads(), SINCE_THE_START.free_cores()))
    elif earlier and CHOSEN in os.environ:
        torch.set_num_threads(earlier)
    return torch.get_num_threads()


def device_name(device: torch.device) -> str:
    """The model of the GPU or processor, for the record of what trained a model."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return processor_name()
