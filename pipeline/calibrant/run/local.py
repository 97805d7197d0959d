"""Running jobs as processes of this machine, on its GPUs or its CPU cores.

On a shared server, a job goes to a GPU that nobody else is using, unless the user named the GPUs.
"""

import gc
import math
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError, Fault, warn
from calibrant.installation import stage_module
from calibrant.machine.cores import THREADS, shared_threads, usable_cores
from calibrant.machine.nvidia import DriverError
from calibrant.machine.processes import VARIABLE
from calibrant.machine.torch_builds import driver_fault
from calibrant.run.gpus import Gpu, faults_of, named_gpus, visible_gpus
from calibrant.run.jobs import Capacity, Job, exit_fault
from calibrant.run.stage_scripts import run_stage_script

SECONDS_BETWEEN_POLLS = 0.5
SECONDS_BETWEEN_GPU_CHECKS = 10
SECONDS_TO_STOP = 10
# Every job imports these, beside the libraries that it trains with.
SHARED_LIBRARIES = ["filelock", "psutil", "pydantic.main", "pydantic.fields"]
SHARED_LIBRARIES += ["numpy.typing", "numpy.ctypeslib"]
SHARED_WITH_TORCH = ["safetensors.torch", "torch.utils.serialization"]
QUICK_IMPORTS = "calibrant.machine.quick_imports"
CUDA_DEVICE = "/nvidia-uvm"  # which the driver opens when CUDA starts


