"""What the file of a method or a model declares, read without importing it.

Such a file imports torch, which takes seconds, and `plan` runs after every edit of params.yaml. So
it runs only the statements that define the settings, and the statements that those refer to. Which
hooks a method overrides is read from the source of its class.
"""

import ast
import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.config.base import BaseSettings
from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY, PACKAGE_FOLDER
from calibrant.plugins import member_names
from calibrant.study.import_graph import ImportGraph, SourceFile

DECLARED_NAMES = {"Settings", "PredictSettings", "USES", "MODALITY", "MODELS", "ON_FEATURES"}
DECLARED_NAMES |= {"IS_RANDOM"}
SOLVED = "calibrant.solved"
# Importing a module of these packages would load torch.
WITH_TORCH = ("calibrant.methods.", "calibrant.models.")
PART = "calibrant.methods.Part"


@dataclass(frozen=True)
class Declaration:
    """What one file declares. docs/extending.md explains each of the names that it may define."""

    name: str
    settings: type[BaseSettings]
    predict_settings: type[BaseSettings]
    uses: list[str]
    modalities: tuple[str, ...]
    models: tuple[str, ...]
    hooks: frozenset[str]
    on_features: bool | None
    is_solver: bool
    is_random: bool  # whether its models differ by their seed


class Catalogue:
    """The members of one package, such as `methods`: the built-in ones and the study's own."""

    def __init__(self, code: ImportGraph, package: str) -> None:
        self.package = f"calibrant.{package}"
        self._code = code
        folder = Path(*package.split("."))
        files = list((code.root / PACKAGE_FOLDER / folder).glob("*.py"))
        if not code.is_checkout:
            files += (LIBRARY / folder).glob("*.py")
        self.names = set(member_names(files))
        self._read: dict[str, Declaration] = {}

    @property
    def modules(self) -> list[str]:
        return [f"{self.package}.{name}" for name in sorted(self.names)]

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
            is_solver=self.package == SOLVED,
            is_random=self.package != SOLVED or bool(declared.get("IS_RANDOM")),
        )

    def _evaluate(self, file: SourceFile, names: set[str]) -> dict[str, Any]:
        """Run the statements that define these names, and return the resulting namespace.

        A name that is imported from another method's or model's file is evaluated in the same way.
        """
        wanted, needed = set(names), list[ast.stmt]()
        # Backwards, since a statement can only refer to what earlier ones have defined.
        for statement in reversed(file.statements):
            if _names_set(statement) & wanted:
                needed.insert(0, statement)
                wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        namespace: dict[str, Any] = {"__name__": file.module, "__package__": file.package}
        namespace["__file__"] = str(self._code.root / file.path)
        for statement in needed:
            origin = file.origin(statement) if isinstance(statement, ast.ImportFrom) else ""
            other = self._code.find(origin) if origin.startswith(WITH_TORCH) else None
            if other is None:
                exec(compile(ast.Module([statement], []), file.path, "exec"), namespace)
                continue
            for local_name, full_name in _aliases(file, statement):
                if local_name in wanted:
                    name_there = full_name.rpartition(".")[2]
                    namespace[local_name] = self._evaluate(other, {name_there})[name_there]
        return namespace

    def _hooks(self, file: SourceFile) -> set[str]:
        """The names that the file's subclass of Part defines, itself or through its other bases."""
        hooks: set[str] = set()
        for node in file.statements:
            if not isinstance(node, ast.ClassDef):
                continue
            lineage = dict(self._lineage(f"{file.module}.{node.name}", ()))
            if part := lineage.pop(PART, None):
                _refuse_misspelt_hooks(file, node, part)
                for definition in lineage.values():
                    hooks.update(*map(_names_set, definition.body))
        return hooks

    def _lineage(self, full_name: str, seen: tuple[str, ...]) -> Iterator[tuple[str, ast.ClassDef]]:
        """Yield a class and all its bases, as far as the study or the library defines them.

        `seen` are the names that led here, and ends a circle of imports.
        """
        module, _, name = full_name.rpartition(".")
        file = self._code.find(module)
        if file is None or full_name in seen:
            return
        imported = dict(pair for each in file.statements for pair in _aliases(file, each))

        def follow(expression: str) -> Iterator[tuple[str, ast.ClassDef]]:
            first, dot, rest = expression.partition(".")
            target = imported.get(first, f"{module}.{first}") + dot + rest
            return self._lineage(target, (*seen, full_name))

        # The module may only import the class, or give another name to it.
        yield from follow(name)
        for node in file.statements:
            if isinstance(node, ast.ClassDef) and node.name == name:
                yield full_name, node
                for base in node.bases:
                    yield from follow(ast.unparse(base))
            elif isinstance(node, ast.Assign) and name in _names_set(node):
                yield from follow(ast.unparse(node.value))


def _refuse_misspelt_hooks(file: SourceFile, own: ast.ClassDef, part: ast.ClassDef) -> None:
    """A method that nothing calls, under nearly a hook's name, would silently do nothing."""
    hooks = [each.name for each in part.body if isinstance(each, ast.FunctionDef)]
    for function in (each for each in own.body if isinstance(each, ast.FunctionDef)):
        name = function.name
        if name in hooks or name.startswith("_") or f".{name}".encode() in file.content:
            continue
        if close := difflib.get_close_matches(name.lower(), hooks, n=1, cutoff=0.75):
            raise CalibrantError(
                f"{file.path}, line {function.lineno}: `{name}` is no hook, so it would never be "
                f"called. Did you mean `{close[0]}`? A helper's name should begin with `_`."
            )


def _one_or_more(names: str | tuple[str, ...]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _aliases(file: SourceFile, statement: ast.stmt) -> list[tuple[str, str]]:
    """Each name that an import binds, with the full name of what it stands for."""
    if isinstance(statement, ast.ImportFrom):
        return [(a.asname or a.name, f"{file.origin(statement)}.{a.name}") for a in statement.names]
    if isinstance(statement, ast.Import):
        pairs = []
        for alias in statement.names:
            top = alias.name.partition(".")[0]
            pairs.append((alias.asname, alias.name) if alias.asname else (top, top))
        return pairs
    return []


def _names_set(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or changes as `table[key] = 1` and `table.pop()` do."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    targets = [n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store)]
    call = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
        targets.append(call.func)
    return {node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)}
