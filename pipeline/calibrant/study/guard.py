"""The guard against edits made while a stage runs.

DVC hashes a stage's dependencies after the stage ends, so it would record the old result as that
of the changed files.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.installation import build
from calibrant.io.storage.digests import has_digest, stamp
from calibrant.io.storage.files import read_json
from calibrant.io.storage.remembered import remembered_digest

PLAN_FOLDER = Path("out/plan")
# Outside a checkout, this file says which build of Calibrant wrote the plans.
PLANNED_BY = PLAN_FOLDER / "calibrant.json"
# In a plan's `code`, a key with this prefix is a part of the installed library, and not a file.
INSTALLED = "calibrant:"
State = Mapping[str, object]  # each file's digest, or its size and time


class Guard:
    """As a context manager, it fails the stage at its end if anything that it holds has changed."""

    def __init__(self) -> None:
        self._held: list[tuple[Callable[[], State], State]] = []

    def read_plan(self, name: str) -> dict[str, Any]:
        """Hold a plan, and the code and outside files that it has digests of."""
        self.hold_content(path := PLAN_FOLDER / f"{name}.json")
        plan = read_json(path)
        _require_the_planning_build()
        code = {key: value for key, value in plan["code"].items() if not key.startswith(INSTALLED)}
        outside = plan.get("outside", {})

        def look() -> State:
            sources = {
                file: digest for file, digest in code.items() if has_digest(Path(file), digest)
            }
            return sources | {file: remembered_digest(Path(file)) for file in outside}

        _refuse(look(), code | outside, "after `plan` ran. Run `calibrant run`")
        self._held.append((look, code | outside))
        return plan

    def hold_content(self, *files: Path) -> list[object]:
        """They may be written again with the same bytes. Returns their digests."""
        return list(
            self._hold(lambda: {str(file): remembered_digest(file) for file in files}).values()
        )

    def hold_untouched(self, *paths: Path) -> None:
        """Files, or folders of any size: only sizes and times are read."""
        self._hold(lambda: {file: stamp(file) for path in paths for file in _files(path)})

    def require_unchanged(self) -> None:
        for look, before in self._held:
            when = "while this stage ran, so its result is not recorded. Run `dvc repro` again"
            _refuse(look(), before, when)

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.require_unchanged()

    def _hold(self, look: Callable[[], State]) -> State:
        self._held.append((look, look()))
        return self._held[-1][1]


@contextmanager
def planned(name: str) -> Iterator[dict[str, Any]]:
    """A stage's plan, under guard."""
    with Guard() as guard:
        yield guard.read_plan(name)


def _require_the_planning_build() -> None:
    """DVC cannot see that another Calibrant was installed, so the plans may be out of date."""
    if PLANNED_BY.is_file() and (planner := read_json(PLANNED_BY)["build"]) != build():
        raise CalibrantError(
            f"the study was planned by Calibrant {planner}, and {build()} is installed. Install "
            "the pinned one with `pip install -r requirements.txt`, or go on with `calibrant run`."
        )


def _refuse(now: State, before: State, when: str) -> None:
    if changed := sorted(file for file in {**now, **before} if now.get(file) != before.get(file)):
        raise CalibrantError(f"{changed[0]} changed {when}.")


def _files(path: Path) -> Iterator[str]:
    """Without what Python and editors leave about."""
    if not path.is_dir():
        yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (f"{parent}/{name}" for name in names if name[0] != "." and name[-1] not in "~#")
