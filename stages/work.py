"""One job of `calibrant run`: a model and its predictions, made ahead of DVC's own stages."""

from pathlib import Path

from calibrant.io.storage.layout import seed_folder
from stages import run_stage
from stages.imports import predict_checkpoint
from stages.predict import predict
from stages.train import train


def main(run: str, seed: str, first_step: str) -> None:
    """`first_step` is "import", "train", or "predict" for a model that is trained already."""

    def predict_with(model: Path) -> None:
        print("Predicting.", flush=True)
        predict(run, {int(seed): model})

    if first_step == "import":
        predict_checkpoint(run, int(seed))
    elif first_step == "train":
        train(run, int(seed), use=predict_with)
    else:
        predict_with(seed_folder(Path("out/models", run), int(seed)))


if __name__ == "__main__":
    run_stage(main)
