"""Checks that a Slurm cluster answers and has GPUs. No job is submitted."""

import shutil
import subprocess

from calibrant.run.doctor import Finding

SECONDS_TO_ANSWER = 20


def check_slurm() -> Finding:
    if not shutil.which("sbatch"):
        return Finding("Slurm", "ok", "it is not installed, and only `run --slurm` needs it")
    for program in ("sinfo", "squeue", "scancel"):
        if not shutil.which(program):
            fix = "Use a submitting host, or load Slurm's programs: module load slurm"
            return Finding("Slurm", "FAILED", f"{program} is not on the PATH", fix)

    command = ["sinfo", "--noheader", "--format=%R %G"]  # each partition, and its resources
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        return _no_answer(f"sinfo says nothing in {SECONDS_TO_ANSWER} s")
    if done.returncode:
        return _no_answer(done.stderr.strip().rpartition("\n")[2] or "sinfo failed")

    lines = (line.partition(" ") for line in done.stdout.splitlines())
    with_gpus = sorted({partition for partition, _, resources in lines if "gpu" in resources})
    if not with_gpus:
        fix = "Ask for none: calibrant run --slurm --slurm-gpus 0"
        return Finding("Slurm", "note", "it answers, but no partition has GPUs", fix)
    return Finding("Slurm", "ok", f"it answers, and has GPUs in {', '.join(with_gpus)}")


def _no_answer(cause: str) -> Finding:
    fix = "Use a submitting host, and check SLURM_CONF. See which is down: scontrol ping"
    return Finding("Slurm", "FAILED", f"the cluster does not answer ({cause})", fix)
