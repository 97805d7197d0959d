"""`calibrant doctor` runs all checks of the machine side by side, and prints their findings."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.run.doctor import Finding
from calibrant.run.doctor.disk import check_locks, check_room, places
from calibrant.run.doctor.gpus import check_gpus
from calibrant.run.doctor.hub import check_hub
from calibrant.run.doctor.slurm import check_slurm
from calibrant.study.finding import find_study
from calibrant.study.settings.study import load_study

SECONDS_IN_ALL = 52  # so that the command ends within a minute


def show_findings() -> int:
    """Prints a line for each finding, and returns the exit status: 1 if a check failed."""
    deadline, root = time.monotonic() + SECONDS_IN_ALL, find_study(Path.cwd())
    try:
        study = load_study(root) if root else None
    except CalibrantError:
        study = None  # `calibrant run` says why.
    every = places(root)
    checks: dict[str, Callable[[], list[Finding]]] = {
        "GPU": check_gpus,
        "Disk": lambda: check_room(every),
        "Locks": lambda: [check_locks(every[0])],
        "Hub": lambda: [check_hub(study)],
        "Slurm": lambda: [check_slurm()],
    }
    found: dict[str, list[Finding]] = {}

    def make(subject: str) -> None:
        found[subject] = checks[subject]()

    # A dead mount or name server can hold a thread for ever, so none is waited for at the end.
    threads = {name: threading.Thread(target=make, args=[name], daemon=True) for name in checks}
    for thread in threads.values():
        thread.start()
    failures = 0
    for subject, thread in threads.items():
        thread.join(max(0, deadline - time.monotonic()))
        silence = Finding(subject, "FAILED", "no answer came", "Try again: calibrant doctor")
        for each in found.get(subject, [silence]):
            print(f"{each.level:7}{each.subject}: {each.text}.", flush=True)
            for line in each.fix.splitlines():
                print(f"{'':7}{line.strip()}", flush=True)
            failures += each.level == "FAILED"
    print(f"\n{failures} of the checks failed." if failures else "\nThis machine is ready.")
    return min(failures, 1)
