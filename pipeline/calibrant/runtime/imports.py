"""Which of a study's files a stage runs, read from their `import` statements."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.runtime.digests import text_digest

SOURCE_ROOTS = ("pipeline", ".")
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass
class SourceFile:
    """`path` is relative to the study."""

    module: str
    path: Path
    content: bytes

    @cached_property
    def statements(self) -> list[ast.stmt]:
        try:
            return ast.parse(self.content, self.path).body
        except SyntaxError as error:
            raise CalibrantError(f"{self.path}, line {error.lineno}: {error.msg}.") from error

    @property
    def package(self) -> str:
        return self.module if self.path.stem == "__init__" else self.module.rpartition(".")[0]

    def origin(self, statement: ast.ImportFrom) -> str:
        """The module that it imports from, by its full name."""
        names = self.package.split(".")
        above = names[: len(names) - statement.level + 1] if statement.level else []
        return ".".join(filter(None, [*above, statement.module]))

    @cached_property
    def imports(self) -> list[str]:
        """All that may be a module which it runs, also from within a function."""
        found = [self.module.rpartition(".")[0]]
        for node in _nested(self.statements):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                found += [
                    self.origin(node) + end for end in ("", *(f".{a.name}" for a in node.names))
                ]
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
    """Nothing is imported, so a method's file costs no import of torch."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, SourceFile | None] = {}
        self._digests: dict[str, dict[str, str]] = {}

    def find(self, module: str) -> SourceFile | None:
        """None for what is not in the study."""
        if module not in self._files:
            stems = (f"{root}/{module.replace('.', '/')}" for root in SOURCE_ROOTS if module)
            paths = (Path(stem + end) for stem in stems for end in ("/__init__.py", ".py"))
            path = next((each for each in paths if (self.root / each).is_file()), None)
            found = SourceFile(module, path, (self.root / path).read_bytes()) if path else None
            self._files[module] = found
        return self._files[module]

    def closure(self, modules: Iterable[str]) -> list[SourceFile]:
        """These modules, and every file of the study that they import, directly or not."""
        found: dict[str, SourceFile] = {}
        pending = list(modules)
        while pending:
            module = pending.pop()
            if module not in found and (file := self.find(module)):
                found[module] = file
                pending += file.imports
        return list(found.values())

    def digests(self, modules: Iterable[str]) -> dict[str, str]:
        """Path to digest, for their closure."""
        return dict(sorted(item for file in self.closure(modules) for item in self._own(file)))

    def libraries(self, modules: Iterable[str]) -> set[str]:
        """The installed modules that loading their closure needs. A missing one is refused."""
        found = set()
        for file in self.closure(modules):
            for module in (each for each in file.required if not self.find(each)):
                top = module.partition(".")[0]
                folders = (self.root / root / module.replace(".", "/") for root in SOURCE_ROOTS)
                if not self.find(top) and find_spec(top):
                    found.add(module)
                elif not any(folder.is_dir() for folder in folders):
                    raise CalibrantError(
                        f"{file.path} imports {module}, which is neither installed nor a file of "
                        "the study."
                    )
        return found

    def _own(self, file: SourceFile) -> Iterable[tuple[str, str]]:
        """In `pipeline`, a file beside it that it names in quotes counts too: a template, say."""
        if file.module not in self._digests:
            contents = {file.path: file.content}
            for other in (self.root / file.path.parent).glob("[!.]*.*"):
                quoted = (f"{mark}{other.name}{mark}".encode(errors="replace") for mark in "'\"")
                if (
                    other.suffix != ".py"
                    and file.path.parts[0] == SOURCE_ROOTS[0]
                    and any(name in file.content for name in quoted)
                    and other.is_file()
                ):
                    contents[file.path.with_name(other.name)] = other.read_bytes()
            self._digests[file.module] = {p.as_posix(): text_digest(c) for p, c in contents.items()}
        return self._digests[file.module].items()


def _nested(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Unlike ast.walk, it passes over expressions, which are most of a file."""
    for statement in statements:
        yield statement
        for block in BLOCKS:
            yield from _nested(getattr(statement, block, ()))
