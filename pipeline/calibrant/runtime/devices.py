"""The device to compute on: a machine setting, so it never makes a stage stale."""

import os
import platform
import re
import warnings
from functools import cache
from pathlib import Path

import torch

from calibrant.errors import CalibrantError, Fault, warn
from calibrant.runtime.cores import CHOSEN, SINCE_THE_START, THREADS
from calibrant.runtime.nvidia import Card, DriverError, cards
from calibrant.runtime.torch_builds import Build, driver_fault, misfit

VARIABLE = "CALIBRANT_DEVICE"
_warn_once = cache(warn)


def detect_device(asked: str | None = None, first: int = 0) -> torch.device:
    """That which is `asked`, or CALIBRANT_DEVICE; by default a GPU that works, or else the CPU.

    `first` counts on from that GPU, for the processes of one run.
    """
    name = str(asked or os.environ.get(VARIABLE) or "auto")
    setting = "device" if asked else VARIABLE
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise CalibrantError(f"{setting}={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")
    visible = 0 if cuda_error() else torch.cuda.device_count()
    index = int(name.partition(":")[2] or (visible and torch.cuda.current_device())) + first
    fault = gpu_fault(index) if index < visible else None if visible else cuda_fault()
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
    """For a process of our own: it also becomes the one that plain "cuda" means."""
    if (device := detect_device(first=first)).type == "cuda":
        torch.cuda.set_device(device)
    return device


def cuda_error() -> str | None:
    """Why CUDA does not start. torch.cuda.is_available() may only have counted the cards."""
    try:
        # PyTorch's own warnings of a misfit would come before our account of it.
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        return str(error).strip().partition("\n")[0].partition(". ")[0]
    return None


def installed_build() -> Build:
    # torch.cuda.get_arch_list() is empty where CUDA does not start.
    kernels = torch._C._cuda_getArchFlags() if torch.version.cuda else None
    return Build(torch.version.cuda, tuple((kernels or "").split()))


def gpu_fault(index: int) -> Fault | None:
    """Once CUDA has started, the driver is new enough, whatever its number."""
    if not torch.version.cuda:
        return None  # a build for AMD's cards
    found = torch.cuda.get_device_properties(index)
    if (build := installed_build()).runs_on(capability := (found.major, found.minor)):
        return None
    return misfit(build, Card(str(index), "", found.name, "", capability))


def unknown_fault(error: str | None) -> Fault:
    return Fault(f"CUDA does not start ({error})", "Look for the driver's errors: sudo dmesg")


def cuda_fault() -> Fault | None:
    """None where there is no GPU to miss."""
    try:
        seen = cards()
    except DriverError as error:
        return driver_fault(error)
    return (misfit(installed_build(), seen[0]) or unknown_fault(cuda_error())) if seen else None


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
