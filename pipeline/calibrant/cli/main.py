"""The entry point of the `calibrant` command. What a user can cause ends in one message."""

import os
import sys
from pathlib import Path

from calibrant.errors import ERROR, explain
from calibrant.installation import LIBRARY, PACKAGE_FOLDER
from calibrant.study.finding import find_study, is_checkout

# The commands that compute with a study's code.
STUDY_COMMANDS = ("run", "export", "audit")


def main() -> None:
    # So that CUDA_VISIBLE_DEVICES counts the GPUs as nvidia-smi and Slurm do.
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    try:
        _dispatch(sys.argv[1:])
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        sys.exit(f"{ERROR}{message}")


def _dispatch(arguments: list[str]) -> None:
    command = arguments[0] if arguments else None
    if command == "stage" and len(arguments) > 1 and arguments[1].isalpha():
        # DVC starts this for every model, so it does not wait for the other commands to load.
        from calibrant.run.stage_scripts import run_stage_script

        run_stage_script(arguments[1], arguments[2:])
        return
    if command in STUDY_COMMANDS:
        _switch_to_a_checkouts_library()
    from calibrant.cli.commands import app

    app(prog_name="calibrant")


def _switch_to_a_checkouts_library() -> None:
    """A checkout's plans digest its own library, so no other copy may compute its results."""
    study = find_study(Path.cwd())
    if study and is_checkout(study) and (study / PACKAGE_FOLDER).resolve() != LIBRARY:
        start = "import sys; sys.path[0] = sys.argv.pop(1); from calibrant.cli.main import main"
        source = str(study / PACKAGE_FOLDER.parent)
        os.execv(sys.executable, [sys.executable, "-c", f"{start}; main()", source, *sys.argv[1:]])
