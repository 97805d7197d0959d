"""`calibrant init`: a folder with its own copy of the code that will make its figures."""

import shutil
import subprocess
from pathlib import Path

from calibrant.config.study import load_study
from calibrant.errors import CalibrantError
from calibrant.project.presets import preset_params
from calibrant.runtime.digests import source_digest
from calibrant.runtime.releases import VERSION
from calibrant.storage.files import write_json, write_text
from calibrant.storage.whole import copy

PACKAGE = Path(__file__).resolve().parents[1]
# pyproject.toml puts these and the presets into the wheel, under calibrant/_template.
TEMPLATE = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvcignore",
    ".gitignore",
    ".watched/.gitignore",
    "data/README.md",
    "data/sources",
    "dvc.yaml",
    "stages",
)
MANIFEST = ".calibrant.json"


def create_study(folder: Path, preset: str, data: str | None, ood: list[str]) -> None:
    """On any failure the folder is left as it was found."""
    template = _template_root()
    params = preset_params(template / "presets", preset, data, ood)
    existed = folder.exists()
    if existed and (not folder.is_dir() or any(folder.iterdir())):
        raise CalibrantError(f"{folder} exists and is not an empty folder. Choose another name.")
    if shutil.which("git") is None:
        raise CalibrantError("git is not installed, and DVC needs it. Install git.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _copy_code(folder)
        write_text(folder / "params.yaml", params)
        load_study(folder)
        _commit(folder, f"Start a study from the preset {preset}")
    except BaseException:
        for entry in folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if not existed:
            folder.rmdir()
        raise


def _template_root() -> Path:
    packaged = PACKAGE / "_template"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def installed_files() -> dict[str, Path]:
    """What a study gets a copy of, by its path there."""
    copies = {name: _template_root() / name for name in TEMPLATE} | {"pipeline/calibrant": PACKAGE}
    files = {}
    for name, source in copies.items():
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            inner = file.relative_to(source)
            skipped = any(
                part.startswith((".", "__pycache__", "_template")) for part in inner.parts
            )
            if file.is_file() and not skipped:
                files[(name / inner).as_posix()] = file
    return files


def write_manifest(folder: Path, originals: dict[str, str] | None = None) -> None:
    """With these digests, the user's later edits can be told from the files as they were given.

    `originals` has the text of those that the study never held unedited, for the next merge.
    """
    digests = {name: source_digest(file) for name, file in installed_files().items()}
    manifest = {"calibrant": VERSION, "files": digests, "originals": originals or {}}
    write_json(folder / MANIFEST, manifest)


def _copy_code(folder: Path) -> None:
    for name, file in installed_files().items():
        copy(file, folder / name)
    write_manifest(folder)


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
