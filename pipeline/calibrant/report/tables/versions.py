"""Notes on models that were trained with other versions of libraries than the installed ones.

An upgrade of a library retrains nothing, so the reader is told instead.
"""

from calibrant.analysis.results import Evaluation
from calibrant.machine.libraries import installed_version


def version_notes(evaluation: Evaluation) -> list[str]:
    notes = []
    for library, by_version in evaluation.trained_with.items():
        installed = installed_version(library)
        notes += [
            f"Models of {', '.join(runs)} were trained with {library} {version}, and {installed} "
            "is installed. They are kept; `dvc repro --force --downstream train` trains all anew."
            for version, runs in by_version.items()
            # After the plus stands the build, such as cu128.
            if installed and version.partition("+")[0] != installed.partition("+")[0]
        ]
    return notes
