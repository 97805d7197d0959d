"""Which build of PyTorch suits a GPU and its driver, and how to install it."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import Fault
from calibrant.runtime.libraries import installed_version
from calibrant.runtime.nvidia import Card, DriverError, numbers

# By CUDA's major version. From NVIDIA's release notes on minor-version compatibility.
LEAST_DRIVER = {11: 450, 12: 525, 13: 580}
ON_THE_CPU = "set CALIBRANT_DEVICE=cpu"


@dataclass(frozen=True)
class Build:
    """`kernels` are named as by torch.cuda.get_arch_list()."""

    cuda: str | None
    kernels: tuple[str, ...] = ()

    @property
    def least_driver(self) -> int:
        return LEAST_DRIVER.get(numbers(self.cuda or "0")[0], 0)

    def runs_on(self, capability: tuple[int, ...]) -> bool:
        """Machine code serves its own generation, and PTX is compiled for any later one."""
        for kind, _, name in (each.partition("_") for each in self.kernels):
            least = divmod(int(name.rstrip("af")), 10)
            if capability >= least and (kind == "compute" or capability[0] == least[0]):
                return True
        return not (capability and self.kernels)


# Those that PyTorch publishes, the better first.
PUBLISHED = {
    "cu130": Build("13.0", ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120")),
    "cu126": Build("12.6", ("sm_50", "sm_60", "sm_70", "sm_80", "sm_90")),
}


def misfit(build: Build, card: Card) -> Fault | None:
    """Why this build cannot use the card, as far as their versions show."""
    if not build.cuda:
        cause = f"this PyTorch is a build without CUDA, so it cannot use the {card.name}"
    elif not build.runs_on(card.capability):
        cause = (
            f"the {card.name} has compute capability {'.'.join(map(str, card.capability))}, for "
            f"which this PyTorch, a CUDA {build.cuda} build, has no kernels"
        )
    elif _is_older(card.driver, build.least_driver):
        cause = (
            f"the NVIDIA driver {card.driver} is too old for this PyTorch, a CUDA {build.cuda} "
            f"build, which needs {build.least_driver} or later"
        )
    else:
        return None
    return Fault(cause, _mend(build, card))


def driver_fault(error: DriverError) -> Fault:
    cause = f"NVIDIA's GPUs have no working driver here ({error})"
    if "mismatch" in str(error):
        return Fault(cause, "The driver was updated while it ran. Restart the machine: sudo reboot")
    return Fault(cause, f"A container must be started with `--gpus all`. {_new_driver(580)}")


def install_command(name: str) -> str:
    """For this environment, keeping its versions. uv knows where PyTorch publishes each build."""
    if (environment := Path(sys.prefix)).name == ".venv" and (environment / ".installed").exists():
        return f"make -C {shlex.quote(str(environment.parent))} setup TORCH={name}"
    python, words = shlex.quote(sys.executable), [f"--torch-backend={name}"]
    for library in ("torch", "torchvision"):
        version = (installed_version(library) or "*").partition("+")[0]
        words += [f"--reinstall-package={library}", f"{library}=={version}"]
    return f"{python} -m pip install uv && {python} -m uv pip install {shlex.join(words)}"


def _mend(installed: Build, card: Card) -> str:
    able = {name: each for name, each in PUBLISHED.items() if each.runs_on(card.capability)}
    if not able:
        return f"No build of this PyTorch runs on it. Use another GPU, or {ON_THE_CPU}"
    for name, build in able.items():
        if not _is_older(card.driver, build.least_driver):
            return f"Install the CUDA {build.cuda} build: {install_command(name)}"
    name, build = next(iter(able.items()))
    if installed.cuda and installed.runs_on(card.capability):
        return _new_driver(max(build.least_driver, installed.least_driver))
    return f"{_new_driver(build.least_driver)}\n  Then: {install_command(name)}"


def _new_driver(least: int) -> str:
    return (
        f"Have NVIDIA's driver {least} or later installed, and the machine restarted. On Ubuntu: "
        "sudo ubuntu-drivers install"
    )


def _is_older(driver: str, least: int) -> bool:
    return () < numbers(driver) < (least,)
