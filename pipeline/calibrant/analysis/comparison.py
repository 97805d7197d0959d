"""Each row against its baseline: better, worse or cannot tell.

The primary family asks of each candidate whether it beats its baseline's, on one metric. The rest
is secondary, and is held to a share of false findings instead of to none.
"""

import math
from collections.abc import Iterator, Mapping

from calibrant.analysis.evidence import Evidence, has_one_seed
from calibrant.analysis.intervals import Spread, benjamini_hochberg, estimate, holm
from calibrant.analysis.results import Comparison, Family, Finding, Identity, gain

HIGHEST = {"nll": math.inf, "brier": 2.0}
Test = tuple[Identity, Identity, str]


def is_headline(metric: str) -> bool:
    """Not one under a shift, or by a detector that was not fixed beforehand."""
    return not metric.startswith("shift.") and metric.split(".")[2:3] != ["scores"]


def row_intervals(spreads: Mapping[str, Spread]) -> dict[str, tuple[float, float]]:
    intervals = {}
    for metric, spread in spreads.items():
        low, high = estimate(spread).interval
        intervals[metric] = max(low, 0.0), min(high, HIGHEST.get(metric, 1.0))
    return intervals


def primary_comparisons(evidence: Evidence) -> list[Comparison]:
    tests = [(row, other, evidence.metric) for row, other in evidence.primary_pairs]
    adjusted = holm([p_value(evidence, test) for test in tests], evidence.tests)
    return [judge(evidence, *each, "primary") for each in zip(tests, adjusted, strict=True)]


def secondary_comparisons(evidence: Evidence) -> list[Comparison]:
    primary = {(row.name, other.name): (row, other) for row, other in evidence.primary_pairs}
    pairs = {(row.name, other.name): (row, other) for row, other in _pairs(evidence)} | primary
    tests = [
        (row, other, metric)
        for names, (row, other) in pairs.items()
        for metric in evidence.spreads[row.name]
        if metric in evidence.spreads[other.name]
        and is_headline(metric)
        and not (names in primary and metric == evidence.metric)
    ]
    # A temperature leaves accuracy as it is, so some tests are repeats and some cannot fail.
    asked = {
        _question(*test): p_value(evidence, test)
        for test in tests
        if not (evidence.gap(*test).is_exactly_zero or has_one_seed(*test[:2]))
    }
    adjusted = dict(zip(asked, benjamini_hochberg(list(asked.values())), strict=True))
    return [judge(evidence, t, adjusted.get(_question(*t), 1.0), "secondary") for t in tests]


def p_value(evidence: Evidence, test: Test) -> float:
    return 1.0 if has_one_seed(*test[:2]) else evidence.gap(*test).p_value


def judge(evidence: Evidence, test: Test, adjusted: float, family: Family) -> Comparison:
    (row, other, metric), gap = test, evidence.gap(*test)
    finding: Finding = "better" if gain(metric, gap.value) > 0 else "worse"
    return Comparison(
        row.name,
        other.name,
        metric,
        gap.value,
        *gap.interval,
        p_value(evidence, test),
        adjusted,
        finding if adjusted < evidence.level else "cannot tell",
        family,
    )


def _pairs(evidence: Evidence) -> Iterator[tuple[Identity, Identity]]:
    by_name = {(row.plain_name, row.calibrator): row for row in evidence.rows}
    for row in evidence.rows:
        baseline = evidence.baseline_of(row)
        is_baseline = baseline == row.plain_name
        # Against the plain baseline, a method would get credit for its calibrator's work.
        wanted = [*[None] * (is_baseline or not row.calibrator), evidence.reference]
        for calibrator in dict.fromkeys(wanted if row.calibrator or not is_baseline else []):
            if (other := by_name.get((baseline, calibrator))) and other is not row:
                yield row, other


def _question(row: Identity, other: Identity, metric: str) -> tuple[str, ...]:
    if metric != "accuracy":
        return row.name, other.name, metric
    return *(f"{r.name if r.changes_class else r.plain_name} {r.run}" for r in (row, other)), metric
