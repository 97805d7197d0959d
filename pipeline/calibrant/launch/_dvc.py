"""DVC's own command, with less waiting between short stages. It is run as a script."""

import atexit
import gc
import importlib
import multiprocessing
import os
import re
import runpy
import signal
import sys
from pathlib import Path
from typing import Any

from dvc import dvcfile
from dvc.cli import main
from dvc.repo import reproduce
from dvc.stage import run as running
from dvc.stage.exceptions import StageCmdFailedError

COLLECTING = ("train@", "predict@")
PLAIN_COMMAND = re.compile(r"python -m stages\.(\w+)((?: [\w=.,+-]+)*)")
# While one of these stages runs, DVC has nothing to do, and loads what the next ones need.
_COMMON = ["filelock", "numpy", "pydantic.main", "pydantic.fields", "pydantic.type_adapter"]
MEANWHILE = {
    "plan": _COMMON,
    "imports": _COMMON,
    "train": ["filelock"],
    "calibrate": [*_COMMON, "scipy.special"],
    "select": ["scipy.optimize"],
    "evaluate": ["matplotlib.figure", "matplotlib.backends.backend_pdf", "jinja2"],
}


def fork_stages() -> None:
    """Starting Python and its libraries anew takes longer than most stages work for."""
    through_a_shell = running._run

    def run(shell: str, command: str, /, **options: Any) -> None:
        if not (plain := PLAIN_COMMAND.fullmatch(command)):
            return through_a_shell(shell, command, **options)
        given = plain[1], plain[2].split(), options["cwd"], options["env"]
        (stage := multiprocessing.get_context("fork").Process(target=_stage, args=given)).start()
        # As in DVC, Ctrl-C is the stage's to handle.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            list(map(importlib.import_module, MEANWHILE.get(plain[1], ())))
        finally:
            stage.join()
            signal.signal(signal.SIGINT, handler)
        if stage.exitcode:
            raise StageCmdFailedError(command, stage.exitcode)
        return None

    running._run = run


def _stage(name: str, arguments: list[str], folder: str, environment: dict[str, str]) -> None:
    gc.freeze()
    os.chdir(folder)
    os.environ.update(environment)
    # The stage must read the study's own code, as it is now.
    for module in [each for each in sys.modules if each.partition(".")[0] == "calibrant"]:
        del sys.modules[module]
    sys.path[0] = folder
    sys.argv[1:] = arguments
    runpy.run_module(f"stages.{name}", run_name="__main__", alter_sys=True)


def postpone_records() -> None:
    """DVC rewrites all of dvc.lock after each stage. Those that only collect a job's result share
    one writing. A kill loses nothing, since such a result stays in scratch until it is recorded."""
    write, run = dvcfile.Lockfile.dump_stages, reproduce._reproduce
    waiting: list[tuple[Any, Any, dict[str, Any]]] = []

    def flush() -> None:
        if waiting:
            lockfile, _, options = waiting[0]
            write(lockfile, [stage for _, stage, _ in waiting], **options)
            waiting.clear()

    def note(lockfile: Any, stages: list[Any], **options: Any) -> None:
        if waiting and (waiting[0][0].path, waiting[0][2]) != (lockfile.path, options):
            flush()
        waiting.extend((lockfile, stage, options) for stage in stages)
        if not all(stage.name.startswith(COLLECTING) for stage in stages):
            flush()

    def run_and_flush(*arguments: Any, **options: Any) -> Any:
        try:
            return run(*arguments, **options)
        finally:
            flush()

    dvcfile.Lockfile.dump_stages, reproduce._reproduce = note, run_and_flush


if __name__ == "__main__":
    # A later DVC may be built otherwise, and then runs as it is.
    if hasattr(dvcfile.Lockfile, "dump_stages") and hasattr(reproduce, "_reproduce"):
        postpone_records()
    if hasattr(running, "_run") and sys.platform == "linux":
        fork_stages()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from calibrant.launch.dvc_lock import lock_written_whole

    with lock_written_whole():
        sys.exit(main(sys.argv[1:]))
