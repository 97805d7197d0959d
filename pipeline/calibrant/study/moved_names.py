"""Pointing the imports of a user's stored file at where the library has each name today.

A user's copy of a built-in method imports private modules, and those move between releases. No
table records the moves: a name that is gone from its module is looked up in the whole library.
"""

import ast
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY
from calibrant.plugins import module_name
from calibrant.study.import_graph import SourceFile


class MissingNameError(CalibrantError):
    """A file imports something that the library no longer has."""


def with_todays_imports(file: SourceFile, own_modules: Collection[str]) -> bytes:
    """The file's content, with each import from the library rewritten if its name has moved.

    `own_modules` are the user's, and imports from them stay as they are.
    """
    lines = file.content.splitlines(keepends=True)
    # From the last to the first, so that the positions of the others still hold.
    for node in reversed(file.import_statements):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if _is_of_the_library(alias.name, own_modules) and alias.name not in library():
                    raise _missing(file, alias.name)
        elif statements := _rewritten(file, node, own_modules):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            line_end = b"\r\n" if lines[first].endswith(b"\r\n") else b"\n"
            between = b"; " if before.strip() else line_end + before
            lines[first : last + 1] = [before + between.join(statements) + after]
    return b"".join(lines)


def names_in(file: SourceFile) -> set[str]:
    """The names that can be imported from a file: those that it defines or imports itself."""
    imported = {
        alias.asname or alias.name
        for node in file.statements
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    return imported | _defined(file)


@cache
def library() -> dict[str, SourceFile]:
    """Every module of the installed library, by name."""
    files = {}
    for path in sorted(LIBRARY.rglob("*.py")):
        name = path.relative_to(LIBRARY).as_posix()
        if not name.startswith("_") or name == "__init__.py":
            module = module_name(name).removesuffix(".__init__")
            files[module] = SourceFile(module, path, path.read_bytes())
    return files


def _rewritten(file: SourceFile, node: ast.ImportFrom, own: Collection[str]) -> list[bytes]:
    """The statements that replace this one, or none if it still works."""
    origin = file.origin(node)
    if not _is_of_the_library(origin, own):
        return []
    by_module = defaultdict(list)
    for alias in node.names:
        home = origin if f"{origin}.{alias.name}" in own else _home(origin, alias.name)
        if home is None:
            raise _missing(file, f"{alias.name} from {origin}")
        by_module[home].append(ast.unparse(alias))
    if list(by_module) == [origin]:
        return []
    return [f"from {home} import {', '.join(names)}".encode() for home, names in by_module.items()]


def _home(origin: str, name: str) -> str | None:
    """The module that has the name today, or None if none or several may be meant."""
    modules = library()
    if origin in modules and (name == "*" or name in names_in(modules[origin])):
        return origin
    if f"{origin}.{name}" in modules:
        return origin
    mentioning = [file for file in modules.values() if name.encode() in file.content]
    homes = [file.module for file in mentioning if name in _defined(file)]
    # The name may also be a module of a package.
    homes += [module.removesuffix(f".{name}") for module in modules if module.endswith(f".{name}")]
    if len(homes) > 1:
        file_name = origin.rpartition(".")[2]
        homes = [home for home in homes if home.rpartition(".")[2] == file_name]
    return homes[0] if len(homes) == 1 else None


def _defined(file: SourceFile) -> set[str]:
    names = set()
    for node in file.statements:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for each in ast.walk(node):
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                    names.add(each.id)
    return names


def _is_of_the_library(module: str, own: Collection[str]) -> bool:
    return module.partition(".")[0] == "calibrant" and module not in own


def _missing(file: SourceFile, what: str) -> MissingNameError:
    return MissingNameError(f"{file.path} imports {what}, which this Calibrant no longer has")
