"""Opening a study with DVC's Python interface, to ask about its stages without running them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo

from calibrant.errors import CalibrantError
from calibrant.run.dvc_lock import is_lock_damaged


@contextmanager
def open_repo(root: Path) -> Iterator[Any]:
    try:
        with Repo(str(root)) as repo:
            yield repo
    except DvcException as error:
        if is_lock_damaged(root):
            raise CalibrantError("dvc.lock is damaged. `calibrant run` repairs it.") from error
        raise CalibrantError(f"DVC cannot read the study: {error}") from error


def stages_by_name(repo: Any) -> dict[str, Any]:
    return {stage.addressing.rpartition("dvc.yaml:")[2]: stage for stage in repo.index.stages}


def locked(stage: Any) -> dict[str, str | None]:
    """Each dependency's digest in dvc.lock."""
    return {dep.def_path: dep.hash_info.value for dep in stage.deps}
