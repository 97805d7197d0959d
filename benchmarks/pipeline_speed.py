"""The default study from scratch, against an earlier release, and after an edit of `ece_bins`.

    python -m benchmarks.pipeline_speed

The release is taken from this clone's history, and both run its params.yaml.
"""

import argparse
import shutil
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

from benchmarks.timing import print_comparisons, whole_process

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = ("dvc repro", "calibrant run --jobs 2")
START = "import sys; sys.path[0] = sys.argv.pop(1); import calibrant.cli.main as m; m.main()"


def from_scratch(code: Path, study: Path, command: str) -> float:
    def calibrant(code: Path) -> list[str | Path]:
        return [sys.executable, "-c", START, code / "pipeline"]

    whole_process(*calibrant(code), "init", study, cwd=study.parent)
    shutil.copy(study.parent / "release/presets/digits.yaml", study / "params.yaml")
    program, *words = command.split()
    start = calibrant(code) if program == "calibrant" else [program]
    return whole_process(*start, *words, cwd=study).seconds


def after_edits(study: Path, rounds: int) -> tuple[list[float], list[float]]:
    """Each edit is to a new value, so that DVC's run cache cannot answer it."""
    params, idle, edited = study / "params.yaml", [], []
    for bins in range(15, 15 + rounds):
        idle.append(whole_process("dvc", "repro", cwd=study).seconds)
        params.write_text(params.read_text().replace(f"ece_bins: {bins}", f"ece_bins: {bins + 1}"))
        edited.append(whole_process("dvc", "repro", cwd=study).seconds)
    return idle, edited


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the default study.")
    parser.add_argument("--release", default="65fc130", help="a commit")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--commands", nargs="+", default=COMMANDS)
    arguments = parser.parse_args()
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old = folder / "release"
        old.mkdir()
        whole_process("git", "archive", "--output", old / "tar", arguments.release, cwd=ROOT)
        whole_process("tar", "--extract", "--file", "tar", cwd=old)
        turns = product(range(arguments.rounds), arguments.commands, (old, ROOT))
        for at, (_, command, code) in enumerate(turns):
            study = folder / str(at)
            seconds[command, code].append(from_scratch(code, study, command))
        idle, edited = after_edits(study, arguments.rounds)
    compared = {f"`{c}`": (seconds[c, ROOT], seconds[c, old]) for c in arguments.commands}
    compared["`dvc repro` after the edit, against none"] = edited, idle
    print_comparisons(compared)


if __name__ == "__main__":
    main()
