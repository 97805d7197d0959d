"""Asks nvidia-smi which NVIDIA GPUs there are, and applies CUDA_VISIBLE_DEVICES as CUDA does.

Nothing here imports torch or starts CUDA, since a process that has started it cannot fork jobs.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SECONDS_TO_ANSWER = 30
BUS, DRIVER_FILE = Path("/sys/bus/pci/devices"), Path("/dev/nvidiactl")
VENDOR, DISPLAY_CLASS = "0x10de", "0x03"
NONE_FOUND = "No devices were found"
# One of these is set inside a scheduler's job.
JOB_VARIABLES = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}


class DriverError(Exception):
    """There is a GPU, and no working driver for it."""


@dataclass(frozen=True)
class Card:
    index: str
    uuid: str
    name: str
    driver: str
    capability: tuple[int, ...]  # empty if the driver does not say


def query(subject: str, fields: str) -> list[list[str]]:
    """The cells of nvidia-smi's table of `gpu` or `compute-apps`. Without a GPU it is empty."""
    if shutil.which("nvidia-smi") is None:
        if _has_card_on_the_bus() and not DRIVER_FILE.exists():
            raise DriverError("nvidia-smi is not installed")
        return []
    command = ["nvidia-smi", f"--query-{subject}={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        raise DriverError("nvidia-smi does not answer") from None
    if done.returncode:
        # A job may have asked for no GPU. Elsewhere, finding none means that a card did not start.
        if NONE_FOUND in done.stdout and JOB_VARIABLES & os.environ.keys():
            return []
        raise DriverError(first_sentence(done.stdout + done.stderr))
    lines = [[cell.strip() for cell in line.split(",")] for line in done.stdout.splitlines()]
    return [line for line in lines if len(line) == fields.count(",") + 1]


def cards() -> list[Card]:
    """The cards that CUDA_VISIBLE_DEVICES allows, in its order."""
    names = allowed_names()
    if names == []:
        return []
    fields = "index,uuid,name,driver_version"
    try:
        lines = query("gpu", f"{fields},compute_cap")
    except DriverError:
        # Drivers before 510 do not know that field.
        lines = [[*line, ""] for line in query("gpu", fields)]
    found = [
        Card(index, uuid, name, driver, _capability(capability))
        for index, uuid, name, driver, capability in lines
    ]
    if names is None or any(name.startswith("MIG-") for name in names):
        return found
    return [card for name in names for card in found if is_named(name, card.index, card.uuid)]


def allowed_names() -> list[str] | None:
    """The entries of CUDA_VISIBLE_DEVICES, or None if it is not set.

    Like CUDA, it stops at the first entry that cannot be a GPU's name, such as -1.
    """
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    names = []
    for name in map(str.strip, allowed.split(",")):
        if not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            break
        names.append(name)
    return names


def is_named(name: str, index: str, uuid: str) -> bool:
    """Whether an entry of CUDA_VISIBLE_DEVICES is that card's index, or the start of its UUID."""
    return name == index or (len(name) > len("GPU-") and uuid.startswith(name))


def first_sentence(message: str) -> str:
    """The cause in a message of NVIDIA's or PyTorch's, without the general advice after it."""
    first_line = message.strip().partition("\n")[0]
    return first_line.partition(". ")[0]


def _capability(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(".") if part.isdecimal())


def _has_card_on_the_bus() -> bool:
    """Whether the PCI bus has an NVIDIA card, which shows even where no driver is installed."""
    for device in BUS.glob("*"):
        with suppress(OSError):
            vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
            if vendor.startswith(VENDOR) and kind.startswith(DISPLAY_CLASS):
                return True
    return False
