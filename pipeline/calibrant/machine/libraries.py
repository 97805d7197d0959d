"""The libraries whose versions can change what a model learns, and which of them a file uses."""

import importlib
import inspect
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version

TRAINING_LIBRARIES = (
    *("torch", "torchvision", "timm", "transformers", "tokenizers", "gpytorch"),
    "lightgbm",
)


def installed_version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def libraries_used_by(modules: Iterable[str]) -> set[str]:
    """The TRAINING_LIBRARIES that these modules of ours import, directly or through our others.

    It looks at the names in each module. `sys.modules` would not do, since it also holds whatever
    the process has loaded for other runs.
    """
    found: set[str] = set()
    seen: set[str] = set()
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if package in TRAINING_LIBRARIES:
            found.add(package)
        elif package == "calibrant" and name not in seen:
            seen.add(name)
            waiting += _origins_of_names(name)
    return found


def _origins_of_names(name: str) -> list[str]:
    """The modules that the module `name` has imported, or has taken a class or a function from."""
    origins = []
    for value in list(vars(importlib.import_module(name)).values()):
        if inspect.ismodule(value):
            # Python puts every loaded submodule into its package, whoever imported it.
            if not value.__name__.startswith(f"{name}."):
                origins.append(value.__name__)
        elif inspect.isclass(value) or inspect.isfunction(value):
            origins.append(value.__module__)
    return origins
