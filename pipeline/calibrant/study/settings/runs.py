"""Resolving each entry of `runs` into all the settings that its models train and predict with.

A run starts from the sections `model` and `recipe`. Its method's entry under `methods` overrides
those, and the run's name overrides that. Every combination is checked here, before any training.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from pydantic import create_model

from calibrant.config.base import BaseSettings
from calibrant.config.recipe import Recipe
from calibrant.errors import SettingError
from calibrant.io.storage.training_plan import ModelSpec, PartSpec
from calibrant.messages import nearest
from calibrant.study.import_graph import ImportGraph
from calibrant.study.settings.checks import check
from calibrant.study.settings.composition import Composer, Composition, Layered, PartUse
from calibrant.study.settings.declarations import SOLVED, Catalogue
from calibrant.study.settings.defaults import defaults
from calibrant.study.settings.frozen import (
    HEAD_MODULES,
    HEAD_START_MODULES,
    SOLVED_HEAD_MODULE,
    require_a_head_to_train,
)
from calibrant.study.settings.model_spec import resolve_model
from calibrant.study.settings.run_names import RunName, parse_run_name
from calibrant.study.settings.schema import Entry, Sections
from calibrant.study.settings.solved import require_numbers, solver_of

IMAGE_KEYS = ("crop_padding", "crop_scale", "flip", "mixup", "cutmix", "randaugment")


@dataclass(frozen=True)
class Run:
    """One entry of `runs`, with every setting resolved."""

    name: RunName
    coefficient: float | None  # the name's, or else the method's default
    row: str
    baseline: str
    model: ModelSpec
    modality: str
    recipe: dict[str, Any]
    parts: list[PartSpec]
    predict_settings: dict[str, dict[str, Any]]
    # What training and prediction load by name: the model, its source of batches, then the rest.
    modules: list[str]
    solver: PartSpec | None = None  # if the model is solved. It then has no parts and no recipe
    is_random: bool = True  # if not, it is fitted at one seed only
    unused_keys: tuple[str, ...] = ()  # the augmentations of `recipe`, if the backbone is frozen

    @property
    def needs_torch(self) -> bool:
        return self.solver is None or self.model.frozen


def resolve_runs(code: ImportGraph, sections: Sections) -> list[Run]:
    if not sections.runs:
        if not sections.imports:
            raise SettingError("runs", "needs at least one entry, unless there are `imports`.")
        return []
    resolver = _Resolver(code, sections)
    keys = [f"runs[{index}]" for index in range(len(sections.runs))]
    names = [parse_run_name(text, key) for text, key in zip(sections.runs, keys, strict=True)]
    resolver.check_entries(names)
    rows: dict[tuple[Any, ...], str] = {}
    seen: dict[tuple[Any, ...], str] = {}
    runs = []
    for name, key in zip(names, keys, strict=True):
        # Runs that spell the same overrides differently share the first one's row.
        row = rows.setdefault(name.row_identity, name.row)
        runs.append(resolver.resolve(name, key, row))
        identity = (name.row_identity, runs[-1].coefficient)
        if identity in seen:
            raise SettingError(
                key, f"'{name.text}' is a duplicate of {seen[identity]}. Remove one."
            )
        seen[identity] = f"{key}, '{name.text}'"
    return _with_baselines(runs, {*(sections.imports or ())})


def _with_baselines(runs: list[Run], imports: set[str]) -> list[Run]:
    """In a study without the usual baseline, solved models are compared with the first row."""
    usual = defaults().baseline
    if usual in imports or any(run.name.method == usual for run in runs):
        return runs
    return [
        replace(run, baseline=runs[0].row) if run.solver and run.baseline == usual else run
        for run in runs
    ]


class _Resolver:
    def __init__(self, code: ImportGraph, sections: Sections) -> None:
        self._root = code.root
        self._models = Catalogue(code, "models")
        self._methods = Catalogue(code, "methods")
        self._composer = Composer(sections.methods or {}, self._methods, Catalogue(code, "solved"))
        self._sections = sections
        self._base_model = Layered.at("model", sections.model or {})
        self._base_recipe = Layered.at("recipe", sections.recipe or {})
        self._imports = set(sections.imports or ())
        # The two sections must be right by themselves, whatever the runs override.
        if sections.model is not None:
            self._model([])
        if sections.recipe is not None:
            self._recipe(Layered())

    def check_entries(self, runs: list[RunName]) -> None:
        """Entries that no run uses are checked too: a mistake should not wait for a later edit."""
        baselines = self._composer.names | {run.row for run in runs} | self._imports
        for name, entry in self._composer.entries.items():
            key = f"methods.{name}"
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise SettingError(key, "a name has lower-case letters, digits and '_' only.")
            composition = self._composer.compose(RunName(name, name, None, {}), key)
            if solver_of(composition, key):
                self._backbone(composition)
            else:
                self._model(composition.model)
                self._recipe(composition.recipe)
            for part in composition.parts:
                _check_without_coefficient(part, key)
            if entry.baseline not in baselines:
                problem = f"unknown row '{entry.baseline}'. {nearest(entry.baseline, baselines)}"
                raise SettingError(f"{key}.baseline", problem)

    def resolve(self, name: RunName, key: str, row: str) -> Run:
        if name.method == "ensemble":
            raise SettingError(
                key, "'ensemble' is the row that evaluate.ensembles makes. Rename the method."
            )
        composition = self._composer.compose(name, key)
        _require_coefficients(composition, name, key)
        coefficient = name.coefficient
        if coefficient is None:
            coefficient = composition.default_coefficient
        baseline = self._composer.entries.get(name.method, Entry()).baseline
        model, modality = ModelSpec(name.method), "point"
        run = Run(name, coefficient, row, baseline, model, modality, {}, [], {}, [])
        if solver := solver_of(composition, key):
            return self._solved(run, solver, self._backbone(composition), key)
        return self._trained(run, composition, key)

    def _trained(self, run: Run, composition: Composition, key: str) -> Run:
        model = self._model(composition.model)
        modality = self._models[model.name].modalities[0]
        recipe = self._recipe(composition.recipe)
        settings = {part.file.name: _part_settings(part, key) for part in composition.parts}
        modules = self._modules_of(model) + [f"{self._methods.package}.{part}" for part in settings]
        unused: list[str] = []
        if model.frozen:
            # The section `recipe` may be meant for a network. A run's own keys are meant for it.
            unused = [each for each in IMAGE_KEYS if recipe[each]]
            own = [
                composition.recipe.origins[each]
                for each in unused
                if each in composition.recipe.values
            ]
            require_a_head_to_train(composition, own, run.name.method, key)
            recipe |= {each: Recipe.model_fields[each].default for each in unused}
            modules += HEAD_MODULES
            if recipe["head_start"] == "solved":
                modules += HEAD_START_MODULES
        else:
            _require_modality(composition, recipe, modality, key)
            _require_model(composition, model.name, run.name.method, key)
        return replace(
            run,
            model=model,
            modality=modality,
            recipe=recipe,
            parts=[PartSpec(part, train) for part, (train, _) in settings.items()],
            predict_settings={part: predict for part, (_, predict) in settings.items()},
            modules=modules,
            unused_keys=tuple(unused),
        )

    def _solved(self, run: Run, solver: PartUse, backbone: ModelSpec | None, key: str) -> Run:
        name = solver.file.name
        spec = PartSpec(name, _part_settings(solver, key)[0])
        run = replace(
            run, solver=spec, is_random=solver.file.is_random, modules=[f"{SOLVED}.{name}"]
        )
        if backbone is None:
            return run
        modality = self._models[backbone.name].modalities[0]
        require_numbers(name, backbone, modality, key)
        if not backbone.frozen:
            return run
        modules = [*self._modules_of(backbone), *run.modules, SOLVED_HEAD_MODULE]
        return replace(run, model=backbone, modality=modality, modules=modules)

    def _backbone(self, composition: Composition) -> ModelSpec | None:
        """The model of a solved run. A study of a table needs none."""
        is_given = self._sections.model is not None or any(
            each.values for each in composition.model
        )
        return self._model(composition.model) if is_given else None

    def _modules_of(self, model: ModelSpec) -> list[str]:
        modality = self._models[model.name].modalities[0]
        return [f"{self._models.package}.{model.name}", f"calibrant.batches.{modality}"]

    def _model(self, overrides: list[Layered]) -> ModelSpec:
        model = self._base_model
        for layer in overrides:
            # Another architecture has other settings, so it starts from its own defaults.
            same = layer.values.get("name") in (None, model.values.get("name"))
            model = model | layer if same else layer
        if self._sections.model is None and not model.values:
            raise SettingError("model", "this key is required.")
        return resolve_model(self._root, self._models, model, "model")

    def _recipe(self, overrides: Layered) -> dict[str, Any]:
        recipe = self._base_recipe | overrides
        if self._sections.recipe is None and not recipe.values:
            raise SettingError("recipe", "this key is required.")
        checked = check(Recipe, recipe.values, "recipe", recipe.origins)
        if checked.decay_mode == "fixed" and checked.weight_decay >= 1:
            raise SettingError(
                recipe.origins["weight_decay"],
                "with decay_mode fixed, each step multiplies the weights by 1 − weight_decay, so "
                "it must be under 1.",
            )
        if 2 * checked.accumulation > checked.batch_size:
            raise SettingError(
                recipe.origins["accumulation"],
                f"a batch of {checked.batch_size} makes at most {checked.batch_size // 2} "
                "micro-batches.",
            )
        return checked.model_dump(mode="json")


def _part_settings(part: PartUse, key: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the part's settings that affect training, and those that affect only prediction."""

    def checked(schema: type[BaseSettings]) -> dict[str, Any]:
        values = part.settings.only(schema.model_fields).values
        origins = {name: f"methods.{part.file.name}.{name}" for name in schema.model_fields}
        origins |= {"coefficient": f"{key} (coefficient)", **part.settings.origins}
        return check(schema, values, key, origins).model_dump(mode="json")

    return checked(part.file.settings), checked(part.file.predict_settings)


