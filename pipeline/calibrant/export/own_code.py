"""An export's own method or model files. They are code, so they run only when the user says so."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from calibrant.errors import CalibrantError

PACKAGE = Path(__file__).resolve().parents[1]


@contextmanager
def own_code(folder: Path, edited: list[str], trusted: bool) -> Iterator[None]:
    """Within it, the export's files stand in for the installed ones, if any is the user's own."""
    code = folder / "code"
    files = [path.relative_to(code) for path in sorted(code.glob("m*/*.py"))]
    own = sorted({*edited, *(f.as_posix() for f in files if not (PACKAGE / f).is_file())})
    if not own:
        yield
        return
    if not trusted:
        raise CalibrantError(
            f"{folder} needs code of its own: {', '.join(f'code/{name}' for name in own)}. If you "
            "trust those files, pass --trust-code, or trust_code=True in Python."
        )
    names = [".".join(["calibrant", *file.with_suffix("").parts]) for file in files]
    packages = {
        name: importlib.import_module(f"calibrant.{name}") for name in ("methods", "models")
    }
    hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    for name, package in packages.items():
        package.__path__.insert(0, str(code / name))
    try:
        yield
    finally:
        for package in packages.values():
            del package.__path__[0]
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)
