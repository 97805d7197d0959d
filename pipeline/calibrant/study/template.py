"""The files that a study starts with, beside its params.yaml and requirements.txt.

Most are the checkout's own, so that there is one dvc.yaml to maintain.
"""

from pathlib import Path

from calibrant.installation import PACKAGE_FOLDER, TOP_LEVEL
from calibrant.plugins import KINDS
from calibrant.study.finding import STAGE_COMMAND

# pyproject.toml puts these into the wheel, with dvc.yaml, the stages and the presets.
COPIED = (
    ".dvc/.gitignore",
    ".dvc/config",
    ".dvc/plots/by-method.json",
    ".dvcignore",
    ".gitignore",
    ".watched/.gitignore",
    "data/README.md",
    "data/sources",
)
README = "study_readme.md"
IGNORE_FILES = [name for name in COPIED if name.endswith("ignore")]


def template_files() -> dict[str, str]:
    """Each file's text, by its path in the study."""
    files = {"dvc.yaml": _thin_pipeline(), "README.md": _read(Path(__file__).with_name(README))}
    for name in COPIED:
        source = TOP_LEVEL / name
        for file in sorted(source.glob("[!.]*")) if source.is_dir() else [source]:
            files[file.relative_to(TOP_LEVEL).as_posix()] = _read(file)
    # git keeps no empty folder, and these show where a user's files go.
    for folder, kind in KINDS.items():
        files[f"{PACKAGE_FOLDER.as_posix()}/{folder}/README.md"] = (
            f"Each Python file here is one {kind} of your own, and its name is the file's. A file "
            "with the name of a built-in one replaces that. A helper's name begins with `_`.\n"
        )
    return files


def _thin_pipeline() -> str:
    """The checkout's dvc.yaml, with the installed package in place of the folder `stages`."""
    text = _read(TOP_LEVEL / "dvc.yaml").replace("python -m stages.", STAGE_COMMAND)
    return text.replace("      - stages\n", "      - requirements.txt\n")


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8")
