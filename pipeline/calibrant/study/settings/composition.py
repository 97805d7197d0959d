"""Working out which parts a method is made of, and with which settings.

A part is one file in `methods`. A method is a part, or a combination of other methods: an entry
under `methods` in params.yaml lists them in `use`, and a file lists them in `USES`. Each level may
override settings, the model and the recipe, and the run's own name overrides last.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from calibrant.config.recipe import Recipe
from calibrant.errors import SettingError
from calibrant.messages import nearest
from calibrant.study.settings.checks import check, refuse_unknown
from calibrant.study.settings.declarations import Catalogue, Declaration
from calibrant.study.settings.defaults import defaults
from calibrant.study.settings.run_names import RunName, parse_run_name
from calibrant.study.settings.schema import Entry

# At most one part of a method may override each of these.
EXCLUSIVE_HOOKS = ("head", "loss", "predict")


@dataclass(frozen=True)
class Layered:
    """Settings gathered from several places, with the key in params.yaml that each came from."""

    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def at(cls, key: str, values: dict[str, Any]) -> "Layered":
        return cls(values, {name: f"{key}.{name}" for name in values})

    def __or__(self, later: "Layered") -> "Layered":
        return Layered(self.values | later.values, self.origins | later.origins)

    def only(self, names: Any) -> "Layered":
        return Layered({k: v for k, v in self.values.items() if k in names}, self.origins)


@dataclass(frozen=True)
class PartUse:
    """A part as one method uses it: its file, and the settings that it has been given so far."""

    file: Declaration
    settings: Layered = field(default_factory=Layered)

    @property
    def keys(self) -> set[str]:
        return {*self.file.settings.model_fields, *self.file.predict_settings.model_fields}

    @property
    def awaits_coefficient(self) -> bool:
        return "coefficient" in self.keys and "coefficient" not in self.settings.values

    @property
    def needs_coefficient(self) -> bool:
        fields = self.file.settings.model_fields
        return self.awaits_coefficient and fields["coefficient"].is_required()

    def given(self, settings: Layered) -> "PartUse":
        return replace(self, settings=self.settings | settings.only(self.keys))


@dataclass(frozen=True)
class Composition:
    """A method's parts, and its overrides of the model and the recipe, the most general first."""

    parts: list[PartUse]
    model: list[Layered]
    recipe: Layered

    @property
    def default_coefficient(self) -> float | None:
        """The default coefficient of the one part that takes a coefficient, if there is one."""
        takers = [part for part in self.parts if part.awaits_coefficient]
        if len(takers) != 1:
            return None
        default = takers[0].file.settings.model_fields["coefficient"].default
        return None if default is None else float(default)


class Composer:
    """Knows every method of a study: the files, the solvers, and the `entries` under `methods`."""

    def __init__(self, entries: dict[str, Any], files: Catalogue, solvers: Catalogue) -> None:
        self._files, self._solvers = files, solvers
        self._values: dict[str, Any] = {
            name: {} if entry is None else entry for name, entry in entries.items()
        }
        self.entries = {name: _entry(name, values) for name, values in self._values.items()}
        self.names = files.names | solvers.names
        self.names |= {name for name, entry in self.entries.items() if entry.use}

    def compose(self, run: RunName, key: str, within: tuple[str, ...] = ()) -> Composition:
        """Compose the run that stands at `key`. `within` are the methods that led to this one."""
        name = run.method
        self._refuse_unknown(run, key)
        if name in within:
            loop = " -> ".join([*within, name])
            raise SettingError(key, f"{name} uses itself ({loop}). Give the new method a new name.")
        entry = self.entries.get(name, Entry())
        own_key = f"methods.{name}"
        used = [
            self.compose(parse_run_name(text, f"{own_key}.use"), f"{own_key}.use", (*within, name))
            for text in entry.use or self._file(name).uses
        ]
        parts = _joined_parts(used) if used else [PartUse(self._file(name))]
        _refuse_clashes(parts, f"{own_key}.use")
        settings = self._part_settings(name, parts)
        parts = _with_coefficient([part.given(settings) for part in parts], run, key)
        recipe = Layered()
        for each in used:
            recipe |= each.recipe
        recipe |= Layered.at(f"{own_key}.recipe", entry.recipe)
        recipe |= Layered.at(key, run.overrides)
        model = [layer for each in used for layer in each.model]
        return Composition(parts, [*model, Layered.at(f"{own_key}.model", entry.model)], recipe)

    def _file(self, name: str) -> Declaration:
        """A user's method comes before a solver that has the same name."""
        return self._files[name] if name in self._files.names else self._solvers[name]

    def _refuse_unknown(self, run: RunName, key: str) -> None:
        if run.method in self.names:
            return
        problem = f"unknown method '{run.method}'. {nearest(run.method, self.names)}"
        problem += " A method of your own goes into pipeline/calibrant/methods/."
        if run.method in Recipe.model_fields:
            problem = (
                f"'{run.method}' is a recipe key, not a method. Inside [...], a run with a comma "
                f'needs quotes: "{defaults().baseline},{run.text}".'
            )
        raise SettingError(key, problem)

    def _part_settings(self, name: str, parts: list[PartUse]) -> Layered:
        key = f"methods.{name}"
        values = self._values.get(name, {})
        if "coefficient" in values:
            raise SettingError(
                f"{key}.coefficient",
                f"a coefficient goes in `runs`: {name}={values['coefficient']}.",
            )
        known = {setting for part in parts for setting in part.keys} - {"coefficient"}
        refuse_unknown(values, known | set(Entry.model_fields), key)
        return Layered.at(key, values).only(known)


def _joined_parts(used: list[Composition]) -> list[PartUse]:
    """The parts of several methods. One that does nothing, as the baseline's, may be in each."""
    parts: list[PartUse] = []
    for composition in used:
        for part in composition.parts:
            does_nothing = not (part.file.hooks or part.keys)
            if not (does_nothing and any(part.file == other.file for other in parts)):
                parts.append(part)
    return parts


def _entry(name: str, values: Any) -> Entry:
    if isinstance(values, dict):
        values = {key: value for key, value in values.items() if key in Entry.model_fields}
    return check(Entry, values, f"methods.{name}")


def _with_coefficient(parts: list[PartUse], run: RunName, key: str) -> list[PartUse]:
    """Give the number in the run's name to the one part that takes it."""
    if run.coefficient is None:
        return parts
    # A part that cannot do without a coefficient comes before one that has a default.
    takers = [part for part in parts if part.needs_coefficient]
    takers = takers or [part for part in parts if part.awaits_coefficient]
    if not takers:
        raise SettingError(key, f"{run.method} takes no coefficient. Did you mean '{run.row}'?")
    if len(takers) > 1:
        names = [part.file.name for part in takers]
        raise SettingError(
            key,
            f"the coefficient could go to {' or '.join(names)}. Fix all but one of them in "
            f"methods.{run.method}.use, as in {names[0]}=0.1.",
        )
    coefficient = Layered({"coefficient": run.coefficient}, {"coefficient": f"{key} (coefficient)"})
    return [part.given(coefficient) if part is takers[0] else part for part in parts]


def _refuse_clashes(parts: list[PartUse], key: str) -> None:
    names = [part.file.name for part in parts]
    for name in names:
        if names.count(name) > 1:
            raise SettingError(key, f"the part {name} comes in twice. Remove one.")
    for hook in EXCLUSIVE_HOOKS:
        owners = [part.file.name for part in parts if hook in part.file.hooks]
        if len(owners) > 1:
            raise SettingError(key, f"{' and '.join(owners)} each bring a `{hook}`. Keep one.")