class LocalMachine:
    """A `jobs.Machine`. `gpus` is the text of --gpus. Without it, free GPUs are chosen."""

    def __init__(self, jobs: int | None, gpus: str | None, processes: int) -> None:
        device = os.environ.get("CALIBRANT_DEVICE") or "auto"
        if gpus is not None and device not in ("auto", "cuda"):
            raise CalibrantError(f"--gpus and CALIBRANT_DEVICE={device} disagree. Use one of them.")
        self._named = gpus is not None
        self._gpus: list[Gpu] = []
        self._is_needed, self._is_checked = self._named or device == "cuda", False
        self._device = "cuda" if self._named else None  # for the jobs, if not the user's setting
        self._no_driver = None
        try:
            if device in ("auto", "cuda"):
                self._gpus = visible_gpus() if gpus is None else named_gpus(gpus)
        except DriverError as error:
            self._no_driver = driver_fault(error)
            if self._named:
                raise CalibrantError(f"--gpus: {self._no_driver}") from None
        self.chooses_devices = bool(self._gpus)
        self._processes = processes
        self._require_enough()
        self._slots = jobs or (len(self._gpus) // processes if self._named else 1)
        self._idle_place = "the CPU" if not self._gpus and device in ("auto", "cpu") else device
        self._running: dict[Any, tuple[Job, list[Gpu]]] = {}
        self._next_check = 0.0
        self._context: Any = multiprocessing.get_context("spawn")

    def capacity(self) -> Capacity:
        """Jobs that share a GPU or a core take turns, and so end no sooner."""
        wanted, gpus = self._slots * self._processes, self._gpus
        environment = shared_threads(wanted) if self._slots > 1 else {}
        if not gpus:
            jobs = min(self._slots, usable_cores() // self._processes)
            return Capacity(max(1, jobs), self._processes, environment, sharing=wanted)
        sharing = math.ceil(wanted / len(gpus))
        if self._named:
            # Jobs go to each of them, so the fullest decides what fits.
            tried = max(gpus, key=lambda gpu: gpu.mebibytes)
            environment["CALIBRANT_DEVICE"] = "cuda"
        else:
            tried = min(gpus, key=lambda gpu: (gpu.busy, gpu.mebibytes))
            gpus = [gpu for gpu in gpus if not gpu.busy]
        environment["CUDA_VISIBLE_DEVICES"] = tried.token
        jobs = min(self._slots, len(gpus) // self._processes)
        return Capacity(max(1, jobs), self._processes, environment, sharing)

    def prepare(self, libraries: list[str]) -> None:
        """Set the jobs' number of threads, and start loading the `libraries` that they import."""
        os.environ[VARIABLE] = str(self._processes)
        if self._slots > 1:
            os.environ.update(shared_threads(self._slots * self._processes))
            os.environ.setdefault("RAYON_NUM_THREADS", os.environ[THREADS])
        # A small run trains for less time than torch takes to import, so jobs are forked from one
        # process that has it.
        if sys.platform == "linux":
            # Or a library that asks whether there is a GPU would start CUDA.
            os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
            self._context = multiprocessing.get_context("forkserver")
            shared = SHARED_LIBRARIES + (SHARED_WITH_TORCH if "torch" in libraries else [])
            self._context.set_forkserver_preload([QUICK_IMPORTS, *shared, *libraries])
            with _without_interrupts():
                forkserver.ensure_running()

    def check(self) -> None:
        """Before the first job: leave out the GPUs that PyTorch cannot use, and say why."""
        if self._is_checked or not (self._gpus or self._no_driver):
            return
        self._is_checked, faults, unknown = True, dict[str, Fault](), None
        if self._gpus:
            with ProcessPoolExecutor(1, self._context) as pool:
                faults, unknown = pool.submit(_faults, self._gpus).result()
        usable = [gpu for gpu in self._gpus if gpu.name not in faults]
        first = self._no_driver or next(iter(faults.values()), None)
        if first and (self._named or (self._is_needed and not usable)):
            raise CalibrantError(f"a GPU was asked for, but {first}")
        if first and usable:
            warn(f"GPU {', '.join(faults)} is left out, because {first}")
        elif first:
            warn(f"training on the CPU, which can take far longer, because {first}")
            self._device, self._idle_place = "cpu", "the CPU"
        if unknown:
            # One broken card stops CUDA for all, and a job that sees only its own may yet work.
            then = "fail" if self._is_needed else "train on the CPU"
            warn(f"the jobs may {then}, because {unknown}")
        self._gpus = usable
        self._require_enough()

    def start(self, job: Job) -> bool:
        if len(self._running) >= self._slots:
            return False
        gpus = self._choose_gpus() if job.needs_torch else []
        if gpus is None:
            return False
        elsewhere = self._idle_place if job.needs_torch else "the CPU"
        job.begin(f"GPU {','.join(gpu.name for gpu in gpus)}" if gpus else elsewhere)
        environment = {"CUDA_VISIBLE_DEVICES": ",".join(g.token for g in gpus)} if gpus else {}
        environment |= {"CALIBRANT_DEVICE": self._device} if self._device else {}
        process = self._context.Process(target=_work, args=(job.arguments, job.log, environment))
        with _without_interrupts():
            process.start()
            self._running[process] = job, gpus
        return True

    def wait(self) -> None:
        wait([process.sentinel for process in self._running], SECONDS_BETWEEN_POLLS)
        for process in [each for each in self._running if each.exitcode is not None]:
            job, _ = self._running.pop(process)
            job.end(exit_fault(job, process.exitcode))
            process.close()
            self._next_check = min(self._next_check, time.monotonic())

    def stop(self) -> None:
        for process in self._running:
            process.terminate()
        for process in self._running:
            process.join(SECONDS_TO_STOP)
            process.kill()

    def _require_enough(self) -> None:
        if 0 < len(self._gpus) < self._processes:
            raise CalibrantError(
                f"--processes {self._processes} needs as many GPUs, not {len(self._gpus)}."
            )

    def _choose_gpus(self) -> list[Gpu] | None:
        """The GPUs for the next job: those with the fewest of ours. None if too few are free."""
        if not self._gpus:
            return []
        ours = Counter(gpu.name for _, gpus in self._running.values() for gpu in gpus)
        usable = self._gpus
        if not self._named:
            if time.monotonic() < self._next_check:
                return None
            # In a container our own jobs look like anyone's, so a GPU that has one stays ours.
            usable = [gpu for gpu in self._current_state() if not gpu.busy or ours[gpu.name]]
            # A GPU is shared only as far as --jobs asks for more than the machine has.
            most = math.ceil(self._slots * self._processes / len(self._gpus))
            usable = sorted((g for g in usable if ours[g.name] < most), key=lambda g: g.mebibytes)
        if len(usable) < self._processes:
            if not self._next_check:
                print(
                    "Waiting for a GPU that nobody else is using. --gpus N shares one.", flush=True
                )
            self._next_check = time.monotonic() + SECONDS_BETWEEN_GPU_CHECKS
            return None
        return sorted(usable, key=lambda gpu: ours[gpu.name])[: self._processes]

    def _current_state(self) -> list[Gpu]:
        try:
            return [gpu for gpu in visible_gpus() if gpu.name in {g.name for g in self._gpus}]
        except DriverError as error:
            warn(f"no job starts for now, because {driver_fault(error)}")
            return []


def _faults(gpus: list[Gpu]) -> tuple[dict[str, Fault], Fault | None]:
    """Try the GPUs in a child process. If CUDA cannot start in it, each job finds out itself."""
    return ({}, None) if _has_inherited_cuda() else faults_of(gpus)


@contextmanager
def _without_interrupts() -> Iterator[None]:
    """Block Ctrl-C. A process that starts within inherits that, and cannot die half started."""
    # The tracker would lift the mask if it were started within.
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _work(arguments: list[str], log: Path, environment: dict[str, str]) -> None:
    """The body of a job's process. Its output goes to its log."""
    gc.freeze()
    # Ctrl-C is the launcher's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(environment)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if _has_inherited_cuda():
        os.execv(sys.executable, [sys.executable, "-m", *stage_module("work"), *arguments])
    run_stage_script("work", arguments)


def _has_inherited_cuda() -> bool:
    """Whether a preloaded library has started CUDA, after which a fork can use no GPU."""
    torch = sys.modules.get("torch")
    files = Path("/proc/self/fd").glob("*")
    has_device = any(os.path.realpath(each).endswith(CUDA_DEVICE) for each in files)
    return has_device or bool(torch and torch.cuda._is_in_bad_fork())
