"""DVC's own command, with dvc.lock written once for many stages. It is run as a script.

DVC parses and rewrites that whole file after every stage, which takes longer than the stages that
only collect a job's result. A kill loses nothing by the delay, since such a result stays in its
scratch folder until dvc.lock has it.
"""

import sys
from typing import Any

from dvc import dvcfile
from dvc.cli import main
from dvc.repo import reproduce

COLLECTING = ("train@", "predict@")


def postpone_records() -> None:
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
    sys.exit(main(sys.argv[1:]))
