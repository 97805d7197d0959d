"""Save one run's predictions on the validation, test and OOD sets, at every seed."""

from pathlib import Path

from calibrant.code_digest import held_still
from calibrant.devices import detect_device
from calibrant.prediction import save_predictions
from calibrant.storage.files import read_json
from calibrant.storage.predictions import seed_folder
from calibrant.storage.pruning import prune
from calibrant.storage.samples import Samples
from stages import run_stage


def main(run: str) -> None:
    plan_file = Path(f"out/plan/predict/{run}.json")
    plan = read_json(plan_file)
    models = {seed: seed_folder(Path("out/models", run), seed) for seed in plan["seeds"]}
    data_files = {name: Path(f"data/split/{name}.npz") for name in plan["sets"]}
    prune(Path("out/models", run), keep=models.values())
    with held_still(plan["code"], [plan_file, *data_files.values()]):
        sets = {name: Samples.load(path) for name, path in data_files.items()}
        device = detect_device()
        for seed, model in models.items():
            folder = seed_folder(Path("out/predictions", run), seed)
            save_predictions(model, plan["parts"], sets, device, folder)


if __name__ == "__main__":
    run_stage(main)
