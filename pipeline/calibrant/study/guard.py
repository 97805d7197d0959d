"""The guard against edits made while a stage runs.

DVC hashes a stage's dependencies after the stage ends, so it would record the old result as that
of the changed files. The guard notes each file's state at the start, and fails the stage instead.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from calibrant.errors import CalibrantError
from calibrant.installation import build
from calibrant.io.storage.digests import has_digest, stamp
from calibrant.io.storage.plan_file import Plan, StagePlan
from calibrant.io.storage.remembered import remembered_digest

PLAN_FOLDER = Path("out/plan")
PLANNED_BY = PLAN_FOLDER / "calibrant.json"
# In a plan's `code`, a key with this prefix is a part of the installed library, and not a file.
INSTALLED = "calibrant:"
State = Mapping[str, object]  # each file's digest, or its size and time
Kind = TypeVar("Kind", bound=StagePlan)


@dataclass(frozen=True)
class PlannedBy(Plan):
    """The build of Calibrant that wrote the plans. A checkout does not record it."""

    build: str


def plan_path(name: str) -> Path:
    """The path in a study of a plan such as "split" or "train/RUN"."""
    return PLAN_FOLDER / f"{name}.json"


class Guard:
    """Holds files, which means that it notes their state and can check later that it is the same.

    As a context manager, it makes that check at the end.
    """

    def __init__(self) -> None:
        # Each entry is a function that reads a state, and the state that it must still give.
        self._held: list[tuple[Callable[[], State], State]] = []

    def read_plan(self, name: str, kind: type[Kind]) -> Kind:
        """Read a plan, and hold it and the files that it has digests of."""
        self.hold_content(plan_path(name))
        _require_the_planning_build()
        plan = kind.read(plan_path(name))
        code = {key: value for key, value in plan.code.items() if not key.startswith(INSTALLED)}

        def read_state() -> State:
            # A source file that has changed is left out, and so differs from the plan.
            sources = {
                file: digest for file, digest in code.items() if has_digest(Path(file), digest)
            }
            return sources | {file: remembered_digest(Path(file)) for file in plan.outside}

        planned_state = code | plan.outside
        _require_same(read_state(), planned_state, "after `plan` ran. Run `calibrant run`")
        self._held.append((read_state, planned_state))
        return plan

    def hold_content(self, *files: Path) -> list[object]:
        """Hold files, and return their digests. They may be written again with the same bytes."""
        digests = self._hold(lambda: {str(file): remembered_digest(file) for file in files})
        return list(digests.values())

    def hold_untouched(self, *paths: Path) -> None:
        """Hold files or folders by their sizes and times, which is quick however large they are."""
        self._hold(lambda: {file: stamp(file) for path in paths for file in _files(path)})

    def require_unchanged(self) -> None:
        when = "while this stage ran, so its result is not recorded. Run `dvc repro` again"
        for read_state, before in self._held:
            _require_same(read_state(), before, when)

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.require_unchanged()

    def _hold(self, read_state: Callable[[], State]) -> State:
        state = read_state()
        self._held.append((read_state, state))
        return state


@contextmanager
def planned(name: str, kind: type[Kind]) -> Iterator[Kind]:
    """Yield a stage's plan, and fail the stage at its end if the plan or its files have changed."""
    with Guard() as guard:
        yield guard.read_plan(name, kind)


def _require_the_planning_build() -> None:
    """DVC cannot see that another Calibrant was installed, so the plans may be out of date."""
    if not PLANNED_BY.is_file():
        return
    planner = PlannedBy.read(PLANNED_BY).build
    if planner != build():
        raise CalibrantError(
            f"the study was planned by Calibrant {planner}, and {build()} is installed. Install "
            "the pinned one with `pip install -r requirements.txt`, or go on with `calibrant run`."
        )


def _require_same(now: State, before: State, when: str) -> None:
    changed = [file for file in {*now, *before} if now.get(file) != before.get(file)]
    if changed:
        raise CalibrantError(f"{min(changed)} changed {when}.")


def _files(path: Path) -> Iterator[str]:
    """The files at or below `path`, without Python's caches and editors' temporary files."""
    if not path.is_dir():
        yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for name in names:
            if not name.startswith(".") and not name.endswith(("~", "#")):
                yield f"{parent}/{name}"
