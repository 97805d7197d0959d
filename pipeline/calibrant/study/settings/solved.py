"""Checking a run whose model is solved, such as trees. It has no recipe, and no other parts."""

from calibrant.errors import SettingError
from calibrant.io.storage.training_plan import ModelSpec
from calibrant.study.settings.composition import Composition, PartUse


def solver_of(composition: Composition, key: str) -> PartUse | None:
    """The run's solver, if it has one."""
    solvers = [part for part in composition.parts if part.file.is_solver]
    if not solvers:
        return None
    name = solvers[0].file.name
    if others := [part.file.name for part in composition.parts if part is not solvers[0]]:
        raise SettingError(
            key, f"{name} is solved and not trained, so it cannot be combined with {others[0]}."
        )
    if composition.recipe.values:
        setting, origin = next(iter(composition.recipe.origins.items()))
        raise SettingError(
            origin,
            f"{name} is solved and not trained, so {setting} has no effect on it. Its own settings "
            f"go under methods.{name}.",
        )
    return solvers[0]


def require_numbers(solver: str, model: ModelSpec, modality: str, key: str) -> None:
    """Refuse images and texts, unless a frozen backbone turns them into features."""
    if modality != "point" and not model.frozen:
        raise SettingError(
            key,
            f"{solver} reads a table, or the features of a frozen backbone, and {model.name} reads "
            f"{modality}s. Name a pretrained model, and set model.frozen to true.",
        )