def _check_without_coefficient(part: PartUse, key: str) -> None:
    """An entry's settings are checked before any run has given it a coefficient."""
    if part.needs_coefficient:
        schema = create_model("Settings", __base__=part.file.settings, coefficient=(float, 0.0))
        part = replace(part, file=replace(part.file, settings=schema))
    _part_settings(part, key)


def _require_coefficients(composition: Composition, name: RunName, key: str) -> None:
    if any(part.needs_coefficient for part in composition.parts):
        example = name.text.replace(name.method, f"{name.method}=0.1", 1)
        raise SettingError(key, f"{name.method} needs a coefficient, as in '{example}'.")


def _require_modality(
    composition: Composition, recipe: dict[str, Any], modality: str, key: str
) -> None:
    needs = {part.file.name: part.file.modalities for part in composition.parts}
    needs |= {f"recipe.{name}": ("image",) for name in IMAGE_KEYS if recipe[name]}
    for name, needed in needs.items():
        if needed and modality not in needed:
            kinds = " and ".join(f"{each}s" for each in needed)
            raise SettingError(key, f"{name} is for {kinds}, and the model reads {modality}s.")


def _require_model(composition: Composition, model: str, method: str, key: str) -> None:
    for part in composition.parts:
        if part.file.models and model not in part.file.models:
            raise SettingError(
                key,
                f"{part.file.name} needs the model {' or '.join(part.file.models)}, not {model}. "
                f"Set methods.{method}.model to {{name: {part.file.models[0]}}}.",
            )
