"""Methods, models, calibrators and the like are found by file name.

A central registry would be a file that every run imports, so each new method would retrain all
the others.
"""

import importlib
from typing import Any

from calibrant.errors import CalibrantError


def find_class(package: str, name: str, base: type) -> Any:
    """The one subclass of `base` that the file `name` in `package` defines."""
    module = importlib.import_module(f"{package}.{name}")
    found = {
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    }
    if len(found) != 1:
        raise CalibrantError(
            f"{module.__file__} must define one subclass of {base.__name__}, not {len(found)}."
        )
    return found.pop()
