"""What `calibrant run --estimate` prints."""

import json
import sys
from dataclasses import asdict

from calibrant.errors import WARNING
from calibrant.messages import duration
from calibrant.run.estimate.estimating import estimate
from calibrant.run.estimate.totals import Estimate
from calibrant.run.jobs import Capacity
from calibrant.study.settings.study import Study

MINUTES_OF_A_DAY = 24 * 60


def print_estimate(study: Study, capacity: Capacity, until_decided: bool, as_json: bool) -> None:
    def announce(run: str) -> None:
        if not as_json:
            print(f"Timing {run}.", file=sys.stderr, flush=True)

    found = estimate(study, capacity, until_decided, announce)
    print(json.dumps(asdict(found), indent=2) if as_json else describe_estimate(found))
    if study.imports and not as_json:
        names = ", ".join(each.name for each in study.imports)
        print(f"The forecast leaves out the imports, which only predict: {names}.")


def describe_estimate(found: Estimate) -> str:
    if not found.models:
        return "No model would train."
    is_a_range = found.least_training_seconds is not None
    count = f"{found.models} model{'s' if found.models > 1 else ''}"
    lines = [f"{'At most ' + count if is_a_range else count} would train, timed on: {found.device}"]
    table = [("Run", "Models", "Training each", "Predicting each", "Memory")]
    for each in found.runs:
        times = duration(each.training_seconds), duration(each.prediction_seconds)
        table.append((each.run, str(each.models), *times, _size(each.peak_memory)))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines += ["", *("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table), ""]

    training = f"about {duration(found.training_seconds)}"
    if found.least_training_seconds is not None:
        training = f"from {duration(found.least_training_seconds)} to {training}"
    facts = {"Training": training, "Predicting": f"about {duration(found.prediction_seconds)}"}
    if found.embedding_seconds:
        facts["Of those"] = (
            f"{duration(found.embedding_seconds)} is for frozen features, computed once"
        )
    at_a_time = "one job" if found.jobs == 1 else f"{found.jobs} jobs"
    facts["You wait"] = f"{'up to' if is_a_range else 'about'} {duration(found.wall_seconds)}"
    facts["You wait"] += f", with {at_a_time} at a time"
    facts["Memory"] = f"{_size(found.peak_memory)} for a job, which has {_size(found.free_memory)}"
    facts["Disk"] = f"about {_size(found.disk)} more, of {_size(found.free_disk)} free"
    facts["Downloads"] = (
        ", ".join(
            f"{name} (about {_size(size)})" if size else name
            for name, size in found.downloads.items()
        )
        or "none"
    )
    facts["Slurm"] = f"for nodes like this machine, ask for --slurm-time {found.slurm_minutes}"
    if found.slurm_minutes > MINUTES_OF_A_DAY:
        facts["Slurm"] += ", or for less, since a job that reaches its limit is requeued"
    lines += [f"{name + ':':<12}{fact}." for name, fact in facts.items()]
    if found.data_is_made_up:
        lines.append("The data has yet to be downloaded, so made-up samples stood in for it.")
    return "\n".join(lines + [f"{WARNING}{each}" for each in _warnings(found)])


def _warnings(found: Estimate) -> list[str]:
    by_advice: dict[int, list[str]] = {}
    for each in found.runs:
        if each.needs_accumulation is not None:
            by_advice.setdefault(each.needs_accumulation, []).append(each.run)
    warnings = []
    for accumulation, runs in by_advice.items():
        advice = f"With recipe.accumulation: {accumulation} it would."
        if not accumulation:
            advice = (
                "Nor would any part of it, so use fewer jobs, a smaller model or a larger device."
            )
        warnings.append(f"a batch of {', '.join(runs)} will not fit in the free memory. {advice}")
    if found.disk > found.free_disk:
        warnings.append("the disk has too little room.")
    return warnings


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"
