"""Turn each checkpoint and each set of saved predictions under `imports` into a row's files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from calibrant.errors import CalibrantError, SettingError
from calibrant.installation import build
from calibrant.io.storage.atomic import copy
from calibrant.io.storage.files import write_text
from calibrant.io.storage.import_plans import CheckpointPlan, ImportsPlan, SavedPlan
from calibrant.io.storage.layout import IMPORTED, seed_folder
from calibrant.io.storage.locks import SCRATCH
from calibrant.io.storage.pruning import prune
from calibrant.run.scratch import Scratch
from calibrant.study.guard import Guard
from stages import run_stage

MODELS, PREDICTIONS = Path("out/imported"), Path("out/predictions", IMPORTED)


def predict_checkpoint(name: str, seed: int) -> Path:
    """Import one checkpoint and predict with it, unless that has been done already.

    Returns a scratch folder with `model` and `predictions`. It is kept while other imports change.
    """
    guard = Guard()
    plan = guard.read_plan("imports", ImportsPlan).rows[name][seed]
    assert isinstance(plan, CheckpointPlan)
    sets = {stem: Path(f"data/split/{stem}.npz") for stem in plan.sets}
    train = Path("data/split/train.npz")

    def make(folder: Path) -> None:
        # Imported here, so that a result that is already made is delivered without torch.
        from calibrant.io.storage.model_folder import save_model
        from calibrant.io.storage.samples import Samples
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.training.imported.checkpoints import import_checkpoint
        from calibrant.training.prediction import save_predictions

        choose_threads()
        device, validation = use_device(), Samples.load(sets["validation"])
        with _naming_the_import(name):
            model, record = import_checkpoint(plan, seed, validation, device)
        save_model(folder / "model", replace(record, calibrant=build()), model)
        del model  # Prediction loads its own copy, and the device may not hold two.
        predictions = folder / "predictions"
        save_predictions(
            folder / "model", {}, sets, device, predictions, train, plan.shifted_features
        )
        guard.require_unchanged()

    identity = [plan.to_json(), *guard.hold_content(train, *sets.values())]
    scratch = Scratch("imports", name, seed, identity)
    return scratch.produce(make, use=_forget_earlier)


def _forget_earlier(result: Path) -> None:
    """Remove the scratch folders that earlier plans of the same model left."""
    prune(result.parents[1], keep=[result.parent, result.parent.with_suffix(".lock")])


@contextmanager
def _naming_the_import(name: str) -> Iterator[None]:
    """Report an error under this import's key in params.yaml."""
    try:
        yield
    except CalibrantError as error:
        problem = str(error)
        # The code that loads a model assumes that it came from the section `model`.
        if isinstance(error, SettingError) and error.key in ("model", "model.pretrained"):
            problem = error.problem
        raise SettingError(f"imports.{name}", problem) from error


def _deliver(name: str, seed: int, plan: CheckpointPlan | SavedPlan) -> None:
    predictions = seed_folder(PREDICTIONS / name, seed)
    if isinstance(plan, CheckpointPlan):
        made = predict_checkpoint(name, seed)
        copy(made / "model", seed_folder(MODELS / name, seed))
        copy(made / "predictions", predictions)
    else:
        # Imported here, because it is slow to load and most studies import nothing.
        from calibrant.analysis.imported_predictions import import_predictions

        with _naming_the_import(name):
            import_predictions(plan, seed, Path("data"), predictions)


def main() -> None:
    with Guard() as guard:
        rows = guard.read_plan("imports", ImportsPlan).rows
        guard.hold_untouched(Path("data/raw"), Path("data/split"))
        for folder in (MODELS, PREDICTIONS):
            shutil.rmtree(folder, ignore_errors=True)
            # DVC does not keep an empty folder.
            write_text(folder / "rows.txt", "".join(f"{name}\n" for name in rows))
        kept = SCRATCH / "imports"
        if kept.is_dir():
            prune(kept, keep=[kept / name for name in rows])
        for name, members in rows.items():
            for seed, plan in enumerate(members):
                _deliver(name, seed, plan)


if __name__ == "__main__":
    run_stage(main)
