"""Each row against its baseline, plain and temperature-scaled: better, worse or cannot tell."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from calibrant.analysis.intervals import LEVEL, Sample, difference, estimate, holm

Row = dict[str, Any]
Samples = dict[str, Sample]
LOWER_IS_BETTER = ("nll", "ece")
# Pairing S seeds leaves S − 1 degrees of freedom of about 2S − 2. With few, that costs more than
# the shared start and batches give back.
FEWEST_SEEDS_TO_PAIR = 5
# Leaving out one of two members leaves the other, so pairing would cancel the seeds altogether.
FEWEST_MEMBERS_TO_PAIR = 3


def row_intervals(samples: Samples) -> dict[str, list[float]]:
    intervals = {}
    for metric, sample in samples.items():
        low, high = estimate(sample).interval
        intervals[metric] = [max(low, 0.0), min(high, math.inf if metric == "nll" else 1.0)]
    return intervals


def compare_rows(rows: list[Row], samples: dict[str, Samples]) -> list[dict[str, Any]]:
    """One entry for each row, reference and metric."""
    found = []
    for row, reference in _pairs(rows):
        ours, theirs = samples[row["name"]], samples[reference["name"]]
        paired = _seeds_are_paired(row, reference)
        found += [(row, reference, m, difference(ours[m], theirs[m], paired)) for m in ours]
    # Two families of tests: methods against their baselines, and a baseline's own temperature.
    families: dict[bool, dict[tuple[str, ...], float]] = defaultdict(dict)
    for row, reference, metric, gap in found:
        # A temperature leaves accuracy as it is, so some tests are repeats and some cannot fail.
        if not gap.is_exactly_zero:
            family = families[row["unscaled_name"] == reference["name"]]
            family[_question(row, reference, metric)] = gap.p_value
    adjusted: dict[tuple[str, ...], float] = {}
    for family in families.values():
        adjusted |= dict(zip(family, holm(list(family.values())), strict=True))
    return [
        {
            "row": row["name"],
            "against": reference["name"],
            "metric": metric,
            "difference": gap.value,
            "low": gap.interval[0],
            "high": gap.interval[1],
            "p": gap.p_value,
            "p_adjusted": (p_value := adjusted.get(_question(row, reference, metric), 1.0)),
            "verdict": _verdict(metric, gap.value, p_value),
        }
        for row, reference, metric, gap in found
    ]


def baseline_of(row: Row, rows: list[Row]) -> str:
    """In a sweep, the baseline at the row's own overrides, where the study has that row."""
    alike = (
        other["unscaled_name"]
        for other in rows
        if (other["method"], other["overrides"]) == (row["baseline"], row["overrides"])
        and other["unscaled_name"] != row["unscaled_name"]
    )
    return str(next(alike, row["baseline"]))


def _pairs(rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    by_name = {(row["unscaled_name"], row["scaled"]): row for row in rows}
    names = {name for name, _ in by_name}
    for row in rows:
        baseline = baseline_of(row, rows)
        if baseline not in names:
            continue
        if baseline != row["unscaled_name"]:
            # A scaled row against an unscaled baseline would credit it with the temperature's work.
            kinds = [True] if row["scaled"] else [False, True]
            yield from ((row, by_name[baseline, k]) for k in kinds if (baseline, k) in by_name)
        elif row["scaled"]:
            yield row, by_name[baseline, False]


def _seeds_are_paired(row: Row, reference: Row) -> bool:
    if row["seeds"] != reference["seeds"]:
        return False
    if row["run"] != reference["run"]:
        return len(row["seeds"]) >= FEWEST_SEEDS_TO_PAIR
    is_twin = row["unscaled_name"] == reference["unscaled_name"]
    return is_twin or len(row["seeds"]) >= FEWEST_MEMBERS_TO_PAIR


def _question(row: Row, reference: Row, metric: str) -> tuple[str, ...]:
    if metric == "accuracy":
        return *(f"{each['unscaled_name']} {each['run']}" for each in (row, reference)), metric
    return row["name"], reference["name"], metric


def _verdict(metric: str, gap: float, p_value: float) -> str:
    if p_value >= 1 - LEVEL:
        return "cannot tell"
    return "better" if (gap < 0) == (metric in LOWER_IS_BETTER) else "worse"
