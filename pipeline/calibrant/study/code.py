"""How code counts in a plan, so that a stage runs again when its code changes, and only then.

A study's own files count by their digests. In a checkout, those include the library. Elsewhere the
library is installed, and counts in one of two ways: for training by the declared version of each
part, and for the cheaper stages by the build as a whole.
"""

from collections.abc import Iterable
from pathlib import Path

from calibrant.installation import TOP_LEVEL, build
from calibrant.io.storage.digests import computation_digest, text_digest
from calibrant.plugins import is_replaceable
from calibrant.study.guard import INSTALLED
from calibrant.study.import_graph import ImportGraph, SourceFile
from calibrant.study.releases import LOOP, PART_VERSIONS, SOLVING, part_version

Code = dict[str, str]  # a file's digest by its path, or a version by the key of an installed part

TRAINING_MODULE = "calibrant.training.run"
SOLVING_MODULE = "calibrant.training.solving"
# Training imports these to read, save and report. They do not decide what the weights become.
NOT_COMPUTING = (
    "calibrant.errors",
    "calibrant.messages",
    "calibrant.plugins",
    "calibrant.plugin_faults",
    "calibrant.config.base",
    "calibrant.io",
    "calibrant.machine",
    "calibrant.training.progress",
)
# These lie within those packages, and do decide it.
COMPUTING = ("calibrant.machine.float32", "calibrant.machine.process_group")


class StudyCode(ImportGraph):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._named_files: dict[str, list[Path]] = {}

    def of_stage(self, stage: str, found_by_name: Iterable[str] = ()) -> Code:
        """The code of a stage that does not train, with the modules that it loads by name."""
        if self.is_checkout:
            return self.of_modules([f"stages.{stage}", *found_by_name])
        installed = {f"{INSTALLED}build": build()}
        if not self.own_files:
            return installed
        path = TOP_LEVEL / "stages" / f"{stage}.py"
        script = SourceFile(f"stages.{stage}", path, path.read_bytes())
        library = [module for module in script.imports if module.startswith("calibrant.")]
        return installed | self.of_modules([*library, *found_by_name])

    def of_modules(self, modules: Iterable[str]) -> Code:
        """The digests of the study's files among these modules and all that they import."""
        contents = self._contents(self.closure(modules))
        return {name: text_digest(content) for name, content in contents.items()}

    def of_training(self, modules: list[str]) -> Code:
        """The code that decides a model's weights. `modules` are its model's and its methods'."""
        code = self.of_computation([TRAINING_MODULE, *modules])
        return code if self.is_checkout else code | {f"{INSTALLED}{LOOP}": part_version(LOOP)}

    def of_solving(self, modules: list[str]) -> Code:
        """The same for a solved model, which the training loop has no part in."""
        code = self.of_computation([SOLVING_MODULE, *modules])
        return code if self.is_checkout else code | {f"{INSTALLED}{SOLVING}": part_version(SOLVING)}

    def of_computation(self, modules: list[str]) -> Code:
        """The code that decides what these modules compute, without that which reads or reports."""
        files = self.closure(modules, leave_out=_is_not_computing)
        contents = self._contents(files)
        code = {name: computation_digest(name, content) for name, content in contents.items()}
        for file in files:
            part = file.module.removeprefix("calibrant.").replace(".", "/")
            # Only these are named, so that moving a private module changes no plan.
            is_public = file.module in modules and is_replaceable(f"{part}.py")
            if file.is_installed and (is_public or part in PART_VERSIONS):
                code[f"{INSTALLED}{part}"] = part_version(part)
        return code

    def summary(self, modules: list[str]) -> str:
        """One digest of the code that decides what these modules compute, to key a cache by."""
        return text_digest(repr(sorted(self.of_computation(modules).items())).encode())

    def _contents(self, files: list[SourceFile]) -> dict[str, bytes]:
        """The content of those files that are the study's, and of the data files that they name."""
        contents = {}
        for file in files:
            if file.is_installed:
                continue
            contents[file.path.as_posix()] = file.content
            if file.module not in self._named_files:
                self._named_files[file.module] = self._data_files(file)
            for path in self._named_files[file.module]:
                contents[path.as_posix()] = (self.root / path).read_bytes()
        return dict(sorted(contents.items()))

    def _data_files(self, file: SourceFile) -> list[Path]:
        """The files beside a module of `pipeline` that it names in quotes, such as a template."""
        if file.path.parts[0] != "pipeline":
            return []
        named = []
        for other in (self.root / file.path.parent).glob("[!.]*.*"):
            name = other.name.encode(errors="replace")
            is_quoted = b'"%s"' % name in file.content or b"'%s'" % name in file.content
            if other.suffix != ".py" and is_quoted and other.is_file():
                named.append(file.path.with_name(other.name))
        return named


def _is_not_computing(file: SourceFile) -> bool:
    if file.module == "calibrant":
        return True
    if file.module in COMPUTING:
        return False
    return any(f"{file.module}.".startswith(f"{prefix}.") for prefix in NOT_COMPUTING)
