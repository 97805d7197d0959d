"""The preset own-table against an earlier release, and `predict` against a script of its own.

    python -m benchmarks.table_speed TABLE.csv

The first is timed from `init` to an export. The second is timed on ten copies of the table's rows,
against pandas and the very same trees. The table must have numbers and a column `label`.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.pipeline_speed import ROOT, START
from benchmarks.timing import print_comparisons, whole_process

COPIES = 10
SCRIPT = """
import sys, lightgbm, numpy, pandas
trees, rows, output = sys.argv[1:]
chance = lightgbm.Booster(model_file=trees).predict(pandas.read_csv(rows).drop(columns="label"))
answers = {"predicted": chance > 0.5, "confidence": numpy.maximum(chance, 1 - chance)}
pandas.DataFrame(answers).to_csv(output)
"""


def calibrant(code: Path, *arguments: str | Path, cwd: Path) -> float:
    command = [sys.executable, "-c", START, code / "pipeline", *arguments]
    return whole_process(*command, cwd=cwd).seconds


def to_an_export(code: Path, table: Path, study: Path, row: str) -> float:
    seconds = calibrant(
        code, "init", study, "--preset", "own-table", "--data", table, cwd=study.parent
    )
    seconds += calibrant(code, "run", cwd=study)
    return seconds + calibrant(code, "export", row, "model", cwd=study)


def time_predicting(study: Path, table: Path, rounds: int) -> tuple[list[float], list[float]]:
    header, *lines = table.read_text().splitlines()
    (study / "rows.csv").write_text("\n".join([header, *lines * COPIES]) + "\n")
    calibrant(ROOT, "export", "trees+ts", "trees", cwd=study)
    (trees,) = study.glob("trees/seed-*/trees.txt")
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(calibrant(ROOT, "predict", "trees", "rows.csv", "--output", "a.csv", cwd=study))
        script = sys.executable, "-c", SCRIPT, trees, "rows.csv", "b.csv"
        theirs.append(whole_process(*script, cwd=study).seconds)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a study of a table, and predicting.")
    parser.add_argument("table", type=lambda text: Path(text).resolve())
    parser.add_argument("--release", default="65fc130", help="a commit")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (old := folder / "release").mkdir()
        whole_process("git", "archive", "--output", old / "tar", arguments.release, cwd=ROOT)
        whole_process("tar", "--extract", "--file", "tar", cwd=old)
        for at in range(arguments.rounds):
            # That release has no `export best`.
            for code, row in ((old, "vanilla+ts"), (ROOT, "best")):
                study = folder / f"{row}-{at}"
                seconds[code].append(to_an_export(code, arguments.table, study, row))
        predicting = time_predicting(study, arguments.table, arguments.rounds)
    compared = {
        f"From `init` to an export, against {arguments.release}": (seconds[ROOT], seconds[old]),
        "`predict`, against pandas and the same trees": predicting,
    }
    print_comparisons(compared)


if __name__ == "__main__":
    main()
