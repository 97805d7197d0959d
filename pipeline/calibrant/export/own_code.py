"""The user's own methods, models, calibrators and detectors, which an export carries in `code/`.

They are code, so they run only when whoever loads the export says that they trust it.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY, PACKAGE_FOLDER, holds_the_library
from calibrant.io.storage.atomic import copy
from calibrant.io.storage.digests import has_digest
from calibrant.plugins import is_replaceable, module_name, own_files
from calibrant.study.code import StudyCode
from calibrant.study.guard import INSTALLED
from calibrant.study.import_graph import SourceFile
from calibrant.study.moved_names import with_todays_imports

FOLDER = "code"


def carry_code(root: Path, digests: Mapping[str, str], export: Path) -> list[str]:
    """Copy the study's files that have these digests into the export. Returns the user's own.

    A checkout cannot tell its user's files from the library's. Its export carries every method and
    model that the row imports, and uses those that the loading Calibrant lacks.
    """
    is_checkout, own = holds_the_library(root), []
    for name, digest in digests.items():
        if name.startswith(INSTALLED):
            continue
        inner = name.removeprefix(f"{PACKAGE_FOLDER.as_posix()}/")
        if inner == name or not is_replaceable(inner):
            is_the_librarys = inner != name or name.startswith("stages/")
            if is_checkout and is_the_librarys:
                continue
            raise CalibrantError(
                f"the row imports your {name}, which an export cannot carry. Move it beside the "
                f"file that imports it, as _{Path(name).name}, and run `calibrant run`."
            )
        if not has_digest(root / name, digest):
            raise CalibrantError(f"{name} changed after the study ran. Run `dvc repro`.")
        copy(root / name, export / FOLDER / inner)
        if not is_checkout:
            own.append(inner)
    return sorted(own)


def carry_member(root: Path, export: Path, kind: str, name: str | None) -> list[str]:
    """Copy the study's files that a calibrator or a detector needs, if it was fitted just now."""
    code, module = StudyCode(root), f"calibrant.posthoc.{kind}.{name}"
    # A method's own score has a name, and no file.
    return carry_code(root, code.of_modules([module]), export) if name and code.find(module) else []


@contextmanager
def own_code(export: Path, listed: Iterable[str], trusted: bool) -> Iterator[None]:
    """Within it, the export's own files are imported as part of the library.

    `listed` are those that its description names as the user's.
    """
    folder = export.absolute() / FOLDER
    carried = {file.relative_to(folder).as_posix() for file in folder.rglob("[!.]*.*")}
    unknown = {name for name in carried if is_replaceable(name) and not (LIBRARY / name).is_file()}
    # A helper that the library has since dropped matters only to a file that imports it.
    needed = sorted({*listed, *(name for name in unknown if not Path(name).name.startswith("_"))})
    if needed and not trusted:
        raise CalibrantError(
            f"{export} needs code of its own: {', '.join(f'{FOLDER}/{name}' for name in needed)}. "
            "If you trust those files, pass --trust-code, or trust_code=True in Python."
        )
    files = {name: folder / name for name in {*needed, *unknown}} if needed else {}
    modules = {module_name(name) for name in files}

    class Loader(SourceFileLoader):
        """The files of an earlier release may import modules that have moved since."""

        def source_to_code(self, data: Any, path: Any, **options: Any) -> CodeType:  # type: ignore[override]
            source = with_todays_imports(SourceFile(self.name, Path(path), data), modules)
            return compile(source, path, "exec")

    # Loading must not leave a __pycache__ in the export.
    wrote_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = wrote_bytecode or bool(files)
    try:
        with own_files(files, Loader):
            yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
