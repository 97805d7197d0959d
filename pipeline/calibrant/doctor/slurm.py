"""Whether a cluster would take a job of `calibrant run --slurm`. None is submitted."""

import shutil
import subprocess

from calibrant.doctor import Finding

SECONDS_TO_ANSWER = 20


def check_slurm() -> Finding:
    if not shutil.which("sbatch"):
        return Finding("Slurm", "ok", "it is not installed, and only `run --slurm` needs it")
    if missing := [name for name in ("sinfo", "squeue", "scancel") if not shutil.which(name)]:
        mend = "Use a submitting host, or load Slurm's programs: module load slurm"
        return Finding("Slurm", "FAILED", f"{missing[0]} is not on the PATH", mend)
    listed, cause = _ask("sinfo", "--noheader", "--format=%R %G")
    if cause:
        mend = "Use a submitting host, and check SLURM_CONF. See which is down: scontrol ping"
        return Finding("Slurm", "FAILED", f"the cluster does not answer ({cause})", mend)
    lines = [line.split() for line in listed.splitlines()]
    with_gpus = [*dict.fromkeys(words[0] for words in lines if "gpu" in "".join(words[1:]))]
    asked = [f"--partition={with_gpus[0]}", "--gres=gpu:1"] if with_gpus else []
    if cause := _ask("sbatch", "--test-only", "--time=10", *asked, "--wrap=true")[1]:
        mend = "Give what it wants, as in: calibrant run --slurm --slurm-option account=NAME"
        return Finding("Slurm", "note", f"it would refuse a plain job ({cause})", mend)
    if not with_gpus:
        mend = "Ask for none: calibrant run --slurm --slurm-gpus 0"
        return Finding("Slurm", "note", "it takes jobs, but no partition has GPUs", mend)
    return Finding("Slurm", "ok", f"it takes jobs, and has GPUs in {', '.join(with_gpus)}")


def _ask(*command: str) -> tuple[str, str | None]:
    """Its output, and the cause if it failed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS_TO_ANSWER)
    except subprocess.TimeoutExpired:
        return "", f"{command[0]} says nothing in {SECONDS_TO_ANSWER} s"
    last = (done.stderr.strip().splitlines() or [f"{command[0]} failed"])[-1]
    return done.stdout, last if done.returncode else None
