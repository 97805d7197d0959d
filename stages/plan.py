"""Check params.yaml, and write what each later stage needs to know of it."""

from pathlib import Path

from calibrant.study.guard import Guard
from stages import run_stage, warn


def main() -> None:
    with Guard() as guard:
        guard.hold_untouched(Path("params.yaml"), Path("stages"), Path("pipeline"))
        # Imported only now, so that the guard holds this stage's own code before it is read.
        from calibrant.study.pin import pin_warning
        from calibrant.study.plans import write_plans
        from calibrant.study.settings.study import load_study

        study = load_study(Path())
        write_plans(study)
    if warning := pin_warning(Path()):
        warn(warning)
    for note in study.notes:
        warn(note)


if __name__ == "__main__":
    run_stage(main)
