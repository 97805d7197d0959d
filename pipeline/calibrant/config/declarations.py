"""What the file of a method or a model declares, read without importing it.

Such a file imports torch, which takes seconds. `plan` needs only its settings, so it runs just
the statements that define them and those that they refer to.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.runtime.imports import ImportGraph, SourceFile
from calibrant.runtime.installation import LIBRARY, PACKAGE_FOLDER
from calibrant.runtime.plugins import member_names

DECLARED_NAMES = {"Settings", "PredictSettings", "USES", "MODALITY", "MODELS", "ON_FEATURES"}
WITH_TORCH = ("calibrant.methods.", "calibrant.models.")
PART = "calibrant.methods.Part"


@dataclass(frozen=True)
class Declaration:
    name: str
    settings: type[BaseSettings]
    predict_settings: type[BaseSettings]
    uses: list[str]
    modalities: tuple[str, ...]
    models: tuple[str, ...]
    hooks: frozenset[str]
    on_features: bool | None


class Catalogue:
    """The files of one package of a study, such as `methods`."""

    def __init__(self, code: ImportGraph, package: str) -> None:
        self.package = f"calibrant.{package}"
        self._code = code
        folder = Path(*package.split("."))
        files = list((code.root / PACKAGE_FOLDER / folder).glob("*.py"))
        if not code.is_checkout:
            files += (LIBRARY / folder).glob("*.py")
        self.names = set(member_names(files))
        self._read: dict[str, Declaration] = {}

    def __getitem__(self, name: str) -> Declaration:
        if name not in self._read:
            self._read[name] = self._declaration(name)
        return self._read[name]

    def _declaration(self, name: str) -> Declaration:
        file = self._code.find(f"{self.package}.{name}")
        assert file is not None
        try:
            declared = self._evaluate(file, DECLARED_NAMES)
        except CalibrantError:
            raise
        except Exception as error:
            raise CalibrantError(f"{file.path}: its settings cannot be read: {error!r}.") from error
        schemas = [declared.get(key, BaseSettings) for key in ("Settings", "PredictSettings")]
        if not all(isinstance(each, type) and issubclass(each, BaseSettings) for each in schemas):
            raise CalibrantError(
                f"{file.path}: its settings must derive from calibrant.config.base.BaseSettings."
            )
        return Declaration(
            name=name,
            settings=schemas[0],
            predict_settings=schemas[1],
            uses=list(declared.get("USES", [])),
            modalities=_one_or_more(declared.get("MODALITY", ())),
            models=_one_or_more(declared.get("MODELS", ())),
            hooks=frozenset(self._hooks(file)),
            on_features=declared.get("ON_FEATURES"),
        )

    def _evaluate(self, file: SourceFile, names: set[str]) -> dict[str, Any]:
        """What it takes from another method's or model's file is read in the same way."""
        wanted, needed = set(names), list[ast.stmt]()
        for statement in reversed(file.statements):
            if _names_set(statement) & wanted:
                needed.insert(0, statement)
                wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        namespace: dict[str, Any] = {"__name__": file.module, "__package__": file.package}
        namespace["__file__"] = str(self._code.root / file.path)
        for statement in needed:
            origin = file.origin(statement) if isinstance(statement, ast.ImportFrom) else ""
            if origin.startswith(WITH_TORCH) and (other := self._code.find(origin)):
                for own, full in _aliases(file, statement):
                    if own in wanted:
                        theirs = full.rpartition(".")[2]
                        namespace[own] = self._evaluate(other, {theirs})[theirs]
            else:
                exec(compile(ast.Module([statement], []), file.path, "exec"), namespace)
        return namespace

    def _hooks(self, file: SourceFile) -> Iterator[str]:
        """What its subclass of Part overrides, by itself or through its other bases."""
        for node in file.statements:
            if isinstance(node, ast.ClassDef):
                lineage = dict(self._lineage(f"{file.module}.{node.name}", ()))
                if lineage.pop(PART, None):
                    members = (member for each in lineage.values() for member in each.body)
                    yield from (name for member in members for name in _names_set(member))

    def _lineage(self, full: str, seen: tuple[str, ...]) -> Iterator[tuple[str, ast.ClassDef]]:
        """The class of that full name, and its bases, as far as the study defines them."""
        module, _, name = full.rpartition(".")
        if full in seen or not (file := self._code.find(module)):
            return
        aliases = dict(pair for each in file.statements for pair in _aliases(file, each))

        def resolve(text: str) -> Iterator[tuple[str, ast.ClassDef]]:
            first, dot, rest = text.partition(".")
            return self._lineage(
                aliases.get(first, f"{module}.{first}") + dot + rest, (*seen, full)
            )

        yield from resolve(name)
        for node in (each for each in file.statements if name in _names_set(each)):
            if isinstance(node, ast.ClassDef):
                yield full, node
                yield from (each for base in node.bases for each in resolve(ast.unparse(base)))
            elif isinstance(node, ast.Assign):
                yield from resolve(ast.unparse(node.value))


def _one_or_more(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _aliases(file: SourceFile, statement: ast.stmt) -> list[tuple[str, str]]:
    """Each name that an import binds, with the full name of what it stands for."""
    if isinstance(statement, ast.ImportFrom):
        return [(a.asname or a.name, f"{file.origin(statement)}.{a.name}") for a in statement.names]
    if isinstance(statement, ast.Import):
        names = [(alias.asname, alias.name, alias.name.split(".")[0]) for alias in statement.names]
        return [(own, full) if own else (top, top) for own, full, top in names]
    return []


def _names_set(statement: ast.stmt) -> set[str]:
    """Those that it binds, or changes in place as `table[key] = 1` and `table.update(...)` do."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    targets = [n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store)]
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        targets += [statement.value.func] * isinstance(statement.value.func, ast.Attribute)
    return {node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)}
