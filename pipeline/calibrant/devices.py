"""The device to compute on: a machine setting, so it never makes a stage stale."""

import os
import platform
import re
from pathlib import Path

import torch

from calibrant.errors import CalibrantError

VARIABLE = "CALIBRANT_DEVICE"


def detect_device() -> torch.device:
    """The device that CALIBRANT_DEVICE names; by default CUDA where there is one, else the CPU."""
    name = os.environ.get(VARIABLE) or "auto"
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise CalibrantError(f"{VARIABLE}={name} is not a device. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or 0)
    visible = torch.cuda.device_count()
    if index >= visible:
        raise CalibrantError(
            f"{VARIABLE}={name}, but PyTorch sees {visible} CUDA devices. "
            f"Check CUDA_VISIBLE_DEVICES and the driver, or set {VARIABLE}=cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.is_file() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return named[1] if named else platform.processor() or platform.machine()
