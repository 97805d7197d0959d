"""dvc.lock, which DVC rewrites in place, so that a full disk can leave it empty or cut short."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from dvc import dvcfile
from voluptuous import Invalid

from calibrant.storage.whole import copy, whole

LOCK = "dvc.lock"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def locked_stages(text: bytes) -> dict[str, Any] | None:
    """None if DVC would refuse the text."""
    try:
        content = yaml.load(text, LOADER)
        dvcfile.Lockfile.SCHEMA(content)
    except (yaml.YAMLError, Invalid):
        return None
    return dict(content.get("stages", {}))


def is_lock_damaged(root: Path) -> bool:
    return (root / LOCK).is_file() and locked_stages((root / LOCK).read_bytes()) is None


@contextmanager
def lock_written_whole() -> Iterator[None]:
    """Within it, the DVC of this process edits a copy, which then takes the file's place."""
    # A later DVC may be built otherwise, and then writes as it likes.
    in_place: Any = getattr(dvcfile, "modify_yaml", None)

    @contextmanager
    def aside(path: str, **options: Any) -> Iterator[Any]:
        with whole(Path(path)) as partial:
            if Path(path).exists():
                copy(Path(path), partial)
            with in_place(str(partial), **options) as content:
                yield content

    dvcfile.modify_yaml = aside
    try:
        yield
    finally:
        dvcfile.modify_yaml = in_place
