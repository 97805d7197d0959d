"""What a row cost to train, to tune and to use, and what it was trained with."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Cost


def run_cost(study: PredictedStudy, run: str, seeds: list[int], tried: list[str]) -> Cost:
    """`tried` are the runs that competed for the row. Those that lost or diverged count too."""
    records = [study.record(run, seed) for seed in seeds]
    every = [study.record(each, seed) for each in tried for seed in study.seeds_of(each)]
    return Cost(
        parameters=records[0]["parameters"],
        passes=study.prediction_setting(run, seeds[0], "passes") or 1,
        seconds=fmean(record["seconds"] for record in records),
        coefficients_tried=len(tried),
        models_trained=len(every),
        total_seconds=sum(record["seconds"] for record in every),
        hardware=sorted({_hardware(record) for record in every}),
    )


def ensemble_cost(member: Cost, members: int) -> Cost:
    summed = ("parameters", "passes", "seconds")
    return replace(member, **{key: members * getattr(member, key) for key in summed})


def trained_with(study: PredictedStudy) -> dict[str, dict[str, list[str]]]:
    """Library to version to runs. Releases up to 0.2.0 recorded torch alone."""
    found: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for run in study.trained:
        records = (study.record(run, seed) for seed in study.seeds_of(run))
        used = (each.get("libraries", {"torch": each["torch"]}).items() for each in records)
        for library, version in sorted({pair for each in used for pair in each if pair[1]}):
            found[library].setdefault(version, []).append(run)
    return dict(found)


def _hardware(record: dict[str, Any]) -> str:
    threads = f"{record['threads']} CPU thread{'s' * (record['threads'] > 1)}"
    return f"{record['device']}, {record['precision']}, {threads}, torch {record['torch']}"
