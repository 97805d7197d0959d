"""Finds the GPUs that jobs may use: which are visible, which are busy, and which PyTorch cannot
use.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import CalibrantError, Fault
from calibrant.machine.nvidia import DriverError, allowed_names, cards, is_named, query
from calibrant.machine.torch_builds import card_fault, unexplained_fault

# A container does not see other processes, only their memory. A display needs less than this.
BUSY_FROM_MEBIBYTES = 1024


@dataclass(frozen=True)
class Gpu:
    """`name` is the GPU's number in nvidia-smi, and `token` selects it in CUDA_VISIBLE_DEVICES."""

    name: str
    token: str
    busy: bool = False  # with another user's work
    mebibytes: int = 0  # in use


def visible_gpus() -> list[Gpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES allows. It raises DriverError if nvidia-smi fails."""
    names = allowed_names()
    if names == []:
        return []
    lines = query("gpu", "index,uuid,memory.used")
    processes = query("compute-apps", "gpu_uuid,pid") if lines else []
    known = []
    for index, uuid, memory in lines:
        pids = [pid for gpu_uuid, pid in processes if gpu_uuid == uuid]
        used = int(memory) if memory.isdecimal() else 0
        busy = not all(map(_is_ours, pids)) if pids else used >= BUSY_FROM_MEBIBYTES
        # By its UUID, since CUDA may number the cards otherwise than nvidia-smi does.
        known.append(Gpu(index, uuid, busy, used))
    if names is None or not known:
        return known
    if os.environ.get("CUDA_DEVICE_ORDER") == "FASTEST_FIRST" and any(map(str.isdecimal, names)):
        _require_one_kind()
    gpus = []
    for name in names:
        card = next((each for each in known if is_named(name, each.name, each.token)), None)
        if card is None and not name.startswith("MIG-"):
            break  # As CUDA does at an entry that names no device.
        gpus.append(card or Gpu(name, name))
    return gpus


def _require_one_kind() -> None:
    if len({name for (name,) in query("gpu", "name")}) > 1:
        raise CalibrantError(
            "under CUDA_DEVICE_ORDER=FASTEST_FIRST, the numbers in CUDA_VISIBLE_DEVICES may mean "
            "other cards than in nvidia-smi. Unset the first, or list the UUIDs of `nvidia-smi -L`."
        )


def named_gpus(option: str) -> list[Gpu]:
    """The GPUs that the option --gpus names, even if other users are on them."""
    visible = {gpu.name: gpu for gpu in visible_gpus()}
    names = [name.strip() for name in option.split(",")]
    for name in names:
        if name not in visible or names.count(name) > 1:
            limit = " within CUDA_VISIBLE_DEVICES" if "CUDA_VISIBLE_DEVICES" in os.environ else ""
            raise CalibrantError(
                f"--gpus: '{name}' is no GPU here, or is named twice. nvidia-smi shows{limit}: "
                f"{', '.join(visible) or 'none'}."
            )
    return [visible[name] for name in names]


def _is_ours(pid: str) -> bool:
    try:
        return Path("/proc", pid).stat().st_uid == os.getuid()
    except OSError:
        return False


def faults_of(gpus: list[Gpu]) -> tuple[dict[str, Fault], Fault | None]:
    """Returns why PyTorch can never use some of the GPUs, by name, and any other failure of CUDA.

    It starts CUDA, so it must run in a process of its own.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.token for gpu in gpus)
    # Imported here, since the launcher itself never loads torch.
    import torch

    from calibrant.machine import devices

    faults = {}
    error = devices.cuda_error()
    if error is None:
        # Of several MIG instances, CUDA may show only the first.
        for index, gpu in enumerate(gpus[: torch.cuda.device_count()]):
            if fault := devices.gpu_fault(index):
                faults[gpu.name] = fault
        return faults, None

    try:
        seen = cards()
    except DriverError:
        seen = []
    build, by_uuid = devices.installed_build(), {card.uuid: card for card in seen}
    first = seen[0] if seen else None
    for gpu in gpus:
        # A MIG instance is not among the cards, and is judged by the first of them.
        card = by_uuid.get(gpu.token, first)
        fault = card_fault(build, card, error) if card else None
        if fault:
            faults[gpu.name] = fault
    if len(faults) == len(gpus):
        return faults, None
    return faults, unexplained_fault(build, first, error)
