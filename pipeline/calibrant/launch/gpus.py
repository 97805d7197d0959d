"""Which GPUs to use, from nvidia-smi and CUDA_VISIBLE_DEVICES. Nothing here starts CUDA."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from calibrant.errors import CalibrantError

# A container does not see other processes, only their memory. A display needs less than this.
BUSY_FROM_MEBIBYTES = 1024
SECONDS_TO_ANSWER = 60


@dataclass(frozen=True)
class Gpu:
    """`name` is as the user knows it, and `token` is for CUDA_VISIBLE_DEVICES."""

    name: str
    token: str
    busy: bool = False
    mebibytes: int = 0  # in use


def visible_gpus() -> list[Gpu]:
    """`busy` is for a GPU that another user is on."""
    cards = _query("gpu", "index,uuid,memory.used")
    processes = _query("compute-apps", "gpu_uuid,pid") if cards else []
    known = {}
    for index, uuid, memory in cards:
        owners = [_is_ours(pid) for on, pid in processes if on == uuid]
        used = int(memory) if memory.isdecimal() else 0
        # By its UUID, since CUDA may number the cards otherwise than nvidia-smi does.
        known[index] = Gpu(
            index, uuid, not all(owners) if owners else used >= BUSY_FROM_MEBIBYTES, used
        )
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None:
        return list(known.values())
    gpus = []
    for token in (each.strip() for each in allowed.split(",") if cards):
        card = known.get(token) or next(
            (g for g in known.values() if token[4:] and g.token.startswith(token)), None
        )
        if card is None and not token.startswith("MIG-"):
            break  # As CUDA does at an entry that names no device.
        gpus.append(replace(card, token=token) if card else Gpu(token, token))
    return gpus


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


def _query(subject: str, fields: str) -> list[list[str]]:
    if shutil.which("nvidia-smi") is None:
        return []
    command = ["nvidia-smi", f"--query-{subject}={fields}", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        raise CalibrantError("nvidia-smi does not answer. Check the driver.") from None
    if done.returncode:
        cause = (done.stdout + done.stderr).strip().partition("\n")[0]
        print(f"warning: nvidia-smi failed ({cause}), so no GPU is chosen.", file=sys.stderr)
    lines = [[cell.strip() for cell in line.split(",")] for line in done.stdout.splitlines()]
    return [] if done.returncode else [line for line in lines if len(line) == fields.count(",") + 1]
