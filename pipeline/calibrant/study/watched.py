"""Symbolic links in `.watched/`, through which DVC notices a change of a file outside `pipeline`.

A run may depend on a module beside params.yaml, or on weights elsewhere on the disk. dvc.yaml
cannot list those, since they follow from params.yaml and from imports. So `plan` depends on a
folder of links to them.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from calibrant.io.storage.digests import text_digest

# DVC stops at a link whose file is gone, and prints its path. So the path says what to do.
FOLDER = Path(".watched/if-missing-use-calibrant-run")
PLAN_DEPENDENCIES = ("stages/", "pipeline/")


def watch(root: Path, code: Iterable[str], weights: Iterable[str]) -> None:
    """Make the links match these files. git ignores those to data, which a clone may lack."""
    files = {"code": [f for f in code if not f.startswith(PLAN_DEPENDENCIES)], "weights": weights}
    wanted = {
        root / FOLDER / kind / _name(file): Path("../../..", file)
        for kind, listed in files.items()
        for file in listed
    }
    for link in set(root.glob(f"{FOLDER}/*/*")) - wanted.keys():
        link.unlink()
    for link, target in wanted.items():
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def forget_missing(root: Path) -> None:
    """Remove the links whose files are gone, at which DVC would stop."""
    for link in list(root.glob(f"{FOLDER}/*/*")):
        if not link.exists():
            link.unlink()


def _name(file: str) -> str:
    """A link's name. A digest of the path keeps files of the same name apart."""
    return f"{text_digest(os.fsencode(file))[:8]}-{quote(os.fsencode(Path(file).name))[-100:]}"
