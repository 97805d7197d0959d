"""Fetch or read the study's data, or the OOD set that is named, and store it as arrays."""

from pathlib import Path

from calibrant.data.sources import read_data, read_ood
from calibrant.storage.files import read_json
from calibrant.storage.samples import Samples
from stages import run_stage


def main(ood: str | None = None) -> None:
    if ood is None:
        plan = read_json(Path("out/plan/download.json"))
        for split, samples in read_data(plan.pop("name"), Path(plan.pop("path")), **plan).items():
            samples.save(Path(f"data/raw/{split}.npz"))
    else:
        plan = read_json(Path(f"out/plan/ood/{ood}.json"))
        # Image files are decoded straight to the data's shape, as test images are.
        test = Samples.load(Path("data/raw/test.npz"))
        plan["shape"] = test.inputs.shape[1:] if test.modality == "image" else None
        samples = read_ood(plan.pop("name"), Path(plan.pop("path")), f"ood.{ood}", **plan)
        samples.save(Path(f"data/raw/ood-{ood}.npz"))


if __name__ == "__main__":
    run_stage(main)
