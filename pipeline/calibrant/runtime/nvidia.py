"""What the system says of its NVIDIA GPUs. Nothing here imports torch or starts CUDA."""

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
# In a scheduler's job that means that it asked for none, and elsewhere that the card did not start.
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
    """The lines of nvidia-smi's table of GPUs or processes."""
    if shutil.which("nvidia-smi") is None:
        if _is_on_the_bus() and not DRIVER_FILE.exists():
            raise DriverError("nvidia-smi is not installed")
        return []
    command = ["nvidia-smi", f"--query-{subject}={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        raise DriverError("nvidia-smi does not answer") from None
    if done.returncode and not (NONE_FOUND in done.stdout and JOB_VARIABLES & os.environ.keys()):
        raise DriverError((done.stdout + done.stderr).strip().partition("\n")[0].partition(". ")[0])
    lines = [[cell.strip() for cell in line.split(",")] for line in done.stdout.splitlines()]
    return [line for line in lines if len(line) == fields.count(",") + 1]


def cards() -> list[Card]:
    """Those that CUDA_VISIBLE_DEVICES allows, in its order."""
    if allowed_names() == []:
        return []
    fields = "index,uuid,name,driver_version"
    try:
        lines = query("gpu", f"{fields},compute_cap")
    except DriverError:
        # Drivers before 510 do not know that field.
        lines = [[*line, ""] for line in query("gpu", fields)]
    found = [Card(i, uuid, name, driver, numbers(cc)) for i, uuid, name, driver, cc in lines]
    if (names := allowed_names()) is None or any(name.startswith("MIG-") for name in names):
        return found
    return [card for name in names for card in found if is_named(name, card.index, card.uuid)]


def allowed_names() -> list[str] | None:
    """The entries of CUDA_VISIBLE_DEVICES, up to one that can name no GPU, where CUDA stops too."""
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    names = []
    for name in map(str.strip, allowed.split(",")):
        if not (name.isdecimal() or name.startswith(("GPU-", "MIG-"))):
            break
        names.append(name)
    return names


def is_named(name: str, index: str, uuid: str) -> bool:
    return name == index or (len(name) > len("GPU-") and uuid.startswith(name))


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(each) for each in version.split(".") if each.isdecimal())


def _is_on_the_bus() -> bool:
    for device in BUS.glob("*"):
        with suppress(OSError):
            vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
            if vendor.startswith(VENDOR) and kind.startswith(DISPLAY_CLASS):
                return True
    return False
