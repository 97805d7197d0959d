"""Explains why the installed PyTorch cannot use a GPU, and gives a command that fixes it.

The causes come from PyTorch and the driver themselves, so there is no table of versions to keep up.
"""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import Fault
from calibrant.machine.libraries import installed_version
from calibrant.machine.nvidia import Card, DriverError

BUILD_FOR_OLDER_MACHINES = "cu126"
INSTALL_DRIVER = (
    "Have NVIDIA's current driver installed, and the machine restarted. On Ubuntu: "
    "sudo ubuntu-drivers install"
)


@dataclass(frozen=True)
class Build:
    """A build of PyTorch. `kernels` is torch.cuda.get_arch_list(), as in sm_80 or compute_90."""

    cuda: str | None
    kernels: tuple[str, ...] = ()

    def runs_on(self, capability: tuple[int, ...]) -> bool:
        """Whether it has kernels for that compute capability. It is True if either is unknown."""
        if not capability or not self.kernels:
            return True
        for kernel in self.kernels:
            kind, _, number = kernel.partition("_")
            major, minor = divmod(int(number.rstrip("af")), 10)
            # Machine code (sm) serves its own generation, and PTX (compute) any later one too.
            if capability >= (major, minor) and (kind == "compute" or capability[0] == major):
                return True
        return False


def build_fault(build: Build, name: str, capability: tuple[int, ...]) -> Fault | None:
    """Why this build has no code for the card of that name, or None if it has."""
    if not build.cuda:
        return Fault(
            f"this PyTorch is a build without CUDA, so it cannot use the {name}",
            f"Install the build that suits the driver: {install_command('auto')}",
        )
    if build.runs_on(capability):
        return None
    return Fault(
        f"the {name} has compute capability {'.'.join(map(str, capability))}, for which this "
        f"PyTorch, a CUDA {build.cuda} build, has no kernels",
        f"For an older GPU, install this build: {install_command(BUILD_FOR_OLDER_MACHINES)}\n"
        f"  For a newer one: {install_command('auto')}\n"
        "  If neither runs on it, use another GPU, or set CALIBRANT_DEVICE=cpu",
    )


def card_fault(build: Build, card: Card, error: str) -> Fault | None:
    """Why this build can never use the card, given PyTorch's `error` on starting CUDA.

    It is None if neither the build nor the driver's age explains the error.
    """
    if fault := build_fault(build, card.name, card.capability):
        return fault
    if "too old" not in error:
        return None
    return Fault(
        f"the NVIDIA driver {card.driver} is too old for this PyTorch, a CUDA {build.cuda} build",
        f"Install the build for older drivers: {install_command(BUILD_FOR_OLDER_MACHINES)}\n"
        f"  Or keep this build. {INSTALL_DRIVER}",
    )


def unexplained_fault(build: Build, card: Card | None, error: str) -> Fault:
    """Passes on PyTorch's `error` on starting CUDA, with the versions that it may be about."""
    driver = f" on the NVIDIA driver {card.driver}" if card else ""
    return Fault(
        f"CUDA does not start{driver} with this PyTorch, a CUDA {build.cuda} build ({error})",
        "Look for the driver's errors: sudo dmesg\n"
        f"  Or try the build for older drivers: {install_command(BUILD_FOR_OLDER_MACHINES)}",
    )


def driver_fault(error: DriverError) -> Fault:
    """Explains a failure of nvidia-smi."""
    cause = f"NVIDIA's GPUs have no working driver here ({error})"
    if "mismatch" in str(error):
        return Fault(cause, "The driver was updated while it ran. Restart the machine: sudo reboot")
    return Fault(cause, f"A container must be started with `--gpus all`. {INSTALL_DRIVER}")


def install_command(build_name: str) -> str:
    """The command that puts another build of the same PyTorch version into this environment.

    It uses uv, which knows where PyTorch publishes each build, and picks one for `auto`.
    """
    environment = Path(sys.prefix)
    is_made_by_make = environment.name == ".venv" and (environment / ".installed").exists()
    if is_made_by_make:
        return f"make -C {shlex.quote(str(environment.parent))} setup TORCH={build_name}"
    arguments = [f"--torch-backend={build_name}"]
    for library in ("torch", "torchvision"):
        version = (installed_version(library) or "*").partition("+")[0]
        arguments += [f"--reinstall-package={library}", f"{library}=={version}"]
    python = shlex.quote(sys.executable)
    return f"{python} -m pip install uv && {python} -m uv pip install {shlex.join(arguments)}"
