"""The files of methods, models and calibrators that an export carries.

They are code, so a user's own run only when the user says so.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.runtime.digests import source_digest
from calibrant.runtime.releases import LIBRARY, MOVED_FILES, module_name
from calibrant.storage.files import read_json
from calibrant.storage.whole import copy

PACKAGE = Path(__file__).resolve().parents[1]
CARRIED = ("methods", "models", "posthoc/calibrators")


def carry_code(root: Path, digests: dict[str, str], export: Path) -> list[str]:
    """Copy those of these files that it carries. Returns those that the user wrote or edited."""
    as_given = _as_given(root) or digests
    own = []
    for name, digest in digests.items():
        if not _is_carried(name):
            if name in as_given:
                continue
            raise CalibrantError(
                f"the row imports your {name}, which an export cannot carry. Move it beside the "
                f"file that imports it, as _{Path(name).name}, and run `calibrant run`."
            )
        if source_digest(root / name) != digest:
            raise CalibrantError(f"{name} changed after the study ran. Run `dvc repro`.")
        inner = Path(name).relative_to(LIBRARY)
        copy(root / name, export / "code" / inner)
        own += [inner.as_posix()] * (as_given.get(name) != digest)
    return own


def edits_left_behind(root: Path, run: str) -> list[str]:
    """The user's edits of library files that the run predicts with, which no export carries."""
    as_given, own = _as_given(root), root / f"out/plan/predict/{run}.json"
    plan = read_json(own if own.is_file() else root / "out/plan/imports.json")
    return [
        name
        for name, digest in plan["code"].items()
        if as_given.get(name, digest) != digest and not _is_carried(name)
    ]


@contextmanager
def own_code(export: Path, edited: list[str], trusted: bool) -> Iterator[None]:
    """Within it, the export's files stand in for the installed ones, if any is the user's own."""
    code = export / "code"
    files = [f"{inner}/{file.name}" for inner in CARRIED for file in (code / inner).glob("*.py")]
    own = sorted({*edited, *(name for name in files if not (PACKAGE / name).is_file())})
    if not own:
        yield
        return
    if not trusted:
        raise CalibrantError(
            f"{export} needs code of its own: {', '.join(f'code/{name}' for name in own)}. If you "
            "trust those files, pass --trust-code, or trust_code=True in Python."
        )
    # The files of an earlier release import modules that have moved since.
    finder = _Finder(
        {
            module_name(old): PACKAGE / Path(new).relative_to(LIBRARY)
            for old, new in MOVED_FILES.items()
            if not (PACKAGE / Path(old).relative_to(LIBRARY).with_suffix("")).is_dir()
        }
        | {module_name(f"{LIBRARY}/{name}"): code / name for name in files}
    )
    hidden = {name: sys.modules.pop(name) for name in finder.files if name in sys.modules}
    sys.meta_path.insert(0, finder)
    # Or loading would leave __pycache__ in the export.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes
        sys.meta_path.remove(finder)
        for name in finder.files:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


@dataclass
class _Finder:
    files: dict[str, Path]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, self.files[name]) if name in self.files else None


def _is_carried(name: str) -> bool:
    path = Path(name)
    in_folder = any(path.parent == Path(LIBRARY, inner) for inner in CARRIED)
    return in_folder and path.stem not in ("__init__", "_composed")


def _as_given(root: Path) -> dict[str, str]:
    """Each file's digest when the study got it. The checkout has no such record."""
    manifest = root / ".calibrant.json"
    return json.loads(manifest.read_bytes())["files"] if manifest.is_file() else {}
