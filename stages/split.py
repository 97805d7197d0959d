"""Cut the training, validation, test, OOD and shifted sets."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from calibrant.data.checks import data_notes, shift_notes
from calibrant.data.plans import SplitPlan
from calibrant.data.preparation import prepare_sets
from calibrant.data.shifted_sets import shifted_sets
from calibrant.io.storage.files import write_json
from calibrant.io.storage.layout import shift_set
from calibrant.io.storage.pruning import prune
from calibrant.io.storage.samples import Samples
from calibrant.messages import summarize_names
from calibrant.study.guard import planned
from stages import run_stage, warn

RAW = Path("data/raw")


def split(plan: SplitPlan) -> None:
    files = [RAW / "train.npz", RAW / "test.npz"]
    ood_files = {name: RAW / f"ood-{name}.npz" for name in plan.ood}
    prune(RAW, keep=[*files, *ood_files.values()])
    pool, test = map(Samples.load, files)
    ood = {name: Samples.load(file) for name, file in ood_files.items()}
    sets = prepare_sets(plan, pool, test, ood)
    for name, samples in sets.items():
        stored = samples.without_origin()
        if name == "test":
            # A promise is certified on one test sample of each group, and checked for drift.
            stored = replace(stored, groups=samples.groups, times=samples.times)
        stored.save(Path(f"data/split/{name}.npz"))
    sizes = ", ".join(f"{name} {len(samples):,}" for name, samples in sets.items())
    print(f"{len(sets['train'].classes)} classes; {sizes}")
    print(f"Classes: {summarize_names([ascii(name) for name in sets['train'].classes])}")
    notes = data_notes(sets)
    shifts, held_out = plan.shift, plan.held_out_classes
    for name, samples in shifted_sets(shifts, sets["test"], pool.classes, held_out):
        samples.without_origin().save(Path(f"data/split/{name}.npz"))
        print(f"{name} {len(samples):,}")
        # Only a set of the user's own has no severity in its name, and only it needs checking.
        if name in map(shift_set, shifts):
            notes += shift_notes(name, samples, sets)
    counts = np.bincount(sets["train"].known_labels, minlength=len(sets["train"].classes))
    write_json(Path("out/data-notes.json"), {"notes": notes, "class_counts": counts.tolist()})
    for note in notes:
        warn(note)


def main() -> None:
    with planned("split", SplitPlan) as plan:
        split(plan)


if __name__ == "__main__":
    run_stage(main)
