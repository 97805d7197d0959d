"""Train one run at one seed."""

from pathlib import Path

from calibrant.code_digest import held_still, require_as_planned
from calibrant.devices import detect_device
from calibrant.storage.files import read_json
from calibrant.storage.model_folder import save_model
from calibrant.storage.predictions import seed_folder
from calibrant.storage.samples import Samples
from calibrant.training.run import train_run
from stages import run_stage, warn


def main(run: str, seed: str) -> None:
    plan_file = Path(f"out/plan/train/{run}.json")
    data_files = [Path("data/split/train.npz"), Path("data/split/validation.npz")]
    plan = read_json(plan_file)
    require_as_planned(plan["outside"])
    with held_still(plan["code"], [plan_file, *data_files]):
        train, validation = map(Samples.load, data_files)
        model, record = train_run(plan, int(seed), train, validation, detect_device())
    save_model(seed_folder(Path("out/models", run), int(seed)), record, model)
    if record["diverged"]:
        warn(
            f"{run} seed {seed} diverged: {record['diverged']}. It will be left out of the "
            "results. Try a lower recipe.learning_rate or coefficient, or set recipe.clip_norm."
        )


if __name__ == "__main__":
    run_stage(main)
