"""Sums up what a row cost to train, to tune and to use, and which libraries trained it."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from calibrant.analysis.predicted_study import PredictedStudy
from calibrant.analysis.results import Cost
from calibrant.io.storage.model_record import ModelRecord


def run_cost(study: PredictedStudy, run: str, seeds: list[int], tried: list[str]) -> Cost:
    """The cost of the selected `run`. Its tuning counts all `tried` runs, also those that lost or
    diverged.
    """
    records = [study.model_record(run, seed) for seed in seeds]
    every = [study.model_record(each, seed) for each in tried for seed in study.seeds_of(each)]
    return Cost(
        parameters=records[0].parameters or 0,
        passes=study.record(run, seeds[0]).passes,
        seconds=fmean(record.seconds or 0 for record in records),
        coefficients_tried=len(tried),
        models_trained=len(every),
        total_seconds=sum(record.seconds or 0 for record in every),
        hardware=sorted({_hardware(record) for record in every}),
    )


def ensemble_cost(member: Cost, members: int) -> Cost:
    return replace(
        member,
        parameters=members * member.parameters,
        passes=members * member.passes,
        seconds=members * member.seconds,
    )


def trained_with(study: PredictedStudy) -> dict[str, dict[str, list[str]]]:
    """The runs that each version of each library trained."""
    found: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for run in study.trained:
        used = set()
        for seed in study.seeds_of(run):
            record = study.model_record(run, seed)
            # Releases up to 0.2.0 recorded torch alone.
            versions = record.libraries or {"torch": record.torch}
            used |= {(library, version) for library, version in versions.items() if version}
        for library, version in sorted(used):
            found[library].setdefault(version, []).append(run)
    return dict(found)


def _hardware(record: ModelRecord) -> str:
    threads = "1 CPU thread" if record.threads == 1 else f"{record.threads} CPU threads"
    if record.plan.solver:
        return f"{record.device}, {threads}"
    return f"{record.device}, {record.precision}, {threads}, torch {record.torch}"
