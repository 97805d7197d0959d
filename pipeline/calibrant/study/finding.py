"""Finding the study that a command is typed in, and telling which kind of study it is."""

from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import OLD_MANIFEST, holds_the_library

STAGE_COMMAND = "python -m calibrant stage "


def find_study(start: Path) -> Path | None:
    """The nearest folder, from `start` upwards, that holds a study."""
    for folder in (start, *start.parents):
        if (folder / "dvc.yaml").is_file() and (holds_the_library(folder) or is_thin(folder)):
            return folder
    return None


def is_thin(study: Path) -> bool:
    """Whether its stages run the installed package."""
    return STAGE_COMMAND.encode() in (study / "dvc.yaml").read_bytes()


def is_checkout(study: Path) -> bool:
    return holds_the_library(study) and not has_an_old_copy(study)


def has_an_old_copy(study: Path) -> bool:
    """Whether a release up to 0.3.0 made it, with a copy of the library that is still there."""
    return (study / OLD_MANIFEST).is_file()


def enclosing_study() -> Path:
    """The study around the current folder, whichever release made it."""
    root = find_study(Path.cwd())
    if root is None:
        raise CalibrantError(
            f"{Path.cwd()} is not in a study. Change to one, or make one with `calibrant init DIR`."
        )
    return root


def current_study() -> Path:
    """The study around the current folder, which must be one that this Calibrant can run."""
    root = enclosing_study()
    if has_an_old_copy(root):
        raise CalibrantError(
            "this study holds a copy of an earlier Calibrant. Run `calibrant upgrade`, which keeps "
            "its models and your files. Until then, `dvc repro` runs that copy."
        )
    return root
