"""Checking the section `imports`, which lists rows that the study does not train.

Such a row comes from checkpoints or from saved predictions, and has one model for each seed.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from calibrant.config.base import BaseSettings
from calibrant.errors import SettingError
from calibrant.io.storage.import_plans import IMPORTED_PART, CheckpointEntry, SavedEntry
from calibrant.io.storage.prediction_form import ReadingKeys
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.messages import nearest, nearest_path
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.checks import check, refuse_unknown
from calibrant.study.settings.composition import Layered
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.defaults import defaults
from calibrant.study.settings.model_spec import resolve_model
from calibrant.study.settings.runs import Run
from calibrant.study.settings.schema import Distinct, PathText, Sections

FOLDER_MODEL = "_saved_whole"  # the file in `models` that loads a folder of timm or transformers
SIZE_KEYS = {"image_size", "max_tokens"}
AS_A_LIST = BeforeValidator(lambda given: given if isinstance(given, list) else [given])


class Entry(BaseSettings):
    baseline: str | None = None
    classes: Annotated[list[str | int], Field(min_length=2), Distinct] | None = None


class Checkpoint(Entry):
    checkpoint: PathText
    model: dict[str, Any] | None = None
    entry: PathText | None = None
    mean: Annotated[list[float], AS_A_LIST, Field(min_length=1, max_length=3)] | None = None
    std: Annotated[list[PositiveFloat], AS_A_LIST, Field(min_length=1, max_length=3)] | None = None
    image_size: PositiveInt | None = None
    max_tokens: Annotated[int, Field(ge=3)] | None = None
    allow_chance: bool = False
    temperature: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    match_by_order: bool = False
    ignore_tensors: Annotated[list[PathText], AS_A_LIST] = Field(default=[])


class Saved(Entry):
    validation: PathText
    test: PathText
    ood: dict[str, PathText] = Field(default={})
    kind: Literal["logits", "probabilities"] | None = None
    label_column: PathText | None = None
    score_columns: PathText | None = None


@dataclass(frozen=True)
class Member:
    """One imported model."""

    entry: CheckpointEntry | SavedEntry
    baseline: str | None
    files: list[str]  # its checkpoint or its predictions
    modules: list[str]  # those that are loaded by name for it

    @property
    def modality(self) -> str | None:
        """What a checkpoint reads. Saved predictions read nothing."""
        return self.entry.modality if isinstance(self.entry, CheckpointEntry) else None


@dataclass(frozen=True)
class Import:
    """One imported row. It has a member for each seed."""

    name: str
    baseline: str
    members: list[Member]


def resolve_imports(
    code: ImportGraph, sections: Sections, runs: list[Run], ood: list[str]
) -> list[Import]:
    given = sections.imports or {}
    taken = {"ensemble", *(run.name.method for run in runs)}
    rows = [*(run.row for run in runs), *sorted(given)]
    default_baseline = defaults().baseline
    if given and not runs and default_baseline not in given:
        # The first in the file would be plainer, but DVC sees no change in the order of keys.
        default_baseline = min(given)
    imports = []
    for name in sorted(given):
        key = f"imports.{name}"
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):
            raise SettingError(key, "a name has lower-case letters, digits, '_' and '-' only.")
        if name in taken:
            raise SettingError(key, "another row has this name. Rename the import.")
        members = [_member(code, sections, each, key, ood) for each in _by_seed(given[name], key)]
        if not all(_are_alike(members[0], other) for other in members):
            raise SettingError(key, "its seeds must be of one kind, and have the same OOD sets.")
        baselines = [member.baseline for member in members if member.baseline]
        for baseline in baselines:
            if baseline not in rows:
                problem = f"unknown row '{baseline}'. {nearest(baseline, rows)}"
                raise SettingError(f"{key}.baseline", problem)
        imports.append(Import(name, baselines[0] if baselines else default_baseline, members))
    return imports


def _are_alike(first: Member, second: Member) -> bool:
    if isinstance(first.entry, SavedEntry) and isinstance(second.entry, SavedEntry):
        return first.entry.ood.keys() == second.entry.ood.keys()
    return type(first.entry) is type(second.entry)


def _by_seed(values: Any, key: str) -> list[Any]:
    """Return an entry for each seed. A user may list entries, or list the files in one entry."""
    if isinstance(values, list) and values:
        return values
    if not isinstance(values, dict):
        raise SettingError(key, "write {checkpoint: FILE} or {validation: FILE, test: FILE}.")
    ood = values["ood"] if isinstance(values.get("ood"), dict) else {}
    files = {name: values[name] for name in ("checkpoint", "validation", "test") if name in values}
    named = [*files.values(), *ood.values()]
    if not any(isinstance(each, list) for each in named):
        return [values]
    counts = {len(each) if isinstance(each, list) else 0 for each in named}
    if len(counts) > 1 or 0 in counts:
        raise SettingError(key, "list as many files of each set, one for each seed.")
    entries = []
    for seed in range(counts.pop()):
        entry = values | {name: listed[seed] for name, listed in files.items()}
        if ood:
            entry["ood"] = {name: listed[seed] for name, listed in ood.items()}
        entries.append(entry)
    return entries


def _member(code: ImportGraph, sections: Sections, values: Any, key: str, ood: list[str]) -> Member:
    if isinstance(values, dict):
        refuse_unknown(values, {*Checkpoint.model_fields, *Saved.model_fields}, key)
        if "validation" in values or "test" in values:
            return _saved_member(code.root, check(Saved, values, key), key, ood)
    return _checkpoint_member(code, sections, check(Checkpoint, values, key), key)


def _saved_member(root: Path, saved: Saved, key: str, ood: list[str]) -> Member:
    refuse_unknown(saved.ood, ood, f"{key}.ood")
    files = {"validation": saved.validation, "test": saved.test}
    files |= {f"ood.{name}": file for name, file in saved.ood.items()}
    paths = {_existing(root, file, f"{key}.{name}") for name, file in files.items()}
    if len(paths) < len(files):
        raise SettingError(key, "one file is named for two sets. Each needs its own samples.")
    reading = ReadingKeys(
        saved.kind, saved.label_column, saved.score_columns, classes=saved.classes
    )
    entry = SavedEntry(saved.validation, saved.test, saved.ood, reading)
    return Member(entry, saved.baseline, list(files.values()), modules=[])


def _checkpoint_member(
    code: ImportGraph, sections: Sections, given: Checkpoint, key: str
) -> Member:
    path = _existing(code.root, given.checkpoint, f"{key}.checkpoint")
    if len(given.mean or ()) != len(given.std or ()):
        raise SettingError(key, "give `mean` and `std` together, with as many numbers each.")
    if path.is_dir():
        model, modality = _model_of_folder(path, given, key)
        names = [file.name for file in sorted(path.glob("[!.]*")) if file.is_file()]
        files = [f"{given.checkpoint}/{name}" for name in names]
    else:
        model, modality = _declared_model(code, sections, given, key)
        files = [given.checkpoint]
    entry = CheckpointEntry(
        path=given.checkpoint,
        model=model,
        modality=modality,
        weights_key=given.entry,
        classes=given.classes,
        mean=given.mean,
        std=given.std,
        allow_chance=given.allow_chance,
        temperature=given.temperature,
        match_by_order=given.match_by_order,
        ignore_tensors=given.ignore_tensors,
    )
    modules = [f"models.{model.name}", f"batches.{modality}", f"methods.{IMPORTED_PART}"]
    return Member(entry, given.baseline, files, [f"calibrant.{each}" for each in modules])


def _existing(root: Path, path: str, key: str) -> Path:
    if not (root / path).exists():
        raise SettingError(key, f"'{path}' does not exist. {nearest_path(root, path)}")
    found = (root / path).resolve()
    if found.is_relative_to((root / "out").resolve()):
        raise SettingError(key, f"'{path}' is this study's own output. Name a copy of it.")
    return found


def _model_of_folder(folder: Path, entry: Checkpoint, key: str) -> tuple[ModelSpec, str]:
    """Return the model that a folder describes in its config.json, and the modality it reads."""
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        raise SettingError(
            f"{key}.checkpoint",
            f"'{entry.checkpoint}' has no readable config.json. Name a folder that timm or "
            "transformers saved, or a file of weights.",
        ) from None
    for unused in ("model", "entry", "match_by_order"):
        if getattr(entry, unused):
            problem = "a folder describes its own model. Remove this key."
            raise SettingError(f"{key}.{unused}", problem)
    modality = "text" if "vocab_size" in config else "image"
    settings = entry.model_dump(include=SIZE_KEYS)
    settings |= {"pretrained": entry.checkpoint, "modality": modality}
    return ModelSpec(FOLDER_MODEL, settings), modality


def _declared_model(
    code: ImportGraph, sections: Sections, entry: Checkpoint, key: str
) -> tuple[ModelSpec, str]:
    """Return the model that params.yaml names for a file of weights, and the modality it reads."""
    given = entry.model or sections.model
    if not given:
        raise SettingError(f"{key}.model", "a file of weights needs this key, to say what it is.")
    model = Layered.at(f"{key}.model" if entry.model else "model", given)
    for name in ("weights", "frozen"):
        if entry.model and name in entry.model:
            raise SettingError(
                f"{key}.model.{name}", "the checkpoint has the weights. Remove this."
            )
    model = model.only(given.keys() - {"weights", "frozen"})
    sizes = entry.model_dump(include=SIZE_KEYS, exclude_none=True)
    models = Catalogue(code, "models")
    spec = resolve_model(code.root, models, model | Layered.at(key, sizes), f"{key}.model")
    modality = models[spec.name].modalities[0]
    if modality == "point":
        raise SettingError(
            key, "a checkpoint is imported for images or texts. For a table, save its predictions."
        )
    return spec, modality
