"""Starts torchrun, to train one run on several GPUs or CPU processes of one machine.

Their number comes from the environment and not from params.yaml, since it belongs to the machine.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from calibrant.errors import ERROR, WARNING, CalibrantError
from calibrant.machine.cores import shared_threads

VARIABLE = "CALIBRANT_PROCESSES"
# These two are set in torchrun's processes only.
MEMBER = "_CALIBRANT_RESULT"  # the folder for their model
LEADER = "_CALIBRANT_LEADER"  # the id of the process that started torchrun


def process_count() -> int:
    text = os.environ.get(VARIABLE) or "1"
    if not text.isdecimal() or not int(text):
        raise CalibrantError(f"{VARIABLE}={text} is not a number of processes.")
    return int(text)


def starter() -> int:
    """The process that started this one. The answer changes when that process ends.

    DVC starts a stage through `$SHELL -c`. bash makes way for the command; /bin/sh stays between.
    """
    with suppress(psutil.Error):
        parent = psutil.Process(os.getppid())
        if parent.cmdline()[-2:-1] == ["-c"]:
            return int(parent.ppid())
    return os.getppid()


def end_with_the_leader() -> None:
    """Exit as soon as torchrun, or the process that started it, has ended.

    torchrun's processes have sessions of their own, so they would outlive a kill of the stage.
    """

    def watch(parent: int, leader: int) -> None:
        with suppress(ProcessLookupError):
            while os.getppid() == parent:
                os.kill(leader, 0)  # Signal 0 only asks whether the process exists.
                time.sleep(0.5)
        os._exit(1)

    watched = os.getppid(), int(os.environ[LEADER])
    threading.Thread(target=watch, args=watched, daemon=True).start()


def torchrun(result: Path, module: str, *arguments: str) -> None:
    """Run `module` in several processes, and wait for them. They write their model to `result`.

    They meet on loopback, at a port that is free, so other users' runs are not in the way.
    """
    count = process_count()
    defaults = shared_threads(count)
    if sys.platform == "linux":
        defaults |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {**defaults, **os.environ, MEMBER: str(result), LEADER: str(os.getpid())}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with subprocess.Popen(
        [*command, "-m", module, *arguments], env=environment, stderr=subprocess.PIPE, text=True
    ) as team:
        try:
            errors = ""
            for line in team.stderr or ():
                if line.startswith(WARNING):
                    sys.stderr.write(line)
                else:
                    errors += line
            team.wait()
        finally:
            team.terminate()
    # A member's own message says more than torchrun's traceback, which follows it.
    messages = [line for line in errors.splitlines() if line.startswith(ERROR)]
    if team.returncode and messages:
        raise CalibrantError(messages[0].removeprefix(ERROR))
    sys.stderr.write(errors)
    if team.returncode:
        raise CalibrantError(f"one of the {count} training processes failed, as told above.")
