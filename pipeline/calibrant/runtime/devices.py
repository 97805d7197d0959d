"""The device to compute on: a machine setting, so it never makes a stage stale."""

import os
import platform
import re
from pathlib import Path

import torch

from calibrant.errors import CalibrantError
from calibrant.runtime.cores import CHOSEN, SINCE_THE_START, THREADS

VARIABLE = "CALIBRANT_DEVICE"


def detect_device(asked: str | None = None, first: int = 0) -> torch.device:
    """That which is `asked`, or CALIBRANT_DEVICE; by default CUDA if there is one, else the CPU.

    `first` counts on from that GPU, for the processes of one run.
    """
    name = str(asked or os.environ.get(VARIABLE) or "auto")
    setting = "device" if asked else VARIABLE
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise CalibrantError(f"{setting}={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0) + first
    visible = torch.cuda.device_count()
    if index >= visible:
        raise CalibrantError(
            f"{setting}={name}, but PyTorch sees {visible} CUDA devices, and "
            f"{index + 1} are needed. "
            f"Check CUDA_VISIBLE_DEVICES and the driver, or set {setting}=cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def choose_threads(earlier: int | None = None) -> int:
    """One for each free core, or the `earlier` count of a run that resumes. The user's stands."""
    if not os.environ.get(THREADS):
        torch.set_num_threads(earlier or min(torch.get_num_threads(), SINCE_THE_START.free_cores()))
    elif earlier and CHOSEN in os.environ:
        torch.set_num_threads(earlier)
    return torch.get_num_threads()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.is_file() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return named[1] if named else platform.processor() or platform.machine()
