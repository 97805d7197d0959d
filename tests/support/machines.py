"""Stand-ins for the programs of a machine with GPUs. They print what the real ones document."""

import os
import sys

A100, V100, RTX_5090, K80 = (
    ("A100", "8.0"),
    ("Tesla V100", "7.0"),
    ("RTX 5090", "12.0"),
    ("K80", "3.7"),
)
NO_DRIVER = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make sure that "
    "the latest NVIDIA driver is installed and running."
)
NVIDIA_SMI = """
import sys
subject, _, fields = sys.argv[1].partition("=")
if "compute_cap" in fields and driver < "510":
    print('Field "compute_cap" is not a valid field to query.')
    sys.exit(2)
for at, (name, capability) in enumerate(cards if subject == "--query-gpu" else ()):
    cells = {"index": at, "uuid": f"GPU-{at}f", "name": name, "memory.used": 0}
    cells |= {"driver_version": driver, "compute_cap": capability}
    print(*(cells[field] for field in fields.split(",")), sep=", ")
"""


def program(folder, monkeypatch, name, script):
    (folder := folder / "bin").mkdir(exist_ok=True)
    (folder / name).write_text(f"#!{sys.executable} -S\n{script}")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


def with_gpus(folder, monkeypatch, driver, *cards):
    program(folder, monkeypatch, "nvidia-smi", f"driver, cards = {driver!r}, {cards!r}{NVIDIA_SMI}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def failing(folder, monkeypatch, name, message, stream="stdout"):
    script = f"import sys; print({message!r}, file=sys.{stream}); sys.exit(9)"
    program(folder, monkeypatch, name, script)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
