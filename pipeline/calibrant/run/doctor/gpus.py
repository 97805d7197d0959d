"""Tries a training step on each GPU.

Each gets a process of its own, so that a GPU that hangs or crashes does not spoil the other checks.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from calibrant.machine.nvidia import DriverError, allowed_names, cards
from calibrant.machine.torch_builds import driver_fault, install_command
from calibrant.run.doctor import Finding

SECONDS_TO_TRY = 45


def check_gpus() -> list[Finding]:
    try:
        visible = {f"GPU {card.index}": card.uuid for card in cards()}
    except DriverError as error:
        return [Finding("GPU", "FAILED", *driver_fault(error)), _tried("CPU", "")]
    instances = [name for name in allowed_names() or () if name.startswith("MIG-")]
    if instances:
        visible = {f"MIG {at}": name for at, name in enumerate(instances)}
    if not visible:
        # PyTorch may still find a GPU of another maker, such as AMD.
        return [_tried("Device", os.environ.get("CUDA_VISIBLE_DEVICES"))]
    with ThreadPoolExecutor(len(visible)) as pool:
        return list(pool.map(_tried, visible, visible.values()))


def _tried(subject: str, token: str | None) -> Finding:
    """Runs `training_step` with CUDA_VISIBLE_DEVICES set to `token`, and reads its finding."""
    environment = dict(os.environ)
    if token is not None:
        environment["CUDA_VISIBLE_DEVICES"] = token
    command = [sys.executable, "-P", "-m", "calibrant.run.doctor.training_step"]
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=SECONDS_TO_TRY
        )
    except subprocess.TimeoutExpired:
        text = f"PyTorch did not finish a training step in {SECONDS_TO_TRY} s"
        fix = "A first start from a network disk can be that slow. Try again: calibrant doctor"
        return Finding(subject, "FAILED", text, fix)
    if done.returncode:
        last = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        fix = f"Install PyTorch again: {install_command('auto')}"
        return Finding(subject, "FAILED", f"PyTorch fails ({last:.200})", fix)
    return Finding(subject, *json.loads(done.stdout.splitlines()[-1]))
