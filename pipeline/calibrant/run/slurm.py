"""Runs jobs on a Slurm cluster, through submitit.

DVC stays on the submitting host, since its locks know only local processes. The jobs leave their
results in the study's scratch folder, which the nodes must share.
"""

import hashlib
import io
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.installation import stage_module
from calibrant.io.storage.locks import SCRATCH
from calibrant.machine.processes import VARIABLE, process_count
from calibrant.run.jobs import LOGS, Capacity, Job, exit_fault
from calibrant.study.guard import plan_path

DEFAULT_JOBS = 64
DEFAULT_MINUTES = 240
CPUS_A_GPU = 4
MOST_REQUEUES_FOR_TIME = 100
SECONDS_OF_NOTICE = 60
SECONDS_BETWEEN_POLLS = 10
SECONDS_BEFORE_A_RETRY = 60
# NFS may go on saying for 60 s that a file is not there, after the job has written it and left.
SECONDS_FOR_A_RESULT = 90
# These say how to reach the cluster. Slurm's other variables describe our own allocation.
OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
OF_AN_ALLOCATION = ("SLURMD_", "SRUN_", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
INTERRUPTS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@dataclass(frozen=True)
class SlurmOptions:
    partition: str | None = None
    minutes: int | None = None
    gpus: str | None = None  # a number, or TYPE:NUMBER
    cpus: int | None = None
    memory: str | None = None
    others: list[str] | None = None  # KEY=VALUE, as sbatch's long options


class Work:
    """What a node runs. submitit requeues it at a pre-emption or its time limit, and it resumes."""

    def __call__(self, arguments: list[str], log: Path) -> int:
        cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
        threads = {"OMP_NUM_THREADS": str(max(1, cpus // process_count()))}
        # Slurm's warning goes to every process of the job, and is meant for this one.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        with log.open("ab") as file:
            command = [sys.executable, "-m", *stage_module("work"), *arguments]
            work = subprocess.Popen(command, stdout=file, stderr=file, env=threads | os.environ)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR2})
        try:
            status = work.wait()
            if status in (-signal.SIGTERM, 128 + signal.SIGTERM):
                # A pre-emption. No result must be written before the warning or the kill arrives.
                time.sleep(SECONDS_OF_NOTICE)
            return status
        finally:
            work.terminate()

    def checkpoint(self, *arguments: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


class SlurmMachine:
    """Submits each job with sbatch, and follows it through squeue and its file of results."""

    chooses_devices = True

    def __init__(self, jobs: int | None, options: SlurmOptions, processes: int) -> None:
        for program in ("sbatch", "squeue", "scancel"):
            if not shutil.which(program):
                raise CalibrantError(
                    f"--slurm: {program} is not on the PATH. Use a submitting host."
                )
        self._slots = jobs or DEFAULT_JOBS
        self._processes = processes
        self._parameters = _parameters(options, processes)
        self._running: dict[str, tuple[Job, Any]] = {}
        self._absent_since: dict[str, float] = {}
        self._next_poll = self._retry = 0.0

    def capacity(self) -> Capacity:
        return Capacity(self._slots, self._processes, {})

    def prepare(self, libraries: list[str]) -> None:
        import submitit

        os.environ[VARIABLE] = str(self._processes)
        _leave_the_allocation()
        self._earlier_jobs = _queue("%j") or {}
        self._executor = submitit.SlurmExecutor(LOGS / "slurm", MOST_REQUEUES_FOR_TIME)
        own_code = shlex.quote(str(Path("pipeline").resolve()))
        setup = [f"export PYTHONPATH={own_code}${{PYTHONPATH:+:$PYTHONPATH}}"]
        if "gres" in self._parameters:
            # So that a node whose driver does not suit PyTorch fails, and does not use its CPU.
            setup.append('export CALIBRANT_DEVICE="${CALIBRANT_DEVICE:-cuda}"')
        self._executor.update_parameters(**self._parameters, setup=setup)

    def start(self, job: Job) -> bool:
        from submitit.core.utils import FailedJobError

        if len(self._running) >= self._slots or (self._running and time.monotonic() < self._retry):
            return False
        job.begin("Slurm")
        name = _name(job)
        gpus = self._parameters.get("gres") if job.needs_torch else None
        self._executor.update_parameters(job_name=name, gres=gpus)
        earlier = [job_id for job_id, its_name in self._earlier_jobs.items() if its_name == name]
        if earlier:
            print(
                f"{job.title} waits for an earlier launcher's job. To go on without it: "
                f"scancel {' '.join(earlier)}",
                flush=True,
            )
        try:
            # An interrupt must not fall between a job's submission and our knowing its id.
            # submitit prints sbatch's refusal, which its error holds too.
            with _delaying_interrupts(), redirect_stderr(io.StringIO()):
                submitted = self._executor.submit(Work(), job.arguments, job.log)
                self._running[submitted.job_id] = job, submitted
        except FailedJobError as error:
            if not self._running:
                raise CalibrantError(f"sbatch refused {job.title}: {error}".strip()) from error
            # Such as at a limit on the jobs that a user may have in the queue.
            print(
                f"sbatch refused {job.title} for now, and will be asked again: {error}", flush=True
            )
            job.state, self._retry = "waiting", time.monotonic() + SECONDS_BEFORE_A_RETRY
            return False
        job.place = f"Slurm job {submitted.job_id}"
        return True

    def wait(self) -> None:
        time.sleep(1)
        states = None
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + SECONDS_BETWEEN_POLLS
            states = _queue("%T")
            _refresh(LOGS / "slurm")
        for job_id, (job, submitted) in list(self._running.items()):
            if submitted.paths.result_pickle.exists():
                _refresh_results(job)
                job.end(_fault(job, submitted))
            elif states is not None and job_id in states:
                job.place = f"Slurm job {job_id} ({states[job_id].lower()})"
                self._absent_since.pop(job_id, None)
            elif states is not None:
                since = self._absent_since.setdefault(job_id, time.monotonic())
                if time.monotonic() - since >= SECONDS_FOR_A_RESULT:
                    job.end(f"Slurm ended it without a result. See {submitted.paths.stderr}.")
            if job.state != "started":
                del self._running[job_id]

    def stop(self) -> None:
        if self._running:
            subprocess.run(["scancel", *self._running], start_new_session=True)
            print(f"Cancelled the Slurm jobs {', '.join(self._running)}.", file=sys.stderr)


@contextmanager
def _delaying_interrupts() -> Iterator[None]:
    """Holds back Ctrl-C and the like until the block has ended."""
    held: list[int] = []

    def hold(number: int, _frame: object) -> None:
        held.append(number)

    handlers = {number: signal.signal(number, hold) for number in INTERRUPTS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


def _leave_the_allocation() -> None:
    """Removes the variables of any Slurm job that the launcher itself runs in.

    sbatch hands on the environment, and a job's srun would obey SLURM_CPU_BIND and the like.
    """
    prefixes = ["SLURM_"]
    if "SLURM_JOB_ID" in os.environ:
        prefixes += OF_AN_ALLOCATION
    for name in list(os.environ):
        if name.startswith(tuple(prefixes)) and name not in OF_THE_CLUSTER:
            del os.environ[name]


def _refresh(folder: Path) -> None:
    """Makes NFS forget which files it did not find in a folder, by setting its mode anew."""
    with suppress(OSError):
        folder.chmod(folder.stat().st_mode)


def _refresh_results(job: Job) -> None:
    """Refreshes the folders down to a job's results, each one before it is listed."""
    of_the_seed = f"*/{job.run}/seed-{job.seed}"
    for pattern in ("", "*", f"*/{job.run}", of_the_seed, f"{of_the_seed}/*"):
        for folder in SCRATCH.parent.glob(f"{SCRATCH.name}/{pattern}"):
            _refresh(folder)


def _name(job: Job) -> str:
    """The job's name in Slurm, which is the same whenever the work is the same.

    With `dependency=singleton`, Slurm runs one job of a name at a time. So if a killed launcher
    left this job running, the new one waits in the queue, and not on a GPU.
    """
    plan = plan_path("imports" if job.is_import else f"train/{job.run}").resolve()
    digest = hashlib.sha256(os.fsencode(plan) + plan.read_bytes()).hexdigest()
    return f"{job.run}-{job.seed}-{digest[:8]}"


def _fault(job: Job, submitted: Any) -> str | None:
    try:
        return exit_fault(job, submitted.result())
    except RuntimeError:
        return f"it failed, or reached its time limit too often. See {submitted.paths.stderr}."


def _queue(field: str) -> dict[str, str] | None:
    """One field of each of the user's jobs, by job id, or None if squeue fails.

    sacct would also know finished jobs, but not every cluster keeps the accounts that it reads.
    """
    command = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", f"--format=%i {field}"]
    # A user's own defaults could hide some of the jobs.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        return None
    pairs = (line.split() for line in done.stdout.splitlines())
    return {pair[0]: pair[1] for pair in pairs if len(pair) == 2}


def _parameters(options: SlurmOptions, processes: int) -> dict[str, Any]:
    """Checks the --slurm options, and turns them into submitit's parameters."""
    gpus, minutes = options.gpus or str(processes), options.minutes or DEFAULT_MINUTES
    match = re.fullmatch(r"(?:[\w.-]+:)?(\d+)", gpus)
    if not match:
        raise CalibrantError(f"--slurm-gpus takes NUMBER or TYPE:NUMBER, not '{gpus}'.")
    gpu_count = int(match[1])
    if 0 < gpu_count < processes:
        raise CalibrantError(f"--processes {processes} needs --slurm-gpus {processes}.")
    others: dict[str, str | bool] = {"requeue": True}
    for option in options.others or []:
        key, equals, value = option.lstrip("-").partition("=")
        if not re.fullmatch(r"[a-z][a-z_-]*", key):
            raise CalibrantError(
                f"--slurm-option takes KEY=VALUE, as in account=lab, not '{option}'."
            )
        others[key.replace("-", "_")] = value if equals else True
    if "job_name" not in others:
        others.setdefault("dependency", "singleton")
    for text in (options.partition, options.memory, *(options.others or [])):
        if text and not text.isprintable():
            raise CalibrantError(f"{text!r} cannot be an option of sbatch.")
    parameters = {
        "partition": options.partition,
        "time": minutes,
        "gres": f"gpu:{gpus}" if gpu_count else None,
        "cpus_per_task": options.cpus or CPUS_A_GPU * gpu_count or processes,
        "mem": options.memory,
        "ntasks_per_node": 1,
        # The warning comes a quarter of the time limit ahead at most.
        "signal_delay_s": min(SECONDS_OF_NOTICE, 15 * minutes),
        "additional_parameters": others,
    }
    return {key: value for key, value in parameters.items() if value is not None}
