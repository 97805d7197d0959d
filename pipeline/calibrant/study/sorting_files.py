"""What `calibrant upgrade` does with each file of a study. Nothing is changed here.

The user's own files stay, with their imports pointed at today's modules. A study of 0.3.0 or
earlier also holds a copy of the library, and a manifest with each file's digest as it was given.
Its unedited files go. An edited method, model, calibrator or detector stays as the user's own. Any
other edit has no place in a thin study, and is an obstacle.
"""

import ast
import io
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.installation import LIBRARY, OLD_MANIFEST, PACKAGE_FOLDER
from calibrant.io.storage.digests import text_digest
from calibrant.io.storage.files import read_json
from calibrant.io.storage.yaml_file import editor
from calibrant.plugins import is_replaceable, module_name
from calibrant.study import pin
from calibrant.study.finding import has_an_old_copy, is_thin
from calibrant.study.import_graph import SourceFile
from calibrant.study.moved_names import MissingNameError, library, names_in, with_todays_imports
from calibrant.study.template import IGNORE_FILES, template_files

PACKAGE = f"{PACKAGE_FOLDER.as_posix()}/"
# Earlier releases kept the verdict out of git.
NO_LONGER_IGNORED = b"/results/verdict.json"


@dataclass
class Changes:
    """Every path is relative to the study."""

    written: dict[str, bytes] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    reimported: list[str] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)  # a sentence on why each cannot stay


def find_changes(root: Path) -> Changes:
    changes = Changes()
    given = _given_code(root)
    _sort_code(root, given, changes)
    _follow_imports(root, changes)
    _update_pipeline(root, given, changes)
    _add_missing_files(root, changes)
    for name in list(changes.written):
        if (root / name).is_file() and (root / name).read_bytes() == changes.written[name]:
            del changes.written[name]
    return changes


def _given_code(root: Path) -> dict[str, str]:
    """The digest of each file of code that an earlier release copied into the study."""
    if not has_an_old_copy(root):
        return {}
    files = read_json(root / OLD_MANIFEST)["files"]
    given = {n: d for n, d in files.items() if n.startswith(("pipeline/", "stages/", "dvc.yaml"))}
    for name in given:
        if not (root / name).parent.resolve().is_relative_to(root.resolve()):
            raise CalibrantError(f"{name} leads out of the study, so it cannot be upgraded.")
    return given


def _sort_code(root: Path, given: dict[str, str], changes: Changes) -> None:
    python_files = {file.relative_to(root).as_posix() for file in _python_files(root)}
    for name in sorted((python_files | given.keys()) - {"dvc.yaml"}):
        if not (root / name).is_file():
            continue
        inner = name.removeprefix(PACKAGE)
        may_be_own = name.startswith(PACKAGE) and is_replaceable(inner)
        content = (root / name).read_bytes()
        if text_digest(content) == given.get(name):
            changes.removed.append(name)
        elif name in given and not may_be_own:
            changes.obstacles[name] = f"{name} was edited, and a study can no longer change it"
        elif name.startswith(PACKAGE) and (LIBRARY / inner).exists() and not may_be_own:
            if content.strip():
                changes.obstacles[name] = f"{name} has the name of a file of Calibrant"
        else:
            changes.own.append(name)


def _python_files(root: Path) -> list[Path]:
    """Those that the study's stages can import."""
    return [*root.glob("[!.]*.py"), *root.glob("pipeline/**/[!.]*.py")]


def _follow_imports(root: Path, changes: Changes) -> None:
    files = [_source_file(root, name) for name in changes.own if name.endswith(".py")]
    own_modules = {file.module for file in files}
    for file in files:
        name = file.path.as_posix()
        try:
            content = with_todays_imports(file, own_modules)
            _require_what_the_library_imports(file, own_modules)
        except CalibrantError as error:
            # A script beside params.yaml may be no part of the pipeline, and must not hold it up.
            if name.startswith(PACKAGE):
                changes.obstacles[name] = str(error).removesuffix(".")
                changes.own.remove(name)
            continue
        if content != file.content:
            changes.written[name] = content
            changes.reimported.append(name)


def _source_file(root: Path, name: str) -> SourceFile:
    module = name.removeprefix("pipeline/").removesuffix(".py").replace("/", ".")
    if name.startswith(PACKAGE):
        module = module_name(name.removeprefix(PACKAGE))
    return SourceFile(module, Path(name), (root / name).read_bytes())


def _require_what_the_library_imports(own: SourceFile, own_modules: set[str]) -> None:
    """A file that replaces a built-in one must have each name that the library takes from it."""
    for other in library().values():
        if other.module in own_modules or own.module.encode() not in other.content:
            continue
        for node in other.import_statements:
            if isinstance(node, ast.ImportFrom) and other.origin(node) == own.module:
                missing = sorted({alias.name for alias in node.names} - names_in(own))
                if missing:
                    raise MissingNameError(
                        f"{own.path} replaces a built-in file, and lacks its {missing[0]}"
                    )


def _update_pipeline(root: Path, given: dict[str, str], changes: Changes) -> None:
    """Calibrant's stages in dvc.yaml are replaced. In a thin study, those that were added stay."""
    new, present = template_files()["dvc.yaml"], (root / "dvc.yaml").read_bytes()
    if not is_thin(root):
        changes.written["dvc.yaml"] = new.encode()
        if text_digest(present) != given.get("dvc.yaml"):
            changes.obstacles["dvc.yaml"] = (
                "dvc.yaml was edited. Stages of your own can be added to it again afterwards"
            )
        return
    yaml = editor()
    pipeline, stages = yaml.load(present), yaml.load(new)["stages"]
    differing = [name for name in stages if pipeline["stages"].get(name) != stages[name]]
    if not differing:
        return
    for name in differing:
        pipeline["stages"][name] = stages[name]
    text = io.StringIO()
    yaml.dump(pipeline, text)
    changes.written["dvc.yaml"] = text.getvalue().encode()
    if subprocess.run(["git", "diff", "--quiet", "HEAD", "--", "dvc.yaml"], cwd=root).returncode:
        changes.obstacles["dvc.yaml"] = (
            f"dvc.yaml has uncommitted edits, and its stage {differing[0]} must be replaced"
        )


def _add_missing_files(root: Path, changes: Changes) -> None:
    """The template's other files are the user's to edit, so their own lines stay."""
    changes.written[pin.FILE] = pin.requirements_text(root).encode()
    for name, text in template_files().items():
        if not (root / name).exists():
            changes.written[name] = text.encode()
        elif name in IGNORE_FILES:
            present = (root / name).read_bytes().splitlines()
            patterns = [line for line in text.encode().splitlines() if not line.startswith(b"#")]
            missing = [line for line in patterns if line and line not in present]
            kept = [line for line in present if line != NO_LONGER_IGNORED]
            if missing or kept != present:
                changes.written[name] = b"".join(line + b"\n" for line in [*kept, *missing])
