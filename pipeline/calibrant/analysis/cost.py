"""What a row cost to train, to tune and to use."""

from statistics import fmean
from typing import Any

from calibrant.analysis.predicted_study import PredictedStudy


def run_cost(study: PredictedStudy, run: str, seeds: list[int], tried: list[str]) -> dict[str, Any]:
    """`tried` are the runs that competed for the row. Those that lost or diverged count too."""
    records = [study.record(run, seed) for seed in seeds]
    every = [study.record(each, seed) for each in tried for seed in study.seeds]
    return {
        "parameters": records[0]["parameters"],
        "passes": study.prediction_setting(run, seeds[0], "passes") or 1,
        "seconds": fmean(record["seconds"] for record in records),
        "coefficients_tried": len(tried),
        "models_trained": len(every),
        "total_seconds": sum(record["seconds"] for record in every),
        "hardware": sorted({_hardware(record) for record in every}),
    }


def ensemble_cost(member: dict[str, Any], members: int) -> dict[str, Any]:
    return member | {key: members * member[key] for key in ("parameters", "passes", "seconds")}


def _hardware(record: dict[str, Any]) -> str:
    threads = f"{record['threads']} CPU thread{'s' * (record['threads'] > 1)}"
    return f"{record['device']}, {record['precision']}, {threads}, torch {record['torch']}"
