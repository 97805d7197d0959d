"""Loading params.yaml as a `Study`.

Every section is checked here, also against the others and against the files that it names. So a
mistake shows within seconds, and not after hours of training.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrant.data.plans import ShiftSpec
from calibrant.data.sources.source_files import is_source_file, read_source_file
from calibrant.errors import CalibrantError, SettingError
from calibrant.io.storage.layout import HELD_OUT
from calibrant.io.storage.yaml_file import read_yaml
from calibrant.messages import nearest, nearest_path, summarize_names
from calibrant.metrics.catalogue import metrics_to_judge_by
from calibrant.plugins import study_files
from calibrant.posthoc.calibrators import find_calibrator
from calibrant.study.code import StudyCode
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.checks import check, refuse_unknown
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.defaults import Defaults, defaults
from calibrant.study.settings.imports import Import, resolve_imports
from calibrant.study.settings.published import Published, check_published, unknown_rows
from calibrant.study.settings.runs import Run, resolve_runs
from calibrant.study.settings.schema import (
    Data,
    Evaluate,
    Figures,
    OodSet,
    Sections,
    Select,
    Source,
)
from calibrant.study.settings.shifts import resolve_shift

# How Python shows the bytes of a file's name that it cannot decode.
UNDECODED = re.compile("[\udc80-\udcff]")
MOST_BYTES = 256_000
MOST_MODELS = 10_000  # DVC has a stage for each, and rewrites its record of all after every one.


@dataclass(frozen=True)
class Study:
    code: StudyCode
    defaults: Defaults
    data: Data
    ood: dict[str, OodSet]
    shift: dict[str, ShiftSpec]
    seeds: list[int]
    seeds_by_run: dict[str, list[int]]
    runs: list[Run]
    imports: list[Import]
    modality: str | None  # what its models read
    select: Select
    evaluate: Evaluate
    figures: Figures
    published: Published | None
    display_names: dict[str, str]
    notes: list[str]  # warnings about probable mistakes that do not stop the study
    calibrates_by_features: bool  # whether any calibrator reads them

    def seeds_of(self, run: str) -> list[int]:
        return self.seeds_by_run.get(run, self.seeds)

    @property
    def ood_sets(self) -> list[str]:
        return [*([HELD_OUT] if self.data.held_out_classes else []), *self.ood]


def load_study(root: Path) -> Study:
    with study_files(root):
        return _load_study(root)


def _load_study(root: Path) -> Study:
    sections = _read_sections(root / "params.yaml")
    data = check(Data, sections.data, "data")
    _check_path(root, data, "data")
    # Sorted, because DVC sees no change in the order of keys.
    ood = {name: _ood_source(root, name, sections.ood[name]) for name in sorted(sections.ood)}
    for name, source in ood.items():
        if (source.name, source.path) == (data.name, data.path):
            raise SettingError(f"ood.{name}", "this is the study's own data. Name another set.")
    code = StudyCode(root)
    runs = resolve_runs(code, sections)
    evaluate = check(Evaluate, sections.evaluate or {}, "evaluate")
    held_out = [HELD_OUT] if data.held_out_classes else []
    imports = resolve_imports(code, sections, runs, [*held_out, *ood])
    modality = runs[0].modality if runs else _modality_of(code, sections, imports)
    rows = {defaults().baseline, *(run.row for run in runs), *(each.name for each in imports)}
    for name in evaluate.ensembles:
        if name not in rows:
            raise SettingError("evaluate.ensembles", f"unknown row '{name}'. {nearest(name, rows)}")
    evaluate = _with_possible_ensembles(evaluate, runs)
    _check_calibrators(code, evaluate.calibrators)
    _check_detectors(code, evaluate.detectors, bool(ood or data.held_out_classes))
    shifts = sections.shift or {}
    if shifts and not (runs or any(m.modality for each in imports for m in each.members)):
        raise SettingError("shift", "saved predictions cannot be tried on a shift. Remove it.")
    possible, calibrators = _possible_names(code, sections, runs, evaluate)
    known = {*possible, *calibrators, *sections.ood, *shifts, HELD_OUT}
    refuse_unknown(sections.display_names or {}, known, "display_names")
    _check_display_names(sections.display_names or {})
    figures = sections.published
    published = check_published(figures, [HELD_OUT, *ood]) if figures else None
    shift = {name: _shift(code, name, shifts[name], modality) for name in sorted(shifts)}
    _check_metric(evaluate, [*held_out, *ood], shift)
    return Study(
        code=code,
        defaults=defaults(),
        data=data,
        ood=ood,
        shift=shift,
        seeds=sorted(sections.seeds),
        seeds_by_run=_seeds_by_run(sections, runs),
        display_names=sections.display_names or {},
        runs=runs,
        imports=imports,
        modality=modality,
        select=check(Select, sections.select or {}, "select"),
        evaluate=evaluate,
        figures=check(Figures, sections.figures or {}, "figures"),
        published=published,
        notes=(unknown_rows(published, possible) if published else []) + _unused_keys(runs),
        calibrates_by_features=_any_reads_features(code, evaluate.calibrators),
    )


def _read_sections(file: Path) -> Sections:
    if file.is_file() and file.stat().st_size > MOST_BYTES:
        raise CalibrantError(
            f"{file} has more than {MOST_BYTES:,} bytes, which is the limit. That is room for the "
            f"{MOST_MODELS:,} models, runs times seeds, that a study may have."
        )
    sections = check(Sections, read_yaml(file), "")
    runs = max(1, len(sections.runs))
    if runs * len(sections.seeds) > MOST_MODELS:
        raise SettingError(
            "runs",
            f"{runs:,} runs at {len(sections.seeds):,} seeds are more than the {MOST_MODELS:,} "
            "models that a study may have. List fewer, or split the study.",
        )
    return sections


def _modality_of(code: ImportGraph, sections: Sections, imports: list[Import]) -> str | None:
    """The kind of samples in a study that trains nothing: a checkpoint's, or else `model`'s."""
    for row in imports:
        for member in row.members:
            if member.modality:
                return member.modality
    models, name = Catalogue(code, "models"), str((sections.model or {}).get("name"))
    return models[name].modalities[0] if name in models.names else None


def _with_possible_ensembles(evaluate: Evaluate, runs: list[Run]) -> Evaluate:
    """Refuse an ensemble of a model that is fitted once. Solved models alone get none unasked."""
    if "ensembles" not in evaluate.model_fields_set and runs and all(run.solver for run in runs):
        return evaluate.model_copy(update={"ensembles": []})
    for run in runs:
        if run.row in evaluate.ensembles and not run.is_random:
            problem = f"{run.row} is the same at every seed, so it has no ensemble. Remove it here."
            raise SettingError("evaluate.ensembles", problem)
    return evaluate


def _unused_keys(runs: list[Run]) -> list[str]:
    keys = dict.fromkeys(f"recipe.{key}" for run in runs for key in run.unused_keys)
    if not keys:
        return []
    return [f"A frozen backbone embeds each image once, so its heads ignore {', '.join(keys)}."]


def _seeds_by_run(sections: Sections, runs: list[Run]) -> dict[str, list[int]]:
    """Check `seeds_by_run`, and return the seeds of each run that leaves some seed out.

    A model without randomness has only its first seed.
    """
    given = dict(sections.seeds_by_run or {})
    for run, seeds in given.items():
        if run not in sections.runs:
            problem = f"'{run}' is not in `runs`. Remove it here too. {nearest(run, sections.runs)}"
            raise SettingError("seeds_by_run", problem)
        unknown = sorted(set(seeds) - set(sections.seeds))
        if unknown:
            problem = f"{unknown[0]} is not in `seeds`. Add it there."
            raise SettingError(f"seeds_by_run.{run}", problem)
    for name in (each.name.text for each in runs if not each.is_random):
        given[name] = [min(given.get(name, sections.seeds))]
    return {run: sorted(seeds) for run, seeds in given.items() if {*seeds} != {*sections.seeds}}


def _possible_names(
    code: ImportGraph, sections: Sections, runs: list[Run], evaluate: Evaluate
) -> tuple[set[str], set[str]]:
    """Return the names that rows and calibrators could have, also with other `runs` than these."""
    plain = {"ensemble", *(run.row for run in runs), *(sections.methods or ())}
    plain |= {*(sections.imports or ())} | Catalogue(code, "solved").names
    plain |= Catalogue(code, "methods").names | {f"{row}+ensemble" for row in evaluate.ensembles}
    calibrators = {"ts_test", *Catalogue(code, "posthoc.calibrators").names}
    return plain | {f"{name}+{each}" for name in plain for each in calibrators}, calibrators


def _check_metric(evaluate: Evaluate, ood: list[str], shifts: dict[str, ShiftSpec]) -> None:
    severities = {name: shift.severities for name, shift in shifts.items()}
    known = metrics_to_judge_by(ood, severities, has_sets=evaluate.sets is not None)
    name = evaluate.metric
    if name is None or name in known:
        return
    problem = f"'{name}' is no metric of this study on which one model can be better than another."
    if name.startswith("ood.") and not ood:
        problem = f"'{name}' needs an OOD set. Add one to `ood`, or hold out classes."
    in_full = [each for each in known if each.endswith(f".{name}")]
    advice = f"Write one of {summarize_names(in_full)}." if in_full else nearest(name, known)
    raise SettingError("evaluate.metric", f"{problem} {advice}")


def _check_display_names(names: dict[str, str]) -> None:
    first_key: dict[str, str] = {}
    for key, name in names.items():
        if first_key.setdefault(name, key) != key:
            problem = f"{first_key[name]} has that name too, so the two could not be told apart."
            raise SettingError(f"display_names.{key}", problem)


def _check_detectors(code: ImportGraph, names: list[str], has_ood: bool) -> None:
    known = Catalogue(code, "posthoc.detectors").names
    for name in names:
        if name not in known:
            problem = f"unknown detector '{name}'. {nearest(name, known)}"
            raise SettingError("evaluate.detectors", problem)
    if names and not has_ood:
        problem = "there is no OOD set to try them on. Add one to `ood`, or hold out classes."
        raise SettingError("evaluate.detectors", problem)


def _check_calibrators(code: ImportGraph, names: list[str]) -> None:
    known = Catalogue(code, "posthoc.calibrators").names
    for name in names:
        problem = None
        if name not in known:
            problem = f"unknown calibrator '{name}'. {nearest(name, known)}"
        elif name in ("ensemble", "ts_test") or not re.fullmatch(r"[a-z0-9_]+", name):
            problem = (
                f"+{name} cannot end a row's name. Rename its file, in lower-case letters, digits "
                "and '_'."
            )
        if problem:
            raise SettingError("evaluate.calibrators", problem)


def _any_reads_features(code: ImportGraph, calibrators: list[str]) -> bool:
    code.libraries([f"calibrant.posthoc.calibrators.{name}" for name in calibrators])
    return any(find_calibrator(name).reads_features for name in calibrators)


def _ood_source(root: Path, name: str, values: Any) -> OodSet:
    key = f"ood.{name}"
    if name == HELD_OUT:
        raise SettingError(key, "this name is kept for data.held_out_classes. Choose another.")
    check(Source, {"name": name, "path": "."}, key, {"name": key})
    if not isinstance(values, dict):
        raise SettingError(key, f"write it as `{name}: {{path: {values or 'PATH'}}}`.")
    source = check(OodSet, {"name": name, **values}, key)
    _check_path(root, source, key)
    return source


def _shift(code: ImportGraph, name: str, values: Any, modality: str | None) -> ShiftSpec:
    key = f"shift.{name}"
    path = values.get("path") if isinstance(values, dict) else None
    source = check(Source, {"name": name, "path": path or "."}, key, {"name": key})
    if path:
        _check_path(code.root, source, key)
    return resolve_shift(code, values, key, modality)


def _check_path(root: Path, source: Source, key: str) -> None:
    path = root / source.path
    if source.path.startswith("~"):
        raise SettingError(
            f"{key}.path",
            f"DVC does not expand '~'. Did you mean '{Path(source.path).expanduser()}'?",
        )
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists can raise)
        raise SettingError(
            f"{key}.path", f"'{source.path}' does not exist. {nearest_path(root, source.path)}"
        )
    if (root / "data").resolve().is_relative_to(path.resolve()):
        raise SettingError(
            f"{key}.path",
            f"'{source.path}' holds the study's own outputs. Name the data set's own folder.",
        )
    if unreadable := next(_names_not_in_utf8(path), None):
        raise SettingError(
            f"{key}.path", f"the name of {unreadable!a} is not UTF-8, which DVC needs. Rename it."
        )
    described = read_source_file(path).name if is_source_file(path) else source.name
    if described != source.name:
        own_file = f"data/sources/{source.name}.yaml"
        fix = f"Set {key}.name to '{described}'"
        if (root / own_file).is_file():
            fix = f"Set {key}.path to '{own_file}'"
        raise SettingError(
            f"{key}.name", f"is '{source.name}', but {source.path} describes {described}. {fix}."
        )


def _names_not_in_utf8(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        yield from (f"{parent}/{name}" for name in folders + files if UNDECODED.search(name))
