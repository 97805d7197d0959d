"""The study that a command is typed in."""

from pathlib import Path

from calibrant.errors import CalibrantError

# Earlier installations look for these too, so they stay where they are.
MARKS = ("dvc.yaml", "stages/plan.py", "pipeline/calibrant/cli/main.py")


def find_study(start: Path) -> Path | None:
    """The nearest folder, from `start` upwards, that holds a study."""
    folders = (start, *start.parents)
    return next((each for each in folders if all((each / mark).is_file() for mark in MARKS)), None)


def current_study() -> Path:
    if (root := find_study(Path.cwd())) is None:
        raise CalibrantError(
            f"{Path.cwd()} is not in a study. Change to one, or make one with `calibrant init DIR`."
        )
    return root
