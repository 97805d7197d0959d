"""Check params.yaml, and write what each later stage needs to know of it."""

from pathlib import Path

from calibrant.config.plans import plan_files
from calibrant.config.study import load_study
from calibrant.runtime.guard import Watch
from calibrant.storage.files import write_text
from stages import CODE, run_stage


def main() -> None:
    root, params = Path(), Watch(Path("params.yaml"))
    for path, text in plan_files(root, load_study(root)).items():
        write_text(path, text)
    params.require_unchanged()
    CODE.require_unchanged()


if __name__ == "__main__":
    run_stage(main)
