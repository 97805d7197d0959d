"""Turns the file arguments of `calibrant audit` into models whose classes and samples line up."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from calibrant.analysis.audit.alignment import in_the_order_of, with_common_classes
from calibrant.analysis.audit.comparing import Audit
from calibrant.analysis.audit.judging import AuditedModel, Options
from calibrant.errors import CalibrantError
from calibrant.io.predictions.prediction_file import PredictionFile, read_prediction_file

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
OOD = re.compile(rf"(?:({NAME.pattern}):)?([A-Za-z0-9][\w-]{{0,63}})=(.+)", re.ASCII | re.DOTALL)
Files = dict[str, list[Path]]  # each model's files, one for each seed


def read_audit(
    test: tuple[list[str], Path | None],
    validation: tuple[list[str], Path | None],
    ood: list[str],
    options: Options,
) -> Audit:
    """`test` and `validation` each have the arguments for predictions, and a file of labels."""
    test_arguments, test_labels = test
    validation_arguments, validation_labels = validation
    if validation_labels and not validation_arguments:
        raise CalibrantError("--validation-labels needs --validation FILE.")
    test_files = _named(test_arguments, "model" if len(test_arguments) == 1 else None)
    # The other options need not name the model if there is only one.
    only_model = next(iter(test_files)) if len(test_files) == 1 else ""
    validation_files = _named(validation_arguments, only_model)
    ood_files = _ood_files(ood, only_model)
    _require_partners(test_files, validation_files, "--validation NAME")
    for set_name, files in ood_files.items():
        _require_partners(test_files, files, f"--ood NAME:{set_name}")

    def paths(files: Files) -> list[Path]:
        return [path for name in test_files for path in files.get(name, ())]

    are_several = len(paths(test_files)) > 1
    tests = [
        read_prediction_file(
            path, test_labels, options.kind, "--labels", options.columns, is_optional=are_several
        )
        for path in paths(test_files)
    ]
    ood_sets = {
        set_name: _read_alike(tests, paths(files), None, None, options)
        for set_name, files in ood_files.items()
    }
    validations = _read_alike(
        tests, paths(validation_files), validation_labels, "--validation-labels", options
    )
    notes = []
    if are_several:
        if len({(type(each.content), each.has_flags_only) for each in tests}) > 1:
            notes.append("Some files have the top label only, so all are judged on theirs alone.")
        tests = _lined_up(tests)
        ood_sets = {set_name: _lined_up(files) for set_name, files in ood_sets.items()}
    names = [name for name, seeds in test_files.items() for _ in seeds]
    models: dict[str, list[AuditedModel]] = {name: [] for name in test_files}
    for at, name in enumerate(names):
        own_validation = validations[at] if validations else None
        own_ood = {set_name: files[at] for set_name, files in ood_sets.items()}
        models[name].append(AuditedModel(tests[at], own_validation, own_ood, options))
    return Audit(models, notes)


def _read_alike(
    tests: list[PredictionFile],
    paths: list[Path],
    labels: Path | None,
    option: str | None,
    options: Options,
) -> list[PredictionFile]:
    """Read each path by the columns of the same model's test file, where it has those."""
    files = []
    for path, test in zip(paths, tests, strict=False):
        # A column's position may mean something else in another file.
        columns = options.columns if test.columns.is_by_position else test.columns
        file = read_prediction_file(path, labels, options.kind, option, columns, is_optional=True)
        if file.labels_are_positions and not options.columns.scores:
            # Its labels count its own columns, which may be in another order than the test file's.
            own = replace(columns, scores=None)
            file = read_prediction_file(path, labels, options.kind, option, own, is_optional=True)
        files.append(file)
    return files


def _lined_up(files: list[PredictionFile]) -> list[PredictionFile]:
    first, *others = with_common_classes(files)
    return [first, *(in_the_order_of(first, each) for each in others)]


def _named(arguments: list[str], default: str | None) -> Files:
    """Parse FILE and NAME=FILE. A bare file is named `default`, or after itself if that is None."""
    files, unnamed = defaultdict(list), set()
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if os.path.exists(argument) or not equals or "/" in name:  # noqa: PTH110 (Path's can raise)
            stem = re.sub(r"[^A-Za-z0-9.-]+", "_", Path(argument).stem).strip("_.-")[:64] or "model"
            name, path = stem if default is None else default, argument
            if default is None and name in unnamed:
                raise CalibrantError(
                    f"two files are called {name}. Name each, as in best={argument}."
                )
            unnamed.add(name)
        elif not NAME.fullmatch(name) or not path:
            raise CalibrantError(
                f"'{argument}' is no file, and not NAME=FILE with a name in letters, digits, '_', "
                "'.' and '-'."
            )
        files[name].append(Path(path).expanduser())
    for name, paths in files.items():
        if name and len({path.resolve() for path in paths}) < len(paths):
            raise CalibrantError(f"{name} has one file twice. A repeated name is another seed.")
    return dict(files)


def _ood_files(arguments: list[str], only_model: str) -> dict[str, Files]:
    """Parse SET=FILE and NAME:SET=FILE into each set's files."""
    sets: dict[str, Files] = defaultdict(dict)
    for argument in arguments:
        match = OOD.fullmatch(argument)
        if not match:
            raise CalibrantError(
                "--ood takes SET=FILE, with a name for the set in letters, digits, '_' and '-', as "
                f"in svhn=svhn.npz. '{argument}' is not that."
            )
        model, set_name, path = match.groups()
        sets[set_name].setdefault(model or only_model, []).append(Path(path).expanduser())
    return sets


def _require_partners(tests: Files, others: Files, option: str) -> None:
    if not others:
        return
    for name in tests | others:
        wanted, given = len(tests.get(name, ())), len(others.get(name, ()))
        if wanted != given:
            raise CalibrantError(
                f"{option}=FILE must be given once for each audited file, in the same order. "
                + (f"{name} has {wanted}, and this option {given}." if name else "One has no NAME.")
            )
