"""Chooses the device and the number of threads to compute on.

Both are settings of the machine and not of the study, so they never make a stage stale.
"""

import os
import re
import shutil
import sysconfig
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch

from calibrant.errors import CalibrantError, Fault, warn
from calibrant.machine.cores import CHOSEN, SINCE_THE_START, THREADS, processor_name
from calibrant.machine.nvidia import DriverError, cards, first_sentence, query
from calibrant.machine.processes import MEMBER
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
    """The device named by `asked` or CALIBRANT_DEVICE. By default, the emptiest GPU, or the CPU.

    `first` is added to the GPU's index, so that each process of one run gets its own.
    """
    name = str(asked or os.environ.get(VARIABLE) or "auto")
    setting = "device" if asked else VARIABLE
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise CalibrantError(f"{setting}={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu":
        return torch.device("cpu")

    may_choose = _nobody_else_has_started_cuda()
    visible = 0 if cuda_error() else torch.cuda.device_count()
    index = first
    if ":" in name:
        index += int(name.removeprefix("cuda:"))
    elif visible:
        current = torch.cuda.current_device()
        # The processes of one run must agree, so they count from the first GPU.
        may_choose = may_choose and visible > 1 and not current and MEMBER not in os.environ
        index += _emptiest_gpu(visible) if may_choose else current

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
    avoid_kernels_that_need_a_compiler()
    return torch.device("cuda", index)


@cache
def _nobody_else_has_started_cuda() -> bool:
    """As it was at the first call. A program that has started CUDA has chosen its GPU."""
    return not torch.cuda.is_initialized()


@cache
def _emptiest_gpu(visible: int) -> int:
    """The usable GPU with the most free memory, by nvidia-smi. It stays the same for the process.

    Asking CUDA would take some memory on every card, other people's too.
    """
    try:
        lines = query("gpu", "uuid,memory.free")
    except DriverError:
        return 0
    free = {uuid.removeprefix("GPU-"): int(size) for uuid, size in lines if size.isdecimal()}
    usable = [index for index in range(visible) if not gpu_fault(index)]

    def room(index: int) -> int:
        return free.get(str(torch.cuda.get_device_properties(index).uuid), 0)

    return max(usable, key=room, default=0)


def avoid_kernels_that_need_a_compiler() -> None:
    """Use PyTorch's compiled kernels in place of Triton's, on a machine where those cannot build.

    PyTorch gives a few operations to Triton unasked, such as an outer product in DUE's head. Triton
    then compiles a launcher in C, against Python's headers.
    """
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    has_headers = Path(sysconfig.get_path("include"), "Python.h").is_file()
    if not (has_headers and any(map(shutil.which, compilers))):
        # Releases of PyTorch without this switch give nothing to Triton.
        with suppress(AttributeError):
            torch.backends.python_native.triton.enabled = False  # type: ignore[attr-defined]


def use_device(first: int = 0) -> torch.device:
    """Detects the device, and makes it the one that plain "cuda" means in this process.

    Code that runs inside a user's program calls `detect_device`, which leaves that as it is.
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
