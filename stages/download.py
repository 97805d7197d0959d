"""Fetch or read the study's data, or the OOD set that is named, and store it as arrays."""

from pathlib import Path

from calibrant.data.reading import like, read_data, read_ood
from calibrant.io.storage.samples import Samples
from calibrant.study.guard import Guard
from stages import run_stage


def main(ood: str | None = None) -> None:
    with Guard() as guard:
        plan = guard.read_plan("download" if ood is None else f"ood/{ood}")
        del plan["code"]
        name, path = plan.pop("name"), Path(plan.pop("path"))
        guard.hold_untouched(path)
        if ood is None:
            for split, samples in read_data(name, path, **plan).items():
                samples.save(Path(f"data/raw/{split}.npz"))
        else:
            # Image files are decoded straight to the data's shape, as test images are.
            plan |= like(Samples.load(Path("data/raw/test.npz")))
            read_ood(name, path, f"ood.{ood}", **plan).save(Path(f"data/raw/ood-{ood}.npz"))


if __name__ == "__main__":
    run_stage(main)
