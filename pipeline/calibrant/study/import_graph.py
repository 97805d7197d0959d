"""Which files a module runs, found by reading `import` statements.

Nothing is imported, so following a method's file does not cost the seconds of importing torch.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY, PACKAGE_FOLDER, holds_the_library
from calibrant.plugins import files_of_study

# The attributes under which a statement holds further statements.
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass
class SourceFile:
    """A Python file. `path` is relative to the study, or absolute if the file is installed."""

    module: str
    path: Path
    content: bytes

    @property
    def is_installed(self) -> bool:
        return self.path.is_absolute()

    @cached_property
    def statements(self) -> list[ast.stmt]:
        try:
            return _parse(self.content)
        except SyntaxError as error:
            raise CalibrantError(f"{self.path}, line {error.lineno}: {error.msg}.") from error

    @property
    def package(self) -> str:
        return self.module if self.path.stem == "__init__" else self.module.rpartition(".")[0]

    def origin(self, statement: ast.ImportFrom) -> str:
        """The full name of the module that a statement imports from, which may be relative."""
        names = self.package.split(".")
        above = names[: len(names) - statement.level + 1] if statement.level else []
        return ".".join(filter(None, [*above, statement.module]))

    @cached_property
    def import_statements(self) -> list[ast.Import | ast.ImportFrom]:
        """All of them, also those within a function."""
        nodes = _nested(self.statements)
        return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]

    @cached_property
    def imports(self) -> list[str]:
        """The modules that it may run. In `from a import b`, both `a` and `a.b` may be one."""
        found = [self.module.rpartition(".")[0]]
        for node in self.import_statements:
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            else:
                origin = self.origin(node)
                found += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        return found

    @property
    def required(self) -> Iterator[str]:
        """The modules without which it cannot be loaded."""
        for node in self.statements:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield self.origin(node)


class ImportGraph:
    """The modules of one study: its own files first, and then those of the installed library."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.is_checkout = holds_the_library(root)
        self.own_files = files_of_study(root)
        self._files: dict[str, SourceFile | None] = {}

    def find(self, module: str) -> SourceFile | None:
        """The module's file, or None if it belongs to neither the study nor Calibrant."""
        if module not in self._files:
            self._files[module] = None
            for path in self._places(module):
                if (self.root / path).is_file():
                    self._files[module] = SourceFile(module, path, (self.root / path).read_bytes())
                    break
        return self._files[module]

    def closure(
        self, modules: Iterable[str], leave_out: Callable[[SourceFile], bool] = lambda _: False
    ) -> list[SourceFile]:
        """These modules' files, and all that they import, directly or not."""
        found: dict[str, SourceFile] = {}
        pending = list(modules)
        while pending:
            file = self.find(pending.pop())
            if file and file.module not in found and not leave_out(file):
                found[file.module] = file
                pending += file.imports
        return list(found.values())

    def libraries(self, modules: Iterable[str]) -> set[str]:
        """The other projects' modules that loading these needs. A missing one is an error."""
        found = set()
        for file in self.closure(modules):
            for module in file.required:
                if self.find(module):
                    continue
                project = module.partition(".")[0]
                if not self.find(project) and find_spec(project):
                    found.add(module)
                elif not self._is_folder(module):
                    raise CalibrantError(
                        f"{file.path} imports {module}, which is neither installed nor a file of "
                        "the study."
                    )
        return found

    def _places(self, module: str) -> list[Path]:
        if not module:
            return []
        stem = module.replace(".", "/")
        names = [f"{stem}/__init__.py", f"{stem}.py"]
        if self.is_checkout or module.partition(".")[0] != "calibrant":
            return [folder / name for folder in (PACKAGE_FOLDER.parent, Path()) for name in names]
        inner = [name.removeprefix("calibrant/") for name in names]
        own = [PACKAGE_FOLDER / name for name in inner if name in self.own_files]
        return own + [LIBRARY / name for name in inner]

    def _is_folder(self, module: str) -> bool:
        """Whether it is a folder of the study without `__init__.py`, which Python imports too."""
        folders = (self.root / top / module.replace(".", "/") for top in ("pipeline", "."))
        return any(folder.is_dir() for folder in folders)


@cache
def _parse(content: bytes) -> list[ast.stmt]:
    """`calibrant run` plans a study several times, mostly from the same files."""
    return ast.parse(content).body


def _nested(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every statement at any depth. Unlike ast.walk it skips expressions, which are most nodes."""
    for statement in statements:
        yield statement
        for block in BLOCKS:
            yield from _nested(getattr(statement, block, ()))
