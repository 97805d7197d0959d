"""Each row against its baseline, plain and calibrated: better, worse or cannot tell."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from calibrant.analysis.intervals import LEVEL, Spread, difference, estimate, holm
from calibrant.analysis.results import Comparison, Identity, Verdict

LOWER_IS_BETTER = ("nll", "ece")
# Pairing S seeds leaves S − 1 degrees of freedom of about 2S − 2. With few, that costs more than
# the shared start and batches give back.
FEWEST_SEEDS_TO_PAIR = 5
# Leaving out one of two members leaves the other, so pairing would cancel the seeds altogether.
FEWEST_MEMBERS_TO_PAIR = 3


def row_intervals(spreads: Mapping[str, Spread]) -> dict[str, tuple[float, float]]:
    intervals = {}
    for metric, spread in spreads.items():
        low, high = estimate(spread).interval
        intervals[metric] = max(low, 0.0), min(high, math.inf if metric == "nll" else 1.0)
    return intervals


def compare_rows(
    rows: Sequence[Identity], spreads: Mapping[str, Mapping[str, Spread]], reference: str | None
) -> list[Comparison]:
    """One for each row, other row and metric. `reference` is the calibrator that rows must beat."""
    found = []
    for row, other in _pairs(rows, reference):
        ours, theirs, paired = spreads[row.name], spreads[other.name], _seeds_are_paired(row, other)
        found += [
            (row, other, m, difference(ours[m], theirs[m], paired)) for m in ours if m in theirs
        ]
    # Two families of tests: methods against their baselines, and a baseline's own calibrators.
    families: dict[bool, dict[tuple[str, ...], float]] = defaultdict(dict)
    for row, other, metric, gap in found:
        # A temperature leaves accuracy as it is, so some tests are repeats and some cannot fail.
        if not gap.is_exactly_zero:
            families[row.plain_name == other.name][_question(row, other, metric)] = gap.p_value
    adjusted: dict[tuple[str, ...], float] = {}
    for family in families.values():
        adjusted |= dict(zip(family, holm(list(family.values())), strict=True))
    return [
        Comparison(
            row.name,
            other.name,
            metric,
            gap.value,
            *gap.interval,
            gap.p_value,
            p_value := adjusted.get(_question(row, other, metric), 1.0),
            _verdict(metric, gap.value, p_value),
        )
        for row, other, metric, gap in found
    ]


def baseline_of(row: Identity, rows: Sequence[Identity]) -> str:
    """In a sweep, the baseline at the row's own overrides, where the study has that row."""
    alike = (
        other.plain_name
        for other in rows
        if (other.method, other.overrides) == (row.baseline, row.overrides)
        and other.plain_name != row.plain_name
    )
    return next(alike, row.baseline)


def _pairs(rows: Sequence[Identity], reference: str | None) -> Iterator[tuple[Identity, Identity]]:
    by_name = {(row.plain_name, row.calibrator): row for row in rows}
    for row in rows:
        baseline = baseline_of(row, rows)
        is_baseline = baseline == row.plain_name
        # Against the plain baseline, a method would get credit for its calibrator's work.
        wanted = [reference] if row.calibrator and not is_baseline else [None, reference]
        for calibrator in dict.fromkeys(wanted if row.calibrator or not is_baseline else []):
            if (other := by_name.get((baseline, calibrator))) and other is not row:
                yield row, other


def _seeds_are_paired(row: Identity, other: Identity) -> bool:
    if row.seeds != other.seeds:
        return False
    if row.run != other.run:
        return len(row.seeds) >= FEWEST_SEEDS_TO_PAIR
    return row.plain_name == other.plain_name or len(row.seeds) >= FEWEST_MEMBERS_TO_PAIR


def _question(row: Identity, other: Identity, metric: str) -> tuple[str, ...]:
    if metric != "accuracy":
        return row.name, other.name, metric
    return *(f"{r.name if r.changes_class else r.plain_name} {r.run}" for r in (row, other)), metric


def _verdict(metric: str, gap: float, p_value: float) -> Verdict:
    if p_value >= 1 - LEVEL:
        return "cannot tell"
    return "better" if (gap < 0) == (metric in LOWER_IS_BETTER) else "worse"
