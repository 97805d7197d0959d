"""Save one run's predictions on the validation, test, OOD and shifted sets, at every seed."""

from functools import partial
from pathlib import Path

from calibrant.io.storage.layout import seed_folder
from calibrant.io.storage.model_record import ModelRecord
from calibrant.io.storage.pruning import prune
from calibrant.io.storage.remembered import remembered_digest
from calibrant.io.storage.training_plan import PredictPlan
from calibrant.run.scratch import Scratch, await_record
from calibrant.study.guard import Guard, plan_path
from stages import run_stage

# The guard need not hold this file: if it changes, so does every model.
TRAIN = Path("data/split/train.npz")


def predict(run: str, models: dict[int, Path], deliver_to: Path | None = None) -> None:
    """Predict with each seed's model into a scratch folder, unless that has been done already.

    With `deliver_to`, the predictions are then put into that folder.
    """
    guard = Guard()
    plan = guard.read_plan(f"predict/{run}", PredictPlan)
    data_files = {name: Path(f"data/split/{name}.npz") for name in plan.sets}
    data = guard.hold_content(*data_files.values())

    def make(model: Path, folder: Path) -> None:
        _predict_into(folder, model, plan, data_files)
        guard.require_unchanged()

    scratches = []
    for seed, model in models.items():
        identity = [plan.to_json(), *data, *map(remembered_digest, sorted(model.iterdir()))]
        target = seed_folder(deliver_to, seed) if deliver_to else None
        scratch = Scratch("predict", run, seed, identity)
        scratch.produce(partial(make, model), target)
        scratches.append(scratch)
    if deliver_to:
        await_record(deliver_to, scratches)


def _predict_into(folder: Path, model: Path, plan: PredictPlan, sets: dict[str, Path]) -> None:
    # The imports are here, so that predictions that are already made are delivered without them.
    record = ModelRecord.read(model)
    if record.plan.needs_torch:
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.training.prediction import save_predictions

        choose_threads()
        save_predictions(
            model, plan.parts, sets, use_device(), folder, TRAIN, plan.shifted_features
        )
    else:
        from calibrant.training.prediction_files import write_predictions
        from calibrant.training.solving import SolvedPredictor

        predictor = SolvedPredictor(model, record)
        write_predictions(
            model, predictor, plan.parts, sets, folder, TRAIN, None, plan.shifted_features
        )


def main(run: str) -> None:
    plan = PredictPlan.read(plan_path(f"predict/{run}"))
    folder = Path("out/models", run)
    models = {seed: seed_folder(folder, seed) for seed in plan.seeds}
    prune(folder, keep=[seed_folder(folder, seed) for seed in plan.seeds + plan.left_out])
    predict(run, models, deliver_to=Path("out/predictions", run))


if __name__ == "__main__":
    run_stage(main)
