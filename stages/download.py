"""Fetch or read the study's data, or the OOD set that is named, and store it as arrays."""

from pathlib import Path

from calibrant.data.sources import read_data, read_ood
from calibrant.storage.files import read_json
from stages import run_stage


def main(ood: str | None = None) -> None:
    if ood is None:
        plan = read_json(Path("out/plan/download.json"))
        for split, samples in read_data(plan["name"], Path(plan["path"])).items():
            samples.save(Path(f"data/raw/{split}.npz"))
    else:
        plan = read_json(Path(f"out/plan/ood/{ood}.json"))
        samples = read_ood(plan["name"], Path(plan["path"]), f"ood.{ood}")
        samples.save(Path(f"data/raw/ood-{ood}.npz"))


if __name__ == "__main__":
    run_stage(main)
