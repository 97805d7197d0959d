"""Time and peak memory at ten times the usual size: the stages after `predict`, and `audit`.

    python -m benchmarks.scaling

The usual size is cifar100-small's: 5 runs at 3 seeds, 100 classes, and 10,000 test samples, as many
OOD samples and half as many for validation. The predictions are simulated.
"""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import print_table, whole_process
from calibrant.io.storage.files import read_json, write_json, write_text
from calibrant.io.storage.predictions import Predictions
from calibrant.io.storage.samples import Samples
from calibrant.study.new_study import create_study

CLASSES, SEEDS = 100, [0, 1, 2]
STAGES = ("calibrate", "select", "evaluate", "figures", "report")
# Test samples, rows, and coefficients a row.
SIZES = {
    "usual": (10_000, 5, 1),
    "10 times the samples": (100_000, 5, 1),
    "10 times the runs, as coefficients": (10_000, 5, 10),
    "10 times the runs, as rows": (10_000, 50, 1),
}


def predictions(samples: int, seed: int, margin: float) -> Predictions:
    labels = np.arange(samples) % CLASSES
    logits = np.random.default_rng(seed).standard_normal((samples, CLASSES), dtype=np.float32)
    logits[np.arange(samples), labels] += margin
    return Predictions(4 * logits, labels=labels)


def simulate(root: Path, samples: int, rows: int, coefficients: int) -> None:
    create_study(root, "cifar100-small", None, [])
    names = ["vanilla", *(f"method{index}" for index in range(1, rows))]
    runs = [f"{name}={value + 1}" for name in names[1:] for value in range(coefficients)]
    runs += ["vanilla", *(f"method1=0.{value + 1}1" for value in range(coefficients - 1))]
    text = (root / "params.yaml").read_text().partition("\nruns:")[0]
    entries = "".join(f"  {name}: {{use: [l1]}}\n" for name in names[1:])
    write_text(root / "params.yaml", f"{text}\nruns: {runs}\nmethods:\n{entries}")
    whole_process(sys.executable, "-m", "calibrant", "stage", "plan", cwd=root)
    write_json(root / "out/data-notes.json", {"notes": []})
    sets = {"validation": (samples // 2, 2.5), "test": (samples, 2.5), "ood-svhn": (samples, 0.0)}
    for name in ("train", *sets):
        images = np.zeros((samples if name == "test" else 1, 32, 32, 3), np.uint8)
        Samples(images, None, (), "image").save(root / f"data/split/{name}.npz")
    epoch = dict.fromkeys(("nll", "accuracy", "logit_norm", "max_log_probability"), 1.0)
    record: dict[str, Any] = {
        "classes": list(map(str, range(CLASSES))),
        "diverged": None,
        "parameters": 1,
    }
    history = [{"epoch": number, "train": epoch, "validation": epoch} for number in range(1, 31)]
    record |= {
        "history": history,
        "seconds": 1,
        "threads": 1,
        "modality": "image",
        "prediction": {},
    }
    record |= dict.fromkeys(("device", "precision", "torch"), "simulated")
    for index, run in enumerate(runs):
        plan = read_json(root / f"out/plan/train/{run}.json")
        for seed in SEEDS:
            folder = root / f"out/predictions/{run}/seed-{seed}"
            write_json(folder / "training.json", {**record, "plan": plan, "seed": seed})
            for at, (name, (size, margin)) in enumerate(sets.items()):
                predictions(size, 9 * index + 3 * seed + at, margin).save(folder / f"{name}.npz")


def write_csv(path: Path, samples: int) -> None:
    made = predictions(samples, 0, 2.5)
    np.savetxt(path, np.c_[made.logits, made.known_labels], "%.6g", ",")


def main() -> None:
    argparse.ArgumentParser(description=__doc__.partition("\n")[0]).parse_args()
    rows, audits = [], []
    # In another process: a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as maker:
        for title, size in SIZES.items():
            with tempfile.TemporaryDirectory() as name:
                root = Path(name)
                maker.submit(simulate, root, *size).result()
                done = [
                    whole_process(sys.executable, "-m", "calibrant", "stage", s, cwd=root)
                    for s in STAGES
                ]
                rows.append((title, done))
                if size[1:] == SIZES["usual"][1:]:
                    maker.submit(write_csv, root / "p.csv", size[0]).result()
                    audit = whole_process("calibrant", "audit", root / "p.csv", "--json")
                    audits.append(
                        [f"{size[0]:,}", f"{audit.seconds:.1f}", f"{audit.megabytes:.0f}"]
                    )
    usual = sum(each.seconds for each in rows[0][1])
    lines = []
    for title, done in rows:
        total = sum(each.seconds for each in done)
        stages = [f"{each.seconds:.1f}, {each.megabytes:.0f}" for each in done]
        lines.append([title, f"{total:.0f}", f"{total / usual:.1f}", *stages])
    columns = [f"{stage} (s, MB)" for stage in STAGES]
    print_table(["Size", "Seconds", "Times the usual", *columns], lines)
    print()
    print_table(["Rows of CSV to audit", "Seconds", "MB"], audits)


if __name__ == "__main__":
    main()
