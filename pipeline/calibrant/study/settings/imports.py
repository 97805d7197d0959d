"""`imports`: rows that train nothing, from a checkpoint or from saved predictions."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from calibrant.config.base import BaseSettings
from calibrant.messages import nearest, nearest_path
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.checks import SettingError, check, refuse_unknown
from calibrant.study.settings.composition import Layered
from calibrant.study.settings.declarations import Catalogue
from calibrant.study.settings.defaults import defaults
from calibrant.study.settings.model_spec import resolve_model
from calibrant.study.settings.runs import Run
from calibrant.study.settings.schema import Distinct, PathText, Sections

WHOLE_MODEL, PART = "_saved_whole", "_imported"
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


class Saved(Entry):
    validation: PathText
    test: PathText
    ood: dict[str, PathText] = Field(default={})
    kind: Literal["logits", "probabilities"] | None = None
    label_column: PathText | None = None
    score_columns: PathText | None = None


@dataclass(frozen=True)
class Member:
    """One model. `files` are its own, and `modules` those that are loaded by name for it."""

    plan: dict[str, Any]
    files: list[str]
    modules: list[str]
    modality: str | None = None


@dataclass(frozen=True)
class Import:
    """Its `members` are its seeds."""

    name: str
    baseline: str
    members: list[Member]


def resolve_imports(
    code: ImportGraph, sections: Sections, runs: list[Run], ood: list[str]
) -> list[Import]:
    given, found = sections.imports or {}, []
    taken = {"ensemble", *(run.name.method for run in runs)}
    rows = [*(run.row for run in runs), *sorted(given)]
    # The first in the file would be plainer, but DVC sees no change in the order of keys.
    usual = defaults().baseline if runs or defaults().baseline in given else min(given, default="")
    for name in sorted(given):
        key = f"imports.{name}"
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name):
            raise SettingError(key, "a name has lower-case letters, digits, '_' and '-' only.")
        if name in taken:
            raise SettingError(key, "another row has this name. Rename the import.")
        members = [_member(code, sections, each, key, ood) for each in _entries(given[name], key)]
        kinds = {(*sorted(m.plan.get("ood", ())), "checkpoint" in m.plan) for m in members}
        if len(kinds) > 1:
            raise SettingError(key, "its seeds must be of one kind, and have the same OOD sets.")
        declared = [each.plan.pop("baseline") for each in members]
        for unknown in filter(None, {*declared} - {*rows}):
            problem = f"unknown row '{unknown}'. {nearest(unknown, rows)}"
            raise SettingError(f"{key}.baseline", problem)
        found.append(Import(name, next(filter(None, declared), usual), members))
    return found


def _entries(values: Any, key: str) -> list[Any]:
    """A list of seeds, whether the whole entry is listed or its files are."""
    if not isinstance(values, dict):
        if not (values and isinstance(values, list)):
            raise SettingError(key, "write {checkpoint: FILE} or {validation: FILE, test: FILE}.")
        return values
    ood = values["ood"] if isinstance(values.get("ood"), dict) else {}
    files = {k: values[k] for k in ("checkpoint", "validation", "test") if k in values}
    counts = {len(v) if isinstance(v, list) else None for v in (*files.values(), *ood.values())}
    if len(counts) > 1 or 0 in counts:
        raise SettingError(key, "list as many files of each set, one for each seed.")
    return [
        values
        | {k: listed[at] for k, listed in files.items()}
        | ({"ood": {k: listed[at] for k, listed in ood.items()}} if ood else {})
        for at in range(next(iter(counts), None) or 0)
    ] or [values]


def _member(code: ImportGraph, sections: Sections, values: Any, key: str, ood: list[str]) -> Member:
    if isinstance(values, dict):
        refuse_unknown(values, {*Checkpoint.model_fields, *Saved.model_fields}, key)
    if isinstance(values, dict) and {"validation", "test"} & values.keys():
        saved = check(Saved, values, key)
        refuse_unknown(saved.ood, ood, f"{key}.ood")
        files = {"validation": saved.validation, "test": saved.test}
        files |= {f"ood.{name}": file for name, file in saved.ood.items()}
        paths = {_existing(code.root, file, f"{key}.{at}") for at, file in files.items()}
        if len(paths) < len(files):
            raise SettingError(key, "one file is named for two sets. Each needs its own samples.")
        return Member(saved.model_dump(), list(files.values()), [])
    entry = check(Checkpoint, values, key)
    path = _existing(code.root, entry.checkpoint, f"{key}.checkpoint")
    if (entry.mean is None) != (entry.std is None) or len(entry.mean or ()) != len(entry.std or ()):
        raise SettingError(key, "give `mean` and `std` together, with as many numbers each.")
    if path.is_dir():
        spec, modality = _saved_whole(path, entry, key)
        own = [f"{entry.checkpoint}/{f.name}" for f in sorted(path.glob("[!.]*")) if f.is_file()]
    else:
        spec, modality = _architecture(code, sections, entry, key)
        own = [entry.checkpoint]
    modules = [f"models.{spec['name']}", f"batches.{modality}", f"methods.{PART}"]
    plan = entry.model_dump() | {"model": spec, "modality": modality}
    plan["parts"] = [{"name": PART, "settings": {}}]
    return Member(plan, own, [f"calibrant.{each}" for each in modules], modality)


def _existing(root: Path, path: str, key: str) -> Path:
    if not (root / path).exists():
        raise SettingError(key, f"'{path}' does not exist. {nearest_path(root, path)}")
    if (found := (root / path).resolve()).is_relative_to((root / "out").resolve()):
        raise SettingError(key, f"'{path}' is this study's own output. Name a copy of it.")
    return found


def _saved_whole(folder: Path, entry: Checkpoint, key: str) -> tuple[dict[str, Any], str]:
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        raise SettingError(
            f"{key}.checkpoint",
            f"'{entry.checkpoint}' has no readable config.json. Name a folder that timm or "
            "transformers saved, or a file of weights.",
        ) from None
    for unused in (name for name in ("model", "entry") if getattr(entry, name)):
        raise SettingError(f"{key}.{unused}", "a folder describes its own model. Remove this key.")
    modality = "text" if "vocab_size" in config else "image"
    settings = entry.model_dump(include={"image_size", "max_tokens"})
    settings |= {"pretrained": entry.checkpoint, "modality": modality}
    return {"name": WHOLE_MODEL, "settings": settings}, modality


def _architecture(
    code: ImportGraph, sections: Sections, entry: Checkpoint, key: str
) -> tuple[dict[str, Any], str]:
    if not (given := entry.model or sections.model):
        raise SettingError(f"{key}.model", "a file of weights needs this key, to say what it is.")
    model = Layered.at(f"{key}.model" if entry.model else "model", given)
    for theirs in {"weights", "frozen"} & {*(entry.model or ())}:
        raise SettingError(f"{key}.model.{theirs}", "the checkpoint has the weights. Remove this.")
    model = model.only(given.keys() - {"weights", "frozen"})
    sizes = entry.model_dump(include={"image_size", "max_tokens"}, exclude_none=True)
    models = Catalogue(code, "models")
    spec = resolve_model(code.root, models, model | Layered.at(key, sizes), f"{key}.model")
    if (modality := models[spec["name"]].modalities[0]) == "point":
        raise SettingError(
            key, "a checkpoint is imported for images or texts. For a table, save its predictions."
        )
    return spec, modality
