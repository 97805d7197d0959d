"""`calibrant init`: a new study, as a git and DVC repository that runs the installed package."""

import shutil
import subprocess
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import TOP_LEVEL
from calibrant.io.storage.files import write_text
from calibrant.study import pin
from calibrant.study.presets import preset_params
from calibrant.study.settings.study import load_study
from calibrant.study.template import template_files


def create_study(folder: Path, preset: str, data: str | None, ood: list[str]) -> None:
    """Write and commit the study. On any failure the folder is left as it was found."""
    params = preset_params(TOP_LEVEL / "presets", preset, data, ood)
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
    if shutil.which("git") is None:
        raise CalibrantError("git is not installed, and DVC needs it. Install git.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        own = {"params.yaml": params, pin.FILE: pin.requirements_text(folder)}
        for name, text in (template_files() | own).items():
            write_text(folder / name, text)
        load_study(folder)
        _commit(folder, f"Start a study from the preset {preset}")
    except BaseException:
        for entry in folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if not existed:
            folder.rmdir()
        raise


def _commit(folder: Path, message: str) -> None:
    def git(*arguments: str, check: bool = True) -> bool:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
        if check and done.returncode:
            raise CalibrantError(f"git failed in {folder}: {done.stderr.strip()}")
        return done.returncode == 0

    git("init", "--quiet")
    git("add", "--all", "--force")
    stand_in = {"user.name": "Calibrant", "user.email": "calibrant@localhost"}
    unset = [key for key in stand_in if not git("config", key, check=False)]
    options = [word for key in unset for word in ("-c", f"{key}={stand_in[key]}")]
    git(*options, "commit", "--quiet", "--message", message)
