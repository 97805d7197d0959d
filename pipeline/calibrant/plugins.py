"""Finding methods, models, calibrators and the like by their file names.

Each kind is a package of the library with one file for each member, so there is no registry to
edit. A user adds files of their own under `pipeline/calibrant` in a study. Within `own_files`,
those are imported as if they were part of the library, and replace a built-in of the same name.
"""

import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY, PACKAGE_FOLDER, holds_the_library
from calibrant.plugin_faults import naming_faults_of

# Each kind's folder, and what one file there is.
KINDS = {
    "methods": "training method",
    "models": "architecture",
    "solved": "solved model",
    "batches": "source of batches",
    "posthoc/calibrators": "calibrator",
    "posthoc/detectors": "OOD detector",
    "metrics/plugins": "metric",
    "data/shifts": "corruption",
}
# These files of a kind's folder hold its base classes and the code that runs its members.
_FRAMEWORK = ("__init__.py", "_composed.py")

MakeLoader = Callable[[str, str], Loader]


class _OwnFileFinder:
    """Python's import system asks this first. `files` are by their paths within the package."""

    def __init__(self) -> None:
        self.files: Mapping[str, Path] = {}
        self.make_loader: MakeLoader = SourceFileLoader

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != "calibrant":
            return None
        stem = inner.replace(".", "/")
        file = self.files.get(f"{stem}.py") or self.files.get(f"{stem}/__init__.py")
        if file is None:
            return None
        return spec_from_file_location(name, file, loader=self.make_loader(name, str(file)))


_FINDER = _OwnFileFinder()


def find_class(package: str, name: str, base: type) -> Any:
    """The one subclass of `base` that the file `name` in `package` defines."""
    try:
        module = importlib.import_module(f"{package}.{name}")
    except ImportError as error:
        replacing = {str(file) for key, file in _FINDER.files.items() if (LIBRARY / key).exists()}
        if error.path not in replacing:
            raise
        raise CalibrantError(
            f"{error.path} replaces the built-in file of that name, and lacks something that "
            f"`{name}` needs ({error.msg.partition(' (')[0]}). Give your file another name."
        ) from error
    found = {
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    }
    if len(found) != 1:
        raise CalibrantError(
            f"{module.__file__} must define one subclass of {base.__name__}, not {len(found)}. The "
            "name of a helper's file must begin with `_`."
        )
    return found.pop()


def plugin_names(package: str) -> list[str]:
    """The built-in and the user's own members of a package, such as `calibrant.methods`."""
    folder = Path(*package.split(".")[1:])
    own = [Path(name) for name in _FINDER.files if Path(name).parent == folder]
    return member_names([*(LIBRARY / folder).iterdir(), *own])


def member_names(files: list[Path]) -> list[str]:
    """The names that a kind's files give to its members. A name with `_` first is a helper's."""
    names = {file.stem for file in files if file.suffix == ".py"}
    return sorted(name for name in names if name[0].islower() and "." not in name)


def package_file(name: str) -> Path:
    """The file at a path within the package: the user's own if there is one, else the library's."""
    return _FINDER.files.get(name, LIBRARY / name)


def is_replaceable(name: str) -> bool:
    """Whether a user's file may stand in for the library's file at this path within the package."""
    path = Path(name)
    return path.parent.as_posix() in KINDS and path.name not in _FRAMEWORK


def module_name(name: str) -> str:
    """The module that the file at this path within the package is imported as."""
    return "calibrant." + name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def files_of_study(root: Path) -> dict[str, Path]:
    """The user's own files, by their paths within the package. A checkout tells none apart."""
    if holds_the_library(root):
        return {}
    folder = (root / PACKAGE_FOLDER).absolute()
    files = {}
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        is_hidden = any(part.startswith(".") for part in name.split("/"))
        if file.suffix not in (".py", ".yaml") or is_hidden or not file.is_file():
            continue
        if (LIBRARY / name).exists() and not is_replaceable(name):
            if file.name == "__init__.py" and not file.read_bytes().strip():
                continue  # Editors add these to any folder of Python files.
            raise CalibrantError(
                f"{PACKAGE_FOLDER / name} has the name of a file of Calibrant that a study cannot "
                "replace. Rename or remove it. To change that code, work in a checkout of "
                "Calibrant."
            )
        files[name] = file
    return files


@contextmanager
def study_files(root: Path) -> Iterator[None]:
    """Within it, a study's own files can be imported, those beside params.yaml included."""
    # A checkout's `pipeline` holds the library, which is not for this function to choose.
    folders = [root] if holds_the_library(root) else [root / PACKAGE_FOLDER.parent, root]
    entries = [str(folder.absolute()) for folder in folders]
    sys.path[:0] = entries
    try:
        files = files_of_study(root)
        with own_files(files), naming_faults_of(files.values()):
            yield
    finally:
        for entry in entries:
            sys.path.remove(entry)


@contextmanager
def own_files(
    files: Mapping[str, Path], make_loader: MakeLoader = SourceFileLoader
) -> Iterator[None]:
    """Within it, exactly these files count as the user's own.

    A built-in member may have imported the one that is now replaced. So all members are imported
    afresh within the block, and the earlier modules come back after it.
    """
    if files == _FINDER.files:
        yield
        return
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    earlier_files, earlier_loader = _FINDER.files, _FINDER.make_loader
    earlier_modules = _unload_members()
    _FINDER.files, _FINDER.make_loader = files, make_loader
    try:
        yield
    finally:
        _unload_members()
        _FINDER.files, _FINDER.make_loader = earlier_files, earlier_loader
        for name, module in earlier_modules.items():
            sys.modules[name] = module
        for name, module in earlier_modules.items():
            package, _, attribute = name.rpartition(".")
            setattr(sys.modules[package], attribute, module)


def _unload_members() -> dict[str, ModuleType]:
    """Make Python forget every kind's members and the user's own modules, and return them."""
    names = {module_name(name) for name in _FINDER.files}
    for folder in KINDS:
        files = (f"{folder}/{file.name}" for file in (LIBRARY / folder).glob("*.py"))
        names.update(module_name(name) for name in files if is_replaceable(name))
    unloaded = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    for name in unloaded:
        package, _, attribute = name.rpartition(".")
        if package in sys.modules:
            vars(sys.modules[package]).pop(attribute, None)
    return unloaded
