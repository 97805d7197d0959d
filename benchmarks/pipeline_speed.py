"""The default study: from scratch, in parallel, and after an edit of `evaluate.ece_bins`.

python -m benchmarks.pipeline_speed
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import print_table, ratio, whole_process

COMMANDS = ("dvc repro", "calibrant run --jobs 2")


def from_scratch(study: Path, command: str) -> float:
    whole_process("calibrant", "init", study)
    return whole_process(*command.split(), cwd=study).seconds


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
    parser.add_argument("--rounds", type=int, default=3, help="of the edit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        now = [from_scratch(folder / f"now-{at}", each) for at, each in enumerate(COMMANDS)]
        rows = [[f"`{COMMANDS[0]}`", f"{now[0]:.0f}", ""]]
        rows.append([f"`{COMMANDS[1]}`", f"{now[1]:.0f}", f"{now[0] / now[1]:.2f} times as fast"])
        idle, edited = after_edits(folder / "now-0", arguments.rounds)
    rows.append(["`dvc repro`, nothing to do", f"{min(idle):.1f}", ""])
    rows.append(["`dvc repro` after the edit", f"{min(edited):.1f}", ratio(edited, idle)])
    print_table(["Work", "Seconds", "Ratio"], rows)


if __name__ == "__main__":
    main()
