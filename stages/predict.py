"""Save one run's predictions on the validation, test, OOD and shifted sets, at every seed."""

from functools import partial
from pathlib import Path

from calibrant.io.storage.files import read_json
from calibrant.io.storage.predictions import seed_folder
from calibrant.io.storage.pruning import prune
from calibrant.io.storage.remembered import remembered_digest
from calibrant.run.scratch import Scratch, await_record
from calibrant.study.guard import Guard
from stages import run_stage

TRAIN = Path("data/split/train.npz")  # A model's own digest stands for it.


def predict(run: str, models: dict[int, Path], deliver_to: Path | None = None) -> None:
    """`models` has each seed's folder."""
    plan = (guard := Guard()).read_plan(f"predict/{run}")
    data_files = {name: Path(f"data/split/{name}.npz") for name in plan["sets"]}
    data = guard.hold_content(*data_files.values())

    def make(model: Path, folder: Path) -> None:
        # Not above: what was made ahead of this stage is delivered without torch.
        from calibrant.machine.devices import choose_threads, use_device
        from calibrant.training.prediction import save_predictions

        choose_threads()
        save_predictions(model, plan["parts"], data_files, use_device(), folder, TRAIN)
        guard.require_unchanged()

    scratches = []
    for seed, model in models.items():
        identity = [plan, *data, *map(remembered_digest, sorted(model.iterdir()))]
        target = deliver_to and seed_folder(deliver_to, seed)
        scratches.append(Scratch("predict", run, seed, identity))
        scratches[-1].produce(partial(make, model), target)
    if deliver_to:
        await_record(deliver_to, scratches)


def main(run: str) -> None:
    plan, folder = read_json(Path(f"out/plan/predict/{run}.json")), Path("out/models", run)
    models = {seed: seed_folder(folder, seed) for seed in plan["seeds"]}
    prune(folder, keep=[seed_folder(folder, seed) for seed in plan["seeds"] + plan["left_out"]])
    predict(run, models, deliver_to=Path("out/predictions", run))


if __name__ == "__main__":
    run_stage(main)
