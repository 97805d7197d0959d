"""`calibrant audit --json` of a large CSV file, against merely reading it with pandas.

    python -m benchmarks.reading_speed

Each is a whole process, start-up included. The file has a label and 100 probabilities in each of
its 100,000 rows, and then of ten times as many. The audit is correct if its accuracy is NumPy's.
"""

import argparse
import json
import math
import multiprocessing
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import Finished, print_table, ratio, whole_process

ROWS_AT_A_TIME = 10_000
READ_WITH_PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"
HEADER = ["Rows", "File, MB", "Audit, s", "pandas, s", "Times pandas", "Audit, MB", "pandas, MB"]


def write_predictions(path: Path, rows: int, classes: int) -> float:
    """Write the probabilities of an overconfident model, and return its accuracy."""
    import numpy as np
    from scipy.special import softmax

    random, right = np.random.default_rng(0), 0
    with path.open("w") as file:
        print("label", *(f"prob_{k}" for k in range(classes)), sep=",", file=file)
        for start in range(0, rows, ROWS_AT_A_TIME):
            labels = random.integers(classes, size=min(ROWS_AT_A_TIME, rows - start))
            logits = random.normal(size=(len(labels), classes)) + 3 * np.eye(classes)[labels]
            probabilities = softmax(3 * logits, axis=1)
            np.savetxt(file, np.c_[labels, probabilities], fmt="%.7g", delimiter=",")
            right += int((probabilities.argmax(axis=1) == labels).sum())
    return right / rows


def accuracy_of(audit: Finished) -> float:
    """The audit's notes come before its JSON."""
    printed, _ = json.JSONDecoder().raw_decode(audit.output, audit.output.index("{"))
    return float(printed["accuracy"])


def measure(path: Path, rows: int, classes: int, rounds: int) -> tuple[list[float], list[str]]:
    """Return the audit's seconds in each round, and the row of the table."""
    # A process inherits its parent's peak memory, so this one leaves the writing to another.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as writer:
        accuracy = writer.submit(write_predictions, path, rows, classes).result()
    audits, reads = [], []
    for _ in range(rounds):
        audits.append(whole_process(sys.executable, "-m", "calibrant", "audit", path, "--json"))
        reads.append(whole_process(sys.executable, "-c", READ_WITH_PANDAS, path))
    ours, theirs = ([each.seconds for each in runs] for runs in (audits, reads))
    is_correct = math.isclose(accuracy_of(audits[0]), accuracy, abs_tol=1e-4)
    return ours, [
        f"{rows:,}",
        f"{path.stat().st_size / 1e6:.0f}",
        *(f"{statistics.median(seconds):.1f}" for seconds in (ours, theirs)),
        ratio(ours, theirs),
        *(f"{max(each.megabytes for each in runs):.0f}" for runs in (audits, reads)),
        "yes" if is_correct else "no",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time an audit of a CSV file against pandas.")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, classes, rounds = Path(folder) / "p.csv", arguments.classes, arguments.rounds
        few_seconds, few = measure(path, arguments.rows, classes, rounds)
        many_seconds, many = measure(path, 10 * arguments.rows, classes, rounds)
    print_table([*HEADER, "Correct"], [few, many])
    print(f"\nTen times the rows take {ratio(many_seconds, few_seconds)} times as long.")


if __name__ == "__main__":
    main()
