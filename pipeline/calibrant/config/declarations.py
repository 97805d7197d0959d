"""What the file of a method or a model declares, read without importing it.

Such a file imports torch, which takes seconds. `plan` needs only its settings, so it runs just
the statements that define them and those that they refer to.
"""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.runtime.digests import parse

DECLARED_NAMES = ("Settings", "PredictSettings", "USES", "MODALITY", "MODELS")


@dataclass(frozen=True)
class Declaration:
    name: str
    settings: type[BaseSettings]
    predict_settings: type[BaseSettings]
    uses: list[str]
    modalities: tuple[str, ...]
    models: tuple[str, ...]
    hooks: frozenset[str]


class Catalogue:
    """The files of one package of a study: `methods` or `models`."""

    def __init__(self, root: Path, package: str) -> None:
        self.package = f"calibrant.{package}"
        self._folder = root / "pipeline" / "calibrant" / package
        self.names = {path.stem for path in self._folder.glob("[a-z]*.py")}
        self._read: dict[str, Declaration] = {}

    def __getitem__(self, name: str) -> Declaration:
        if name not in self._read:
            self._read[name] = self._declaration(name)
        return self._read[name]

    def _declaration(self, name: str) -> Declaration:
        path = self._folder / f"{name}.py"
        module = parse(path)
        namespace: dict[str, Any] = {"__name__": f"{self.package}.{name}"}
        namespace["__package__"] = self.package
        needed = ast.Module(_statements_defining(module, set(DECLARED_NAMES)), type_ignores=[])
        try:
            exec(compile(needed, path, "exec"), namespace)
        except Exception as error:
            raise CalibrantError(f"{path}: its settings cannot be read: {error!r}.") from error
        schemas = [namespace.get(key, BaseSettings) for key in ("Settings", "PredictSettings")]
        if not all(isinstance(each, type) and issubclass(each, BaseSettings) for each in schemas):
            raise CalibrantError(
                f"{path}: its settings must derive from calibrant.config.base.BaseSettings."
            )
        return Declaration(
            name=name,
            settings=schemas[0],
            predict_settings=schemas[1],
            uses=list(namespace.get("USES", [])),
            modalities=_one_or_more(namespace.get("MODALITY", ())),
            models=_one_or_more(namespace.get("MODELS", ())),
            hooks=_hooks(module),
        )


def _one_or_more(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _statements_defining(module: ast.Module, wanted: set[str]) -> list[ast.stmt]:
    kept = []
    for statement in reversed(module.body):
        if _names_bound(statement) & wanted:
            kept.append(statement)
            wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    return kept[::-1]


def _names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _hooks(module: ast.Module) -> frozenset[str]:
    return frozenset(
        member.name
        for node in module.body
        if isinstance(node, ast.ClassDef) and "Part" in map(ast.unparse, node.bases)
        for member in node.body
        if isinstance(member, ast.FunctionDef)
    )
