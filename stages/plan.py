"""Check params.yaml, and write what each later stage needs to know of it."""

from pathlib import Path

from calibrant.config.plans import plan_files
from calibrant.config.study import load_study
from calibrant.storage.files import write_text
from stages import run_stage


def main() -> None:
    root = Path()
    for path, text in plan_files(root, load_study(root)).items():
        write_text(path, text)


if __name__ == "__main__":
    run_stage(main)
