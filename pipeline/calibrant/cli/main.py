"""The entry point. Inside a study it hands over to the study's own copy of the code."""

import os
import sys
from pathlib import Path

from calibrant.errors import explain
from calibrant.project.finding import find_study

SOURCE_ROOT = Path(__file__).resolve().parents[2]
# These need the package's templates, or read stored formats only, and a study may predate them.
INSTALLED_COMMANDS = ("init", "upgrade", "doctor", "audit", "export", "predict")


def main() -> None:
    study = find_study(Path.cwd())
    stays = len(sys.argv) > 1 and sys.argv[1] in INSTALLED_COMMANDS
    if study and not stays and (study / "pipeline").resolve() != SOURCE_ROOT:
        if not (study / "pipeline/calibrant/runtime/releases.py").is_file():
            print("note: this study has older code. See `calibrant upgrade`.", file=sys.stderr)
        start = (
            "import sys; sys.path[0] = sys.argv.pop(1); import calibrant.cli.main as m; m.main()"
        )
        own_code = str(study / "pipeline")
        os.execv(sys.executable, [sys.executable, "-c", start, own_code, *sys.argv[1:]])

    # As in the stages: CUDA_VISIBLE_DEVICES counts the GPUs as nvidia-smi does.
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    from calibrant.cli.commands import app

    try:
        app(prog_name="calibrant")
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"error: {message}")
