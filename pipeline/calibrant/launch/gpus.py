"""Which GPUs to use, from nvidia-smi and CUDA_VISIBLE_DEVICES."""

import os
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import CalibrantError, Fault
from calibrant.runtime.nvidia import DriverError, allowed_names, cards, is_named, query
from calibrant.runtime.torch_builds import misfit

# A container does not see other processes, only their memory. A display needs less than this.
BUSY_FROM_MEBIBYTES = 1024


@dataclass(frozen=True)
class Gpu:
    """`name` is as the user knows it, and `token` is for CUDA_VISIBLE_DEVICES."""

    name: str
    token: str
    busy: bool = False
    mebibytes: int = 0  # in use


def visible_gpus() -> list[Gpu]:
    """`busy` is for a GPU that another user is on. A DriverError says that there is no telling."""
    if (names := allowed_names()) == []:
        return []
    lines = query("gpu", "index,uuid,memory.used")
    processes = query("compute-apps", "gpu_uuid,pid") if lines else []
    known = []
    for index, uuid, memory in lines:
        owners = [_is_ours(pid) for on, pid in processes if on == uuid]
        used = int(memory) if memory.isdecimal() else 0
        busy = not all(owners) if owners else used >= BUSY_FROM_MEBIBYTES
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
    """Those of --gpus, whoever else is on them."""
    visible = {gpu.name: gpu for gpu in visible_gpus()}
    names = [name.strip() for name in option.split(",")]
    for name in names:
        if name not in visible or names.count(name) > 1:
            limit = " within CUDA_VISIBLE_DEVICES" * ("CUDA_VISIBLE_DEVICES" in os.environ)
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
    """By name, those that PyTorch can never use; and what else keeps CUDA from starting.

    It starts CUDA, on no card in particular, so it needs a process of its own.
    """
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.token for gpu in gpus)
    import torch

    from calibrant.runtime import devices

    if not (error := devices.cuda_error()):
        # Of several MIG instances, CUDA may show only the first.
        seen = enumerate(gpus[: torch.cuda.device_count()])
        return {gpu.name: fault for at, gpu in seen if (fault := devices.gpu_fault(at))}, None
    try:
        found = {card.uuid: misfit(devices.installed_build(), card) for card in cards()}
    except DriverError:
        found = {}
    # A MIG instance has the fault of the cards.
    usual = next(iter(found.values()), None)
    faults = {gpu.name: fault for gpu in gpus if (fault := found.get(gpu.token, usual))}
    return faults, None if len(faults) == len(gpus) else devices.unknown_fault(error)
