"""From the files that `calibrant audit` is given to its models."""

import os
import re
from collections import defaultdict
from pathlib import Path

from calibrant.audit.alignment import in_the_order_of, with_common_classes
from calibrant.audit.comparing import Audit
from calibrant.audit.judging import AuditedModel, Options
from calibrant.audit.prediction_file import PredictionFile, read_prediction_file
from calibrant.errors import CalibrantError
from calibrant.metrics.scored_set import TopLabels

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
OOD = re.compile(rf"(?:({NAME.pattern}):)?([A-Za-z0-9][\w-]{{0,63}})=(.+)", re.ASCII | re.DOTALL)
Files = dict[str, list[Path]]  # each name's, a seed after another


def read_audit(
    test: tuple[list[str], Path | None],
    validation: tuple[list[str], Path | None],
    ood: list[str],
    options: Options,
) -> Audit:
    """`test` and `validation` each have the arguments for predictions, and a file of labels."""
    if validation[1] and not validation[0]:
        raise CalibrantError("--validation-labels needs --validation FILE.")
    tests = _named(test[0], "model" if len(test[0]) == 1 else None)
    only = next(iter(tests)) if len(tests) == 1 else None
    held_out = _named(validation[0], only or "")
    outside = _ood_files(ood, only)
    for option, files in {
        "--validation NAME": held_out,
        **{f"--ood NAME:{k}": v for k, v in outside.items()},
    }.items():
        _require_partners(tests, files, option)

    def paths(files: Files) -> list[Path]:
        return [path for name in tests for path in files.get(name, ())]

    several = len(paths(tests)) > 1
    audited = [
        read_prediction_file(path, test[1], options.kind, "--labels", options.columns, several)
        for path in paths(tests)
    ]

    def alike(files: Files, labels: Path | None, option: str | None) -> list[PredictionFile]:
        """By the columns of the same model's audited file, where they have those."""
        # A column's position may mean something else there.
        named = (options.columns if "'column " in f.columns.flags else f.columns for f in audited)
        return [
            read_prediction_file(path, labels, options.kind, option, columns, True)
            for path, columns in zip(paths(files), named, strict=False)
        ]

    sets = [audited, *(alike(each, None, None) for each in outside.values())]
    fitting, notes = alike(held_out, validation[1], "--validation-labels"), []
    if (count := len(sets[0])) > 1:
        if len({isinstance(each.content, TopLabels) for each in sets[0]}) > 1:
            notes.append("Some files have the top label only, so all are judged on theirs alone.")
        sets = [_lined_up(files) for files in sets]
    models = (
        AuditedModel(
            files[0],
            fitting[at] if fitting else None,
            dict(zip(outside, files[1:], strict=True)),
            options,
        )
        for at, files in zip(range(count), zip(*sets, strict=True), strict=True)
    )
    return Audit({name: [next(models) for _ in paths] for name, paths in tests.items()}, notes)


def _lined_up(files: list[PredictionFile]) -> list[PredictionFile]:
    first, *others = with_common_classes(files)
    return [first, *(in_the_order_of(first, each) for each in others)]


def _named(arguments: list[str], default: str | None) -> Files:
    """A file without a name takes `default`, or if that is None, its own."""
    files, unnamed = defaultdict(list), set()
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if os.path.exists(argument) or not equals or "/" in name:  # noqa: PTH110 (Path's can raise)
            stem = re.sub(r"[^A-Za-z0-9.-]+", "_", Path(argument).stem).strip("_.-")[:64]
            name, path = (stem or "model") if default is None else default, argument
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


def _ood_files(options: list[str], only: str | None) -> dict[str, Files]:
    sets: dict[str, Files] = defaultdict(dict)
    for option in options:
        if not (match := OOD.fullmatch(option)):
            raise CalibrantError(
                "--ood takes SET=FILE, with a name for the set in letters, digits, '_' and '-', as "
                f"in svhn=svhn.npz. '{option}' is not that."
            )
        sets[match[2]].setdefault(match[1] or only or "", []).append(Path(match[3]).expanduser())
    return sets


def _require_partners(tests: Files, others: Files, option: str) -> None:
    for name in tests | others if others else ():
        wanted, given = (len(each.get(name, ())) for each in (tests, others))
        if wanted != given:
            raise CalibrantError(
                f"{option}=FILE must be given once for each audited file, in the same order. "
                + (f"{name} has {wanted}, and this option {given}." if name else "One has no NAME.")
            )
