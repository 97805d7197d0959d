"""Which project files a step runs, and whether they stay the same while it does."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from calibrant.errors import CalibrantError

SOURCE_ROOTS = ("pipeline", ".")
LARGE_FILE = 64 << 20
WHILE_RUNNING = "while this stage ran, so its result is not recorded"


class ImportGraph:
    """The `import` statements of a study's files, read without running them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._imports: dict[str, list[str]] = {}

    def digests(self, modules: Iterable[str]) -> dict[str, str]:
        """Path to digest, for these modules and every project file they import, transitively."""
        found: dict[str, str] = {}
        pending = list(modules)
        while pending:
            module = pending.pop()
            path = self._find(module)
            if path is None or path in found:
                continue
            found[path] = source_digest(self._root / path)
            if path not in self._imports:
                self._imports[path] = list(self._read_imports(module, path))
            pending += self._imports[path]
        return dict(sorted(found.items()))

    def _find(self, module: str) -> str | None:
        for source_root in SOURCE_ROOTS:
            stem = Path(source_root, *module.split("."))
            for path in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
                if (self._root / path).is_file():
                    return path.as_posix()
        return None

    def _read_imports(self, module: str, path: str) -> Iterator[str]:
        names = module.split(".")
        # Importing a module runs the __init__ of each package above it.
        yield from (".".join(names[:end]) for end in range(1, len(names)))
        package = names if path.endswith("__init__.py") else names[:-1]
        for node in ast.walk(parse(self._root / path)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) - node.level + 1] if node.level else []
                origin = ".".join([*above, *filter(None, [node.module])])
                yield origin
                yield from (f"{origin}.{alias.name}" for alias in node.names)


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise CalibrantError(f"{path}, line {error.lineno}: {error.msg}.") from error


def source_digest(path: Path) -> str:
    return text_digest(path.read_bytes())


def text_digest(content: bytes) -> str:
    """The same whichever line ends git checked the file out with."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


class Inputs:
    """A stage's code and files, which must not change while it runs.

    DVC hashes a stage's dependencies after the stage ends. Without this check, a file edited
    during training would be recorded as the one that made the model.
    """

    def __init__(self, code: Mapping[str, str], files: Iterable[Path]) -> None:
        self._code = code
        self._stamps = {path: _stamp(path) for path in files}
        self.digests = {path: content_digest(path) for path in self._stamps}
        _refuse(_edited(code), "after `plan` ran")

    def require_unchanged(self) -> None:
        replaced = [
            str(path)
            for path, stamp in self._stamps.items()
            if (stamp is None or _stamp(path) != stamp)
            and content_digest(path) != self.digests[path]
        ]
        _refuse(_edited(self._code) + replaced, WHILE_RUNNING)


def require_unedited(code: Mapping[str, str]) -> None:
    _refuse(_edited(code), WHILE_RUNNING)


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Of a large file only, which is not read again if it has not been touched."""
    if not path.is_file() or (status := path.stat()).st_size < LARGE_FILE:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _edited(code: Mapping[str, str]) -> list[str]:
    return [
        path
        for path, digest in code.items()
        if not Path(path).is_file() or source_digest(Path(path)) != digest
    ]


def content_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _refuse(changed: list[str], when: str) -> None:
    if changed:
        raise CalibrantError(f"{', '.join(changed)} changed {when}. Run `dvc repro` again.")


def require_as_planned(digests: Mapping[str, str]) -> None:
    """For files outside the study, whose change DVC does not see."""
    for path, digest in digests.items():
        if content_digest(Path(path)) != digest:
            raise CalibrantError(f"{path} changed after `plan` ran. Run `calibrant run`.")
