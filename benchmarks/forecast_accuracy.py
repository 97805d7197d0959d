"""Sets what `calibrant run --estimate` forecasts beside what a study then takes.

    python -m benchmarks.forecast_accuracy STUDY...

Each folder is a study that has not run yet. Its jobs' time is training and prediction together,
from the start of each job to its end. The models' own time is that in their records, which leaves
out building a model and computing frozen features.
"""

import argparse
import json
import re
import time
from pathlib import Path

from benchmarks.timing import print_table, whole_process


def job_seconds(output: str) -> float:
    lengths = re.findall(r"done after (\d+):(\d\d):(\d\d)", output)
    return sum(3600 * int(hours) + 60 * int(minutes) + int(s) for hours, minutes, s in lengths)


def megabytes(folder: Path) -> float:
    files = [each for each in folder.rglob("*") if each.is_file() and not each.is_symlink()]
    return sum(each.stat().st_size for each in files) / 1e6


def compare(study: Path) -> list[str]:
    asked = whole_process("calibrant", "run", "--estimate", "--json", cwd=study)
    forecast = json.loads(asked.output[asked.output.index("{") :])
    before, started = megabytes(study), time.perf_counter()
    run = whole_process("calibrant", "run", cwd=study)
    whole = time.perf_counter() - started
    records = [json.loads(each.read_bytes()) for each in study.glob("out/models/*/*/model.json")]
    jobs = forecast["training_seconds"] + forecast["prediction_seconds"]
    return [
        study.name,
        f"{asked.seconds:.0f}",
        f"{forecast['training_seconds']:.0f} / {sum(each['seconds'] for each in records):.0f}",
        f"{jobs:.0f} / {job_seconds(run.output):.0f}",
        f"{whole:.0f}",
        f"{forecast['disk'] / 1e6:.0f} / {megabytes(study) - before:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare forecasts with what studies take.")
    parser.add_argument("studies", type=Path, nargs="+")
    header = ["Study", "Forecasting (s)", "Training (s): forecast / recorded"]
    header += ["Jobs (s): forecast / taken", "Whole command (s)", "Disk (MB): forecast / taken"]
    print_table(header, [compare(study) for study in parser.parse_args().studies])


if __name__ == "__main__":
    main()
