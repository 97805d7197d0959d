"""Fetch or read the study's data, or the OOD set that is named, and store it as arrays."""

from dataclasses import asdict
from pathlib import Path

from calibrant.data.plans import DownloadPlan, OodPlan
from calibrant.data.reading import like, read_data, read_ood
from calibrant.io.storage.samples import Samples
from calibrant.study.guard import Guard
from stages import run_stage


def download_data(guard: Guard) -> None:
    plan = guard.read_plan("download", DownloadPlan)
    guard.hold_untouched(Path(plan.path))
    for split, samples in read_data(plan.name, Path(plan.path), **asdict(plan.reading)).items():
        samples.save(Path(f"data/raw/{split}.npz"))


def download_ood(guard: Guard, name: str) -> None:
    plan = guard.read_plan(f"ood/{name}", OodPlan)
    guard.hold_untouched(Path(plan.path))
    # Image files are decoded straight to the data's shape, as test images are.
    options = like(Samples.load(Path("data/raw/test.npz")))
    options |= {"text_column": plan.text_column, "ignore_files": plan.ignore_files}
    samples = read_ood(plan.name, Path(plan.path), f"ood.{name}", **options)
    samples.save(Path(f"data/raw/ood-{name}.npz"))


def main(ood: str | None = None) -> None:
    with Guard() as guard:
        if ood is None:
            download_data(guard)
        else:
            download_ood(guard, ood)


if __name__ == "__main__":
    run_stage(main)
