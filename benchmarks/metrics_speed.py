"""ECE, NLL, Brier and a temperature fit on 50,000 × 1,000 logits, as a whole process.

    python -m benchmarks.metrics_speed

A peer takes part if it is installed. It is correct if all four values are within 0.1% of SciPy's.
"""

import argparse
import importlib.util
import json
import math
import statistics
import sys
import tempfile

from benchmarks.timing import Finished, print_table, ratio, whole_process

LIBRARIES = ("calibrant", "probmetrics", "torch_uncertainty", "netcal")
VALUES = ("ECE", "NLL", "Brier", "temperature")


def program(*arguments: str) -> Finished:
    return whole_process(sys.executable, "-m", "benchmarks.metrics_programs", *arguments)


def values(finished: Finished) -> list[float]:
    """The last list that the program printed. A library may have logged other lines."""
    lists = [line for line in finished.output.splitlines() if line.startswith("[")]
    return list(json.loads(lists[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the metrics against the peers'.")
    parser.add_argument("--samples", type=int, default=50_000)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    runs: dict[str, list[Finished]] = {n: [] for n in LIBRARIES if importlib.util.find_spec(n)}
    with tempfile.TemporaryDirectory() as folder:
        program("write_inputs", folder, str(arguments.samples), str(arguments.classes))
        expected = values(program("reference", folder))
        for _ in range(arguments.rounds):
            for name, finished in runs.items():
                finished.append(program(name, folder))
    array_megabytes = 4 * arguments.samples * arguments.classes / 1e6
    ours, rows = [each.seconds for each in runs["calibrant"]], []
    for name, finished in runs.items():
        seconds = [each.seconds for each in finished]
        wrong = [
            f"{title} {found:.4f} for {right:.4f}"
            for title, found, right in zip(VALUES, values(finished[0]), expected, strict=True)
            if not math.isclose(found, right, rel_tol=1e-3)
        ]
        memory = max(each.megabytes for each in finished) / array_megabytes
        times = [f"{statistics.median(seconds):.1f}", ratio(seconds, ours)]
        rows.append([name, *times, f"{memory:.1f}", ", ".join(wrong) or "yes"])
    print_table(["Library", "Seconds", "Times ours", "Memory, in arrays", "Correct"], rows)


if __name__ == "__main__":
    main()
